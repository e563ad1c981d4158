"""Where data came from, and what a model learnt from. Every dataset, model, card and report carries this."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, RootModel

SourceKind = Literal["simulated", "recorded", "unknown"]

_DONOR_IN_WORDS = re.compile(r"; fine-tuned from a model trained on (simulated|recorded|unknown) data: ")
_HINT_OF_A_DONOR = re.compile(r"fine[\W_]*tun|(recorded|unknown)\W+data", re.IGNORECASE)


class DataSource(BaseModel):
    """The origin of one dataset."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: SourceKind
    description: str

    @property
    def may_be_real(self) -> bool:
        return self.kind != "simulated"

    def __str__(self) -> str:
        return str(Ancestry((self,)))


NOT_STATED = DataSource(kind="unknown", description="weights that name no training data")


class Ancestry(RootModel[tuple[DataSource, ...]]):
    """Each dataset that a model, and the models that it was fine-tuned from, learnt from. The oldest comes first."""

    model_config = ConfigDict(frozen=True)

    root: tuple[DataSource, ...] = Field(min_length=1)

    @classmethod
    def from_description(cls, record: Mapping[str, Any]) -> Self:
        """Migrate a record of 0.2.0, which named earlier datasets in its description. In doubt, people are real."""
        latest = DataSource.model_validate(record)
        words = [latest.kind, *_DONOR_IN_WORDS.split(latest.description)]
        datasets = [{"kind": kind, "description": text} for kind, text in zip(words[::2], words[1::2], strict=True)]
        ancestry = cls.model_validate(datasets[::-1])
        if not ancestry.may_be_real and any(map(_HINT_OF_A_DONOR.search, words[1::2])):
            hinted = DataSource(kind="unknown", description="an earlier model, which only a description mentions")
            return cls((hinted, *ancestry.root))
        return ancestry

    @property
    def kind(self) -> SourceKind:
        """``simulated`` only if every dataset is, and ``recorded`` if any is."""
        kinds = {source.kind for source in self.root}
        return "recorded" if "recorded" in kinds else "unknown" if "unknown" in kinds else "simulated"

    @property
    def may_be_real(self) -> bool:
        return self.kind != "simulated"

    @property
    def summary(self) -> DataSource:
        """All of it as one record, for readers that look only at a ``kind``."""
        return self.root[0] if len(self.root) == 1 else DataSource(kind=self.kind, description=self._chain())

    def __str__(self) -> str:
        return self._chain() + ("" if self.may_be_real else "; not MMGait, and no real people")

    def _chain(self) -> str:
        return ", then ".join(f"{source.kind} ({source.description})" for source in self.root)


UNKNOWN_ANCESTRY = Ancestry((NOT_STATED,))
Sources = Mapping[str, DataSource | Ancestry]
"""By their role, such as "Training data"."""


def ancestry_entries(ancestry: Ancestry | None, prefix: str = "") -> dict[str, Any]:
    """The ``data_source`` and ``ancestry`` of a JSON document about a model."""
    return {
        f"{prefix}data_source": ancestry and ancestry.summary.model_dump(),
        f"{prefix}ancestry": ancestry and ancestry.model_dump(mode="json"),
    }


def migrate_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A stored model config with its ``ancestors``, which those of 0.2.0 lack."""
    if "ancestors" in stored or not stored.get("data_source"):
        return dict(stored)
    *ancestors, latest = Ancestry.from_description(stored["data_source"]).model_dump(mode="json")
    return {**stored, "data_source": latest, "ancestors": ancestors}
