import io

import cv2
import numpy as np
import pytest
from PIL import Image

from mmgait_hf.data import images as image_files
from mmgait_hf.data.prepare import prepare
from mmgait_hf.data.store import GaitStore
from mmgait_hf.modalities import Walk
from mmgait_hf.sensors.align import align_silhouette


def figure(width=14):
    return cv2.ellipse(np.zeros((120, 160), np.uint8), (50, 60), (width, 45), 10, 0, 360, 255, -1)


def encoded(pixels, kind="PNG", **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


@pytest.fixture
def convert(write_tree, tmp_path):
    def run(images):
        tree = write_tree({f"ann/090_nm_1/{name}": content for name, content in images.items()})
        summary = prepare(tree, tmp_path / "out", train_subjects=0, pattern="{subject}/{view}_{condition}")
        return GaitStore(tmp_path / "out", "test").read("rgb_sils", Walk("ann", "nm_1", "090")), str(summary)

    return run


def test_frames_are_aligned_in_natural_order_and_the_rest_is_counted(convert, monkeypatch):
    monkeypatch.setattr(image_files, "MAX_IMAGE_PIXELS", 200 * 200)
    frames, summary = convert(
        {
            "f10.png": encoded(figure(20)),
            "f2.PNG": encoded(figure(15)),
            "F1.bmp": encoded(figure(10), "BMP"),
            "f3.png": encoded(figure() * 0),
            "f4.png": encoded(figure())[:99],
            "f5.png": encoded(255 - figure()),
            "f6.png": encoded(np.zeros((201, 200), np.uint8)),
            "._f1.png": b"resource fork",
            "Thumbs.db": b"thumbnails",
        }
    )
    np.testing.assert_array_equal(frames, [align_silhouette(figure(width)) for width in (10, 15, 20)])
    for text in ("1 blank frames", "f4.png: is damaged", "1 frames whose black and white", "f6.png: is over"):
        assert text in summary
    assert "Thumbs" not in summary
    assert "._f1" not in summary


@pytest.mark.parametrize(
    "pixels",
    [
        figure() // 255,
        figure() > 0,
        figure().astype(np.uint16) * 257,
        np.dstack([figure() // 2, figure() * 0, figure() * 0]),
        np.dstack([figure() * 0] * 3 + [figure()]),
        np.dstack([np.random.default_rng(0).integers(0, 2, (120, 160, 3), np.uint8) * 200, figure()]),
        np.dstack([figure()] * 3 + [np.pad(np.full((110, 150), 255, np.uint8), 5)]),
        np.maximum(figure(), cv2.ellipse(figure() * 0, (80, 104), (45, 6), 0, 0, 360, 127, -1)),
    ],
    ids=["0/1", "1 bit", "16 bits", "red", "alpha", "a photo with alpha", "transparent margins", "OpenCV's shadow"],
)
def test_lossless_masks_of_any_kind_give_the_same_frame(convert, pixels):
    np.testing.assert_array_equal(convert({"1.png": encoded(pixels)})[0][0], align_silhouette(figure()))


@pytest.mark.parametrize("divisor", [1, 4], ids=["mask", "dark cut-out"])
def test_jpeg_noise_does_not_move_the_crop(convert, divisor):
    [frame], _ = convert({"1.JPG": encoded(figure() // divisor, "JPEG", quality=60)})
    found, clean = frame > 127, align_silhouette(figure()) > 127
    assert (found & clean).sum() / (found | clean).sum() > 0.95
