"""What `embed`, `enroll` and `identify` do to files that are in their way, and to awkward names."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from typer.testing import CliRunner

from mmgait_cli import app, retrieval
from mmgait_hf import MMGaitError

NAMES = ["=1+1", '[bold]"Ada"[/] <b>', "O'Neil, `x` :smile:"]


@pytest.fixture
def run(hub, copy):
    """A model for silhouettes, beside a walk's file for each name."""
    for seed in range(len(NAMES)):
        np.save(f"{seed}.npy", np.random.default_rng(seed).integers(2, size=(8, 64, 64), dtype=np.uint8) * 255)
    return copy("run")


def test_names_stay_text(run, command):
    for number, name in enumerate(NAMES):
        command("enroll", "study.safetensors", name, f"{number}.npy", "--model", run)
    for output in (command("gallery", "study.safetensors"), command("identify", "study.safetensors", "0.npy")):
        assert all(f"  {name}" in output for name in NAMES)
    answer = json.loads(command("identify", "study.safetensors", "0.npy", "--json"))
    assert {each["name"] for each in answer["candidates"]} == set(NAMES)
    walk = Path("0.npy").rename('=[bold]"a".npy')
    command("embed", run, walk, "--output", "rows.safetensors")
    with safe_open("rows.safetensors", "numpy") as file:
        assert json.loads(file.metadata()["walks"]) == {"rgb_sils": [walk.name]}


def test_no_other_file_is_replaced_unasked(run, command, copy):
    command("enroll", "study.safetensors", "Ada", "0.npy", "--model", run)
    command("embed", run, "0.npy", "--output", "rows.safetensors")
    before = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    for taken in before:
        refused = CliRunner().invoke(app, ["embed", str(run), "1.npy", "--output", str(taken)])
        assert refused.exit_code and "--overwrite" in refused.output
    with pytest.raises(MMGaitError, match="not a gallery"):
        command("enroll", "rows.safetensors", "Bo", "1.npy", "--model", run)
    with pytest.raises(MMGaitError, match="another model"):
        command("enroll", "study.safetensors", "Bo", "1.npy", "--model", copy("models/gaitset"))
    command("identify", "study.safetensors", "1.npy")
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == before


def test_embed_keeps_what_another_run_wrote_meanwhile(run, command, monkeypatch):
    loaded = retrieval.load_to_device(str(run))
    monkeypatch.setattr(retrieval, "load_to_device", lambda name: Path("rows").write_text("theirs") and loaded)
    with pytest.raises(MMGaitError, match="--overwrite"):
        command("embed", run, "0.npy", "--output", "rows")
    assert Path("rows").read_text() == "theirs"
