"""ONNX files against PyTorch, used as docs/export.md tells a reader without this package to use them."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from faults import needs_linux, without_room
from mmgait_cli import app
from mmgait_hf.errors import MMGaitError
from mmgait_hf.interop.onnx import export, export_onnx
from mmgait_hf.interop.onnx.description import list_steps
from mmgait_hf.interop.onnx.walk_model import choose_exports
from mmgait_hf.modalities import get_stream
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.registry import MODELS
from mmgait_hf.processing.poses import PoseProcessor
from mmgait_hf.sensors.skeletons import convert_joints
from mmgait_hf.training.catalog import load_recipe
from model_zoo import assert_same_embeddings, tiny_model, walks_for
from old_drawings import as_in_version_1

pytest.importorskip("onnxscript")

DOCS = Path(__file__).parents[2] / "docs" / "export.md"
LENGTHS = [(1, 0), (2, 0), (3, 0), (1, 4), (5, -3), (37, 0), (38, -1)]
"""Frames, and how many more every other stream has."""

REPRESENTATIVES = {
    "multigaitpp": (None, {}),  # two lengths, and convolutions over time
    "omnigaitpp": ("rgb_sils+heatmap+event", {}),  # attention from one length to two others
    "omnigait-any": ("depth+pose2d+pose3d", {"conventions": {"pose3d": "h36m17"}}),  # a fusion that it does not list
    "gaitpart": (None, {}),  # padding at a walk's ends
    "gaitgl": (None, {"max_frames": 80}),  # steps of three frames
    "gaitgraph2": (None, {"middle_frames": 30, "fill_gaps": True}),  # strides, velocities, test-time augmentation
    "gpgait": (None, {}),  # angles, and a mean over time within the layers
}
"""The outputs to export, and changes to the tiny recipe."""
EXPORTABLE = [
    name
    for name, family in MODELS.items()
    if any(get_stream(stream).kind != "cloud" for stream in family.config_class().streams)
]
everything = pytest.mark.skipif(not os.environ.get("MMGAIT_EXPORT_ALL"), reason="slow: set MMGAIT_EXPORT_ALL=1")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def open_as_documented(*, with_session=True):
    (code,) = re.findall(r"```python\n(.*?)```", DOCS.read_text(), re.DOTALL)
    names = {}
    exec(code if with_session else re.sub(r"\n(session|about) = .*", "", code), names)
    return names


def flawed_walk(config, length, stagger=0):
    walk = {name: walks[0] for name, walks in walks_for(config, [length], stagger).items()}
    # A file takes its input in the model's conventions.
    conventions = config.make_processor().known_conventions
    if conventions.get("depth") == "jet":
        walk = as_in_version_1(walk)
    elif "pose3d" in walk:
        walk["pose3d"] = convert_joints(walk["pose3d"], "h36m17", conventions["pose3d"])
    for name in walk.keys() & {"pose2d", "pose3d"}:
        walk[name][1::3, [3, 9]] = 0  # undetected joints
        walk[name][2::7] = 0  # and people
    return walk


def assert_file_matches(model, lengths):
    reader = open_as_documented()
    outputs = [name.removeprefix("embedding_") for name in reader["about"]["outputs"]]
    for length, stagger in lengths:
        walk = flawed_walk(model.config, length, stagger)
        got = {
            output: torch.from_numpy(rows)[None]
            for output, rows in zip(outputs, reader["embed"](walk).values(), strict=True)
        }
        inputs = model.config.make_processor().pack_stored({name: [walk[name]] for name in reader["about"]["inputs"]})
        with torch.no_grad():
            assert_same_embeddings(got, model(**inputs, outputs=outputs).embeddings)
    return reader


@pytest.mark.parametrize("model_type", REPRESENTATIVES)
def test_a_file_matches_pytorch_at_any_length(model_type):
    outputs, changes = REPRESENTATIVES[model_type]
    model = tiny_model(model_type, **changes).train()
    with torch.no_grad():  # which would otherwise select the CPU kernels
        export_onnx(model, model.config.make_processor(), "gait.onnx", outputs=outputs)
    assert model.training and all(weights.requires_grad for weights in model.parameters())
    assert_file_matches(model.eval(), [*LENGTHS, (200, -130)])


def test_the_light_encoders_of_the_packaged_model_export():
    model, processor = load_model("omnigait-sim")
    export_onnx(model, processor, "gait.onnx", outputs="rgb_sils+pose2d+pose3d")
    assert_file_matches(model, LENGTHS)


@everything
@pytest.mark.parametrize("model_type", EXPORTABLE)
def test_every_tiny_family(model_type):
    model = tiny_model(model_type)
    export_onnx(model, model.config.make_processor(), "gait.onnx")
    assert_file_matches(model, [*LENGTHS, (300, -170)])


@everything
@pytest.mark.parametrize("model_type", EXPORTABLE)
def test_every_family_at_its_published_size(model_type):
    torch.manual_seed(0)
    model = MODELS[model_type](MODELS[model_type].config_class()).eval()
    outputs = choose_exports(model.config, None)
    export_onnx(model, model.config.make_processor(), "gait.onnx", outputs=[outputs[0], outputs[-1]])
    assert_file_matches(model, [(2, 1), (7, -4)])


@pytest.mark.parametrize("model_type", EXPORTABLE)
def test_the_listed_steps_are_the_processors(model_type):
    config = MODELS[model_type].config_class(max_frames=70)
    processor, prepare = config.make_processor(), open_as_documented(with_session=False)["prepare"]
    for name, frames in flawed_walk(config, 75).items():
        if (stream := get_stream(name)).kind != "cloud":
            want = processor.pack_stored({name: [frames]})[name].numpy()
            spec = {"dtype": want.dtype, "shape": want.shape, "before_the_graph": list_steps(stream, processor)}
            np.testing.assert_allclose(prepare(frames, spec), want, rtol=1e-5, atol=1e-5)


def test_an_unknown_processor_is_named_rather_than_described():
    class Smoothing(PoseProcessor):
        pass

    assert [step["value"] for step in list_steps(get_stream("pose2d"), Smoothing())] == ["Smoothing"]


def test_a_model_that_also_takes_clouds_exports_the_rest():
    config = MODELS["omnigait-any"].config_class(streams=["depth", "pose2d", "lidar_pcd"])
    assert all("lidar_pcd" not in output for output in choose_exports(config, None))
    assert choose_exports(config, "pose2d+depth") == ["depth+pose2d"]
    with pytest.raises(MMGaitError, match=r"point clouds.*among: depth, pose2d"):
        choose_exports(config, ["depth", "depth+lidar_pcd"])


def test_the_command_writes_a_file_that_describes_itself(tmp_path):
    Path("gait.onnx").write_text("earlier")
    command = ["export", "demo", "--output", "gait.onnx", "--outputs", "depth, heatmap+rgb_sils"]
    assert "--overwrite" in str(CliRunner().invoke(app, command).exception)
    assert Path("gait.onnx").read_text() == "earlier"

    result = CliRunner().invoke(app, [*command, "--overwrite"], catch_exceptions=False)
    assert "rgb_sils, heatmap, depth" in result.output
    reader = assert_file_matches(load_model("demo")[0], LENGTHS)
    about = reader["about"]
    assert list(about["outputs"]) == ["embedding_depth", "embedding_rgb_sils+heatmap"]
    assert about["data_source"]["kind"] == "simulated"
    assert about["inputs"]["depth"]["conventions"] == {"depth": "jet"}
    assert "not MMGait" in reader["session"].get_modelmeta().description
    assert reader["distance"](np.zeros((2, 2)), np.array([[3.0, 4], [0, 1]])) == 3
    assert str(DOCS.parents[1]).encode() not in Path("gait.onnx").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["gait.onnx"]


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (lambda rows: rows.amax(0) if rows.shape[0] < 30 else rows.amin(0) + 1, "differs from PyTorch's .*: 1}"),
        (lambda rows: rows.amax(0) if rows.shape[0] < 30 else rows[:4].amax(0), "differs from PyTorch's .*: 26}"),
        (lambda rows: sum(row for row in rows), "cannot be exported.*exporter cannot follow it.*37"),
        (lambda rows: rows.index_select(0, torch.tensor([30]))[0], "cannot be exported.*cannot run its graph"),
        (lambda rows: rows.amax(0) if rows.sum() > 0 else rows[0], "cannot be exported.*exporter cannot follow it"),
        (lambda rows: rows.amax(0) / 0, "not finite"),
    ],
    ids=["wrong when short", "wrong when long", "fixed length", "needs 31 frames", "branches on values", "diverged"],
)
def test_a_model_that_cannot_be_traced_truly_is_refused(pool, message, tmp_path, monkeypatch, capfd):
    config = load_recipe("gaitbase-tiny").build_config()
    model = MODELS["gaitbase"](config)

    def encode(self, streams, outputs):
        return {"rgb_sils": pool(streams["rgb_sils"].values.float()[:, :, :4])}

    monkeypatch.setattr(type(model), "encode", encode)
    Path("gait.onnx").write_text("earlier")
    with pytest.raises(MMGaitError, match=message):
        export_onnx(model, config.make_processor(), "gait.onnx", overwrite=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"gait.onnx": "earlier"}
    assert capfd.readouterr() == ("", "")


def test_angles_match_for_straight_and_empty_limbs():
    import onnxruntime

    from mmgait_hf.interop.onnx.tracing import TRANSLATIONS

    class Angles(torch.nn.Module):
        def forward(self, y, x):
            return torch.atan2(y, x)

    y, x = torch.cartesian_prod(*[torch.tensor([-2.0, 0, 3])] * 2).T.contiguous()
    program = torch.onnx.export(Angles().eval(), (y, x), custom_translation_table=TRANSLATIONS, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    np.testing.assert_allclose(session.run(None, {"y": y.numpy(), "x": x.numpy()})[0], torch.atan2(y, x), atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "path", "outputs", "message"),
    [
        ("lidargaitpp-tiny", "gait.onnx", None, "lidar_pcd from point clouds.*projected depth"),
        ("pointfusion-tiny", "gait.onnx", "radar_pcd+lidar_pcd", "from point clouds"),
        ("gaitbase-tiny", "gait.onnx", "depth", "Unknown output 'depth'.*rgb_sils"),
        ("gaitbase-tiny", ".", None, "is a folder"),
    ],
)
def test_refusals(recipe, path, outputs, message, tmp_path):
    config = load_recipe(recipe).build_config()
    with pytest.raises(MMGaitError, match=message):
        export_onnx(MODELS[config.model_type](config), config.make_processor(), path, outputs=outputs, overwrite=True)
    assert not any(tmp_path.iterdir())


@needs_linux
def test_a_full_disk_keeps_the_earlier_file(tmp_path):
    model = tiny_model("gaitbase")
    Path("gait.onnx").write_text("earlier")
    with pytest.raises(MMGaitError, match=r"no room left to write gait\.onnx"):
        without_room(lambda: export_onnx(model, model.config.make_processor(), "gait.onnx", overwrite=True), 1000)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"gait.onnx": "earlier"}


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(export, "find_spec", lambda name: name != "onnxscript")
    with pytest.raises(MMGaitError, match=r'needs onnxscript.*pip install "\.\[export\]"'):
        export_onnx(*load_model("demo"), "gait.onnx")
