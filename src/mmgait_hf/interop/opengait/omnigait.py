"""OmniGait's checkpoints."""

from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import HEAD, RESIDUAL_BLOCK, Translation
from mmgait_hf.modalities import IMAGE_STREAMS
from mmgait_hf.models.omnigait import OmniGaitConfig

RENAMES = (
    (r"^(\w+)_tokenizer\.0\.0\.", r"stems.\1.entry.conv."),
    (r"^(\w+)_tokenizer\.0\.1\.", r"stems.\1.entry.norm."),
    (r"^(\w+)_tokenizer\.1\.", r"stems.\1.blocks."),
    (r"^img_encoder\.(\d)\.0\.", r"backbone.\1."),
    (r"^early_fusion_module\.fusion_conv\.", "fusion.mix.conv."),
    (r"^early_fusion_module\.gate\.1\.", "fusion.gate.0."),
    (r"^early_fusion_module\.gate\.3\.", "fusion.gate.2."),
    *RESIDUAL_BLOCK,
    *HEAD,
)
CAUSES = ((r"classifier", "model_cfg.SeparateBNNecks.class_num"), (r"^stems\.", "data_cfg.data_in_use"))


def translate_omnigait(reference: ReferenceConfig) -> Translation:
    # The reference ignores its `img_encoder` settings: the architecture is always the published one.
    settings = reference.image_settings()
    settings["streams"] = [name for name in IMAGE_STREAMS if name in settings["streams"]]
    config = OmniGaitConfig(**settings, parts=16, num_classes=reference.get("model_cfg.SeparateBNNecks.class_num"))
    return Translation(config, RENAMES, CAUSES)
