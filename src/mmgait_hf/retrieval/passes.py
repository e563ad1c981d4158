"""One person's passes in a raw recording."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.clip import choose_sensor, extract_clip
from mmgait_hf.extraction.take import Track


@dataclass(frozen=True)
class RawOptions:
    """How to read a recording that no sensor pipeline has seen yet."""

    sensor: str | None = None
    """By default, a video is a colour camera's, and other files hold finished streams."""
    method: str | None = None
    person: Collection[int] = ()
    """The numbers of the person's tracks, if others walk there too."""

    def offered_streams(self) -> Sequence[str]:
        kind, settings = choose_sensor(self.sensor or "rgb", self._options)
        return kind.streams(settings)

    def extract(self, path: Path, streams: Sequence[str]) -> tuple[list[Track], list[Note]]:
        """The person's passes in order of time, with only these streams, and what the reader changed or left out."""
        clip = extract_clip(path, self.sensor or "rgb", modalities=tuple(streams), **self._options)
        tracks = [track for track in clip.tracks if not self.person or track.person in self.person]
        absent = set(self.person) - {track.person for track in tracks}
        if absent or any(_are_two_people(*pair) for pair in combinations(tracks, 2)):
            problem = f"There is no person {min(absent)}" if absent else "Several people walk at the same time"
            raise MMGaitError(
                f"{problem} in {printable(str(path))}. Say who is meant, with --person and one of these numbers. "
                f"Repeat it for somebody who leaves and returns.\n{clip}"
            )
        notes = [note._replace(where=str(path)) for note in clip.notes]  # many recordings are named camera.mp4
        return sorted(tracks, key=lambda track: track.start), notes

    @property
    def _options(self) -> dict[str, str]:
        return {"method": self.method} if self.method else {}


def _are_two_people(first: Track, second: Track) -> bool:
    return first.person != second.person and first.start < second.end and second.start < first.end
