"""The checkpoints of GaitBase (``Baseline``), DeepGaitV2, SkeletonGait and the cross-modal network."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from mmgait_hf.errors import MMGaitError
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import HEAD, RESIDUAL_BLOCK, Rules, Translation
from mmgait_hf.models.crossmodal import CrossModalConfig
from mmgait_hf.models.gaitbase import DeepGaitV2Config, GaitBaseConfig, SkeletonGaitConfig

P3D_BLOCK = (
    (r"\.conv1\.0\.", ".first.conv."),
    (r"\.conv1\.1\.", ".first.norm."),
    (r"\.conv2\.0\.", ".second.conv."),
    (r"\.conv2\.1\.", ".second.norm."),
    (r"\.shortcut3d\.", ".temporal.conv."),
    (r"\.sbn\.", ".temporal.norm."),
)


def translate_baseline(reference: ReferenceConfig) -> Translation:
    backbone = reference.get("model_cfg.backbone_cfg")
    if (backbone.get("type"), backbone.get("block")) != ("ResNet9", "BasicBlock"):
        raise MMGaitError(f"model_cfg.backbone_cfg must have type ResNet9 and block BasicBlock, but is {backbone}.")
    config = GaitBaseConfig(
        **reference.image_settings(),
        channels=backbone.get("channels", [32, 64, 128, 256]),
        depths=backbone.get("layers", [1, 2, 2, 1]),
        strides=backbone.get("strides", [1, 2, 2, 1]),
        max_pool=backbone.get("maxpool", True),
        strips=reference.get("model_cfg.bin_num"),
        embedding_dim=reference.get("model_cfg.SeparateFCs.out_channels"),
        num_classes=reference.get("model_cfg.SeparateBNNecks.class_num"),
    )
    renames = (
        (r"^Backbone\.conv1\.", "stem.entry."),
        (r"^Backbone\.bn1\.", "stem.entry.norm."),
        (r"^Backbone\.layer1\.", "stem.blocks."),
        (r"^Backbone\.", ""),
        *_later_stages(config.depths),
        *HEAD,
    )
    causes = ((r"^(projection|neck\.norm)", "model_cfg.SeparateFCs and bin_num"), *_causes("backbone_cfg"))
    return Translation(config, renames, causes)


def translate_deepgaitv2(reference: ReferenceConfig) -> Translation:
    settings = _deepgait_settings(reference) | {"embedding_after_neck": reference.get("model_cfg.use_emb2", False)}
    config = (SkeletonGaitConfig if settings["streams"] == ["heatmap"] else DeepGaitV2Config)(**settings)
    return Translation(config, (*_stem("", "stem"), *_later_stages(config.depths), *HEAD), _causes("Backbone"))


def translate_crossmodal(reference: ReferenceConfig) -> Translation:
    config = CrossModalConfig(**_deepgait_settings(reference))
    renames: list[tuple[str, str]] = []
    for prefix, name in zip(("modal1_", "modal2_"), config.streams, strict=True):
        renames += [
            *_stem(prefix, f"stems.{name}"),
            (rf"^{prefix}FCs\.fc_bin", f"projections.{name}.weight"),
            (rf"^{prefix}BNNecks\.fc_bin", f"neck.{name}.classifier.weight"),
            (rf"^{prefix}BNNecks\.bn1d", f"neck.{name}.norm"),
        ]
    return Translation(config, (*renames, *_later_stages(config.depths)), _causes("Backbone"))


def _deepgait_settings(reference: ReferenceConfig) -> dict[str, Any]:
    channels = reference.get("model_cfg.Backbone.channels")
    return reference.image_settings() | {
        "block": reference.get("model_cfg.Backbone.mode"),
        "channels": channels,
        "depths": reference.get("model_cfg.Backbone.layers"),
        "embedding_dim": channels[2],
        "num_classes": reference.get("model_cfg.SeparateBNNecks.class_num"),
    }


def _stem(theirs: str, ours: str) -> Rules:
    return (
        (rf"^{theirs}layer0\.0\.", f"{ours}.entry.conv."),
        (rf"^{theirs}layer0\.1\.", f"{ours}.entry.norm."),
        (rf"^{theirs}layer1\.", f"{ours}.blocks."),
    )


def _later_stages(depths: Sequence[int]) -> Rules:
    """The reference numbers blocks within each stage; we number them through."""
    firsts = accumulate(depths[1:], initial=0)
    blocks = [
        (rf"^layer{stage}\.{block}\.", f"backbone.{first + block}.")
        for stage, (depth, first) in enumerate(zip(depths[1:], firsts, strict=False), start=2)
        for block in range(depth)
    ]
    return *blocks, *P3D_BLOCK, *RESIDUAL_BLOCK


def _causes(section: str) -> Rules:
    mode = " and mode" if section == "Backbone" else ""
    return (
        (r"classifier", "model_cfg.SeparateBNNecks.class_num"),
        (r"entry\.conv", f"the stream (--modality or data_cfg.data_in_use) and model_cfg.{section}.channels"),
        (r"temporal", f"model_cfg.{section}.mode and layers"),
        (r"", f"model_cfg.{section}.layers, channels{mode}"),
    )
