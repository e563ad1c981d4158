"""Everything about an evaluation that can be settled, and can fail, before anything is embedded."""

from pathlib import Path

import numpy as np

from mmgait_hf.data.audit import doubtful_walks
from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.overlap import OverlapCounts, require_held_out
from mmgait_hf.evaluation.protocol import ProtocolLike, load_protocol
from mmgait_hf.evaluation.results import WalkCounts
from mmgait_hf.evaluation.tasks import Names, choose_tasks
from mmgait_hf.evaluation.trials import Trials, lone_views_warning
from mmgait_hf.modalities import streams_of
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.training_walks import TrainingWalks, stored_sequences
from mmgait_hf.sensors.conventions import foreign_drawings


class Plan:
    """The tasks, the walks and the trials for one model on one split."""

    def __init__(
        self,
        config: GaitConfig,
        data: str | Path,
        protocol: ProtocolLike = "mmgait",
        *,
        split: str = "test",
        all_walks: bool = False,
        outputs: Names = None,
        tasks: Names = None,
        training_walks: TrainingWalks | None = None,
        allow_training_data: bool = False,
    ) -> None:
        protocol = load_protocol(protocol)
        held = read_manifest(data).streams(split)
        self.split = split
        streams = [stream for stream in config.streams if stream in held]
        self.store = GaitStore(data, split, streams)
        self.left_out = foreign_drawings(config.conventions, self.store.conventions)
        """The streams that are not drawn as the model knows them, each with the reason."""
        try:
            self.tasks = choose_tasks(config, [name for name in held if name not in self.left_out], outputs, tasks)
        except MMGaitError as error:
            reasons = [f"Left out: {reason}." for reason in self.left_out.values()]
            raise MMGaitError("\n".join([str(error), *reasons])) from None
        if self.left_out:
            streams = [stream for stream in streams if stream not in self.left_out]
            self.store = GaitStore(data, split, streams)
        self.walks = self.store.walks
        self.trials = Trials(protocol, self.walks)

        # Every stream of the model decides which walks count, so that a figure does not depend on the other tasks.
        has = {stream: np.array([self.store.has(stream, walk) for walk in self.walks]) for stream in streams}
        missing = {stream: int((~present).sum()) for stream, present in has.items() if not present.all()}
        if missing and not all_walks:
            complete = np.all(list(has.values()), axis=0)
            self.walks = [walk for walk, keep in zip(self.walks, complete, strict=True) if keep]
            has = {stream: present[complete] for stream, present in has.items()}
            try:
                self.trials = Trials(protocol, self.walks)
            except MMGaitError as error:
                raise MMGaitError(
                    f"Only {len(self.walks)} of {len(complete)} walks have all of {', '.join(streams)}, which leaves "
                    f"nothing to score. Walks that lack each stream: {missing}. Pass --all-walks to keep them."
                ) from error

        self.gives = {
            output: np.all([has[stream] for stream in streams_of(output)], axis=0)
            for output in dict.fromkeys(output for task in self.tasks for output in task)
        }
        """For each output that a task needs, which walks have its streams."""
        lone_views = {
            view
            for output in {task.gallery for task in self.tasks}
            for view in self.trials.check_rivals(self.gives[output], f"The gallery of {output}")
        }
        used = dict.fromkeys(name for output in self.gives for name in streams_of(output))
        self.data_warnings = doubtful_walks(self.store, used) + ([lone_views_warning(lone_views)] if lone_views else [])
        self.overlap: OverlapCounts | None = None
        """``None`` if the model keeps no fingerprints to tell by."""
        if training_walks:
            overlap = training_walks.find(stored_sequences(self.store)).among(self.trials.subjects)
            require_held_out(overlap, f"the {split} split of {data}", allow_training_data)
            self.overlap = OverlapCounts.count(overlap)
        self.counts = WalkCounts(
            walks=len(self.store.walks),
            dropped=len(self.store.walks) - len(self.walks),
            in_protocol=len(np.union1d(self.trials.probe_rows, self.trials.gallery_rows)),
            subjects=len(self.trials.subjects),
            missing=missing,
        )
