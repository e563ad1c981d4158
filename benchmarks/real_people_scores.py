"""The tests on each set, the classical baselines, and Rank-1 with its interval."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, permutations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.real_people_sets import WalkSet, open_set
from mmgait_hf.evaluation.bootstrap import Interval, interval, resample
from mmgait_hf.evaluation.embedding import Embedded, Embedder, embed_walks, join, model_embedder
from mmgait_hf.evaluation.energy_image import ENERGY_IMAGE
from mmgait_hf.evaluation.overlap import require_held_out
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.search import ConditionScore, GallerySearch
from mmgait_hf.evaluation.shared_plans import can_do
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.evaluation.trials import Trials
from mmgait_hf.modalities import H36M_CHAINS, STREAMS, Recording, Walk, is_fed, streams_of
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.training_walks import stored_sequences
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.sensors.conventions import foreign_drawings


class Row(NamedTuple):
    """A row of the table: Rank-1, as the mean over some tasks and over the protocol's probe conditions."""

    protocol: Protocol
    tasks: Sequence[Task]


class Rank1(NamedTuple):
    """Percentages."""

    value: float
    interval: Interval
    chance: float
    people: int
    tasks: int
    """How many of the row's tasks the model can do."""


Groups = Mapping[str, Sequence[str]]
"""Named groups of people, each of which is searched within itself."""
Scores = dict[str, dict[str, Rank1]]
"""By group and row."""


def _row(protocol: Protocol, probe: str, gallery: str | None = None) -> Row:
    return Row(protocol, [Task(probe, gallery or probe)])


_CASIA_A = Protocol(gallery=["1", "2"], probes={"walk": ["3", "4"]})
_KTH = Protocol(
    gallery=["outdoor-1", "outdoor-2"],
    probes={scene: [scene] for scene in ("zoom", "clothes", "indoor")},
    same_view="include",
    match="substring",
)
_KINECT = Protocol(gallery=["1", "2"], probes={"walk": list(map(str, range(3, 100)))}, same_view="include")
_NM = Protocol(gallery=["NM-01"], probes={"NM": ["NM-02"]})
_VIDEO_STREAMS = ("rgb_sils", "pose2d", "pose3d", "heatmap", "rgb", "event")

TESTS: dict[str, dict[str, Row]] = {
    "casia-a": {
        "CASIA-A, cross-view": _row(_CASIA_A, "rgb_sils"),
        "CASIA-A, same-view": _row(_CASIA_A.model_copy(update={"same_view": "only"}), "rgb_sils"),
    },
    "kth": {
        "KTH, all six streams fused": _row(_KTH, "+".join(_VIDEO_STREAMS)),
        "KTH, fused without `rgb` and `event`": _row(_KTH, "+".join(_VIDEO_STREAMS[:4])),
        **{f"KTH, `{stream}`": _row(_KTH, stream) for stream in _VIDEO_STREAMS},
        **{
            f"KTH, `{probe}->{gallery}`": _row(_KTH, probe, gallery)
            for pose in ("pose2d", "pose3d")
            for probe, gallery in permutations((pose, "rgb_sils"))
        },
    },
    "kinect": {"Kinect, `pose3d`": _row(_KINECT, "pose3d")},
    "simulated": {
        "Mean of single streams": Row(_NM, [Task(stream, stream) for stream in STREAMS]),
        "Mean of cross-modal pairs": Row(_NM, [Task(*pair) for pair in permutations(STREAMS, 2)]),
        "All streams fused": _row(_NM, "+".join(STREAMS)),
    },
}
"""The rows of each set. The first that a model can do is its headline."""
REAL_SETS = ("casia-a", "kth", "kinect")
_KINECT_CHAINS = ((0, 1, 2, 3), (2, 4, 5, 6, 7), (2, 8, 9, 10, 11), (0, 12, 13, 14, 15), (0, 16, 17, 18, 19))


def _median_bone_lengths(walks: Iterable[Recording], chains: Sequence[Sequence[int]]) -> torch.Tensor:
    starts, ends = np.transpose([bone for chain in chains for bone in pairwise(chain)])
    poses = (np.asarray(walk, np.float32) for walk in walks)
    lengths = [np.median(np.linalg.norm(joints[:, starts] - joints[:, ends], axis=-1), 0) for joints in poses]
    return torch.from_numpy(np.stack(lengths))[:, None]


BONE_LENGTHS = Embedder(
    "median bone lengths",
    GaitConfig(streams=["pose3d"]),
    lambda recordings, _: {"pose3d": _median_bone_lengths(recordings["pose3d"], H36M_CHAINS)},
)


def classical_scores(name: str, walks: WalkSet, groups: Groups) -> Scores:
    """The energy image for silhouettes, and standardised median bone lengths for 3D poses."""
    images, bones = (score_rows(method, walks, TESTS[name], groups) for method in (ENERGY_IMAGE, BONE_LENGTHS))
    scores = {group: images[group] | bones[group] for group in groups}
    if name != "kinect":
        return scores
    # Kinect's own skeleton has hands and feet, and makes the stronger baseline.
    with np.load(walks.source) as file:
        keys = [key for key in file if any(key.partition("/")[0] in people for people in groups.values())]
        lengths = _median_bone_lengths((file[key] for key in keys), _KINECT_CHAINS)
    clips = [Walk(*key.split("/"), "") for key in keys]
    recorded = _score(BONE_LENGTHS, clips, {"pose3d": lengths}, TESTS[name], groups)
    [title], fewer = TESTS[name], "Kinect, bone lengths of the 17 joints that models get"
    return {group: recorded[group] | {fewer: scores[group][title]} for group in groups}


def validation_scores(
    model: GaitModel, processor: GaitProcessor, sets: str | Path, work: str | Path, only: Iterable[str] = REAL_SETS
) -> dict[str, float]:
    """Rank-1 on the validation halves, for each row that the model can do. No other person is embedded."""
    scores = {}
    with model_embedder(model, processor, stored=True) as embedder:
        for name in only:
            walks, half = open_set(name, Path(sets), Path(work)), "validation" if name in REAL_SETS else "all"
            scores |= score_rows(embedder, walks, TESTS[name], {half: walks.people(half)})[half]
    return {title: score.value for title, score in scores.items()}


def score_rows(embedder: Embedder, walks: WalkSet, rows: Mapping[str, Row], groups: Groups) -> Scores:
    """The rows that the embedder can do. It sees each walk once, and only those that a search needs."""
    store, people = walks.store, set().union(*groups.values())
    streams = set(store.streams) - foreign_drawings(embedder.config.conventions, store.conventions).keys()
    possible = {
        title: Row(row.protocol, tasks)
        for title, row in rows.items()
        if (tasks := [t for t in row.tasks if can_do(embedder.config, t) and all(is_fed(side, streams) for side in t)])
    }
    if not possible:
        return {group: {} for group in groups}
    clips = [clip for clip in walks.clips if clip.subject in people]
    trials = [Trials(row.protocol, clips) for row in possible.values()]
    clips = [clips[n] for n in np.unique(np.hstack([np.union1d(t.probe_rows, t.gallery_rows) for t in trials]))]
    outputs = dict.fromkeys(output for row in possible.values() for task in row.tasks for output in task)
    return _score(embedder, clips, _embed(embedder, walks, clips, outputs), possible, groups)


def _score(
    embedder: Embedder, clips: list[Walk], embeddings: dict[str, torch.Tensor], rows: Mapping[str, Row], groups: Groups
) -> Scores:
    scores: Scores = {group: {} for group in groups}
    for group, members in groups.items():
        chosen = [n for n, clip in enumerate(clips) if clip.subject in members]
        own = {output: values[chosen] for output, values in embeddings.items()}
        if embedder is BONE_LENGTHS:
            own = {output: _standardised(values) for output, values in own.items()}
        for title, row in rows.items():
            searches = Trials(row.protocol, [clips[n] for n in chosen])
            results = [score for task in row.tasks for score in _search(embedder, searches, own, task)]
            scores[group][title] = _mean(results, len(searches.subjects), len(row.tasks))
    return scores


def _embed(embedder: Embedder, walks: WalkSet, clips: list[Walk], outputs: Iterable[str]) -> dict[str, torch.Tensor]:
    """A row for each clip, which is NaN if the clip did not give the output's streams."""
    store, tracks = walks.store, [walks.clips[clip] or clip for clip in clips]
    if embedder.training_walks:
        require_held_out(embedder.training_walks.find(stored_sequences(store, tracks)), store.source, False)
    wanted = {
        output: np.array([all(store.has(stream, track) for stream in streams_of(output)) for track in tracks])
        for output in outputs
    }
    pieces: dict[str, list[Embedded]] = defaultdict(list)
    for batch in embed_walks(embedder, store, tracks, wanted, embedder.name):
        for output, piece in batch.items():
            pieces[output].append(piece)
    embeddings = {}
    for output in wanted:
        rows, values = join(pieces[output])
        embeddings[output] = values.new_full((len(clips), *values.shape[1:]), torch.nan)
        embeddings[output][rows] = values
    return embeddings


def _standardised(values: torch.Tensor) -> torch.Tensor:
    return values / torch.from_numpy(np.nanstd(values.numpy(), axis=0)).clamp(min=1e-6)


def _search(
    embedder: Embedder, trials: Trials, embeddings: Mapping[str, torch.Tensor], task: Task
) -> Iterable[ConditionScore]:
    """A gallery clip without a walk is not enrolled. Such a probe misses, since NaN ranks behind every stranger."""
    probes, gallery = embeddings[task.probe], embeddings[task.gallery]
    enrolled = trials.gallery_rows[gallery[trials.gallery_rows, 0, 0].isfinite().numpy()]
    trials.check_rivals(np.isin(np.arange(len(gallery)), enrolled), f"The gallery of {task.gallery}")
    search = GallerySearch(trials, enrolled, gallery[enrolled], embedder.config.distance)
    return search.summarise([search.search(trials.probe_rows, probes[trials.probe_rows])]).values()


def _mean(scores: Sequence[ConditionScore], people: int, tasks: int) -> Rank1:
    draws = resample({number: score.by_person["rank1"] for number, score in enumerate(scores)})
    rank1, chance = fmean(s.figures["rank1"] for s in scores), fmean(s.figures["chance"] for s in scores)
    return Rank1(rank1, interval(np.mean(list(draws.values()), axis=0)), chance, people, tasks)
