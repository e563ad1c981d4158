"""The batched augmentation against OpenCV, one frame at a time."""

import cv2
import numpy as np
import pytest

from mmgait_hf.modalities import STREAMS
from mmgait_hf.processing.augment_images import ImageAugmentation
from mmgait_hf.processing.processor import GaitProcessor

MEAN_COLOUR = (123.675, 116.28, 103.53)


def clip(seed=0):
    """Smooth colour frames, so that interpolation's rounding stays small."""
    coarse = np.random.default_rng(seed).integers(0, 256, (3, 8, 8, 3), np.uint8)
    return np.stack([cv2.resize(frame, (64, 64)) for frame in coarse])


def augment(settings, clips, crop_width=None):
    processor, stream = GaitProcessor(["rgb"], crop_width=crop_width), STREAMS["rgb"]
    rngs = [np.random.default_rng(row) for row in range(len(clips))]
    packed = processor.pack(stream, [frames.transpose(0, 3, 1, 2) for frames in clips], rngs)
    return ImageAugmentation(**settings).apply(packed, stream, processor, rngs).stacked().permute(0, 1, 3, 4, 2).numpy()


def after_the_chances(row):
    rng = np.random.default_rng(row)
    rng.random(3)
    return rng


def assert_close(got, want):
    assert np.abs(got.astype(float) - np.stack(want)).mean() < 0.5


def test_nothing_but_the_crop_by_default():
    assert np.array_equal(augment({}, [clip()], crop_width=44)[0], clip()[:, :, 10:54])


def test_flip_takes_whole_sequences_at_its_rate():
    flipped = [np.array_equal(frames, clip()[:, :, ::-1]) for frames in augment({"flip": 0.2}, [clip()] * 200)]
    assert 25 < sum(flipped) < 55


def test_perspective_comes_before_the_crop():
    for row, got in enumerate(augment({"perspective": 1}, [clip(0), clip(1)], crop_width=44)):
        top_left, bottom_left, top_right, bottom_right = after_the_chances(row).integers(10, size=4)
        quad = np.float32([[top_left, 0], [bottom_left, 64], [63 - top_right, 0], [63 - bottom_right, 64]])
        matrix = cv2.getPerspectiveTransform(quad, np.float32([[0, 0], [0, 64], [64, 0], [64, 64]]))
        assert_close(got, [cv2.warpPerspective(frame, matrix, (64, 64))[:, 10:54] for frame in clip(row)])


@pytest.mark.parametrize(("published", "centre", "fill"), [(True, (32, 22), MEAN_COLOUR), (False, (21.5, 31.5), 0)])
def test_rotation(published, centre, fill):
    (got,) = augment({"rotation": 1, "rotate_as_published": published}, [clip()], crop_width=44)
    matrix = cv2.getRotationMatrix2D(centre, after_the_chances(0).uniform(-10, 10), 1)
    assert_close(got, [cv2.warpAffine(frame[:, 10:54], matrix, (44, 64), borderValue=fill) for frame in clip()])
