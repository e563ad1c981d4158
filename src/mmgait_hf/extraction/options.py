"""What the user can say about a sensor's recordings. Each sensor takes only the options that it uses."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.clouds import Region
from mmgait_hf.sensors.space import Axis, Units
from mmgait_hf.settings import Settings


def _split(names: Any) -> Any:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_split)]
Rate = Annotated[float, Field(ge=2, le=1000)]
Method = Literal["network", "background"]

_BACKGROUND_OPTIONS = ("background", "threshold", "detector", "segmenter")


class Options(Settings):
    modalities: Names = ()
    """By default, all that the sensor and the other options give."""
    fps: Rate | None = None
    """Of frames that carry no time. For a video, it replaces the file's timestamps."""
    min_frames: int = Field(FRAME_RATE, ge=1)

    @property
    def rate(self) -> float:
        return self.fps or FRAME_RATE


class CameraOptions(Options):
    default_method: ClassVar[Method] = "background"

    method: Method = "background"
    """By default `default_method`, unless an option of background subtraction is given."""
    weights: Path | None = Field(None, repr=False)
    """A folder with the network's files. Checksums pin them, so it changes no result."""
    video_track: NonNegativeInt | None = None
    """Of a file with several, counted from 0."""
    background: FilePath | None = None
    threshold: float = Field(20, gt=0, lt=255)
    """Grey levels of difference from the background."""
    keep_standing: bool = False
    detector: str | None = None
    segmenter: str | None = None
    max_seconds: PositiveFloat | None = None
    max_megabytes: PositiveFloat | None = None
    max_megapixels: PositiveFloat | None = Field(None, repr=False)
    """Of a video's frames. It changes no result, so it is left out of the repr, which identifies a job."""

    @model_validator(mode="before")
    @classmethod
    def _choose_method(cls, given: dict[str, Any]) -> dict[str, Any]:
        subtracting = [name for name in _BACKGROUND_OPTIONS if given.get(name) is not None]
        if subtracting and given.get("method") == "network":
            raise ValueError(f"--{subtracting[0]} belongs to --method background. Leave one of the two out")
        return given | {"method": given.get("method") or ("background" if subtracting else cls.default_method)}


class ColourOptions(CameraOptions):
    default_method: ClassVar[Method] = "network"

    pose: str | None = None
    depth: Path | None = None
    depth_offset: tuple[float, float] = (0, 0)
    """Depth pixels to the right and down."""
    depth_fps: Rate | None = None
    depth_units: Units | None = None
    """By default millimetres for integers, and metres for floats."""
    depth_scale: PositiveFloat | None = None
    """Metres a unit, for a camera whose unit has no name."""


class CloudOptions(Options):
    units: Units = "m"
    up: Axis = "z"
    roi: Region | None = None
    columns: Names = ()
    split: bool | None = None
    """Whether to cut tracks where they turn. By default radar does, unless a table of walks cuts them."""
    keep_standing: bool = False
    """For a treadmill, or somebody who stays in one place."""

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if self.roi and not all(low < high for low, high in zip(self.roi[::2], self.roi[1::2], strict=True)):
            raise ValueError(f"--roi is {self.roi}, but must be X0 X1 Y0 Y1 Z0 Z1, with the smaller of each pair first")
        return self


class PoseOptions(Options):
    skeleton: str | Path | None = None
    """A name, or a file that names the joints."""
    picture_size: tuple[PositiveInt, PositiveInt] | None = None
    """Width and height, for coordinates that are fractions of the picture."""


class Pose3dOptions(PoseOptions):
    units: Units = "m"
    up: Axis = "-y"
