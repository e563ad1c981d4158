"""The checkpoints of MultiGait++."""

from dataclasses import replace

from mmgait_hf.errors import MMGaitError
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.residual import P3D_BLOCK
from mmgait_hf.interop.opengait.translation import HEAD, RESIDUAL_BLOCK, Rules, Translation
from mmgait_hf.modalities import get_stream
from mmgait_hf.models.multigaitpp import MultiGaitPPConfig

SCORER_LAYERS = {0: "0.conv", 1: "0.norm", 3: "1.conv", 4: "1.norm", 6: "2.conv"}
CAUSES = (
    (r"classifier", "model_cfg.SeparateBNNecks.class_num"),
    (r"entry\.conv", "the streams and their order (--modality or data_cfg.data_in_use)"),
    (r"", "model_cfg.Backbone.blocks and C"),
)


def translate_multigaitpp(reference: ReferenceConfig) -> Translation:
    streams = reference.streams
    wanted = [reference.get(f"model_cfg.Backbone.part{part}_channel") for part in (1, 2)]
    if (found := [get_stream(name).channels for name in streams]) != wanted:
        raise MMGaitError(
            f"model_cfg.Backbone.part1_channel and part2_channel are {wanted}, but the streams {streams} have {found} "
            "channels. Name the stream of part 1 and then that of part 2, each with --modality."
        )
    scale = reference.get("model_cfg.Backbone.C")
    settings = _with_transform_for_each(reference).image_settings()
    settings["streams"] = streams[::-1]  # the silhouette is the reference's part 2, and comes first here
    config = MultiGaitPPConfig(
        **settings,
        channels=[width * scale for width in (32, 64, 128, 256)],
        depths=reference.get("model_cfg.Backbone.blocks"),
        embedding_dim=128 * scale,
        num_classes=reference.get("model_cfg.SeparateBNNecks.class_num"),
    )
    return Translation(config, _renames(config), CAUSES)


def _with_transform_for_each(reference: ReferenceConfig) -> ReferenceConfig:
    """OpenGait keeps both streams in one file, so its one transform serves both."""
    transforms = reference.get("evaluator_cfg.transform", None)
    if not isinstance(transforms, list) or len(transforms) != 1:
        return reference
    steps = transforms[0].get("trf_cfg", [])
    evaluator = reference.get("evaluator_cfg") | {"transform": (steps if len(steps) == 1 else transforms) * 2}
    return replace(reference, sections={**reference.sections, "evaluator_cfg": evaluator})


def _renames(config: MultiGaitPPConfig) -> Rules:
    first, second = config.streams
    _, early, late, _ = config.depths
    return (
        (r"^part1_", f"{second}:"),
        (r"^part2_", f"{first}:"),
        (r"^(layer[23])", r"shared:\1"),
        (r"^(\w+):layer0\.0\.", r"stems.\1.entry.conv."),
        (r"^(\w+):layer0\.1\.", r"stems.\1.entry.norm."),
        (r"^(\w+):layer1\.", r"stems.\1.blocks."),
        (r"^(\w+):layer2\.", r"branches.\1."),
        *((rf"^(\w+):layer3\.{block}\.", rf"branches.\1.{early + block}.") for block in range(late)),
        (r"^layer4\.", "trunk."),
        *(
            (rf"^csquare\.conv{number}\.{theirs}\.", f"scorers.{name}.{ours}.")
            for number, name in enumerate(config.streams, start=1)
            for theirs, ours in SCORER_LAYERS.items()
        ),
        (r"^fusion\.conv\.0\.", "fusion.conv."),
        *P3D_BLOCK,
        *RESIDUAL_BLOCK,
        *HEAD,
    )
