"""The checkpoints of LidarGait++ and of the LiDAR and radar fusion."""

from typing import Any

from mmgait_hf.errors import MMGaitError
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import HEAD, Translation
from mmgait_hf.models.lidargaitpp import LidarGaitPPConfig
from mmgait_hf.models.pointfusion import PointFusionConfig

PUBLISHED_VARIANT = {"pool": "PPP_HAP", "sampling": "knn", "scale_aware": True}
RANDOM_TRANSFORMS = ("drop_prob", "shift_prob", "jit_prob", "scale_prob", "flip_prob")
RENAMES = (
    (r"^(modal1_)?sa", "encoders.0.sa"),
    (r"^modal2_sa", "encoders.1.sa"),
    *((rf"\.sa{stage + 1}\.", f".stages.{stage}.layers.") for stage in range(3)),
    (r"\.sa4\.", ".head."),
    *((rf"\.mlp_(\w+)\.{layer}\.", rf".{name}.\1.") for layer, name in enumerate(("first", "second", "third"))),
    (r"\.convs\.", ".conv."),
    (r"\.bns\.", ".norm."),
    *HEAD,
)
CAUSES = (
    (r"classifier", "model_cfg.SeparateBNNecks.class_num"),
    (r"^(projection|neck)", "model_cfg.SeparateFCs and scale"),
    (r"head\.third", "model_cfg.SeparateFCs.in_channels"),
    (r"^encoders\.0", "model_cfg.channel and scale_aware"),
)


def translate_lidargaitpp(reference: ReferenceConfig) -> Translation:
    out_channels = reference.get("model_cfg.SeparateFCs.in_channels")
    return Translation(LidarGaitPPConfig(**_settings(reference), out_channels=out_channels), RENAMES, CAUSES)


def translate_pointfusion(reference: ReferenceConfig) -> Translation:
    return Translation(PointFusionConfig(**_settings(reference)), RENAMES, CAUSES)


def _settings(reference: ReferenceConfig) -> dict[str, Any]:
    for key, supported in PUBLISHED_VARIANT.items():
        if (value := reference.get(f"model_cfg.{key}")) != supported:
            raise MMGaitError(f"model_cfg.{key} is {value!r}, but only the published {supported!r} is supported.")
    _check_transforms(reference)
    settings = reference.common_settings() | {
        "num_points": reference.get("evaluator_cfg.sampler.points_in_use.points_num"),
        "channels": [reference.get("model_cfg.channel") * factor for factor in (4, 8, 16)],
        "centres": reference.get("model_cfg.npoints", [512, 256, 128])[:3],
        "neighbours": reference.get("model_cfg.nsample", 32),
        "height_bins": reference.get("model_cfg.scale"),
        "embedding_dim": reference.get("model_cfg.SeparateFCs.out_channels"),
        "num_classes": reference.get("model_cfg.SeparateBNNecks.class_num"),
    }
    return settings if reference.get("model_cfg.normalize_dp") else settings | {"radii": [1.0] * 3}


def _check_transforms(reference: ReferenceConfig) -> None:
    transforms = reference.get("evaluator_cfg.transform")
    for transform in transforms if isinstance(transforms, list) else [transforms]:
        is_published = transform.get("type") == "PointCloudsTransform" and transform.get("scale_aware")
        if not is_published or not transform.get("xyz_only", True) or any(map(transform.get, RANDOM_TRANSFORMS)):
            raise MMGaitError(
                f"evaluator_cfg.transform has {transform}, but only PointCloudsTransform with xyz_only and "
                "scale_aware, and without augmentation, is supported."
            )
