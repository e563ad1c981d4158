"""The translator for each value of ``model_cfg.model``."""

from collections.abc import Callable

from mmgait_hf.interop.opengait import omnigait, residual
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import Translation

TRANSLATORS: dict[str, Callable[[ReferenceConfig], Translation]] = {
    "Baseline": residual.translate_baseline,
    "Cross_img2img": residual.translate_crossmodal,
    "DeepGaitV2": residual.translate_deepgaitv2,
    "OmniGait": omnigait.translate_omnigait,
}
