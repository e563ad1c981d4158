"""Whole commands, start-up included, on simulated people."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Case, Setup

MMGAIT = (sys.executable, "-m", "mmgait_cli")
STREAMING = """
import sys, datasets
for row in datasets.load_dataset(sys.argv[1], sys.argv[2], split="test", streaming=True).with_format("numpy"):
    pass
"""


def run(*command: object) -> None:
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)


def simulate(folder: Path, people: int, layout: str) -> None:
    run(*MMGAIT, "simulate", folder, "--subjects", people, "--views", 4, "--layout", layout)


def commands(workdir: Path) -> Iterator[Case]:
    """Each case leaves what the next one reads."""

    def once(name: str, *command: object) -> Case:
        setup: Setup = partial(partial, run, *command)
        return Case(name, {"ours": setup}, warm_up=False)

    yield Case("mmgait --help", {"ours": partial(partial, run, *MMGAIT, "--help")})
    for people in (16, 64):
        folder = Path(tempfile.mkdtemp(dir=workdir))
        release, data, model, size = folder / "release", folder / "data", folder / "model", f"{16 * people} walks"
        layout = ("--subjects", people, "--views", 4, "--layout", "release")
        yield once(f"mmgait simulate, {size}", *MMGAIT, "simulate", release, *layout)
        yield once(f"mmgait prepare, {size}", *MMGAIT, "prepare", release, data, "--train-subjects", people // 2)
        for stream in ("rgb", "lidar_pcd"):
            yield once(f"streaming {stream}, {8 * people} walks", sys.executable, "-c", STREAMING, data, stream)
        recipe = ("--recipe", "omnigait-tiny", "--data", data, "--output", model, "--max-steps", 2 * people)
        yield once(f"train.py, omnigait-tiny, {2 * people} steps", sys.executable, "train.py", *recipe)
        yield once(f"mmgait evaluate, 89 tasks, {8 * people} walks", *MMGAIT, "evaluate", model, "--data", data)
