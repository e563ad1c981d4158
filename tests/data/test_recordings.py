import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from PIL import Image

from mmgait_hf.data.recordings import as_recording
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (3, 3, 16, 12), dtype=np.uint8)
MASKS = (RANDOM.random((3, 16, 12)) > 0.5).astype(np.uint8) * 255
POSES = RANDOM.random((4, 17, 3), dtype=np.float32)
POINTS = RANDOM.random((6, 5), dtype=np.float32)
XYZ = POINTS[:, :3]
MODES = ("1", "L", "P", "LA", "RGB", "CMYK", "I", "F", "I;16")


def pictures(frames, mode):
    return [Image.fromarray(frame).convert(mode) for frame in frames]


def painted(mask):
    picture = Image.fromarray(mask // 255).convert("P")
    picture.putpalette([0, 0, 0, 128, 0, 0])
    return picture


FORMS = {
    "channels last": ("rgb", RGB.transpose(0, 2, 3, 1), RGB),
    "tensor": ("rgb", torch.tensor(RGB), RGB),
    "bfloat16": ("rgb", torch.tensor(RGB).bfloat16().requires_grad_(), RGB),
    "list of tensors": ("rgb", list(torch.tensor(RGB)), RGB),
    "nested lists": ("rgb", RGB.tolist(), RGB),
    "int64 row": ("rgb", {"subject": "1", "frames": RGB.astype(np.int64)}, RGB),
    "whole floats": ("rgb", RGB.astype(float), RGB),
    "fractional floats": ("rgb", RGB * 0.9999, RGB),
    "dark uint8": ("event", RGB % 2, RGB % 2),
    "one frame": ("rgb", RGB[0], RGB[:1]),
    "one frame, channels last": ("rgb", RGB[0].transpose(1, 2, 0), RGB[:1]),
    "one picture": ("rgb", Image.fromarray(RGB[0].transpose(1, 2, 0)), RGB[:1]),
    "RGBA pictures": ("rgb", pictures(RGB.transpose(0, 2, 3, 1), "RGBA"), RGB),
    "three grey frames": ("ir", list(RGB[:, 0]), RGB[:, :1].repeat(3, 1)),
    "grey array": ("ir", RGB[:2, 0], RGB[:2, :1].repeat(3, 1)),
    "heatmap, channels last": ("heatmap", RGB[:, :2].transpose(0, 2, 3, 1), RGB[:, :2]),
    "bool": ("rgb_sils", MASKS > 0, MASKS),
    "0/1": ("rgb_sils", MASKS // 255, MASKS),
    "0.0/1.0": ("rgb_sils", MASKS / 255, MASKS),
    "one channel": ("rgb_sils", MASKS[:, None], MASKS),
    "equal channels": ("rgb_sils", MASKS[..., None].repeat(3, -1), MASKS),
    "one mask": ("rgb_sils", MASKS[0], MASKS[:1]),
    "palette masks": ("rgb_sils", [painted(mask) for mask in MASKS], MASKS),
    **{f"mode {mode}": ("rgb_sils", pictures(MASKS, mode), MASKS) for mode in MODES},
    "soft mask": ("rgb_sils", RGB[:, 0] / 255, RGB[:, 0]),
    "floats just over white": ("rgb", RGB * (255.0001 / 255) - 1e-4, RGB),
    "one person's images": ("rgb", RGB[:, None], RGB),
    "one walk's masks": ("rgb_sils", np.tile(MASKS, (2, 1, 1))[None], np.tile(MASKS, (2, 1, 1))),
    "one person's poses": ("pose3d", POSES[:, None], POSES),
    "one person's clouds": ("lidar_pcd", XYZ.reshape(2, 1, 3, 3), [XYZ[:3], XYZ[3:]]),
    "no confidence": ("pose2d", POSES[..., :2], np.dstack([POSES[..., :2], np.ones((4, 17), np.float32)])),
    "one pose": ("pose3d", POSES[0].astype(float), POSES[:1]),
    "extra columns": ("radar_pcd", [POINTS[:2], POINTS[2:]], [XYZ[:2], XYZ[2:]]),
    "cloud array": ("lidar_pcd", torch.tensor(POINTS).view(2, 3, 5), [XYZ[:3], XYZ[3:]]),
    "empty and one point": ("lidar_pcd", [[], XYZ[0], XYZ.tolist()], [XYZ[:0], XYZ[:1], XYZ]),
    "one cloud": ("lidar_pcd", XYZ, [XYZ]),
    "one cloud as lists": ("lidar_pcd", XYZ.tolist(), [XYZ]),
    "cloud row": ("lidar_pcd", {"points": XYZ.tolist(), "points_per_frame": [6, 0]}, [XYZ, XYZ[:0]]),
}


@pytest.mark.parametrize(("name", "value", "expected"), FORMS.values(), ids=FORMS)
def test_every_form_gives_the_canonical_one(name, value, expected):
    for frame, wanted in zip(as_recording(STREAMS[name], value), expected, strict=True):
        assert_array_equal(frame, wanted, strict=True)


@pytest.mark.parametrize("name", STREAMS)
def test_canonical_input_is_not_copied(name, sample):
    recording = sample(name)
    assert np.shares_memory(as_recording(STREAMS[name], recording)[0], recording[0])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("rgb", RGB / 255, "scale is unclear"),
        ("rgb_sils", RGB[:, 0] / 25, "scale is unclear"),
        ("rgb", RGB - 128.0, "from -128 to 127"),
        ("depth", RGB.astype(np.uint16) * 9, "from 0 to 2295"),
        ("rgb", np.where(RGB > 9, RGB, np.nan), "NaN"),
        ("rgb", np.stack([RGB] * 2), r"\(2, 3, 3, 16, 12\)"),
        ("rgb", [], "no frames"),
        ("rgb", "walk.mp4", "str"),
        ("rgb", [RGB[0], RGB[0, :, :8]], "different shapes"),
        ("rgb", {"points": []}, "needs frames"),
        ("heatmap", RGB, r"\(3, 3, 16, 12\)"),
        ("rgb_sils", RGB, "not a mask"),
        ("rgb_sils", POSES, r"\(4, 17, 3\)"),
        ("pose3d", POSES[..., :2], r"\(4, 17, 2\)"),
        ("pose2d", POSES + np.inf, "none holds a pose"),
        ("lidar_pcd", [XYZ[:, :2]], r"\(6, 2\)"),
        ("lidar_pcd", [np.zeros((3, 500))], r"\(3, 500\)"),
        ("lidar_pcd", [XYZ * np.nan], "without any point that is a finite"),
        ("lidar_pcd", [XYZ[:0]], "without any point"),
        ("lidar_pcd", {"points": XYZ, "points_per_frame": [4]}, "adds up to 4"),
    ],
)
def test_errors_name_the_stream_what_came_and_what_is_expected(name, value, message):
    with pytest.raises(MMGaitError, match=f"^{name}: .*{message}.* Expected "):
        as_recording(STREAMS[name], value)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6)))
def test_any_array_is_refused_or_converted_once_and_for_all(array):
    for name in ("rgb", "rgb_sils", "heatmap", "pose2d", "radar_pcd"):
        try:
            recording = as_recording(STREAMS[name], array)
        except MMGaitError:
            continue
        for frame, again in zip(recording, as_recording(STREAMS[name], recording), strict=True):
            assert_array_equal(frame, again, strict=True)
