"""Enrol people from any stream, and search for them with any other."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np
import torch

from mmgait_hf.data.summary import printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.embedding import model_embedder
from mmgait_hf.evaluation.overlap import OverlapCounts, require_held_out
from mmgait_hf.evaluation.scoring import Embeddings, as_embeddings
from mmgait_hf.evaluation.tasks import Names
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.modalities import Walk, get_stream
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.loading import load_model, model_name
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.routing import find_output
from mmgait_hf.models.training_walks import Overlap
from mmgait_hf.ops.ranking import DistanceIndex
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.processing.walks import present_walks
from mmgait_hf.retrieval.answer import Candidate, Identification
from mmgait_hf.retrieval.calibration import Calibration, choose_threshold
from mmgait_hf.retrieval.roster import Roster, clean_name
from mmgait_hf.retrieval.screening import screen_walks
from mmgait_hf.retrieval.storage import locked, read_roster, write_roster

logger = logging.getLogger(__name__)

_NAME_THE_MODEL = "Say where it is, with --model or Gallery.load(path, model, processor)."


class Gallery:
    """People known to one model.

    Example:
        >>> gallery = Gallery(model, processor)
        >>> gallery.enroll("0220", rgb_sils=walk)
        >>> gallery.identify(lidar_depth=other_walk, top_k=5)
    """

    def __init__(self, model: GaitModel, processor: GaitProcessor) -> None:
        self.model, self.processor = model, processor
        self._roster = Roster(model_digest(model, processor), printable(model_name(model)))
        self._removed_since_save: set[str] = set()
        self._lock = RLock()

    @classmethod
    def load(cls, path: str | Path, model: GaitModel | None = None, processor: GaitProcessor | None = None) -> Self:
        """Open a saved gallery. Without ``model``, it is loaded from where it was when the gallery was saved."""
        stored = read_roster(path)
        if model is None:
            if not stored.model_name:
                raise MMGaitError(f"The model of {path} was not loaded from a folder. {_NAME_THE_MODEL}")
            try:
                model, processor = load_model(stored.model_name)
            except MMGaitError as error:
                raise MMGaitError(
                    f"The model of {path} is gone from {stored.model_name!r}. {_NAME_THE_MODEL}\n{error}"
                ) from error
        gallery = cls(model, processor or model.config.make_processor())
        gallery._check_owner(stored, path)
        gallery._roster.merge(stored)
        return gallery

    def save(self, path: str | Path) -> None:
        """Merge with the file, in both directions: others' enrolments stay, and so do their removals."""
        with self.saving(path):
            pass

    @contextmanager
    def saving(self, path: str | Path) -> Iterator[None]:
        """`save`, around changes that see all that the file holds. If they fail, the file stays as it is."""
        with self._lock, locked(path) as target:
            if target.exists():
                stored = read_roster(target)
                self._check_owner(stored, path)
                # The file may know a removed name under an id that this copy never saw.
                stored.forget(stored.ids_of(self._removed_since_save) - self._roster.names.keys())
                if gone := {name for person, name in self._roster.names.items() if person in stored.removed}:
                    logger.warning(printable(f"Left out {listing(gone)}: they were removed from {path} meanwhile."))
                self._roster.merge(stored)
            yield
            write_roster(self._roster, target)
            self._removed_since_save.clear()

    def __len__(self) -> int:
        """The number of entries: one for each walk and output."""
        return len(self._roster)

    def __contains__(self, name: object) -> bool:
        return clean_name(name) in self._roster

    @property
    def people(self) -> dict[str, dict[str, int]]:
        """Each name's number of entries for each output."""
        with self._lock:
            return self._roster.people()

    def enroll(self, name: str, *, outputs: Names = None, **streams: Any) -> int:
        """Add one or more walks of a person, and return the number of new entries.

        Each stream gives its own entries, unless ``outputs`` names others, such as ``"rgb_sils+depth"``.
        If any walk is blank or too short, nothing is added.
        """
        if outputs is None:
            streams = self.processor.without_foreign_drawings(streams)
        if outputs is None and self.model.config.takes_masks:  # by default, the model skips a stream that has gaps
            streams = {key: present_walks(get_stream(key), walks) or walks for key, walks in streams.items()}
        name, embedded = clean_name(name), self._embed(screen_walks(streams), outputs)
        return sum(self.enroll_embeddings([name] * len(rows), rows, output) for output, rows in embedded.items())

    def enroll_embeddings(self, names: Sequence[str], embeddings: Embeddings, output: str) -> int:
        """Add (n, parts, dim) embeddings that this gallery's model gave, with a name for each."""
        with self._lock:
            rows = self._checked(embeddings).clone(memory_format=torch.contiguous_format).numpy()
            return self._roster.enroll(_names_for(rows, names), find_output(self.model.config, output), rows)

    def remove(self, name: str) -> None:
        """Forget a person's name and embeddings. `save` removes them from the file."""
        with self._lock:
            self._roster.remove(clean_name(name))
            self._removed_since_save.add(clean_name(name))

    def identify(
        self, *, top_k: int = 5, output: str | None = None, among: Names = None, **streams: Any
    ) -> Identification:
        """Rank the people for one or more walks of one person.

        Streams search by their fusion, and ``among`` limits the entries.
        """
        output, embeddings = self._embed_query(screen_walks(streams), output)
        return self.identify_embeddings(embeddings, output, top_k=top_k, among=among)

    def identify_embedding(self, embedding: Any, output: str, *, top_k: int = 5, among: Names = None) -> Identification:
        """`identify` for one (parts, dim) embedding that this gallery's model gave."""
        return self.identify_embeddings([embedding], output, top_k=top_k, among=among)

    def identify_embeddings(
        self, embeddings: Embeddings, output: str, *, top_k: int = 5, among: Names = None
    ) -> Identification:
        """`identify` for (n, parts, dim) embeddings of one person.

        Each finds its own nearest entry of everybody, since passes differ in their view. Those distances are averaged.
        """
        if not isinstance(top_k, int | np.integer) or top_k < 1:
            raise MMGaitError(f"top_k must be a whole number, 1 or more, got {top_k!r}.")
        with self._lock:
            output, searched = find_output(self.model.config, output), self._searched(among)
            calibration, note = self._threshold(output, searched)
            # The query is the index, so the entries need no second copy, and an enrolment has nothing to rebuild.
            index = DistanceIndex(self._checked(embeddings), self.model.config.distance)
            outputs, blocks = zip(*self._roster.each_block(searched), strict=True)
            distances = torch.cat([index.distances(torch.from_numpy(block.embeddings)) for block in blocks]).numpy()
            names, person_of = self._roster.name_rows(blocks)
        block_of = np.repeat(np.arange(len(blocks)), [len(block.people) for block in blocks])
        nearest = np.full((len(names), distances.shape[1]), np.inf, distances.dtype)
        np.minimum.at(nearest, person_of, distances)
        pooled, candidates = nearest.clip(min=0).mean(1), []
        for person in pooled.argsort(kind="stable")[:top_k].tolist():
            rows, distance = np.flatnonzero(person_of == person), float(pooled[person])
            best = rows[distances[rows].min(1).argmin()]
            accepted = distance < calibration.threshold if calibration else None
            candidates.append(Candidate(names[person], distance, outputs[block_of[best]], accepted))
        return Identification(output, candidates, calibration, note, walks=distances.shape[1])

    def calibrate(
        self,
        names: Sequence[str],
        *,
        false_accept_rate: float = 0.05,
        output: str | None = None,
        among: Names = None,
        allow_training_data: bool = False,
        **streams: Any,
    ) -> Calibration:
        """Set the threshold for one kind of search, from walks of people who are not enrolled, with a name for each.

        It holds until the searched entries gain one. Nothing of the held-out people is kept. People whom the model
        was trained on are refused, unless ``allow_training_data``.
        """
        streams = screen_walks(streams)
        output, embeddings = self._embed_query(streams, output)
        labels = [Walk(name, "walk", str(row)) for row, name in enumerate(_names_for(embeddings, names), 1)]
        pairs = (pair for walks in streams.values() for pair in zip(labels, walks, strict=False))
        overlap = self.model.training_walks.find((label, walk) for label, walk in pairs if walk is not None)
        require_held_out(overlap, "these walks", allow_training_data)
        return self.calibrate_embeddings(
            names, embeddings, output, false_accept_rate=false_accept_rate, among=among, overlap=overlap
        )

    def calibrate_embeddings(
        self,
        names: Sequence[str],
        embeddings: Embeddings,
        output: str,
        *,
        false_accept_rate: float = 0.05,
        among: Names = None,
        overlap: Overlap | None = None,
    ) -> Calibration:
        """`calibrate` for (n, parts, dim) embeddings that this gallery's model gave.

        Embeddings do not show whether it was trained on their walks. The result records the ``overlap`` that you found.
        """
        with self._lock:
            searched, strangers = self._searched(among), self._checked(embeddings)
            names = _names_for(strangers, names)
            if enrolled := {name for name in names if name in self._roster}:
                raise MMGaitError(
                    printable(f"Calibrate on people who are not enrolled: leave out {listing(enrolled)}.")
                )
            index, nearest = DistanceIndex(strangers, self.model.config.distance), np.full(len(names), np.inf)
            for _, block in self._roster.each_block(searched):
                nearest = np.minimum(nearest, index.distances(torch.from_numpy(block.embeddings)).amin(0).numpy())
            threshold, bound = choose_threshold(names, nearest, false_accept_rate)
            calibration = Calibration(
                output=find_output(self.model.config, output),
                among=searched,
                threshold=threshold,
                false_accept_rate=false_accept_rate,
                rate_bound=bound,
                people=len(set(names)),
                walks=len(names),
                entries=self._roster.fingerprint(searched),
                overlap=OverlapCounts.count(overlap) if overlap and overlap.walks else None,
            )
            self._roster.keep(calibration)
        return calibration

    def _embed(self, streams: Mapping[str, Any], outputs: Any) -> dict[str, torch.Tensor]:
        with self._lock, model_embedder(self.model, self.processor) as embedder:
            if model_digest(self.model, self.processor) != self._roster.model_digest:
                raise MMGaitError("The model has changed since this gallery was made. Enrol everybody in a new one.")
            return {output: self._checked(rows) for output, rows in embedder.embed(streams, outputs).items()}

    def _embed_query(self, streams: Mapping[str, Any], output: str | None) -> tuple[str, torch.Tensor]:
        if output is None:
            streams = self.processor.without_foreign_drawings(streams)
        ((output, embeddings),) = self._embed(streams, output or "+".join(streams)).items()
        return output, embeddings

    def _checked(self, embeddings: Embeddings) -> torch.Tensor:
        rows = as_embeddings(embeddings, "given").to("cpu", torch.float32)
        if not rows.sum((1, 2)).isfinite().all():
            raise MMGaitError("An embedding holds NaN or infinity. Check the recording, and the model's precision.")
        shape = next((blocks[0].embeddings.shape[1:] for blocks in self._roster.blocks.values()), rows.shape[1:])
        if shape != rows.shape[1:]:
            raise MMGaitError(f"This gallery's embeddings have the shape {shape}, got {tuple(rows.shape[1:])}.")
        return rows

    def _searched(self, among: Names) -> tuple[str, ...]:
        held = sorted(self._roster.blocks)
        if not held:
            raise MMGaitError("The gallery is empty. Enrol somebody first.")
        names = [among] if isinstance(among, str) else among or held
        searched = sorted({find_output(self.model.config, name) for name in names})
        if absent := set(searched) - set(held):
            raise MMGaitError(f"Nobody is enrolled from {listing(absent)}. The gallery holds: {', '.join(held)}.")
        return tuple(searched)

    def _threshold(self, output: str, among: tuple[str, ...]) -> tuple[Calibration | None, str]:
        calibration = self._roster.calibration(output, among)
        if calibration and self._roster.is_current(calibration):
            return calibration, str(calibration)
        reason = "The gallery has grown since its threshold was set" if calibration else "No threshold is calibrated"
        return None, (
            f"{reason} for {output} among {', '.join(among)}, so this is only a ranking: a stranger has a nearest "
            "person too. Calibrate on held-out people to get a match or no match."
        )

    def _check_owner(self, stored: Roster, path: str | Path) -> None:
        if stored.model_digest != self._roster.model_digest:
            raise MMGaitError(
                f"The gallery {path} belongs to another model ({stored.model_name!r}, digest "
                f"{stored.model_digest[:8]!r}; this one has {self._roster.model_digest[:8]!r}), and their embeddings "
                "cannot be compared. It is unchanged: use that model, or enrol everybody in a new file."
            )


def _names_for(rows: np.ndarray | torch.Tensor, names: Sequence[str]) -> list[str]:
    if isinstance(names, str) or len(names) != len(rows):
        got = f"the one name {names!r}" if isinstance(names, str) else len(names)
        raise MMGaitError(f"Give a list with a name for each of the {len(rows)} walks, got {got}.")
    return [clean_name(name) for name in names]
