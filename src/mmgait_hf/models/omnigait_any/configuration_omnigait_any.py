"""The settings of OmniGait-any."""

from collections.abc import Collection, Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import IMAGE_STREAMS, STREAMS, Kind, get_stream
from mmgait_hf.models.clouds import check_point_stages
from mmgait_hf.models.omnigait_any.light import PATCH_SIZE
from mmgait_hf.models.omnigait_any.processing_omnigait_any import OmniGaitAnyProcessor
from mmgait_hf.models.residual import ResidualConfig
from mmgait_hf.processing.processor import GaitProcessor


class OmniGaitAnyConfig(ResidualConfig):
    """An encoder for each kind of stream, one head, and a fusion that needs no anchor."""

    model_type = "omnigait-any"
    stream_kind: ClassVar[Kind | None] = None
    takes_masks: ClassVar[bool] = True
    processor_type: ClassVar[type[GaitProcessor]] = OmniGaitAnyProcessor

    streams: Sequence[str] = tuple(STREAMS)
    distance: Literal["euclidean", "cosine"] = "cosine"
    embedding_after_neck: bool = True
    """The neck only scales an embedding to unit length."""

    encoders: Literal["published", "light"] = "published"
    """Those of GaitBase and GaitGraph, or a `PatchEncoder` for each image stream and a `KinematicEncoder` for poses."""
    shared_encoders: Sequence[Sequence[str]] = ()
    """Groups of streams that look alike, and so go through the layers of the group's first."""
    default_streams: Sequence[str] = ()
    """A video or a folder of streams is searched by the fusion of those of these that it has."""

    # Images: the residual network's settings.
    crop_width: PositiveInt | None = 44
    channels: Sequence[PositiveInt] = (64, 128, 256, 256)
    silhouette_channels: Sequence[PositiveInt] | None = None
    """In place of ``channels``, for a light encoder of silhouettes."""

    # Clouds: as in LidarGait++.
    num_points: PositiveInt = 512
    point_channels: Sequence[Annotated[int, Field(ge=2)]] = (64, 128, 256)
    centres: Sequence[PositiveInt] = (256, 128, 64)
    radii: Sequence[PositiveFloat] = (0.1, 0.2, 0.4)
    neighbours: PositiveInt = 32
    height_bins: Sequence[PositiveInt] = (1, 2, 4, 8)

    joint_channels: Annotated[Sequence[PositiveInt], Field(min_length=1)] = (64, 64, 128)
    """The width of each graph convolution over the skeleton, or of each layer of the light encoder."""
    frame_dim: PositiveInt = 1024
    """Every stream describes a frame with this many features."""

    contrastive_weight: NonNegativeFloat = 0.3
    temperature: PositiveFloat = 0.1
    cross_modal_share: Annotated[float, Field(ge=0, le=1)] | None = None
    """Contrast each pair of outputs apart, and give the pairs of different ones this share of the loss."""
    triplet_weight: NonNegativeFloat = 0.0
    fusions_per_step: PositiveInt = 6
    """How many random subsets of the streams a training step fuses."""

    @property
    def outputs(self) -> list[str]:
        """Each stream; as in OmniGait, the silhouette with each other one; each sensor's streams; all images; all."""
        pairs = [("rgb_sils", name) for name in self.streams]
        sensors = [[name for name in STREAMS if STREAMS[name].sensor == STREAMS[one].sensor] for one in self.streams]
        fusions = map(self.name_output, [*pairs, *sensors, IMAGE_STREAMS, self.streams])
        return list(dict.fromkeys([*self.streams, *filter(None, fusions)]))

    def name_output(self, streams: Collection[str]) -> str | None:
        # The silhouette comes first, so that a fusion has the name that it has in the other models.
        names = sorted((name for name in self.streams if name in streams), key=lambda name: name != "rgb_sils")
        return "+".join(names) or None

    def default_output(self, streams: Collection[str]) -> str | None:
        return self.name_output(set(streams) & set(self.default_streams))

    def encoder_of(self, stream: str) -> str:
        """The stream whose name this one's layers have."""
        return next((group[0] for group in self.shared_encoders if stream in group), stream)

    def draw_outputs(self, rng: np.random.Generator) -> list[str]:
        """Every stream, and random subsets. Half of those are pairs, and the rest have any size."""
        sizes = [2 if draw % 2 else 2 + rng.integers(len(self.streams)) for draw in range(self.fusions_per_step)]
        fusions = (self.name_output(rng.permutation(self.streams)[:size].tolist()) for size in sizes)
        return list(dict.fromkeys([*self.streams, *filter(None, fusions)]))

    def check(self) -> None:
        super().check()
        for group in self.shared_encoders:
            if len({(get_stream(name).kind, get_stream(name).channels) for name in group}) != 1 or "pose2d" in group:
                raise MMGaitError(f"shared_encoders has {group}, but only streams of one form can share their layers.")
        if self.silhouette_channels and (
            self.encoders != "light" or len(self.silhouette_channels) != len(self.strides)
        ):
            raise MMGaitError("silhouette_channels needs `encoders: light`, and a width for each of the strides.")
        sides = self.frame_size, self.frame_format.width
        if self.encoders == "light" and any(side // self.downscale % PATCH_SIZE for side in sides):
            raise MMGaitError(f"After downscale, the sides {sides} must divide into patches of {PATCH_SIZE} pixels.")
        stages = self.point_channels, self.centres, self.radii, self.neighbours
        check_point_stages(self.num_points, *stages, self.height_bins)
