"""Who is enrolled, with which embeddings. It needs no model, so anybody who holds the file can remove a person.

Two copies merge in any order without losing an entry or undoing a removal: entries are joined, and so are the ids of
the people removed. An id is random, so it is all that stays of a person, and says nothing about them.
A walk that both copies enrolled under one name becomes one entry.
"""

import secrets
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import xxhash

from mmgait_hf.data.summary import printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.collapse import are_alike
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.retrieval.calibration import Calibration

BLOCK_ROWS = 256
"""Few enough to copy on each enrolment, and to search within the processor's cache."""
SAME_WALK = 1e-4
"""Embeddings of one walk differ by less than this share of their length, in any batch and on any number of threads."""


class Entries(NamedTuple):
    """Embeddings of one output, each with its person's id and a digest of its own."""

    people: np.ndarray
    keys: np.ndarray
    embeddings: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    def where(self, keep: np.ndarray) -> Self:
        return self if keep.all() else self.take(keep)

    def renamed(self, twins: Mapping[int, tuple[int, int]]) -> Self:
        """With another id and key in some rows."""
        people, keys = self.people.copy(), self.keys.copy()
        for row, (person, key) in twins.items():
            people[row], keys[row] = person, key
        return type(self)(people, keys, self.embeddings)


def join(blocks: Sequence[Entries]) -> Entries:
    return Entries(*map(np.concatenate, zip(*blocks, strict=True)))


def clean_name(name: object) -> str:
    """One spelling for names that look the same, whichever system typed them."""
    if not isinstance(name, str) or not name.strip() or {"Cc", "Cs"} & set(map(unicodedata.category, name.strip())):
        raise MMGaitError(f"A name must be one line of text, such as '0220', got {repr(name)[:60]}.")
    return unicodedata.normalize("NFC", name.strip())


class Roster:
    """The content of a gallery."""

    def __init__(self, model_digest: str, model_name: str) -> None:
        self.model_digest, self.model_name = model_digest, model_name
        self.names: dict[int, str] = {}
        """By id. A name that two writers enrolled at once has two ids."""
        self.blocks: dict[str, list[Entries]] = {}
        self.removed: set[int] = set()
        self.calibrations: list[Calibration] = []
        self._ids: dict[str, int] = {}
        self._keys: set[int] = set()

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, name: str) -> bool:
        return name in self._ids

    def __str__(self) -> str:
        people = self.people()
        lines = [
            f"Model: {self.model_name or 'not saved'} (digest {self.model_digest[:8]})",
            f"People: {len(people):,}",
        ]
        for name, counts in people.items():
            lines.append(f"  {name}: {', '.join(f'{count} {output}' for output, count in counts.items())}")
        lines += [f"{each}{'' if self.is_current(each) else ' Out of date.'}" for each in self.calibrations]
        return "\n".join(map(printable, lines))

    def people(self) -> dict[str, dict[str, int]]:
        """Each name's number of entries for each output."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for output, block in self.each_block(self.blocks):
            for person in block.people.tolist():
                counts[self.names[person]][output] += 1
        return {name: dict(counts[name]) for name in sorted(counts)}

    def each_block(self, outputs: Iterable[str]) -> Iterator[tuple[str, Entries]]:
        return ((output, block) for output in outputs for block in self.blocks.get(output, ()))

    def name_rows(self, blocks: Sequence[Entries]) -> tuple[list[str], np.ndarray]:
        """The names in these blocks, and each row's position among them."""
        ids, id_of_row = np.unique(np.concatenate([block.people for block in blocks]), return_inverse=True)
        names, name_of_id = np.unique(
            np.array([self.names[each] for each in ids.tolist()], object), return_inverse=True
        )
        return names.tolist(), name_of_id[id_of_row]

    def enroll(self, names: Sequence[str], output: str, embeddings: np.ndarray) -> int:
        """Add an entry for each name, unless that person already has the same one. Returns how many are new."""
        twins = self._twins(names, output, embeddings)
        self.meet({secrets.randbits(63): name for name in dict.fromkeys(names) if name not in self})
        people = [self._ids[name] for name in names]
        keys = [
            xxhash.xxh3_64_intdigest(output.encode() + embedding.tobytes(), person)
            for person, embedding in zip(people, embeddings, strict=True)
        ]
        return self.add(
            output, Entries(np.array(people, np.int64), np.array(keys, np.uint64), embeddings).renamed(twins)
        )

    def _twins(self, names: Sequence[str], output: str, embeddings: np.ndarray) -> dict[int, tuple[int, int]]:
        """For each row that its person already has, the id and the key of that entry."""
        rows_of = defaultdict(list)
        for row, name in enumerate(names):
            if name in self:
                rows_of[name].append(row)
        if not rows_of:
            return {}
        held = defaultdict(list)
        ids = list(self.ids_of(rows_of))
        for _, block in self.each_block([output]):
            for row in np.flatnonzero(np.isin(block.people, ids)).tolist():
                held[self.names[block.people[row]]].append(block.take(slice(row, row + 1)))
        twins: dict[int, tuple[int, int]] = {}
        for name, pieces in held.items():
            rows, entries = rows_of[name], join(pieces)
            same = are_alike(embeddings[rows], entries.embeddings, SAME_WALK)
            twins |= {rows[row]: (entries.people[twin], entries.keys[twin]) for row, twin in np.argwhere(same).tolist()}
        return twins

    def meet(self, names: dict[int, str]) -> None:
        self.names |= names
        self._ids |= {name: person for person, name in names.items()}

    def add(self, output: str, entries: Entries) -> int:
        """Keep the entries that are new, of people who are here."""
        is_new = np.zeros(len(entries.keys), bool)
        for row, (person, key) in enumerate(zip(entries.people.tolist(), entries.keys.tolist(), strict=True)):
            if person in self.names and key not in self._keys:
                self._keys.add(key)
                is_new[row] = True
        entries = entries.where(is_new)
        for start in range(0, len(entries.keys), BLOCK_ROWS):
            blocks, block = self.blocks.setdefault(output, []), entries.take(slice(start, start + BLOCK_ROWS))
            fits = blocks and len(blocks[-1].keys) + len(block.keys) <= BLOCK_ROWS
            blocks.append(join([blocks.pop(), block]) if fits else block)
        return int(is_new.sum())

    def ids_of(self, names: Iterable[str]) -> set[int]:
        wanted = set(names)
        return {person for person, name in self.names.items() if name in wanted}

    def remove(self, name: str) -> None:
        if name not in self:
            raise MMGaitError(printable(f"Nobody is enrolled as {name!r}. Enrolled: {listing(self._ids)}."))
        self.forget(self.ids_of([name]))

    def forget(self, people: set[int]) -> None:
        """Drop these ids for good. Fewer entries give no more false accepts, so the calibrations hold."""
        self.removed |= people
        if not (present := list(people & self.names.keys())):
            return
        blocks = [
            (output, block.where(~np.isin(block.people, present))) for output, block in self.each_block(self.blocks)
        ]
        # A name's other id may have no entry of its own, if all were repeats.
        left = {self.names[person] for _, block in blocks for person in block.people.tolist()}
        self._refill(
            {person: name for person, name in self.names.items() if person not in people and name in left}, blocks
        )

    def _refill(self, names: dict[int, str], blocks: Iterable[tuple[str, Entries]]) -> None:
        """Replace the content by some or all of the same embeddings, for which the current calibrations hold."""
        current = [calibration for calibration in self.calibrations if self.is_current(calibration)]
        self.names, self.blocks, self._ids, self._keys = {}, {}, {}, set()
        self.meet(names)
        for output, block in blocks:
            self.add(output, block)
        self.calibrations = []
        for calibration in current:
            if among := tuple(output for output in calibration.among if output in self.blocks):
                self.keep(calibration.model_copy(update={"among": among, "entries": self.fingerprint(among)}))

    def merge(self, other: "Roster") -> None:
        """Take in another copy's enrolments, removals and calibrations."""
        self.model_name = self.model_name or other.model_name
        self.forget(other.removed)
        other.forget(self.removed)
        self._adopt_twins(other)
        self.meet(other.names)
        for output, block in other.each_block(other.blocks):
            self.add(output, block)
        for calibration in other.calibrations:
            self.keep(calibration)

    def _adopt_twins(self, other: "Roster") -> None:
        """Give the entries that both copies made, each on its own, the ids and keys that they have in the other."""
        blocks, has_twins = [], False
        for output, block in self.each_block(self.blocks):
            rows = [row for row, key in enumerate(block.keys.tolist()) if key not in other._keys]
            twins = other._twins([self.names[person] for person in block.people[rows]], output, block.embeddings[rows])
            blocks.append((output, block.renamed({rows[row]: twin for row, twin in twins.items()})))
            has_twins |= bool(twins)
        if has_twins:
            self._refill(self.names | other.names, blocks)

    def fingerprint(self, outputs: Iterable[str]) -> int:
        """Changes whenever the entries of these outputs do, whatever their order."""
        return sum(int(block.keys.sum()) for _, block in self.each_block(outputs)) % 2**64

    def is_current(self, calibration: Calibration) -> bool:
        return calibration.entries == self.fingerprint(calibration.among)

    def calibration(self, output: str, among: tuple[str, ...]) -> Calibration | None:
        return next((kept for kept in self.calibrations if (kept.output, kept.among) == (output, among)), None)

    def keep(self, calibration: Calibration) -> None:
        """Each search has one calibration: the latest of those that fit the entries."""
        if rival := self.calibration(calibration.output, calibration.among):
            self.calibrations.remove(rival)
            calibration = max(calibration, rival, key=lambda each: (self.is_current(each), each.made))
        self.calibrations.append(calibration)
