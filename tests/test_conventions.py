"""Drawings, joint orders and axes: detected, recorded, converted or refused."""

import json
import shutil
from functools import cache
from itertools import product

import cv2
import numpy as np
import pytest
import torch
from transformers import AutoProcessor

from mmgait_hf import Gallery, load_model
from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.views import render
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.interop.onnx.description import list_steps
from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.loading import DEMO_MODEL
from mmgait_hf.models.registry import get_family
from mmgait_hf.processing import processor as processing
from mmgait_hf.processing.augment_poses import PoseAugmentation
from mmgait_hf.processing.pose_features import bones
from mmgait_hf.processing.skeleton import H36M, adjacency
from mmgait_hf.sensors.conventions import MMGAIT_CONVENTIONS, VERSION_1_CONVENTIONS, detect_conventions, of_streams
from mmgait_hf.sensors.pose_geometry import PoseAxes, convert_axes
from mmgait_hf.sensors.skeletons import SKELETONS, convert_joints
from mmgait_hf.simulation import Simulator
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from mmgait_hf.training.setup import fit_to_data
from old_drawings import as_in_version_1

NAMES = ["rgb_sils", "pose2d", "pose3d", "event", "depth"]
WALKS = list(map(Walk._make, product(["1", "2", "3", "4"], ["NM-01", "NM-02"], ["036", "090"])))
SOURCE = DataSource(kind="simulated", description="four walkers")
POSE3D = of_streams(MMGAIT_CONVENTIONS, ["pose3d"])


@cache
def record(walk):
    return Simulator(frames=12, missing_rate=0).record(walk, NAMES)


def write(folder, load):
    splits = {"train": WALKS[:8], "test": WALKS[8:]}
    return write_dataset(folder, splits, load, source=SOURCE, fingerprint="1", workers=1)


def detect_all(streams):
    return {key: value for name in streams for key, value in detect_conventions(name, streams[name]).items()}


def config_of(recipe, **settings):
    return load_recipe(recipe).build_config(**settings)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(tmp_path_factory.mktemp("conventions") / "data", record).folder


@pytest.mark.parametrize("seed", range(8))
def test_any_simulated_walk_shows_its_conventions(seed):
    rng = np.random.default_rng(seed)
    simulator = Simulator(seed, frames=6, distance=(3, 15), sensor_height=(0.3, 2), missing_rate=0)
    streams = simulator.record(Walk("1", f"{rng.choice(['NM', 'BG', 'CL'])}-01", str(rng.integers(360))), NAMES)
    for form, conventions in ((streams, MMGAIT_CONVENTIONS), (as_in_version_1(streams), VERSION_1_CONVENTIONS)):
        assert detect_all(form) == conventions
        for name in ("event", "depth"):
            files = (cv2.imencode(".jpg", frame.transpose(1, 2, 0))[1] for frame in form[name])
            compressed = np.array([cv2.imdecode(file, cv2.IMREAD_COLOR) for file in files]).transpose(0, 3, 1, 2)
            padded = np.pad(form[name], ((0, 0), (0, 0), (0, 0), (32, 32)))
            after_a_gap = np.concatenate([0 * form[name][:1], form[name][:1], *[0 * form[name]] * 3])
            for frames in (padded, after_a_gap):
                assert detect_conventions(name, frames) == {name: conventions[name]}
            assert detect_conventions(name, compressed, conventions) == {name: conventions[name]}
            for expected in (MMGAIT_CONVENTIONS, VERSION_1_CONVENTIONS):
                assert detect_conventions(name, form[name], expected) == {name: conventions[name]}


def test_other_drawings_are_not_taken_for_known_ones():
    streams = record(WALKS[0])
    old_events = as_in_version_1(streams)["event"]
    on_white = np.where(old_events.any(1, keepdims=True), old_events, 255)
    on_black = old_events.max(1, keepdims=True).repeat(3, 1)
    viridis = np.array([cv2.applyColorMap(frame, cv2.COLORMAP_VIRIDIS)[..., ::-1] for frame in streams["depth"][:, 0]])
    for name, frames in (("event", on_white), ("event", on_black), ("depth", viridis.transpose(0, 3, 1, 2))):
        for expected in ({}, MMGAIT_CONVENTIONS, VERSION_1_CONVENTIONS):
            assert detect_conventions(name, frames, expected) == {name: "other"}
    assert detect_conventions("depth", 0 * streams["depth"]) == {}


def test_a_steep_camera_shows_no_up_axis():
    steep = Simulator(frames=6, distance=(3, 3), sensor_height=(5, 5)).record(WALKS[0], ["pose3d"])
    assert detect_all(steep) == {"pose3d": "h36m17", "pose3d_units": "m"}


def test_a_dataset_records_them_and_one_of_version_1_shows_them(data, tmp_path):
    assert read_manifest(data).conventions == MMGAIT_CONVENTIONS
    summary = write(tmp_path, lambda walk: as_in_version_1(record(walk)))
    for text in (str(summary), (tmp_path / "README.md").read_text()):
        assert "pose3d is in COCO's joint order" in text and "depth is drawn in JET colours" in text
    manifest = summary.manifest.model_dump(mode="json", exclude={"conventions"}) | {"format_version": 1}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert GaitStore(tmp_path, "test").conventions == VERSION_1_CONVENTIONS


def test_a_stream_never_mixes_two(tmp_path):
    odd = WALKS[0]
    streams = as_in_version_1(record(odd))
    streams["pose3d"] = convert_axes(streams["pose3d"], PoseAxes(), PoseAxes("z", "mm"))
    summary = write(tmp_path, lambda walk: streams if walk == odd else record(walk))
    store = GaitStore(tmp_path, "train")
    assert store.conventions == MMGAIT_CONVENTIONS
    assert [name for name in NAMES if not store.has(name, odd)] == ["event", "depth"]
    limbs = [1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16]
    np.testing.assert_allclose(store.read("pose3d", odd)[:, limbs], record(odd)["pose3d"][:, limbs], atol=1e-5)
    notes = sorted((note.action, note.where) for note in summary.notes if "like the rest" in note.reason)
    assert notes == [("changed", str(odd)), ("skipped", str(odd)), ("skipped", str(odd))]


@pytest.mark.parametrize("seed", range(8))
def test_poses_in_any_order_and_axes_reach_a_model_alike(seed):
    rng = np.random.default_rng(seed)
    poses = record(WALKS[seed])["pose3d"]
    axes = PoseAxes(str(rng.choice(["x", "y", "z", "-x", "-y", "-z"])), str(rng.choice(["m", "cm", "mm"])))
    given = convert_axes(convert_joints(poses, "h36m17", str(rng.choice(["coco17", "h36m17"]))), PoseAxes(), axes)
    config = config_of("gaitgraph", streams=["pose3d"], conventions=POSE3D | {"pose3d": "coco17"})
    got = config.make_processor()(pose3d=given)["pose3d"]
    np.testing.assert_allclose(got, convert_joints(poses, "h36m17", "coco17"), atol=1e-5)


def test_a_model_without_a_record_gets_its_input_as_it_comes_and_warns(caplog):
    processing._warn_once.cache_clear()
    recorded = {"kind": "recorded", "description": "a lab"}
    config = config_of("gaitgraph", streams=["pose3d"], format_version=1, data_source=recorded)
    for streams in (record(WALKS[0]), as_in_version_1(record(WALKS[0]))):
        np.testing.assert_array_equal(config.make_processor()(pose3d=streams["pose3d"])["pose3d"], streams["pose3d"])
    assert caplog.text.count("no record of what it was trained on") == 2


def test_the_demo_model_knows_only_the_old_drawings(tmp_path):
    model, processor = load_model("demo")
    processor.save_pretrained(tmp_path)
    streams = record(WALKS[0])
    for each in (processor, AutoProcessor.from_pretrained(DEMO_MODEL), AutoProcessor.from_pretrained(tmp_path)):
        with pytest.raises(MMGaitError, match="depth is drawn in grey, but this model knows it only drawn in JET"):
            each(depth=streams["depth"])
        assert len(each(depth=as_in_version_1(streams)["depth"])["depth"]) == len(streams["depth"])
    assert model_digest(model, processor) == "082a8eda59a69cd0eec87c2a8da67f3d", "the galleries of 0.2.0 hold this"


def test_a_foreign_drawing_is_left_out_by_default_and_refused_if_asked_for(data, caplog):
    model, processor = load_model("demo")
    evaluation = evaluate_model(model, processor, data)
    assert list(evaluation.results) == ["rgb_sils->rgb_sils"]
    assert "depth is drawn in grey" in evaluation.facts["Left out"]
    with pytest.raises(MMGaitError, match="depth is drawn in grey"):
        evaluate_model(model, processor, data, tasks="rgb_sils->depth")

    gallery, streams = Gallery(model, processor), {name: record(WALKS[0])[name] for name in ("rgb_sils", "event")}
    gallery.enroll("Ada", **streams)
    assert gallery.people == {"Ada": {"rgb_sils": 1}}
    assert "Left out: event is drawn white and black" in caplog.text
    with pytest.raises(MMGaitError, match="event is drawn white and black"):
        gallery.enroll("Ada", outputs="event", **streams)

    exhibit = Exhibit(model, processor, people=2)
    assert not [output for output in exhibit.outputs if "depth" in output.split("+") or "event" in output]
    assert "depth is drawn in grey" in render("header", exhibit)
    exhibit.close()


@pytest.mark.parametrize(("is_published", "order"), [(True, "h36m17"), (False, "coco17")])
def test_only_a_published_recipe_feeds_a_coco_network_other_joints(data, tmp_path, is_published, order):
    (tmp_path / "own.yaml").write_text("extends: gpgait-pose3d")
    settings = ["batch.people=2", "batch.walks=2", "model.body_height=null"]
    said = []
    recipe = load_recipe("gpgait-pose3d" if is_published else tmp_path / "own.yaml", settings)
    recipe, sampler = fit_to_data(recipe, data, said.append)
    assert recipe.build_config().conventions == POSE3D | {"pose3d": order}
    assert ("unconverted" in " ".join(said)) == is_published
    stored = np.concatenate([sample.clips["pose3d"] for sample in sampler.draw(1, 0, 1, ())])
    fed = Batches(sampler, recipe.build_config().make_processor(), recipe.augment)[1].streams["pose3d"].values
    np.testing.assert_array_equal(fed, convert_joints(stored, "h36m17", order))


def test_fine_tuning_takes_the_new_drawing_and_says_so(data, tmp_path, capsys):
    settings = ["model.streams=[depth, pose3d]", "steps=2", "batch.people=2"]
    recipe = load_recipe("omnigait-any-tiny", settings)
    config = recipe.build_config(format_version=1, data_source=SOURCE.model_dump())
    get_family("omnigait-any")(config).save_pretrained(tmp_path / "donor")
    train(recipe, data, tmp_path / "run", init_from=tmp_path / "donor")
    assert "Fine-tuning replaces that drawing" in capsys.readouterr().out
    assert load_model(tmp_path / "run")[1].conventions == POSE3D | {"pose3d": "coco17", "depth": "grey"}
    assert "depth is drawn in grey" in (tmp_path / "run" / "README.md").read_text()


def test_omnigait_any_follows_the_recorded_joint_order():
    names = SKELETONS["h36m17"].joints
    swapped = [name.replace("left", "?").replace("right", "left").replace("?", "right") for name in names]
    assert [names[joint] for joint in H36M.other_side] == swapped
    assert (adjacency(1, graph=H36M)[1, range(1, 17), H36M.parents[1:]] > 0).all()

    config = config_of("omnigait-any-tiny", streams=["pose3d"], conventions=POSE3D)
    processor, stream = config.make_processor(), STREAMS["pose3d"]
    poses = processor.pack(stream, [record(WALKS[0])["pose3d"]])
    shoulders = [names.index("left_shoulder"), names.index("right_shoulder")]
    assert poses.values[:, shoulders].mean(1).abs().max() < 1e-6
    assert list_steps(stream, processor)[-1]["origin"] == shoulders
    mirrored = PoseAugmentation(swap_sides=1).apply(poses, stream, processor, [np.random.default_rng(0)])
    assert torch.equal(mirrored.values, poses.values[:, H36M.other_side])

    encoder = get_family("omnigait-any")(config).joints["pose3d"].eval()
    assert bones(poses.values, encoder.graph).norm(dim=-1).max() < 0.35, "no bone spans the body"
    moved = poses.values.clone()
    moved[:, names.index("right_ankle")] += 1
    with torch.no_grad():
        first = encoder.layers[0]
        before, after = (first(poses.with_values(values.repeat(1, 1, 2))).values for values in (poses.values, moved))
    assert [names[joint] for joint in (before != after).any(2).any(0).nonzero()] == list(names[1:4])


@pytest.mark.parametrize("name", ["50% #a::b", "walks [old]*?", "a%20b", "zip:", "{x} ~ü"])
def test_a_dataset_opens_under_any_folder_name(data, tmp_path, name):
    folder = shutil.copytree(data, tmp_path / name / "data")
    store = GaitStore(folder, "test", ["pose3d"])
    assert store.walks == WALKS[8:]
    np.testing.assert_array_equal(store.read("pose3d", WALKS[8]), GaitStore(data, "test").read("pose3d", WALKS[8]))
    (shard,) = folder.glob("data-*/pose3d/test-*")
    content = bytearray(shard.read_bytes())
    content[len(content) // 3] ^= 1
    shard.write_bytes(content)
    with pytest.raises(MMGaitError, match="damaged"):
        GaitStore(folder, "test", ["pose3d"])
