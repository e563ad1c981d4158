"""Multi-sensor gait recognition, native to Hugging Face. Importing this registers its Auto classes and pipeline."""

from typing import TYPE_CHECKING

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.scoring import score
from mmgait_hf.modalities import STREAMS
from mmgait_hf.models import registry
from mmgait_hf.models.loading import load_model
from mmgait_hf.retrieval.pipeline import register_pipeline

if TYPE_CHECKING:
    from mmgait_hf.retrieval.gallery import Gallery

__all__ = ["STREAMS", "Gallery", "MMGaitError", "load_model", "score"]

registry.register_auto_classes()
register_pipeline()


def __getattr__(name: str) -> type:
    """Every registered model, config and processor class. Saved folders import them from here."""
    if name == "Gallery":  # it imports `datasets`, which nothing else here needs
        from mmgait_hf.retrieval.gallery import Gallery

        return Gallery
    if name not in registry.CLASSES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return registry.CLASSES[name]
