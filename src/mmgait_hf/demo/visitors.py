"""Each visitor's own clip and gallery, which exist only in memory."""

from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import Clip, extract_clip
from mmgait_hf.extraction.finders import BackgroundFinder, NetworkFinder
from mmgait_hf.modalities import Recording, streams_of
from mmgait_hf.retrieval.answer import Identification
from mmgait_hf.retrieval.gallery import Gallery
from mmgait_hf.retrieval.walk_files import pick_outputs

MAX_MEGABYTES = 50
MAX_SECONDS = 20
MAX_MEGAPIXELS = 9
"""Enough for 4K."""
MAX_TRACKS = 4
MAX_ENTRIES = 50
MAX_NAME_LENGTH = 60
MAX_VISITORS = 50
FILMING_ADVICE = (
    "Film a person from head to foot, at least a tenth of the frame's height, who walks for two seconds or more. "
    "For background subtraction, keep the camera still."
)
CAMERAS = {
    "Colour": ("rgb", "network"),
    "Colour, by background subtraction": ("rgb", "background"),
    "Infrared, by background subtraction": ("ir", "background"),
}


@dataclass
class Visitor:
    exhibit: Exhibit
    gallery: Gallery
    clip: Clip | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    """The clip's streams that are not drawn as the model knows them, each with the reason."""

    def receive(self, upload: Path, camera: str, has_consent: bool) -> list[str]:
        """Keep an upload's best tracks, and return the outputs that they give. The file is always deleted."""
        self.clip = None
        try:
            if not has_consent:
                raise MMGaitError("Confirm first that everybody in the clip has agreed.")
            sensor, method = CAMERAS[camera]
            limits = {"max_seconds": MAX_SECONDS, "max_megabytes": MAX_MEGABYTES, "max_megapixels": MAX_MEGAPIXELS}
            clip = extract_clip(upload, sensor, method=method, **limits)
        except MMGaitError as error:
            # The library's advice is about options that this page does not have.
            problem = str(error).replace(NetworkFinder.advice, FILMING_ADVICE)
            raise MMGaitError(problem.replace(BackgroundFinder.advice, FILMING_ADVICE)) from error
        finally:
            upload.unlink(missing_ok=True)
        tracks = clip.tracks[:MAX_TRACKS]
        self.left_out = self.gallery.processor.foreign_drawings(tracks[0].streams)
        outputs = self.exhibit.usable_outputs(tracks[0].streams, self.left_out, "This clip")
        self.clip = Clip(tracks, clip.notes)
        return outputs

    def enroll(self, name: str, track: int | None, output: str) -> int:
        if not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
            raise MMGaitError(f"Type a name of 1 to {MAX_NAME_LENGTH} characters for this person.")
        if len(self.gallery) >= MAX_ENTRIES:
            raise MMGaitError(f"A gallery on this page holds {MAX_ENTRIES} walks. Remove somebody first.")
        return self.exhibit.run(self.gallery.enroll, name, outputs=output, **self._streams(track, output))

    def identify(self, track: int | None, output: str) -> Identification:
        return self.exhibit.run(self.gallery.identify, output=output, **self._streams(track, output))

    def _streams(self, index: int | None, output: str) -> dict[str, Recording]:
        if not self.clip or index is None or index >= len(self.clip.tracks):
            raise MMGaitError("Upload a clip first.")
        track = self.clip.tracks[index]
        pick_outputs(self.gallery.model.config, track.streams, [output], "This track")
        return {name: track.streams[name] for name in streams_of(output)}


class Visitors:
    """By the random name of their page's session. When there are too many, the longest idle is forgotten."""

    def __init__(self, exhibit: Exhibit) -> None:
        self._exhibit, self._lock = exhibit, Lock()
        self._present: OrderedDict[str, Visitor] = OrderedDict()

    def get(self, session: str | None) -> Visitor:
        if not session:
            raise MMGaitError("This request belongs to no page. Reload the page.")
        with self._lock:
            if session not in self._present:
                self._present[session] = Visitor(self._exhibit, Gallery(self._exhibit.model, self._exhibit.processor))
            self._present.move_to_end(session)
            if len(self._present) > MAX_VISITORS:
                self._present.popitem(last=False)
            return self._present[session]

    def forget(self, session: str | None) -> None:
        with self._lock:
            self._present.pop(session or "", None)
