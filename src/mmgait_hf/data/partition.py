"""Which people are for training and which for testing."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection

from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError

PARTITION_KEYS = {"train": "TRAIN_SET", "test": "TEST_SET"}
_EXPECTED = 'Expected JSON such as {"TRAIN_SET": ["0001", "0002"], "TEST_SET": ["0003"]}.'

Partition = dict[str, set[str]]
"""The people of each split."""


def parse_partition(content: bytes, name: str, notes: list[Note] | None = None) -> Partition:
    """Read OpenGait's partition format. ``notes`` gets its other lists, which choose nothing here."""

    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        keys = Counter(key.strip().upper() for key, _ in pairs)
        if repeated := [key for key in PARTITION_KEYS.values() if keys[key] > 1]:
            raise MMGaitError(f"The partition {name} has {repeated[0]} twice. Merge the two lists.")
        return {key.strip().upper(): value for key, value in pairs}

    try:
        lists = json.loads(content, object_pairs_hook=without_repeats)
    except MMGaitError:
        raise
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
        partition[split] = set(filter(None, map(_plain, people)))
    if both := partition["train"] & partition["test"]:
        raise MMGaitError(
            f"The partition {name} has {len(both)} people in both TRAIN_SET and TEST_SET: {_some(both)}. "
            "Testing on people seen in training inflates every score; keep each in one list."
        )
    reason = "lists of the partition that are not used: only TRAIN_SET and TEST_SET choose people"
    for key, others in lists.items():
        if notes is not None and key not in PARTITION_KEYS.values() and isinstance(others, list | dict):
            notes.append(Note("skipped", reason, printable(key[:40]), f"{len(others):,} entries"))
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


def match_people(partition: Partition, subjects: set[str], notes: list[Note]) -> Partition:
    """The partition in the source's spelling. ``notes`` gets the people who are in only one of the two."""
    spellings = defaultdict(set)
    for subject in subjects:
        spellings[_plain(subject)].add(subject)
    partition = {
        split: set().union(*(spellings.get(_plain(name), {name}) for name in names))
        for split, names in partition.items()
    }
    if both := partition["train"] & partition["test"]:
        raise MMGaitError(f"The folders {_some(both)} are one name in several spellings. Merge or rename them.")
    listed = partition["train"] | partition["test"]
    if not listed & subjects:
        raise MMGaitError(
            f"The partition lists {_some(listed) or 'nobody'}, but the source holds {_some(subjects)}. "
            "Use the partition of this data or --train-subjects, or give a --pattern if those are not people."
        )
    notes += [
        *(Note("skipped", "people who are not in the partition", name) for name in sorted(subjects - listed)),
        *(Note("skipped", "people of the partition who have no files", name) for name in sorted(listed - subjects)),
    ]
    return partition


def _plain(name: str) -> str:
    """Without the spaces that typing adds, and with accents as one character, which macOS stores as two."""
    return printable(unicodedata.normalize("NFC", name.strip()))


def _some(people: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(people)[:4])) + (", ..." if len(people) > 4 else "")
