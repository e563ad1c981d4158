"""The folder that a job writes: whose it is, and how a finished draft takes the place of what was there."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mmgait_hf.data.format import CARD, DATA_PREFIX, MANIFEST, SUMMARY, read_manifest
from mmgait_hf.data.summary import Summary
from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import write_text

LOCK_WAIT_SECONDS = 2
"""Long enough for the workers of a killed run to notice and let go."""


@contextmanager
def exclusive(folder: Path, lock_file: Path) -> Iterator[None]:
    """Keep other runs out of ``folder``."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        raise MMGaitError(f"Another run is writing {folder}. Wait for it, or name another folder.") from None
    with lock:
        yield


class Output:
    """A dataset folder. Work goes on in a hidden draft inside it, which `datasets` does not see."""

    def __init__(self, folder: Path, fingerprint: str, overwrite: bool) -> None:
        self.folder = folder
        self.fingerprint = fingerprint
        self.overwrite = overwrite
        self.draft = folder / ".draft"
        self.draft_data = self.draft / "data"
        self._job = self.draft / "job"
        self._discarded = folder / ".draft-discarded"
        self._lock = folder / ".lock"

    def check(self) -> Summary | None:
        """Refuse a folder that is not this job's to write. Return the summary if the job is already done."""
        if self.folder.exists() and not self.folder.is_dir():
            raise MMGaitError(f"The output {self.folder} is a file. Name a new or empty folder.")
        shutil.rmtree(self._discarded, ignore_errors=True)
        if self._job.is_file():
            if not self._is_resuming() and not self.overwrite:
                raise self._taken("an unfinished dataset")
        elif (self.folder / MANIFEST).is_file() and any(self._data_folders()):
            if self.overwrite:
                return None
            manifest = read_manifest(self.folder)
            if manifest.fingerprint != self.fingerprint:
                raise self._taken("a dataset")
            summary = Summary.model_validate_json((self.folder / SUMMARY).read_bytes())
            return summary.model_copy(update={"folder": str(self.folder), "was_finished": True})
        elif others := sorted(path.name for path in self.folder.glob("[!.]*")):
            raise MMGaitError(
                f"{self.folder} is not a dataset folder, but holds other files, such as {others[0]!r}. "
                "They are never overwritten: name a new or empty folder."
            )
        return None

    def locked(self) -> AbstractContextManager[None]:
        return exclusive(self.folder, self._lock)

    def open_draft(self) -> None:
        """Continue this job's draft, or start one."""
        if not self._is_resuming():
            self.discard_draft()
            write_text(self._job, self.fingerprint)
        for torn in self.draft.rglob("*.partial"):
            torn.unlink()

    def discard_draft(self) -> None:
        if self.draft.exists():
            self.draft.rename(self._discarded)  # in one step, so that half a draft is never resumed
            shutil.rmtree(self._discarded, ignore_errors=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):  # Windows removes no file that is open
            self._lock.unlink(missing_ok=True)
            self.folder.rmdir()

    def publish(self, summary: Summary, card: str) -> None:
        """Swap the draft in. Everything is written before anything is moved, and every step can be repeated."""
        texts = {
            SUMMARY: summary.model_copy(update={"folder": "."}).model_dump_json(),
            CARD: card,
            MANIFEST: summary.manifest.model_dump_json(indent=2),
        }
        for name, text in texts.items():
            write_text(self.draft / name, text)
        data = self.folder / summary.manifest.data_folder
        (self.folder / MANIFEST).unlink(missing_ok=True)
        if self.draft_data.exists():
            if data.exists():
                (self.folder / CARD).unlink(missing_ok=True)
                shutil.rmtree(data)
            self.draft_data.rename(data)
        for name in texts:
            (self.draft / name).replace(self.folder / name)
        for older in set(self._data_folders()) - {data}:
            shutil.rmtree(older)
        self.discard_draft()

    def _data_folders(self) -> Iterator[Path]:
        return self.folder.glob(DATA_PREFIX + "[0-9a-f]" * 16)

    def _is_resuming(self) -> bool:
        return self._job.is_file() and self._job.read_text(encoding="utf-8") == self.fingerprint

    def _taken(self, what: str) -> MMGaitError:
        return MMGaitError(
            f"{self.folder} already holds {what} made from other files or settings. "
            "Name another folder, or pass --overwrite to replace it."
        )
