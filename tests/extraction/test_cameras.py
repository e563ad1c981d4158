"""Cameras, read by background subtraction."""

import sys
import tracemalloc
from functools import partial

import cv2
import numpy as np
import pytest

from mmgait_hf import extraction
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import align_silhouette

RED, BLUE = (160, 30, 30), (30, 30, 160)

extract_clip = partial(extraction.extract_clip, method="background")


def agreement(film, track, name="rgb_sils"):
    """The worst overlap of a track's silhouettes with those of the default walker."""
    ticks = range(round(10 * track.start), round(10 * track.end))
    truth = np.array([align_silhouette(film.mask(25 + 6 * tick, tick)) for tick in ticks]) > 127
    found = track.streams[name] > 127
    return ((truth & found).sum((1, 2)) / (truth | found).sum((1, 2))).min()


def save_images(folder, frames, suffix=".PNG"):
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"frame{index}{suffix}"), frame[..., ::-1] if frame.ndim == 3 else frame)
    return folder


@pytest.mark.parametrize(("rate", "rotation"), [(10, 0), (30, 90), (20, -90), (10, 180)])
def test_any_video_gives_upright_streams_at_10_hz(film, tmp_path, rate, rotation):
    path = film.save(tmp_path / "clip.MOV", film.frames(3 * rate - rate // 10 + 1, rate=rate), rate, rotation)
    [track] = extract_clip(path).tracks
    shapes = {name: (30 - (name == "event"), *STREAMS[name].frame_shape) for name in ("rgb", "rgb_sils", "event")}
    assert {name: frames.shape for name, frames in track.streams.items()} == shapes
    assert agreement(film, track) > 0.7
    np.testing.assert_allclose(track.streams["rgb"][:, :, 22, 32].mean(0), RED, atol=12)
    events = track.streams["event"][:, 0, 15:35]
    brighter, dimmer = (np.nonzero(fired)[2].mean() for fired in (events > 160, events < 96))
    assert dimmer > brighter  # a dark walker dims the side that they walk towards


def test_people_who_cross_stay_apart(film, tmp_path):
    people = [(0, 25, 6, RED), (2, 215, -6, BLUE)]
    clip = extract_clip(film.save(tmp_path / "two.mp4", film.frames(32, people)))
    assert [track.person for track in clip.tracks] == [1, 2]
    for track, colour in zip(clip.tracks, (RED, BLUE), strict=True):
        assert track.end - track.start >= 2.9
        assert np.abs(track.streams["rgb"][:, :, 22, 32].astype(int) - colour).max() < 30
    assert "people overlap" in str(clip)


def test_a_messy_folder_of_frames(film, tmp_path):
    frames = list(film.frames(30))
    frames[7], frames[12] = frames[7] * 0, cv2.resize(frames[12], None, fx=2, fy=2)
    folder = save_images(tmp_path / "walk", frames)
    (folder / "frame20.PNG").write_bytes(b"torn")
    clip = extract_clip(folder, fps=10)
    [track] = clip.tracks
    assert len(track.streams["rgb_sils"]) == 28
    assert {(note.reason, note.amount) for note in clip.notes} == {("blank frames", 1), ("unreadable images", 1)}


def test_16_bit_infrared(film, tmp_path):
    frames = (frame[..., 1].astype(np.uint16) * 16 for frame in film.frames(30))
    [track] = extract_clip(save_images(tmp_path / "walk", frames), "ir").tracks
    assert list(track.streams) == ["ir", "ir_sils"]
    assert agreement(film, track, "ir_sils") > 0.7


def test_a_picture_of_the_empty_scene_finds_a_slow_walker(film, tmp_path):
    video = film.save(tmp_path / "slow.mp4", film.frames(20, [(0, 100, 0.8, RED)]))
    cv2.imwrite(str(tmp_path / "empty.png"), film.room[..., ::-1])
    [track] = extract_clip(video, background=tmp_path / "empty.png").tracks
    assert track.streams["rgb_sils"][:, 15:33, 29:35].min() > 127


def test_a_spot_where_people_mostly_stand_leaves_no_ghost(film, tmp_path):
    def visit(colour):
        for tick, x in enumerate([*range(36, 120, 7), *[120] * 50]):
            frame = film.room.copy()
            frame[film.mask(x, min(tick, 12)) > 0] = colour
            yield frame
        yield from [film.room] * 18

    frames = [film.room] * 8 + [frame for colour in (RED, BLUE, (20, 20, 20)) for frame in visit(colour)]
    video = film.save(tmp_path / "queue.mp4", frames)
    tracks = extract_clip(video).tracks
    assert [track.start for track in tracks] == [0.8, 8.8, 16.8]
    assert max(track.num_frames for track in tracks) < 20
    assert [track.num_frames for track in extract_clip(video, keep_standing=True).tracks] == [62] * 3


def test_jpeg_masks_with_blank_frames(film, tmp_path):
    frames = [film.mask(25 + 6 * tick, tick) * (tick >= 4) for tick in range(30)]
    frames[9][2:5, 200:203] = 255
    clip = extraction.extract_clip(save_images(tmp_path / "walk", frames, ".JPG"), "masks")
    assert agreement(film, *clip.tracks) > 0.75
    assert "Skipped 4 blank frames" in str(clip)


@pytest.mark.parametrize("form", ["png", "npy"])
def test_depth_is_cropped_by_the_shifted_colour_boxes(film, tmp_path, form):
    video = film.save(tmp_path / "rgb.mp4", film.frames(25))
    masks = [np.roll(film.mask(25 + 6 * tick, tick)[::2, ::2], 20, axis=1) for tick in range(25)]
    millimetres = np.where(masks, 3000, 6000).astype(np.uint16)
    depth = save_images(tmp_path / "depth", millimetres) if form == "png" else tmp_path / "depth.npy"
    np.save(tmp_path / "depth.npy", millimetres / 1000)
    [track] = extract_clip(video, depth=depth, depth_offset=(20, 0)).tracks
    body, relief = track.streams["rgb_sils"] > 127, np.abs(track.streams["depth"][:, 0] - 76.5) < 20  # 3 m
    assert (body & relief).sum() / (body | relief).sum() > 0.6
    with pytest.raises(MMGaitError, match="--depth-units"):
        extract_clip(video, depth=depth, depth_units="m" if form == "png" else "mm")


def test_memory_does_not_grow_with_the_length(film, tmp_path):
    def peak(frames):
        video = film.save(tmp_path / f"{frames}.mp4", film.frames(frames))
        tracemalloc.start()
        extract_clip(video)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(320) < 1.3 * peak(80)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "clip.mp4: Nobody was found"),
        ({"max_seconds": 1}, "longer than the limit of 1 seconds"),
        ({"max_megabytes": 0.001}, "over the limit of 0.001 MB"),
        ({"roi": (0, 1) * 3}, "--sensor rgb has no option --roi"),
        ({"modalities": "heatmap"}, "need --method network"),
        ({"fps": 0}, "fps"),
    ],
)
def test_mistakes_are_named(film, tmp_path, options, message):
    with pytest.raises(MMGaitError, match=message):
        extract_clip(film.save(tmp_path / "clip.mp4", film.frames(20, people=())), **options)


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile other.mp4\n"])
def test_only_videos_are_opened(film, tmp_path, content):
    film.save(tmp_path / "other.mp4", film.frames(15))
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(MMGaitError, match=r"clip\.mp4 is damaged"):
        extract_clip(tmp_path / "clip.mp4")


def test_a_missing_extra_gives_its_command(film, tmp_path, monkeypatch):
    video = film.save(tmp_path / "clip.mp4", film.frames(2))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MMGaitError, match=r'pip install "\.\[video\]"'):
        extract_clip(video)
