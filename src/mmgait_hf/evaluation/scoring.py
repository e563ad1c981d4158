"""Rank-1, Rank-5 and mAP of embeddings from any model."""

import logging
from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import torch

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.bootstrap import interval, resample
from mmgait_hf.evaluation.collapse import collapse_warning, collapsed_share, sample_rows
from mmgait_hf.evaluation.protocol import ProtocolLike, load_protocol
from mmgait_hf.evaluation.search import PROBE_BLOCK, ConditionScore, Figures, GallerySearch
from mmgait_hf.evaluation.trials import Trials, listing, lone_views_warning
from mmgait_hf.modalities import Walk

logger = logging.getLogger(__name__)

Embeddings = np.ndarray | torch.Tensor | Sequence[Any]
Labels = Iterable[Any]


def score(
    probe: Embeddings,
    gallery: Embeddings | None = None,
    *,
    subjects: Labels,
    conditions: Labels,
    views: Labels,
    gallery_subjects: Labels | None = None,
    gallery_conditions: Labels | None = None,
    gallery_views: Labels | None = None,
    protocol: ProtocolLike = "mmgait",
    distance: str = "euclidean",
    details: bool = False,
) -> dict[str, Figures]:
    """Score retrieval under a protocol: ``{"NM": {"rank1": 98.1, "rank5": 99.7, "mAP": 98.7, ...}, ...}``.

    ``probe`` holds one embedding for each walk, (n, parts, dim) or (n, dim), and the protocol picks the rows that
    search and the rows that are enrolled. ``gallery`` gives the enrolled side other embeddings, such as another
    sensor's; its rows share the probe's labels unless all three ``gallery_*`` labels are given. A condition with
    nothing to score is left out, with a warning. With ``details``, each condition also has ``intervals``, ``cmc``,
    ``verification`` and ``collapsed``.
    """
    probes = as_embeddings(probe, "probe")
    enrolled = probes if gallery is None else as_embeddings(gallery, "gallery")
    if enrolled.shape[1:] != probes.shape[1:]:
        raise MMGaitError(
            f"A probe embedding has the shape {tuple(probes.shape[1:])} and a gallery embedding "
            f"{tuple(enrolled.shape[1:])}. They must be equal: embed both with the same model."
        )
    shared = {"subjects": subjects, "conditions": conditions, "views": views}
    own = {
        "gallery_subjects": gallery_subjects,
        "gallery_conditions": gallery_conditions,
        "gallery_views": gallery_views,
    }
    given = {name: labels for name, labels in own.items() if labels is not None}
    walks = gallery_walks = _walks(len(probes), shared)
    if given and (gallery is None or len(given) < len(own)):
        raise MMGaitError(f"A gallery with its own labels needs all of `gallery`, {', '.join(own)}.")
    if given:
        gallery_walks = _walks(len(enrolled), given)
    elif len(enrolled) != len(probes):
        raise MMGaitError(
            f"There are {len(probes)} probe embeddings and {len(enrolled)} gallery embeddings, so they cannot share "
            f"labels. Pass {', '.join(own)}."
        )

    trials = Trials(load_protocol(protocol), walks, gallery_walks)
    rows = trials.gallery_rows
    search = GallerySearch(trials, rows, finite_float32(enrolled[rows], rows, gallery_walks, "gallery"), distance)
    blocks = np.split(trials.probe_rows, range(PROBE_BLOCK, len(trials.probe_rows), PROBE_BLOCK))
    scores = search.summarise(
        search.search(rows, finite_float32(probes[rows], rows, walks, "probe")) for rows in blocks
    )
    if unscored := trials.protocol.probes.keys() - scores.keys():
        logger.warning("Nothing to score for the probe conditions %s.", listing(unscored))
    if trials.lone_views:
        logger.warning("%s", lone_views_warning(trials.lone_views))
    collapsed = {}
    for side, embeddings, rows, codes in (
        ("probe", probes, sample_rows(trials.probe_rows), trials.probe_codes),
        ("gallery", enrolled, sample_rows(trials.gallery_rows), trials.gallery_codes),
    ):
        if share := collapsed_share(embeddings[rows].cpu(), codes[0, rows], distance):
            collapsed[side] = share
    if collapsed:
        logger.warning("%s", collapse_warning(collapsed))
    return {name: _detailed(result, collapsed) if details else result.figures for name, result in scores.items()}


def as_embeddings(embeddings: Embeddings, what: str) -> torch.Tensor:
    """A tensor (n, parts, dim), which shares the caller's memory where it can."""
    expected = "numbers of the shape (n, parts, dim) or (n, dim)"
    try:
        if isinstance(embeddings, Sequence) and embeddings and isinstance(embeddings[0], torch.Tensor):
            embeddings = torch.stack(list(embeddings))
        if not isinstance(embeddings, torch.Tensor):
            embeddings = torch.from_numpy(np.require(np.asarray(embeddings), requirements=["C", "W"]))
    except (TypeError, ValueError, RuntimeError) as error:
        raise MMGaitError(f"The {what} embeddings must be {expected}, got a {type(embeddings).__name__}.") from error
    if embeddings.ndim not in (2, 3) or not embeddings.numel():
        raise MMGaitError(f"The {what} embeddings must be {expected}, got the shape {tuple(embeddings.shape)}.")
    return embeddings.detach() if embeddings.ndim == 3 else embeddings.detach()[:, None]


def as_labels(labels: Labels) -> list[str]:
    """Labels as text, so that 7, "7" and tensor(7) are one label."""
    return [str(label.item() if isinstance(label, torch.Tensor) else label) for label in labels]


def finite_float32(embeddings: torch.Tensor, rows: Iterable[int], walks: Sequence[Walk], what: str) -> torch.Tensor:
    """The embeddings of ``rows`` on the CPU. NaN has no place in a ranking, so it is an error that names the walks."""
    embeddings = embeddings.to("cpu", torch.float32)
    finite = embeddings.sum((1, 2)).isfinite().tolist()
    if broken := [str(walks[row]) for row, is_finite in zip(rows, finite, strict=True) if not is_finite]:
        raise MMGaitError(
            f"The {what} embeddings hold NaN or infinity for the walks {listing(broken, 5)}. Check those recordings; "
            "if every walk is affected, the model's training has diverged or its half precision overflows."
        )
    return embeddings


def _detailed(result: ConditionScore, collapsed: dict[str, float]) -> Figures:
    intervals = {figure: interval(draws) for figure, draws in resample(result.by_person).items()}
    return {
        **result.figures,
        "intervals": intervals,
        "cmc": result.cmc,
        "verification": result.verification,
        "collapsed": collapsed,
    }


def _walks(count: int, columns: dict[str, Labels]) -> list[Walk]:
    labels = {name: as_labels(column) for name, column in columns.items()}
    for name, column in labels.items():
        if len(column) != count:
            raise MMGaitError(f"`{name}` has {len(column)} labels for {count} embeddings. Give one label for each.")
    return list(starmap(Walk, zip(*labels.values(), strict=True)))
