"""What a search says."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from mmgait_hf.data.summary import printable
from mmgait_hf.retrieval.calibration import Calibration


@dataclass(frozen=True)
class Candidate:
    """An enrolled person, at the distance of their nearest entry, averaged over the query's walks."""

    name: str
    distance: float
    output: str
    """Of that entry."""
    accepted: bool | None
    """Whether it is within the threshold; ``None`` without one."""


@dataclass(frozen=True)
class Identification:
    """The nearest people, nearest first. It can be indexed and iterated like a list of them."""

    output: str
    candidates: list[Candidate]
    calibration: Calibration | None
    note: str
    walks: int = 1
    """How many the query pooled."""

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self.calibration and self.walks > 1:
            warnings.append("The false-accept rate was measured on single walks, not on pooled ones.")
        if len(outputs := sorted({candidate.output for candidate in self})) > 1:
            warnings.append(
                f"These distances are to entries of different streams ({', '.join(outputs)}), and those of the query's "
                "own tend to be smaller. To compare like with like, search one with --among."
            )
        return warnings

    @property
    def verdict(self) -> Literal["match", "no match", "ranking"]:
        if not self.calibration:
            return "ranking"
        return "match" if self.candidates[0].accepted else "no match"

    @property
    def match(self) -> str | None:
        """The nearest person's name, if a calibrated threshold accepts them."""
        return self.candidates[0].name if self.verdict == "match" else None

    def __len__(self) -> int:
        return len(self.candidates)

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self.candidates)

    def __getitem__(self, rank: int) -> Candidate:
        return self.candidates[rank]

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "match": self.match,
            "output": self.output,
            "candidates": [asdict(candidate) for candidate in self],
            "calibration": self.calibration and self.calibration.model_dump(mode="json", exclude={"entries"}),
            "note": self.note,
            "walks": self.walks,
            "warnings": self.warnings,
        }

    def __str__(self) -> str:
        width = max(len(candidate.name) for candidate in self)
        rows = [
            f"{rank:>3}  {each.name:<{width}}  {each.distance:.4f}  {each.output}{'  accepted' * bool(each.accepted)}"
            for rank, each in enumerate(self, 1)
        ]
        heading = {"match": f"Match: {self.match}", "no match": "No match", "ranking": "Only a ranking"}[self.verdict]
        query = self.output + f", {self.walks} walks pooled" * (self.walks > 1)
        return "\n".join(map(printable, [f"{heading} (query: {query})", *rows, self.note, *self.warnings]))
