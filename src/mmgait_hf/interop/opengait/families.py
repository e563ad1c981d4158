"""The translator for each value of ``model_cfg.model``, and how to tell its checkpoints from the others."""

import re
from collections.abc import Callable, Collection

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

# A pattern of keys that a family has, and none of those after it.
SIGNATURES = {
    "OmniGait": r"^\w+_tokenizer\.",
    "MultiGaitpp": r"^csquare\.",
    "Cross_img2img": r"^modal2_layer0\.",
    "DeepGaitV2": r"^layer0\.",
    "GaitSet": r"^set_block1\.",
    "GaitPart": r"^TFA\.",
    "GaitGL": r"^LTA\.",
    "Baseline": r"^Backbone\.(forward_block\.)?conv1\.",
    "GaitGraph2": r"^ResGCN\.head\.2\.",
    "GaitGraph1": r"^ResGCN\.",
    "GaitTR": r"\.attention_conv\.",
    "GPGait_PlusPlus": r"\.layer_share\.0\.tcn\.",
    "gpgait": r"\.layer_share\.",
    "fusion_pointpoint": r"^modal2_sa1\.",
    "LidarGaitPlusPlus": r"^sa1\.",
}


def recognize_family(keys: Collection[str]) -> str | None:
    """The ``model_cfg.model`` whose checkpoints have such keys."""
    return next((name for name, pattern in SIGNATURES.items() if any(re.search(pattern, key) for key in keys)), None)
