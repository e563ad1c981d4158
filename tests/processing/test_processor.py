import datasets
import numpy as np
import pytest
import torch
from PIL import Image

from mmgait_hf import MMGaitError
from mmgait_hf.data.store import GaitStore
from mmgait_hf.modalities import STREAMS
from mmgait_hf.processing.processor import GaitProcessor

PROCESSOR = GaitProcessor(streams=["rgb", "rgb_sils", "heatmap", "pose2d"])


def walk(name, frames, seed=0):
    return np.random.default_rng(seed).integers(2, 256, (frames, *STREAMS[name].frame_shape), np.uint8)


def channels_last(frames):
    return frames.transpose(0, 2, 3, 1) if frames.ndim == 4 else frames[..., None]


FORMS = {
    "array": lambda frames: frames,
    "tensor": torch.from_numpy,
    "channels last": channels_last,
    "list of frames": list,
    "list of channels-last frames": lambda frames: list(channels_last(frames)),
    "nested lists": lambda frames: frames.tolist(),
    "whole floats": lambda frames: frames.astype(np.float32),
    "row": lambda frames: {"subject": "0220", "frames": frames.astype(np.int64)},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["rgb", "rgb_sils", "heatmap"])
@pytest.mark.parametrize("frames", [1, 2, 3, 5])
def test_every_form_of_a_walk_packs_alike(name, form, frames):
    first, second = walk(name, frames), walk(name, 4, seed=1)
    alone = PROCESSOR(**{name: FORMS[form](first)})
    batch = PROCESSOR(**{name: [FORMS[form](first), FORMS[form](second)]})
    assert alone[f"{name}_lengths"].tolist() == [frames]
    assert batch[f"{name}_lengths"].tolist() == [frames, 4]
    assert batch[name].dtype == torch.uint8
    assert batch[name].shape[1:] == (STREAMS[name].channels, 64, 64)
    assert np.array_equal(alone[name].flatten(), first.ravel())
    assert np.array_equal(batch[name].flatten(), np.concatenate([first, second]).ravel())


def test_pil_frames_a_single_frame_and_a_stacked_batch():
    frames = walk("rgb", 5)
    images = [Image.fromarray(frame) for frame in channels_last(frames)]
    assert np.array_equal(PROCESSOR(rgb=images)["rgb"], frames)
    assert PROCESSOR(rgb=[images, images[:2]])["rgb_lengths"].tolist() == [5, 2]
    assert np.array_equal(PROCESSOR(rgb=images[0])["rgb"], frames[:1])
    assert np.array_equal(PROCESSOR(rgb=frames[0])["rgb"], frames[:1])
    assert PROCESSOR(rgb=np.stack([frames] * 3))["rgb_lengths"].tolist() == [5] * 3
    assert PROCESSOR(rgb_sils=np.stack([walk("rgb_sils", 6)] * 2))["rgb_sils_lengths"].tolist() == [6, 6]


def test_poses_without_confidence():
    poses = np.random.default_rng(0).normal(size=(4, 17, 2))
    packed = PROCESSOR(pose2d=[poses, poses[:1]])
    assert packed["pose2d_lengths"].tolist() == [4, 1]
    assert (packed["pose2d"][..., 2] == 1).all()


@pytest.mark.parametrize("kind", [None, "numpy", "torch"])
def test_dataset_rows_slices_and_selections(people, kind):
    dataset = datasets.load_dataset(str(people), "rgb_sils", split="test").with_format(kind)
    store = GaitStore(people, "test", ["rgb_sils"])
    want = PROCESSOR(rgb_sils=[store.read("rgb_sils", name) for name in store.walks[:2]])
    for value in ([dataset[0], dataset[1]], dataset[:2], dataset.select([0, 1]), dataset[:2]["frames"]):
        torch.testing.assert_close(dict(PROCESSOR(rgb_sils=value)), dict(want))


def test_crop_happens_once_and_long_walks_are_cut():
    processor, frames = GaitProcessor(["rgb_sils"], max_frames=3, crop_width=44), walk("rgb_sils", 5)
    packed = processor(rgb_sils=[frames, frames[..., 10:54]])["rgb_sils"]
    assert np.array_equal(packed[:, 0], np.concatenate([frames[:3, :, 10:54]] * 2))


def test_the_callers_array_is_left_alone():
    frames = walk("rgb", 2)
    PROCESSOR(rgb=frames)["rgb"].zero_()
    assert frames.all()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"rgb_sil": walk("rgb_sils", 2)}, "Unknown stream 'rgb_sil'. Did you mean 'rgb_sils'"),
        ({"depth": walk("depth", 2)}, "does not take depth. It takes: rgb, rgb_sils"),
        (
            {"rgb_sils": np.pad(walk("rgb_sils", 2), [(0,), (88,), (144,)])},
            "got 240x352 frames, but .* takes 64x64.* --frame-size 64",
        ),
        ({"heatmap": walk("rgb", 5)}, r"heatmap: got shape \(5, 3, 64, 64\)"),
        ({"rgb": walk("rgb", 2) / 255}, "rgb: got floats from .* scale is unclear"),
        ({"pose2d": np.full((2, 17, 3), np.nan)}, "pose2d: .* none holds a pose"),
        ({"rgb_sils": np.zeros((9, 64, 64), np.uint8)}, "rgb_sils: got 9 blank masks"),
        ({"rgb": np.full((9, 3, 64, 64), 128, np.uint8)}, "rgb: got 9 blank frames"),
        ({"rgb": []}, "rgb: got no walks"),
        ({"rgb": None}, "rgb: "),
        ({"rgb": "walk.mp4"}, "rgb: "),
        ({}, "Name each stream"),
    ],
)
def test_mistakes_are_named(inputs, message):
    with pytest.raises(MMGaitError, match=message):
        PROCESSOR(**inputs)
