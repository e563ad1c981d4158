import copy
from pathlib import Path

import pytest
import torch
import yaml
from transformers import AutoModel

from mmgait_hf import MMGaitError
from mmgait_hf.interop.opengait.checkpoint import import_checkpoint
from model_zoo import assert_same_embeddings, embed
from parity_cases import ParityCase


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
