"""Multi-sensor gait recognition, native to Hugging Face. Importing this registers the models with the Auto classes."""

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.scoring import score
from mmgait_hf.modalities import STREAMS
from mmgait_hf.models import registry
from mmgait_hf.models.loading import load_model

__all__ = ["STREAMS", "MMGaitError", "load_model", "score"]

registry.register_auto_classes()


def __getattr__(name: str) -> type:
    """Every registered model, config and processor class. Saved folders import them from here."""
    if name not in registry.CLASSES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return registry.CLASSES[name]
