"""The checkpoints of GaitSet, GaitPart and GaitGL."""

import re
from typing import Any

from mmgait_hf.errors import MMGaitError
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import HEAD, Translation
from mmgait_hf.models.gaitgl import GaitGLConfig
from mmgait_hf.models.gaitpart import GaitPartConfig
from mmgait_hf.models.gaitset import GaitSetConfig

PROJECTION = (r"^Head0?\.fc_bin$", "projection.weight")
STREAM = "the stream (--modality or data_cfg.data_in_use)"
PLAIN_LAYER = re.compile(r"BC-(?P<width>\d+)|FC-(?P<focal_width>\d+)-(?P<halvings>\d+)")
# The reference chooses GaitGL's architecture by the dataset's name.
LARGE_GAITGL_DATASETS = ("OUMVLP", "GREW")


def translate_gaitset(reference: ReferenceConfig) -> Translation:
    config = GaitSetConfig(**_triplet_settings(reference), channels=reference.get("model_cfg.in_channels")[1:4])
    renames = (
        *((rf"^set_block{stage + 1}\.", f"frame_stages.{stage}.") for stage in range(3)),
        *((rf"^gl_block{stage + 2}\.", f"set_stages.{stage}.") for stage in range(2)),
        (r"\.2\.conv\.", ".1.conv."),
        PROJECTION,
    )
    causes = (
        (r"^projection", "model_cfg.SeparateFCs and bin_num"),
        (r"^frame_stages\.0\.0", f"{STREAM} and model_cfg.in_channels"),
        (r"", "model_cfg.in_channels"),
    )
    return Translation(config, renames, causes)


def translate_gaitpart(reference: ReferenceConfig) -> Translation:
    _require(reference, "model_cfg.backbone_cfg", type="Plain")
    channels: list[list[int]] = [[]]
    focal_strips: list[list[int]] = [[]]
    renames = []
    position = 0  # among the reference's layers, where each activation takes a place too
    for layer in reference.get("model_cfg.backbone_cfg.layers_cfg"):
        if layer == "M":
            channels.append([])
            focal_strips.append([])
            position += 1
        elif match := PLAIN_LAYER.fullmatch(str(layer)):
            renames.append((rf"^Backbone\.feature\.{position}\.", f"stages.{len(channels) - 1}.{len(channels[-1])}."))
            channels[-1].append(int(match["width"] or match["focal_width"]))
            focal_strips[-1].append(2 ** int(match["halvings"] or 0))
            position += 2
        else:
            raise MMGaitError(f"model_cfg.backbone_cfg.layers_cfg has {layer!r}. Valid: BC-<n>, FC-<n>-<halvings>, M.")
    renames += [
        (r"^TFA\.pooling_func\.conv1d3x1\.", "motions.0."),
        (r"^TFA\.pooling_func\.conv1d3x3\.", "motions.1."),
        (r"^(motions\.\d)\.(\d+)\.0\.conv", r"\1.squeeze.\2"),
        (r"^(motions\.\d)\.(\d+)\.2\.conv", r"\1.expand.\2"),
        PROJECTION,
    ]
    causes = (
        (r"^(projection|motions)", "model_cfg.SeparateFCs, bin_num and backbone_cfg.layers_cfg"),
        (r"^stages\.0\.0", f"{STREAM} and model_cfg.backbone_cfg.layers_cfg"),
        (r"", "model_cfg.backbone_cfg.layers_cfg"),
    )
    config = GaitPartConfig(**_triplet_settings(reference), channels=channels, focal_strips=focal_strips)
    return Translation(config, renames, causes)


def translate_gaitgl(reference: ReferenceConfig) -> Translation:
    widths = reference.get("model_cfg.channels")
    is_large = reference.get("data_cfg.dataset_name") in LARGE_GAITGL_DATASETS
    if len(widths) != 3 + is_large:
        raise MMGaitError(
            f"model_cfg.channels is {widths}, but GaitGL takes four widths when data_cfg.dataset_name is "
            f"{' or '.join(LARGE_GAITGL_DATASETS)}, and three otherwise. Use the name that it was trained with."
        )
    has_bnneck = reference.get("model_cfg.SeparateBNNecks", None) is not None
    if has_bnneck:
        _require(reference, "model_cfg.SeparateBNNecks", norm=True, parallel_BN1d=True)
    classes = "model_cfg.SeparateBNNecks.class_num" if has_bnneck else "model_cfg.class_num"
    depth = 1 + is_large
    config = GaitGLConfig(
        **reference.image_settings(),
        stem_channels=[widths[0]] * depth,
        channels=[[widths[1]] * depth, [widths[2]] * depth + [widths[-1]] * depth],
        local_strips=2 if is_large else 8,
        embedding_dim=widths[-1],
        head="bnneck" if has_bnneck else "linear",
        num_classes=reference.get(classes),
    )
    inner = (r"\.0", r"\.1") if is_large else ("",)
    blocks = [rf"^GLConv{group}{index}\." for group in ("A0", "A1", "B2") for index in inner]
    renames = (
        *((block, f"blocks.{count}.") for count, block in enumerate(blocks)),
        (r"^conv3d\.0\.", "stem.0."),
        (r"^conv3d\.2\.", "stem.1."),
        (r"^LTA\.0\.", "merge."),
        (r"\.global_conv3d\.", ".whole."),
        (r"\.local_conv3d\.", ".local."),
        (r"\.conv3d\.", ".conv."),
        (r"^HPP\.p$", "pool.power"),
        (r"^Bn\.", "norm."),
        (r"^Head1\.fc_bin$", "neck.classifier.weight"),
        PROJECTION,
        *HEAD,
    )
    causes = (
        (r"classifier", classes),
        (r"norm\.", "whether model_cfg has SeparateBNNecks"),
        (r"^stem\.0", f"{STREAM} and model_cfg.channels"),
        (r"", "model_cfg.channels and data_cfg.dataset_name"),
    )
    return Translation(config, renames, causes)


def _triplet_settings(reference: ReferenceConfig) -> dict[str, Any]:
    """The settings of a model that ends in parts and a projection. The reference ignores a softmax loss there."""
    _require(reference, "model_cfg.SeparateFCs", norm=False)
    return reference.image_settings() | {
        "softmax_weight": 0.0,
        "strips": reference.get("model_cfg.bin_num"),
        "embedding_dim": reference.get("model_cfg.SeparateFCs.out_channels"),
    }


def _require(reference: ReferenceConfig, section: str, **supported: object) -> None:
    """Refuse options that leave the weights' shapes alone but change what is computed."""
    for key, value in supported.items():
        if (found := reference.get(f"{section}.{key}", value)) != value:
            raise MMGaitError(f"{section}.{key} is {found!r}; only {value!r} is supported.")
