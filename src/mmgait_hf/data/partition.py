"""Which people are for training and which for testing."""

import json
from collections.abc import Collection

from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError

PARTITION_KEYS = {"train": "TRAIN_SET", "test": "TEST_SET"}
_EXPECTED = 'Expected JSON such as {"TRAIN_SET": ["0001", "0002"], "TEST_SET": ["0003"]}.'

Partition = dict[str, set[str]]
"""The people of each split."""


def parse_partition(content: bytes, name: str) -> Partition:
    """Read OpenGait's partition format."""
    try:
        lists = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise MMGaitError(f"The partition {name} is not valid JSON: {error}. {_EXPECTED}") from error
    partition = {}
    for split, key in PARTITION_KEYS.items():
        people = lists.get(key) if isinstance(lists, dict) else None
        if not isinstance(people, list):
            raise MMGaitError(f"The partition {name} has no list {key}. {_EXPECTED}")
        for person in people:
            if not isinstance(person, str):
                raise MMGaitError(
                    f"{key} in {name} holds {str(person)[:40]}, but people are folder names in quotes, "
                    f"with their leading zeros. {_EXPECTED}"
                )
        partition[split] = set(map(printable, people))
    if both := partition["train"] & partition["test"]:
        raise MMGaitError(
            f"The partition {name} has {len(both)} people in both TRAIN_SET and TEST_SET: {_some(both)}. "
            "Testing on people seen in training inflates every score; keep each in one list."
        )
    return partition


def first_people(subjects: Collection[str], count: int) -> Partition:
    """Train on the first ``count`` people in sorted order, and test on the rest."""
    if not 0 <= count <= len(subjects):
        raise MMGaitError(
            f"--train-subjects is {count}, but {len(subjects)} people were found ({_some(subjects)}). "
            f"Give 0 to {len(subjects)}, or a --pattern if those are not people."
        )
    ordered = sorted(subjects)
    return {"train": set(ordered[:count]), "test": set(ordered[count:])}


def compare_people(partition: Partition, subjects: set[str]) -> list[Note]:
    """Notes on the people who are only in the partition or only in the source."""
    listed = partition["train"] | partition["test"]
    if not listed & subjects:
        raise MMGaitError(
            f"The partition lists {_some(listed) or 'nobody'}, but the source holds {_some(subjects)}. "
            "Use the partition of this data or --train-subjects, or give a --pattern if those are not people."
        )
    return [
        *(Note("skipped", "people who are not in the partition", name) for name in sorted(subjects - listed)),
        *(Note("skipped", "people of the partition who have no files", name) for name in sorted(listed - subjects)),
    ]


def _some(people: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(people)[:4])) + (", ..." if len(people) > 4 else "")
