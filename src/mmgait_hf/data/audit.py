"""Naming the stored walks that did not pass the plausibility checks. They are used as they are, so that scores stay."""

from collections.abc import Iterable

import numpy as np

from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.summary import EXAMPLES, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.sensors.plausibility import check
from mmgait_hf.sensors.plausibility.clouds import body_spans

SAMPLED_WALKS = 256
UNCHECKED_VERSION = 1
"""Datasets of later formats were checked as they were written."""
USABLE_METRES = (0.02, 25.0)
"""Point models bin heights over 0 to 2 m, so they get nothing from clouds whose longest side is beyond this range."""
REMEDY = "Run `mmgait prepare` on its source again, with --overwrite, to convert or skip them."


def doubtful_walks(store: GaitStore, streams: Iterable[str] | None = None) -> list[str]:
    """A warning for each stream with walks that `prepare` would change or skip. Clouds that are of no use raise."""
    if read_manifest(store.folder).format_version > UNCHECKED_VERSION:
        return []
    warnings = []
    for name in streams or store.streams:
        walks = [walk for walk in store.walks if store.has(name, walk)]
        walks = walks[:: -(-len(walks) // SAMPLED_WALKS)]
        doubts = [f"{walk} ({doubt})" for walk in walks if (doubt := _doubt(store, name, walk))]
        if not doubts:
            continue
        finding = (
            f"{len(doubts)} of {len(walks)} {name} sequences that were looked at in the {store.split} split "
            f"are doubtful: {'; '.join(doubts[:EXAMPLES])}."
        )
        if STREAMS[name].kind == "cloud" and not _are_usable_clouds(store, name, walks):
            raise MMGaitError(printable(f"{finding} {REMEDY}"))
        warnings.append(printable(f"{finding} They are used as they were stored. {REMEDY}"))
    return warnings


def _doubt(store: GaitStore, name: str, walk: Walk) -> str:
    try:
        _, changes = check(STREAMS[name], store.read(name, walk))
    except MMGaitError as error:
        return str(error).partition(". ")[0]
    return f"would have {' and '.join(changes)}" if changes else ""


def _are_usable_clouds(store: GaitStore, name: str, walks: list[Walk]) -> bool:
    sides = [spans.max() for walk in walks if (spans := body_spans(list(store.read(name, walk)))) is not None]
    return not sides or bool(USABLE_METRES[0] <= np.median(sides) <= USABLE_METRES[1])
