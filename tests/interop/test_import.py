import copy
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import save_file
from transformers import AutoModel

from mmgait_hf import MMGaitError
from mmgait_hf.interop.opengait.checkpoint import import_checkpoint
from mmgait_hf.interop.opengait.families import SIGNATURES, TRANSLATORS, recognize_family
from mmgait_hf.interop.opengait.weights_file import read_weights
from model_zoo import assert_same_embeddings, embed
from parity.weights import read_case
from parity_cases import CASES, ROOT, ParityCase


@pytest.fixture(scope="module")
def case():
    return ParityCase("gaitbase_rgb_sils")


@pytest.fixture(scope="module")
def checkpoint(case, tmp_path_factory):
    path = tmp_path_factory.mktemp("import") / "GaitBase-60000.pt"
    torch.save(case.checkpoint, path)
    return path


@pytest.fixture
def edited(case, tmp_path):
    """The case's YAML file with settings changed; ``None`` removes one."""

    def write(changes):
        sections = yaml.safe_load((case.folder / "config.yaml").read_text())
        for path, value in changes.items():
            *parents, key = path.split(".")
            section = sections
            for parent in parents:
                section = section[parent]
            section.pop(key) if value is None else section.update({key: copy.deepcopy(value)})
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(sections))
        return tmp_path / "config.yaml"

    return write


def test_the_folder_alone_reproduces_the_embedding(case, checkpoint, tmp_path):
    import_checkpoint(checkpoint, case.folder / "config.yaml", tmp_path / "model")
    model = AutoModel.from_pretrained(tmp_path / "model")
    assert (model.config.crop_width, model.config.data_source["kind"]) == (44, "unknown")
    want = {"rgb_sils": torch.from_numpy(case.expected["rgb_sils"])}
    assert_same_embeddings(embed(model, case.walks(case.facts["eval"]["sequences"])), want)
    with pytest.raises(MMGaitError, match="already exists"):
        import_checkpoint(checkpoint, case.folder / "config.yaml", tmp_path / "model")


def test_an_opengait_config_needs_the_modality_and_carries_its_crop(checkpoint, edited):
    transform = [{"type": "BaseSilCuttingTransform", "cutting": 8}]
    config = edited({"data_cfg.data_in_use": None, "evaluator_cfg.transform": transform, "evaluator_cfg.metric": "cos"})
    with pytest.raises(MMGaitError, match="--modality"):
        import_checkpoint(checkpoint, config)
    model = import_checkpoint(checkpoint, config, modalities=["ir_sils"])
    assert (model.config.streams, model.config.crop_width, model.config.distance) == (["ir_sils"], 48, "cosine")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_cfg.SeparateBNNecks.class_num": 74}, r"\[16, 256, 200\], not \[16, 256, 74\].*class_num"),
        ({"model_cfg.backbone_cfg.layers": [1, 1, 1, 2]}, "no weights for .*backbone_cfg.layers"),
        ({"model_cfg.backbone_cfg.channels": [64, 128, 256, 256]}, "backbone_cfg.layers, channels"),
        ({"model_cfg.bin_num": [8]}, "bin_num"),
        ({"model_cfg.bin_num": None}, "has no model_cfg.bin_num"),
        ({"model_cfg.model": "SwinGait"}, "Unknown model_cfg.model 'SwinGait'"),
        ({"evaluator_cfg.transform": [{"type": "BaseSilTransform", "divsor": 1}]}, "sets divsor"),
    ],
)
def test_a_mismatch_names_the_setting(checkpoint, edited, tmp_path, changes, message):
    with pytest.raises(MMGaitError, match=message):
        import_checkpoint(checkpoint, edited(changes), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_drawing_is_unknown_unless_the_dataset_is_given(people, tmp_path):
    depth = ParityCase("gaitbase_depth")
    assert depth.load().config.conventions == {"depth": "unknown"}
    torch.save(depth.checkpoint, tmp_path / "depth.pt")
    import_checkpoint(tmp_path / "depth.pt", depth.folder / "config.yaml", tmp_path / "model", data=people)
    assert AutoModel.from_pretrained(tmp_path / "model").config.conventions == {"depth": "grey"}


def test_every_family_is_told_by_its_keys():
    facts = [read_case(ROOT / name) for name in CASES]
    named = [case["model_cfg"]["model"] for case in facts]
    assert [recognize_family(case["state_dict"]) for case in facts] == named
    assert set(named) == set(SIGNATURES) == set(TRANSLATORS)


@pytest.mark.parametrize("other", ["gaitset", "deepgaitv2_p3d", "gaittr"])
def test_the_config_of_another_family_is_blamed(checkpoint, other):
    with pytest.raises(MMGaitError, match=r"another family, Baseline, but .*config.yaml has model_cfg.model"):
        import_checkpoint(checkpoint, ROOT / other / "config.yaml")


def test_weights_of_no_known_family_are_named(case, tmp_path):
    torch.save({"transformer.0.weight": torch.ones(2)}, tmp_path / "swin.pt")
    with pytest.raises(MMGaitError, match=r"\(transformer\) are not those of any family"):
        import_checkpoint(tmp_path / "swin.pt", case.folder / "config.yaml")


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.module.", "model."])
@pytest.mark.parametrize("key", [None, "model", "state_dict", "model_state_dict", "net", "safetensors"])
def test_weights_are_found_wherever_a_script_keeps_them(tmp_path, key, prefix):
    bare = {"Backbone.conv1.weight": torch.rand(3), "early_fusion_module.gate.1.weight": torch.rand(2)}
    weights = {prefix + name: value for name, value in bare.items()}
    path = tmp_path / f"weights.{'safetensors' if key == 'safetensors' else 'pth'}"
    if key == "safetensors":
        save_file(weights, path)
    else:
        torch.save({"epoch": 3, "optimizer": {"state": {}}, "scaler": {}, key: weights} if key else weights, path)
    torch.testing.assert_close(read_weights(path), bare)


def test_several_sets_of_weights_need_a_usual_key(tmp_path):
    ones, zeros, path = {"w": torch.ones(1)}, {"w": torch.zeros(1)}, tmp_path / "two.pt"
    torch.save({"ema": zeros, "model_state_dict": ones}, path)
    assert read_weights(path) == ones
    torch.save({"teacher": zeros, "student": ones}, path)
    with pytest.raises(MMGaitError, match=r"several sets of weights, under \['teacher', 'student'\]"):
        read_weights(path)
    torch.save({"epoch": 3}, path)
    with pytest.raises(MMGaitError, match=r"the keys \['epoch'\], and no weights"):
        read_weights(path)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_checkpoint_cannot_run_code(case, tmp_path):
    torch.save({"model": LeavesAMark(tmp_path / "mark")}, tmp_path / "bad.pt")
    with pytest.raises(MMGaitError, match="never loaded"):
        import_checkpoint(tmp_path / "bad.pt", case.folder / "config.yaml")
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("kept", [0, 3, 1000, 1_000_000])
def test_a_truncated_checkpoint_is_named(case, checkpoint, tmp_path, kept):
    (tmp_path / "cut.pt").write_bytes(checkpoint.read_bytes()[:kept])
    with pytest.raises(MMGaitError, match=r"cut\.pt is damaged"):
        import_checkpoint(tmp_path / "cut.pt", case.folder / "config.yaml")
