"""Refusing to measure a model on the people whom it learnt from, or saying that it was."""

from typing import Self

from mmgait_hf.data.summary import printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.models.training_walks import Overlap
from mmgait_hf.settings import Settings


class OverlapCounts(Settings):
    """How many of the people who were measured, and of their walks, the model was trained on."""

    people: int
    walks: int

    @classmethod
    def count(cls, overlap: Overlap) -> Self:
        return cls(people=len(overlap.people), walks=len(overlap.walks))

    def warning(self, model: str = "The model") -> str:
        return (
            f"{model} was trained on {self.people:,} of these people, and on {self.walks:,} of these walks. "
            "The result does not hold for new people."
        )


class TrainingDataError(MMGaitError):
    """The data has people whom the model was trained on."""

    @property
    def finding(self) -> str:
        """The message without its advice."""
        return str(self).partition("\n")[0]


def require_held_out(overlap: Overlap, data: object, allow_training_data: bool) -> None:
    if overlap.walks and not allow_training_data:
        finding = (
            f"The model's training data has {len(overlap.people):,} of the people in {data}: "
            f"{listing(overlap.people, 5)}. It has the very frames of {len(overlap.walks):,} of their walks, "
            f"such as {min(overlap.walks)}."
        )
        raise TrainingDataError(
            f"{printable(finding)}\nA result on them does not hold for new people. Use other people, or pass "
            "--allow-training-data (in Python, allow_training_data=True)."
        )
