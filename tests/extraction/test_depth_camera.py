import cv2
import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip

COUNT = 16
START = 1_700_000_000_000


def millimetres(film, rate=10):
    times = np.arange(COUNT * rate // 10) * 10 / rate
    return np.where([film.mask(25 + 6 * time, time) for time in times], 3010, 5010).astype("u2")


@pytest.fixture
def depth_of(camera):
    def extract(colour, depth, **options):
        [track] = (clip := extract_clip(colour, depth=depth, modalities="depth", **camera, **options)).tracks
        return track.streams["depth"], str(clip)

    return extract


@pytest.fixture
def video(film, tmp_path):
    return film.encode(tmp_path / "colour.mkv", film.frames(COUNT))


@pytest.fixture
def expected(film, video, depth_of, tmp_path):
    np.save(tmp_path / "control.npy", millimetres(film))
    frames, _ = depth_of(video, tmp_path / "control.npy")
    assert len(frames) == COUNT
    return frames


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("clock", ["times", "numbers"])
def test_no_neighbour_stands_in_for_a_dropped_frame(film, depth_of, expected, tmp_path, rate, clock):
    def name(kind, number):
        stamp = START + 1000 * number / rate + 2 * (kind == "Depth")
        return f"w_{kind}_{stamp:.3f}.png" if clock == "times" else f"{number}.png"

    step, dropped = rate // 10, [0, 3, 4, 9]
    colour = [(name("Color", n), frame) for n, frame in enumerate(film.frames(COUNT * step - step + 1, rate=rate))]
    depth = [(name("Depth", n), frame) for n, frame in enumerate(millimetres(film, rate)) if n / step not in dropped]
    folders = film.folder(tmp_path / "color", colour), film.folder(tmp_path / "depth", depth)
    frames, summary = depth_of(*folders, fps=rate if clock == "numbers" else None)
    assert np.array_equal(frames, np.delete(expected, dropped, axis=0))
    assert "Skipped 4 depth frames" in summary


def test_depth_of_another_time_is_refused(film, depth_of, tmp_path):
    colour = film.folder(tmp_path / "c", ((f"{START + 100 * n}.png", f) for n, f in enumerate(film.frames(COUNT))))
    depth = film.folder(
        tmp_path / "d", ((f"{START + 60_000 + 100 * n}.png", f) for n, f in enumerate(millimetres(film)))
    )
    with pytest.raises(MMGaitError, match=r"begins \+60.0 s from the colour frames"):
        depth_of(colour, depth)


def test_depth_is_the_same_in_every_form(film, video, depth_of, expected, tmp_path):
    frames = millimetres(film)
    cv2.imwritemulti(str(tmp_path / "stack.tif"), list(frames))
    np.save(tmp_path / "fast.npy", millimetres(film, 20) / 1000)
    film.folder(tmp_path / "both", ((f"{kind}{n}.png", f) for kind in ("Depth", "IR") for n, f in enumerate(frames)))
    film.folder(tmp_path / "l515", ((f"{n}.png", 4 * frame) for n, frame in enumerate(frames)))
    film.encode(tmp_path / "depth.mkv", millimetres(film, 20), layout="gray16le", rate=20)
    forms = {
        "stack.tif": {},
        "fast.npy": {"depth_fps": 20},
        "both/Depth*": {},
        "l515": {"depth_scale": 0.00025},
        "depth.mkv": {},
    }
    for name, options in forms.items():
        found, summary = depth_of(video, tmp_path / name, **options)
        assert np.array_equal(found, expected), name
        assert "starts with the colour" in summary
        assert ("colour camera's rate" in summary) == (name not in ("fast.npy", "depth.mkv"))


def test_the_tracks_of_one_file_share_its_clock(film, depth_of, expected, tmp_path):
    frames = millimetres(film)
    tracks = [("COLOR", list(film.frames(COUNT)), 0), ("DEPTH", frames[2:], 2), ("IR", frames // 9, 0)]
    path = film.tracks(tmp_path / "kinect.mkv", tracks)
    assert np.array_equal(depth_of(path, path)[0], expected[2:])


@pytest.mark.parametrize(("factor", "message"), [(4, "at least"), (0.11, "at most"), (20, "60.2 m away")])
def test_a_wrong_unit_is_refused(film, video, depth_of, tmp_path, factor, message):
    np.save(tmp_path / "depth.npy", (millimetres(film).astype(int) * factor).astype("u4"))
    with pytest.raises(MMGaitError, match=f"{message}.*--depth-scale"):
        depth_of(video, tmp_path / "depth.npy")


def test_a_box_that_misses_the_body_gives_no_depth(film, video, depth_of, expected, tmp_path):
    np.save(tmp_path / "depth.npy", np.roll(millimetres(film), 40, axis=2))
    with pytest.raises(MMGaitError, match="--depth-offset"):
        depth_of(video, tmp_path / "depth.npy")
    assert np.array_equal(depth_of(video, tmp_path / "depth.npy", depth_offset=(40, 0))[0], expected)


def test_colour_is_no_depth(video, depth_of):
    with pytest.raises(MMGaitError, match="no single depth track"):
        depth_of(video, video)
