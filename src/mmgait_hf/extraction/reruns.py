"""What earlier runs left in an output folder, so that no walk is written twice or left behind."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from mmgait_hf.data.listing import list_files
from mmgait_hf.data.summary import Note
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.numpy_files import recording_keys
from mmgait_hf.extraction.shelf import FORMAT_VERSION, Entry, Receipt, Shelf, file_digest
from mmgait_hf.modalities import Walk

REDRAWN = ("event", "depth", "pose3d")
"""Streams that look different under receipts of format version 1."""


class EarlierRuns:
    """The receipts of an output folder by their keys, brought up to date with what the user did to its walks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.receipts = Shelf.receipts(folder)
        incomplete = {
            key: each for key, each in self.receipts.items() if not (each.entries and Shelf(folder, key).holds(each))
        }
        strays = self._strays() if incomplete else {}
        for key, receipt in incomplete.items():
            self._follow_renames(key, receipt, strays)
        self._keys_of_content = defaultdict(list)
        for key, receipt in self.receipts.items():
            self._keys_of_content[receipt.sensor, receipt.content].append(key)

    def owners(self) -> dict[Path, list[str]]:
        """For each pickle, the keys of the receipts that list it."""
        owners = defaultdict(list)
        for key, receipt in self.receipts.items():
            for file in receipt.files:
                owners[file].append(key)
        return dict(owners)

    def elsewhere(self, key: str, receipt: Receipt) -> list[str]:
        """The keys under which the same recording was extracted from another path."""
        keys = self._keys_of_content[receipt.sensor, receipt.content] if receipt.content else []
        return [other for other in keys if other != key and other in self.receipts]

    def move(self, old_key: str, key: str, receipt: Receipt) -> None:
        """Hand a recording's walks over to its new path."""
        self.receipts[key] = self.receipts.pop(old_key).model_copy(
            update=receipt.model_dump(include={"recording", "path", "key"})
        )
        Shelf(self.folder, old_key).hand_over(Shelf(self.folder, key), self.receipts[key])

    def remove(self, key: str) -> list[Walk]:
        walks = [entry.walk for entry in self.receipts.pop(key).entries]
        Shelf(self.folder, key).withdraw()
        return walks

    def check_drawing(self, streams: Sequence[str], redone: Collection[str]) -> None:
        """Refuse to put a stream beside walks that have it in the old drawing and will keep it."""
        for key, receipt in self.receipts.items():
            old = {name for entry in receipt.entries for name in entry.frames if name in REDRAWN and name in streams}
            if old and receipt.format_version < FORMAT_VERSION and key not in redone:
                raise MMGaitError(
                    f"{self.folder} holds {' and '.join(sorted(old))} as mmgait-hf 0.2 drew them, such as in "
                    f"{receipt.entries[0].walk}, which this command would not replace. The two drawings must not be "
                    "mixed: pass --overwrite if its recording is among these, extract all recordings into a new "
                    "folder, or delete those walks."
                )

    def _strays(self) -> dict[tuple[str, str], Walk]:
        """The walks of the pickles that no receipt lists, by their names and digests."""
        listed = self.owners()
        paths = (Path(file.name) for file, _ in list_files(self.folder, self.folder, []))
        return {
            (path.name, file_digest(self.folder / path)): Walk(*path.parts[:3])
            for path in paths
            if len(path.parts) == 4 and path.suffix == ".pkl" and path not in listed
        }

    def _follow_renames(self, key: str, receipt: Receipt, strays: Mapping[tuple[str, str], Walk]) -> None:
        """Whoever renames some tracks and deletes the others must not get them all again."""

        def is_there(entry: Entry) -> bool:
            return any((self.folder / file).is_file() for file in entry.files)

        entries, is_renamed = [], False
        for entry in receipt.entries:
            found = (strays.get((file.name, each)) for file, each in zip(entry.files, entry.digests, strict=False))
            if is_there(entry):
                entries.append(entry)
            elif walk := next(filter(None, found), None):
                entries.append(entry.model_copy(update={"walk": walk}))
                is_renamed = True
        if not entries:
            self.remove(key)
        elif is_renamed:
            receipt.entries = entries
            Shelf(self.folder, key).write(receipt)


def leftovers(
    folder: Path, current: Collection[str], skipped: Collection[str], streams: Sequence[str]
) -> Iterator[Note]:
    """Name the walks that this run did not confirm. They stay, since they may be all that is left of a recording."""
    keys_of = cache(lambda path: set(recording_keys(path)[0]))
    for key, receipt in Shelf.receipts(folder).items():
        if key in skipped:
            kind = "of recordings that are skipped now"
        elif key in current:
            continue
        elif receipt.format_version < FORMAT_VERSION:  # it does not say where its recording is
            if not any(name in streams for entry in receipt.entries for name in entry.frames):
                continue
            kind = "that mmgait-hf 0.2 made from other recordings"
        elif not Path(receipt.path).exists() or (receipt.key and receipt.key not in keys_of(Path(receipt.path))):
            kind = "whose recording is gone"
        else:
            continue
        reason = f"earlier walks {kind}; delete their folders unless you want them"
        yield from (Note("kept", reason, str(entry.walk), f"from {receipt.recording}") for entry in receipt.entries)
