"""Walks that hold the same frames under several names."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mmgait_hf.data.summary import Note
from mmgait_hf.modalities import Walk


class Written(NamedTuple):
    """One stream of one walk in a dataset, with its `sequence_fingerprint`."""

    split: str
    walk: Walk
    stream: str
    fingerprint: int | None


def leaked_walks(sequences: Iterable[Written]) -> dict[Walk, Note]:
    """The training walks that are test walks too, each with the note that skips it. The test split stays whole."""
    reason = "training walks that hold the same frames as a test walk"
    leaked = {}
    for copies in _groups(sequences):
        if tested := next((copy.walk for copy in copies if copy.split == "test"), None):
            for copy in copies:
                if copy.split == "train":
                    leaked[copy.walk] = Note("skipped", reason, str(copy.walk), f"the same as {tested}")
    return leaked


def repeated_walks(sequences: Iterable[Written]) -> list[Note]:
    """Notes on the walks that repeat another. Nothing says which of the names is right, so the user must choose."""
    reason = "walks that hold the same frames as another, which inflates scores; remove the wrong one from the source"
    originals = {copy.walk: first.walk for first, *others in _groups(sequences) for copy in others}
    return [Note("kept", reason, str(walk), f"the same as {first}") for walk, first in sorted(originals.items())]


def _groups(sequences: Iterable[Written]) -> list[list[Written]]:
    groups = defaultdict(list)
    for sequence in sequences:
        if sequence.fingerprint is not None:
            groups[sequence.stream, sequence.fingerprint].append(sequence)
    return [sorted(copies) for copies in groups.values() if len(copies) > 1]
