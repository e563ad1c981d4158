"""`score` as a metric of the ``evaluate`` library: ``evaluate.load(METRIC_PATH)``, or ``GaitRetrieval()``."""

from typing import Any

import datasets
import evaluate
import numpy as np

from mmgait_hf.evaluation.scoring import Embeddings, Labels, as_embeddings, as_labels, score

METRIC_PATH = __file__


class GaitRetrieval(evaluate.Metric):
    """Rank-1, Rank-5 and mAP of gait embeddings under a protocol. ``compute`` takes the keywords of `score`."""

    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        # Raw bytes, because lists of floats come back from Arrow as one Python object for each number.
        embedding = {"parts": datasets.Value("int32"), "values": datasets.Value("binary")}
        return evaluate.MetricInfo(
            description="Rank-1, Rank-5 and mAP of gait embeddings, averaged over pairs of views.",
            citation="",
            inputs_description=score.__doc__,
            features=datasets.Features({"probe": embedding, "subjects": text, "conditions": text, "views": text}),
        )

    def add_batch(self, *, probe: Embeddings, subjects: Labels, conditions: Labels, views: Labels) -> None:
        """Add the embeddings of some walks, with their labels."""
        embeddings = as_embeddings(probe, "probe").float().cpu().numpy()
        super().add_batch(
            probe=[{"parts": len(embedding), "values": embedding.tobytes()} for embedding in embeddings],
            subjects=as_labels(subjects),
            conditions=as_labels(conditions),
            views=as_labels(views),
        )

    def add(self, *, probe: Embeddings, subjects: Any, conditions: Any, views: Any) -> None:
        """Add the embedding of one walk, with its labels."""
        self.add_batch(probe=[probe], subjects=[subjects], conditions=[conditions], views=[views])

    def _compute(self, *, probe: list[dict[str, Any]], **arguments: Any) -> dict[str, Any]:
        return score([np.frombuffer(row["values"], np.float32).reshape(row["parts"], -1) for row in probe], **arguments)
