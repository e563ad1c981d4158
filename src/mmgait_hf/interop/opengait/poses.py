"""The checkpoints of GaitGraph, GaitGraph2, GaitTR, GPGait and GPGait++."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import HEAD, Rules, Translation
from mmgait_hf.models.gaitgraph import GaitGraphConfig
from mmgait_hf.models.gaitgraph2 import GaitGraph2Config
from mmgait_hf.models.gaittr import GaitTRConfig
from mmgait_hf.models.gpgait import GPGaitConfig
from mmgait_hf.models.gpgaitpp import GPGaitPPConfig

PREPARATIONS = ("SelectSequenceCenter", "NormalizeEmpty", "RescaleCenter")
"""The transforms that ``PoseProcessor`` can apply, in its order."""
LAYOUTS = ("SkeletonInput", "GaitGraph1Input")
"""Transforms that only reorder axes."""
GRAPH_BLOCKS = {"Bottleneck": "bottleneck", "Basic": "basic"}


def _sequential(theirs: str, ours: str) -> Rules:
    """A convolution and its BatchNorm, which the reference numbers."""
    return (rf"\.{theirs}\.0\.", f".{ours}.conv."), (rf"\.{theirs}\.1\.", f".{ours}.norm.")


def _mish_units(theirs: str, ours: str) -> Rules:
    return (rf"\.{theirs}\.conv\.", f".{ours}.unit.conv."), (rf"\.{theirs}\.bn\.", f".{ours}.norm.")


RESGCN: Rules = (
    (r"^ResGCN\.head\.(\d+)\.bn\.", r"encoder.input_norms.\1."),
    (r"^ResGCN\.head\.(\d+)\.layers\.", r"encoder.branches.\1."),
    (r"^ResGCN\.backbone\.", "encoder.trunk."),
    (r"^ResGCN\.fcn\.", "projection."),
    (r"\.edge$", ".graph.edges"),
    (r"\.scn\.conv\.gcn\.", ".graph.linear."),
    (r"\.scn\.bn\.", ".graph.norm."),
    (r"\.tcn\.(conv|bn)\.", r".temporal.\1."),
    (r"\.scn\.", ".graph_"),
    (r"\.tcn\.", ".temporal_"),
    (r"(conv|bn)_down\.", r"in.\1."),
    (r"(conv|bn)_up\.", r"out.\1."),
    (r"\.bn\.", ".norm."),
    (r"residual\.0\.", "shortcut.conv."),
    (r"residual\.1\.", "shortcut.norm."),
)
GAITTR: Rules = (
    (r"^data_bn\.", "norm."),
    (r"^backbone\.", "blocks."),
    (r"^fcn\.", "projection."),
    (r"\.st\.data_bn\.", ".attention.norm."),
    (r"\.st\.attention_conv\.qkv_conv\.", ".attention.qkv.conv."),
    (r"\.st\.attention_conv\.attn_out\.", ".attention.output.unit.conv."),
    (r"\.st\.bn\.", ".attention.output.norm."),
    *_mish_units("tcn", "temporal"),
    *_sequential("residual_s", "attention_shortcut"),
    *_mish_units("down", "shortcut"),
)
PART_GRAPH: Rules = (
    (r"^pose\.", "encoders.joints."),
    (r"^bone\.", "encoders.bones."),
    (r"^angle\.", "encoders.bends."),
    (r"^head\.", "FCs."),
    (r"\.data_bn\.", ".norm."),
    (r"\.layer_share\.", ".shared."),
    (r"\.bends\.backbone\.", ".bends.heads.1."),
    *((rf"\.{name}\.", f".heads.{head}.") for head, name in enumerate(["part_2", "part_2_2", "part_3_1", "backbone"])),
    (r"\.asg\.PA$", ".graph.offsets"),
    (r"\.asg\.conv_a\.", ".graph.queries."),
    (r"\.asg\.conv_b\.", ".graph.keys."),
    (r"\.asg\.conv_d\.", ".graph.values."),
    (r"\.asg\.bn\.", ".graph.norm."),
    *HEAD,
)
RESGCN_CAUSES: Rules = (
    (r"^projection", "model_cfg.num_class"),
    (r"edges", "model_cfg.joint_format, input_branch and main_stream"),
    (r"\.trunk\.", "model_cfg.main_stream, block and reduction"),
    (r"", "model_cfg.input_branch, block and reduction"),
)
GAITTR_CAUSES: Rules = (
    (r"^projection", "model_cfg.num_class"),
    (r"^norm", "model_cfg.joint_format"),
    (r"", "model_cfg.in_channels"),
)
PART_GRAPH_CAUSES: Rules = ((r"classifier", "model_cfg.num_class"), (r"", "model_cfg.in_channels, share_num and model"))


def translate_gaitgraph(reference: ReferenceConfig) -> Translation:
    config = GaitGraphConfig(**_pose_settings(reference, None), **_resgcn_settings(reference, branches=1, inputs=3))
    return Translation(config, RESGCN, RESGCN_CAUSES, unused=r"\.A$")


def translate_gaitgraph2(reference: ReferenceConfig) -> Translation:
    settings = _pose_settings(reference, "GaitGraphMultiInput") | _resgcn_settings(reference, branches=3, inputs=5)
    return Translation(GaitGraph2Config(**settings), RESGCN, RESGCN_CAUSES, unused=r"\.A$")


def translate_gaittr(reference: ReferenceConfig) -> Translation:
    config = GaitTRConfig(
        **_pose_settings(reference, "GaitTRMultiInput"),
        channels=_widths_after(reference, "in_channels", 10),
        embedding_dim=reference.get("model_cfg.num_class"),
    )
    return Translation(config, GAITTR, GAITTR_CAUSES)


def translate_gpgait(reference: ReferenceConfig) -> Translation:
    config = GPGaitConfig(**_part_graph_settings(reference), shared_blocks=reference.get("model_cfg.share_num"))
    return Translation(config, (*PART_GRAPH, *_sequential("residual_s", "shortcut")), PART_GRAPH_CAUSES)


def translate_gpgaitpp(reference: ReferenceConfig) -> Translation:
    # The reference shares three blocks whatever its `share_num` says.
    config = GPGaitPPConfig(**_part_graph_settings(reference), mask_parts=reference.get("model_cfg.mask"))
    renames = (
        *PART_GRAPH,
        *_mish_units("tcn", "temporal"),
        *_sequential("residual", "graph_shortcut"),
        *_sequential("residual_s", "temporal_shortcut"),
        *_mish_units("down", "shortcut"),
    )
    return Translation(config, renames, PART_GRAPH_CAUSES)


def _resgcn_settings(reference: ReferenceConfig, branches: int, inputs: int) -> dict[str, Any]:
    _require("model_cfg.input_num", reference.get("model_cfg.input_num"), branches)
    if (block := reference.get("model_cfg.block")) not in GRAPH_BLOCKS:
        raise unknown_name("model_cfg.block", block, GRAPH_BLOCKS)
    branch_channels = _widths_after(reference, "input_branch", inputs)
    return {
        "branch_channels": branch_channels,
        "channels": _widths_after(reference, "main_stream", branch_channels[-1]),
        "block": GRAPH_BLOCKS[block],
        "reduction": reference.get("model_cfg.reduction"),
        "embedding_dim": reference.get("model_cfg.num_class"),
        "test_time_augmentation": reference.get("model_cfg.tta"),
        "temperature": (reference.loss("SupConLoss_Re", "SupConLoss_Lp") or {}).get("temperature", 0.01),
    }


def _part_graph_settings(reference: ReferenceConfig) -> dict[str, Any]:
    return _pose_settings(reference, "HODMultiInput") | {
        "channels": _widths_after(reference, "in_channels", None),  # the reference ignores the first entry
        "num_classes": reference.get("model_cfg.num_class"),
    }


def _widths_after(reference: ReferenceConfig, key: str, first: int | None) -> Sequence[int]:
    """A list of widths without its first entry, which the layer before decides."""
    widths = reference.get(f"model_cfg.{key}")
    if not isinstance(widths, list) or len(widths) < 2:
        raise MMGaitError(f"model_cfg.{key} must list two or more widths, but is {widths!r}.")
    _require(f"The first entry of model_cfg.{key}", widths[0], first or widths[0])
    return widths[1:]


def _pose_settings(reference: ReferenceConfig, features: str | None) -> dict[str, Any]:
    """The common settings, and those of the evaluation transforms, which must end in these ``features``."""
    _require("model_cfg.joint_format", reference.get("model_cfg.joint_format", "coco"), "coco")
    steps = [step for step in _flatten(reference.get("evaluator_cfg.transform")) if step.get("type") not in LAYOUTS]
    names = [str(step.get("type")).replace("_", "") for step in steps]  # MMGait and OpenGait differ by underscores
    if names != [name for name in PREPARATIONS if name in names] + ([features] if features else []):
        raise MMGaitError(
            f"evaluator_cfg.transform is {[step.get('type') for step in steps]}, which is not supported. This model "
            f"takes any of {', '.join(PREPARATIONS)} in that order, then {features or LAYOUTS[0]}."
        )
    settings = reference.common_settings() | {"middle_frames": None, "fill_gaps": False, "body_height": None}
    for name, step in zip(names, steps, strict=True):
        where = f"In evaluator_cfg.transform, {step['type']}'s"
        _require(f"{where} joint_format", step.get("joint_format", "coco"), "coco")
        centre = "neck" if name == "RescaleCenter" else 0
        _require(f"{where} center", step.get("center", centre), centre)
        if name == "SelectSequenceCenter":
            settings["middle_frames"] = step.get("sequence_length", 10)
        elif name == "NormalizeEmpty":
            settings["fill_gaps"] = True
        elif name == "RescaleCenter":
            settings["body_height"] = step.get("scale", 225)
    return settings


def _flatten(transform: Any) -> list[Mapping[str, Any]]:
    if isinstance(transform, list):
        return [step for entry in transform for step in _flatten(entry)]
    if not isinstance(transform, Mapping):
        raise MMGaitError(f"evaluator_cfg.transform must list entries that have a `type`, but holds {transform!r}.")
    return _flatten(transform.get("trf_cfg")) if transform.get("type") == "Compose" else [transform]


def _require(setting: str, value: object, supported: object) -> None:
    if value != supported:
        raise MMGaitError(f"{setting} is {value!r}, but only {supported!r} is supported.")
