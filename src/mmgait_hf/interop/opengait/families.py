"""The translator for each value of ``model_cfg.model``."""

from collections.abc import Callable

from mmgait_hf.interop.opengait import multigaitpp, omnigait, plain, points, poses, residual
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import Translation

TRANSLATORS: dict[str, Callable[[ReferenceConfig], Translation]] = {
    "Baseline": residual.translate_baseline,
    "Cross_img2img": residual.translate_crossmodal,
    "DeepGaitV2": residual.translate_deepgaitv2,
    "OmniGait": omnigait.translate_omnigait,
    "GaitSet": plain.translate_gaitset,
    "GaitPart": plain.translate_gaitpart,
    "GaitGL": plain.translate_gaitgl,
    "MultiGaitpp": multigaitpp.translate_multigaitpp,
    "GaitGraph1": poses.translate_gaitgraph,
    "GaitGraph2": poses.translate_gaitgraph2,
    "GaitTR": poses.translate_gaittr,
    "gpgait": poses.translate_gpgait,
    "GPGait_PlusPlus": poses.translate_gpgaitpp,
    "LidarGaitPlusPlus": points.translate_lidargaitpp,
    "fusion_pointpoint": points.translate_pointfusion,
}
