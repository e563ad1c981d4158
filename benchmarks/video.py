"""``python -m benchmarks.video``: how well and how fast people are found in real video. See docs/video.md."""

import json
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import typer

from benchmarks.measure import peak_megabytes
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import Track, extract_clip
from mmgait_hf.sensors.skeletons import SKELETONS, convert_joints

app = typer.Typer(add_completion=False)

FULL_HD = 1920, 1080
_BONES = {"thigh": (1, 2), "shin": (2, 3), "upper arm": (11, 12), "forearm": (12, 13), "trunk": (0, 8)}


@app.command()
def crossings(folder: Path, method: str = "network", sheet: Path | None = None) -> None:
    """Count the walks of videos that each show one crossing. The sheet has three silhouettes of every walk."""
    videos = sorted(folder.rglob("*.mp4"))
    found = [_tracks(video, method=method) for video in videos]
    walks = [track for tracks in found for track in tracks]
    posed = sum(any({"pose2d", "pose3d"} <= track.streams.keys() for track in tracks) for tracks in found)
    print(f"{len(videos)} videos: {sum(map(bool, found))} give a walk, {posed} with both poses; {len(walks)} walks")
    print(f"Median: {np.median([t.num_frames for t in walks])} frames, quality {np.median([t.quality for t in walks])}")
    if sheet:
        cv2.imwrite(str(sheet), _sheet(walks))


@app.command()
def moving(videos: list[Path], sheet: Path | None = None) -> None:
    """Each video as it is, and as a hand-held camera that pans would have filmed it."""
    walks = []
    for video in videos:
        with tempfile.TemporaryDirectory() as folder:
            shaken = _save(Path(folder, "shaken.mp4"), _shake(_frames(video), _rate(video)), _rate(video))
            for name, path in (("as it is", video), ("shaken", shaken)):
                walks += (tracks := _tracks(path))
                print(f"{video.name}, {name}: {_describe(tracks)}")
    if sheet:
        cv2.imwrite(str(sheet), _sheet(walks, 8, 4))


@app.command()
def joints(video: Path, openpose: Path, first: int = 0) -> None:
    """Compare the 2D joints with OpenPose's files from the frame --first on, and measure the 3D bones."""
    from mmgait_hf.extraction import finders

    files, ours, theirs, raw = sorted(openpose.glob("*.json")), [], [], []
    fix, refine = finders.fix_bone_lengths, finders.NetworkFinder.refine

    def watched(finder: finders.NetworkFinder, trail: finders.Trail) -> None:
        refine(finder, trail)
        for tick, frame in zip(trail.ticks, trail.frames, strict=True):
            number = round(tick * _rate(video) / 10)
            people = json.loads(files[number].read_bytes())["people"] if number >= first else []
            poses = np.reshape([person["pose_keypoints_2d"] for person in people], (-1, 25, 3))
            if len(poses):
                ours.append(frame["pose2d"])
                theirs.append(convert_joints(poses[np.ptp(poses[..., 1], axis=1).argmax()], "openpose25", "coco17", 2))

    # A track does not keep each frame's time, nor the bones as the network gave them.
    finders.NetworkFinder.refine, finders.fix_bone_lengths = watched, lambda poses: raw.append(poses) or fix(poses)
    extract_clip(video)
    found, expected = np.array(ours)[:, 5:], np.array(theirs)[:, 5:]
    heights = np.ptp(np.array(ours)[..., 1], axis=1)[:, None]
    errors = np.where(expected[..., 2] > 0.3, np.linalg.norm((found - expected)[..., :2], axis=-1) / heights, np.nan)
    print(f"{len(errors)} frames. Distance as a share of the pose's height: median {np.nanmedian(errors):.1%}")
    print(f"Within 5%: {(errors < 0.05).sum() / np.isfinite(errors).sum():.1%}")
    for name, error in zip(SKELETONS["coco17"].joints[5:], np.nanmedian(errors, 0), strict=True):
        print(f"  {name}: {error:.1%}")
    poses = np.concatenate(raw)
    for name, (start, end) in _BONES.items():
        lengths = np.linalg.norm(poses[:, start] - poses[:, end], axis=1)
        print(f"{name}: {np.median(lengths):.2f} m, deviation before fixing {lengths.std() / lengths.mean():.1%}")


@app.command()
def enlarge(video: Path, output: Path, share: float = 1.0, seconds: int = 20) -> None:
    """Make a 1080p video at 30 fps by playing a video back and forth, at a share of the height, in sensor noise."""
    small, rng = list(_frames(video)), np.random.default_rng(0)
    height = round(share * FULL_HD[1])
    width = min(round(height * small[0].shape[1] / small[0].shape[0]), FULL_HD[0])
    left, top = (FULL_HD[0] - width) * 2 // 3, (FULL_HD[1] - height) * 2 // 3
    noises = [rng.normal(0, 3, (*FULL_HD[::-1], 3)).astype(np.int16) for _ in range(7)]
    scene = cv2.resize(np.median(small[::5], axis=0).astype(np.uint8), FULL_HD)

    def frames() -> Iterator[np.ndarray]:
        for index in range(30 * seconds):
            place = round(index * _rate(video) / 30) % (2 * len(small))
            scene[top : top + height, left : left + width] = cv2.resize((small + small[::-1])[place], (width, height))
            yield cv2.add(scene, noises[index % len(noises)], dtype=cv2.CV_8U)

    _save(output, frames(), 30)


@app.command()
def speed(video: Path) -> None:
    """Time all default streams of one video, after the imports."""
    with av.open(str(video)) as container:
        seconds = container.duration / av.time_base
    idle, start, cpu = peak_megabytes(), time.perf_counter(), time.process_time()
    tracks = _tracks(video)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu
    print(f"{seconds:.0f} s of video in {wall:.1f} s ({cpu:.1f} CPU s): {seconds / wall:.2f}x real time")
    print(f"Peak memory above the imports: {peak_megabytes() - idle:.0f} MB. {_describe(tracks)}")


def _tracks(video: Path, **options: str) -> list[Track]:
    try:
        return extract_clip(video, **options).tracks
    except MMGaitError as error:
        print(error)
        return []


def _describe(tracks: list[Track]) -> str:
    frames = sum(track.num_frames for track in tracks)
    return f"{len(tracks)} tracks, {frames} frames, qualities {[track.quality for track in tracks]}"


def _sheet(tracks: list[Track], frames: int = 3, columns: int = 14) -> np.ndarray:
    cells = []
    for track in tracks:
        silhouettes = track.streams["rgb_sils"][:, :, 12:52]
        chosen = np.linspace(0, len(silhouettes) - 1, frames + 2)[1:-1].round().astype(int)
        cells.append(np.pad(np.hstack(list(silhouettes[chosen])), ((0, 3), (0, 3)), constant_values=110))
    cells += [cells[0] * 0] * (-len(cells) % columns)
    return np.vstack([np.hstack(cells[start : start + columns]) for start in range(0, len(cells), columns)])


def _shake(frames: Iterable[np.ndarray], rate: float) -> Iterator[np.ndarray]:
    """A pan of a fifth of the width to each side, with jolts of 1% of the height and of one degree."""
    rng, jolt = np.random.default_rng(0), np.zeros(3)
    for index, frame in enumerate(frames):
        height, width = frame.shape[:2]
        jolt = 0.6 * jolt + 0.8 * rng.normal(size=3)
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), jolt[2], 0.9)
        matrix[:, 2] += 0.01 * height * jolt[:2] + (0.2 * width * (np.sin(index / rate) + 1), 0)
        yield cv2.warpAffine(frame, matrix, (round(0.7 * width) * 2, height), borderMode=cv2.BORDER_REPLICATE)


def _frames(video: Path) -> Iterator[np.ndarray]:
    with av.open(str(video)) as container:
        yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def _rate(video: Path) -> float:
    with av.open(str(video)) as container:
        return float(container.streams.video[0].average_rate)


def _save(path: Path, frames: Iterable[np.ndarray], rate: float) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", round(rate), options={"crf": "20", "preset": "veryfast"})
        for index, frame in enumerate(frames):
            if not index:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


if __name__ == "__main__":
    app()
