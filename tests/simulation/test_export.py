import json
import pickle

import numpy as np
import pytest
from datasets import load_dataset
from PIL import Image
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.simulation import Simulator, contact_sheet, simulate

SMALL = {"subjects": 2, "views": 1, "frames": 4, "modalities": ["pose3d"], "workers": 1}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_plain_datasets_loads_what_the_simulator_records(tmp_path):
    summary = simulate(tmp_path / "data", **SMALL | {"subjects": 3, "seed": 5, "views": 2, "missing_rate": 0})
    assert summary.manifest.source.kind == "simulated"
    rows = list(load_dataset(str(tmp_path / "data"), "pose3d", split="test", streaming=True))
    assert len(rows) == 16
    assert {(row["subject"], row["view"]) for row in rows} == {(s, v) for s in ("0002", "0003") for v in ("000", "180")}
    walk = Walk(*(rows[5][part] for part in Walk._fields))
    np.testing.assert_array_equal(rows[5]["frames"], Simulator(5, frames=4).record(walk, ["pose3d"])["pose3d"])


def test_the_release_layout_is_the_same_for_any_number_of_workers(tmp_path):
    job = SMALL | {"layout": "release", "modalities": ["rgb_sils", "lidar_pcd", "radar_pcd"], "missing_rate": 0}
    simulate(tmp_path / "one", **job)
    simulate(tmp_path / "two", **job | {"workers": 2})
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    walk = tmp_path / "one/0002/CL-01/000"
    assert {path.stem for path in walk.iterdir()} == {"rgb_sils", "lidar_points", "radar4d"}
    assert pickle.loads((walk / "rgb_sils.pkl").read_bytes()).shape[1:] == (64, 64)
    assert json.loads((tmp_path / "one/partition.json").read_text()) == {"TRAIN_SET": ["0001"], "TEST_SET": ["0002"]}
    assert DataSource.model_validate_json((tmp_path / "one/data_source.json").read_text()).kind == "simulated"


@pytest.mark.parametrize("layout", ["dataset", "release"])
def test_other_settings_need_overwrite(tmp_path, layout):
    simulate(tmp_path, layout=layout, **SMALL)
    before = contents(tmp_path)
    with pytest.raises(MMGaitError, match="--overwrite"):
        simulate(tmp_path, layout=layout, distance=(8, 9), **SMALL)
    assert contents(tmp_path) == before
    simulate(tmp_path, layout=layout, distance=(8, 9), overwrite=True, **SMALL)
    assert contents(tmp_path) != before


def test_the_command_writes_varied_sensors_and_does_not_take_them_for_the_labs(tmp_path):
    options = "--subjects 1 --views 1 --frames 4 --modalities pose3d --missing-rate 0 --workers 1 --sensors varied"
    assert CliRunner().invoke(app, ["simulate", str(tmp_path), *options.split()]).exit_code == 0
    row = next(iter(load_dataset(str(tmp_path), "pose3d", split="test", streaming=True)))
    varied = Simulator(frames=4, sensors="varied").record(Walk(*(row[part] for part in Walk._fields)), ["pose3d"])
    np.testing.assert_array_equal(row["frames"], varied["pose3d"])
    with pytest.raises(MMGaitError, match="--overwrite"):
        simulate(tmp_path, **SMALL | {"subjects": 1, "missing_rate": 0})


@pytest.mark.parametrize(("simulated", "name"), [(True, "0001/notes.txt"), (False, "0220/NM-01/000/rgb.pkl")])
def test_a_release_never_replaces_other_files(tmp_path, simulated, name):
    if simulated:
        simulate(tmp_path, layout="release", **SMALL)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(MMGaitError, match="never overwritten"):
        simulate(tmp_path, layout="release", overwrite=True, **SMALL)
    assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize(
    "mistake", [{"subjects": 0}, {"train_subjects": 3}, {"views": 0}, {"workers": 0}, {"layout": "zip"}]
)
def test_a_mistake_writes_nothing(tmp_path, mistake):
    [(name, value)] = mistake.items()
    with pytest.raises(MMGaitError, match=f"{name.replace('_', ' ')}.*{value}"):
        simulate(tmp_path / "out", **SMALL | mistake)
    assert not list(tmp_path.iterdir())


def test_the_command_has_the_defaults_of_the_function(tmp_path):
    out, sheet = tmp_path / "out", tmp_path / "sheet.png"
    arguments = ["simulate", str(out), "--subjects", "1", "--modalities", "pose3d, pose2d", "--sheet", str(sheet)]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert "simulated" in result.output
    assert simulate(out, subjects=1, modalities=["pose2d", "pose3d"]).was_finished
    assert np.asarray(Image.open(sheet)).std() > 30


def test_a_sheet_must_be_a_picture(tmp_path):
    with pytest.raises(MMGaitError, match=r"\.png"):
        contact_sheet(tmp_path / "sheet.txt")
