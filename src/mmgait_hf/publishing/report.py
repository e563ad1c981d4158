"""The account of one push, or of one that would be made."""

from collections.abc import Mapping
from dataclasses import dataclass

from rich.filesize import decimal

from mmgait_hf.data.summary import printable
from mmgait_hf.hub.parcel import Changes
from mmgait_hf.hub.provenance import Sources
from mmgait_hf.hub.repository import Visibility


@dataclass(frozen=True)
class Push:
    """Its string is the closing message of ``mmgait push``."""

    url: str
    visibility: Visibility
    sources: Sources
    files: Mapping[str, int]
    """Each file's size in bytes, by its path in the repository."""
    changes: Changes | None = None
    """``None`` for a dry run."""
    advice: str = ""

    @property
    def may_be_real(self) -> bool:
        return any(source.may_be_real for source in self.sources.values())

    @property
    def question(self) -> str:
        """What the user has to agree to, before real data is sent."""
        return _text(
            *self._provenance(),
            f"This sends {self._total()} to {self.url} ({self.visibility}).",
            self.visibility == "gated"
            and "Everybody will see its card and file names. Those whom you approve get all that it has ever held.",
            "It may hold biometric data of real people, and MMGait, for one, may not be redistributed.",
            "Do the data's terms, and the consent of the people in it, allow you to put it there?",
        )

    def __str__(self) -> str:
        if self.changes is None:
            return _text(
                *(f"{decimal(size):>10}  {name}" for name, size in self.files.items()),
                *self._provenance(),
                f"Dry run: {self._total()} would go to {self.url} ({self.visibility}). Nothing was sent.",
                self.may_be_real and "The push needs your confirmation that real people's data may go there.",
                self.advice,
            )
        changes = self.changes
        return _text(
            *self._provenance(),
            f"{self.url} ({self.visibility}) has {self._total()}.",
            f"Sent {len(changes.send):,}; {len(self.files) - len(changes.send):,} were there already.",
            changes.stale and f"Deleted {len(changes.stale):,} of an earlier push. The repository's history has them.",
            changes.foreign and f"Left {len(changes.foreign):,} other files alone, such as {changes.foreign[0]!r}.",
            self.advice,
        )

    def _provenance(self) -> list[str]:
        return [f"{role}: {source}" for role, source in self.sources.items()]

    def _total(self) -> str:
        return f"{len(self.files):,} files ({decimal(sum(self.files.values()))})"


def _text(*lines: object) -> str:
    return "\n".join(printable(str(line)) for line in lines if line)
