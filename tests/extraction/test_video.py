from fractions import Fraction
from itertools import product

import cv2
import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.extraction.footage import Footage, footage_role
from mmgait_hf.extraction.options import CameraOptions, ColourOptions
from mmgait_hf.extraction.sources import only_source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import steady_times

RED = (160, 30, 30)


def read(path, options_type=ColourOptions, **options):
    footage = Footage(only_source(path, footage_role, ""), options_type(**options))
    seconds, frames = zip(*((seconds, pixels()) for seconds, pixels in footage), strict=True)
    return np.array(seconds), np.array(frames).astype(int)


def overlap(first, second):
    return ((first > 127) & (second > 127)).sum() / ((first > 127) | (second > 127)).sum()


@pytest.mark.parametrize(("degrees", "is_mirrored"), list(product((0, 90, 180, -90), (False, True))))
def test_all_eight_display_matrices(film, tmp_path, degrees, is_mirrored):
    stored = list(film.frames(2))
    path = film.encode(
        tmp_path / "a.mov", stored, "png", "rgb24", setup=lambda s: s.set_display_rotation(degrees, is_mirrored)
    )
    shown = np.rot90(stored, degrees // 90, (1, 2))
    assert np.array_equal(read(path)[1], shown[:, :, ::-1] if is_mirrored else shown)


@pytest.mark.parametrize(("size", "degrees"), [((160, 120), 0), ((240, 80), 0), ((160, 120), 90)])
def test_pixels_become_square(film, tmp_path, size, degrees):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2 * size[1], size[0])
        stream.set_display_rotation(degrees)

    squeezed = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in film.frames(2)]
    _, frames = read(film.encode(tmp_path / "a.mp4", squeezed, "libx264", "yuv444p", options={"crf": "1"}, setup=setup))
    assert np.abs(frames - np.rot90(list(film.frames(2)), degrees // 90, (1, 2))).mean() < 2


def test_an_interlaced_frame_shows_one_instant(film, tmp_path):
    early, late = list(film.frames(4))[::3]
    woven = np.where(np.arange(len(early))[:, None, None] % 2, late, early)
    options = {"crf": "1", "x264-params": "tff=1"}
    _, frames = read(film.encode(tmp_path / "a.mts", [woven] * 3, "libx264", "yuv444p", options=options))
    assert (
        overlap(255 - frames[0, ..., 1], 255 - early[..., 1]) > 0.9 > overlap(255 - woven[..., 1], 255 - early[..., 1])
    )


@pytest.mark.parametrize(("matrix", "is_full"), list(product(("bt601", "bt709"), (False, True))))
def test_the_stated_matrix_and_range_are_used(tmp_path, matrix, is_full):
    red, blue = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}[matrix]
    luma = np.dot(RED, (red, 1 - red - blue, blue))
    values = np.array([luma, (RED[2] - luma) / (2 - 2 * blue), (RED[0] - luma) / (2 - 2 * red)])
    levels = np.add(values, (0, 128, 128)) if is_full else values * (219, 224, 224) / 255 + (16, 128, 128)
    tags = {"colorspace": 6 if matrix == "bt601" else 1, "color_range": 1 + is_full}
    np.testing.assert_allclose(read(flat_video(tmp_path / "a.mkv", "yuv444p", levels, tags))[1][0, 8, 8], RED, atol=2)


def test_a_rare_curve_is_shown_as_it_is_and_a_rare_matrix_is_refused(tmp_path):
    plain, log = (flat_video(tmp_path / f"{n}.mkv", "yuv420p", (80, 110, 190), {"color_trc": n}) for n in (2, 9))
    assert np.array_equal(read(plain)[1], read(log)[1])
    with pytest.raises(MMGaitError, match="colour matrix 8"):
        read(flat_video(tmp_path / "a.mkv", "yuv420p", (80, 110, 190), {"colorspace": 8}))


def flat_video(path, layout, levels, tags):
    import av

    with av.open(str(path), "w") as video:
        stream = video.add_stream("ffv1", 10)
        stream.width, stream.height, stream.pix_fmt = 32, 32, layout
        frame = av.VideoFrame(32, 32, layout)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)
        for plane, level in zip(frame.planes, np.rint(levels), strict=True):
            kind = np.dtype("<u2" if "10" in layout else "u1")
            plane.update(np.full(plane.buffer_size // kind.itemsize, level, kind).tobytes())
        video.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("transfer", ["hlg", "pq"])
def test_hdr_has_the_colours_of_ordinary_video(tmp_path, transfer):
    """By ITU-R BT.2100, with white at 203 cd/m2 as in BT.2408."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    weights, nits = np.array([0.2627, 0.6780, 0.0593]), 203 * to_bt2020 @ (np.array(RED) / 255) ** 2.4
    if transfer == "hlg":
        signal = np.sqrt(3 * nits / 1000 * (weights @ nits / 1000) ** (-0.2 / 1.2))  # below the curve's knee
    else:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luma = weights @ signal
    levels = 64 + 876 * luma, 512 + 896 * (signal[2] - luma) / 1.8814, 512 + 896 * (signal[0] - luma) / 1.4746
    tags = {"colorspace": 9, "color_range": 1, "color_primaries": 9, "color_trc": 18 if transfer == "hlg" else 16}
    _, frames = read(flat_video(tmp_path / "a.mkv", "yuv444p10le", levels, tags))
    np.testing.assert_allclose(frames[0, 8, 8], RED, atol=15)


@pytest.mark.parametrize(
    ("name", "codec", "b_frames"),
    [("a.avi", "libx264", 3), ("a.avi", "libx264", 8), ("a.avi", "mpeg4", 2), ("a.ts", "libx264", 3)],
)
def test_b_frames_come_in_order_at_their_rate(film, tmp_path, name, codec, b_frames):
    options = {"bf": str(b_frames)} | ({"x264-params": "b-adapt=0"} if codec == "libx264" else {"b": "2M"})
    seconds, frames = read(film.encode(tmp_path / name, film.frames(24), codec, "yuv420p", options=options))
    np.testing.assert_allclose(seconds, np.arange(24) / 10, atol=1e-3)
    assert (np.diff([np.nonzero(frame[..., 1] < 90)[1].mean() for frame in frames]) > 3).all()


def test_a_variable_rate_gives_the_same_walk(film, camera, tmp_path):
    frames, rng = list(film.frames(60, rate=30)), np.random.default_rng(0)
    kept = [n for n in range(60) if n % 3 == 0 or (n < 30 and rng.random() < 0.7)]
    uneven = film.encode(
        tmp_path / "a.mkv", [frames[n] for n in kept], rate=30, stamps=[round(n * 100 / 3) for n in kept]
    )
    [track], [expected] = (
        extract_clip(path, **camera).tracks for path in (uneven, film.encode(tmp_path / "b.mkv", frames[::3]))
    )
    assert np.array_equal(track.streams["rgb"], expected.streams["rgb"])


@pytest.mark.parametrize(
    ("stamps", "said"),
    [
        ([0, 1, 2, 4, 5, 3, 7, 6], ""),
        ([0, 0, 2, 2, 2, 5, 6, 6], "without a time of their own"),
        ([0, 1, None, None, 4, 5, 6, 7], "rate in their header"),
        ([None] * 8, "rate in their header"),
        ([50, 51, 52, 53, 0, 1, 2, 3], "clock starts again"),
    ],
)
def test_faulty_stamps_are_mended(stamps, said):
    tally = Tally()
    stamped = ((None if stamp is None else stamp / 10, index) for index, stamp in enumerate(stamps))
    seconds, frames = zip(*steady_times(stamped, 10, 5, tally), strict=True)
    assert frames == tuple(range(8))
    np.testing.assert_allclose(np.diff(seconds), 0.1)
    assert said in " ".join(note.reason for note in tally.notes(""))


def test_infrared_of_any_depth_and_range_gives_the_same_silhouettes(film, camera, tmp_path):
    def silhouettes(path):
        [track] = extract_clip(path, "ir", **camera).tracks
        return track.streams["ir_sils"]

    warmth = np.array([film.mask(25 + 6 * tick, tick) / 255 for tick in range(14)])
    warmth += np.random.default_rng(0).uniform(0, 0.02, warmth.shape)
    thermal = (29_000 + 1400 * warmth).astype("u2")
    thermal[:, 3, 5], thermal[:, 9, 7] = 0, 65_535  # a dead and a stuck pixel
    pictures = {"png": (40 + 180 * warmth).astype("u1"), "tif": thermal, "tiff": (293.2 + 9 * warmth).astype("f4")}
    paths = [
        film.folder(tmp_path / kind, ((f"{n}.{kind}", f) for n, f in enumerate(frames)))
        for kind, frames in pictures.items()
    ]
    for bits in (10, 12, 16):
        paths.append(film.encode(tmp_path / f"{bits}.mkv", (150 + 750 * warmth).astype("u2"), layout=f"gray{bits}le"))
    cv2.imwritemulti(str(tmp_path / "stack.tif"), list((0.2 + 0.1 * warmth).astype("f4")))
    expected, *others = map(silhouettes, [*paths, tmp_path / "stack.tif"])
    assert min(overlap(found, expected) for found in others) > 0.98


@pytest.fixture
def sensors(film):
    """Two frames of each, which tell from their corner which one was read."""
    infrared = np.full((2, 120, 240), 900, "u2")
    infrared[:, 0, :120] = 0
    return list(film.frames(2)), np.full((2, 120, 240), 3000, "u2") + np.arange(240, dtype="u2"), infrared


def test_a_track_is_chosen_by_its_title(film, sensors, tmp_path):
    path = film.tracks(tmp_path / "a.mkv", list(zip(("COLOR", "DEPTH", "IR"), sensors, (0, 0, 0), strict=True)))
    assert np.array_equal(read(path)[1], sensors[0])
    assert np.array_equal(read(path, CameraOptions)[1][..., 0] > 0, sensors[2] > 0)
    assert np.array_equal(read(path, CameraOptions, video_track=0)[1], sensors[0])
    with pytest.raises(MMGaitError, match=r"no --video-track 3.*2 \(IR, 240x120 gray16le\)"):
        read(path, video_track=3)


def test_untitled_tracks_are_chosen_by_their_format_or_refused(film, sensors, tmp_path):
    path = film.tracks(tmp_path / "a.mkv", [("", frames, 0) for frames in sensors[::-1]])
    assert np.array_equal(read(path)[1], sensors[0])
    with pytest.raises(MMGaitError, match=r"no single infrared track among 0 .* 1 .* 2 .*--video-track"):
        read(path, CameraOptions)
