"""The package must work where nothing can be cached, and import without what Windows lacks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mmgait_hf

SCRIPT = """
import importlib, os, pkgutil, sys
import accelerate, datasets, numba, torch, transformers.pipelines  # these choose by the platform's name

for name in ("pread", "fork", "register_at_fork", "sched_getaffinity", "fchmod", "getuid", "O_NOFOLLOW"):
    vars(os).pop(name, None)
sys.modules.update(fcntl=None, resource=None, pwd=None)

import mmgait_hf
from mmgait_hf.ops.neighbours import farthest_points

assert mmgait_hf.__file__.startswith(sys.argv[1])
for module in pkgutil.walk_packages(mmgait_hf.__path__, "mmgait_hf."):
    if not module.name.startswith("mmgait_hf.demo."):  # Gradio is slow to import
        importlib.import_module(module.name)
assert farthest_points(torch.tensor([[[0.0, 0, 0, 0], [1, 0, 0, 0], [5, 0, 0, 0]]]), 2).tolist() == [[0, 2]]
"""


def test_every_module_imports_and_a_kernel_runs(tmp_path):
    package = tmp_path / "mmgait_hf"
    shutil.copytree(Path(mmgait_hf.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not stop root. A file in the place of a folder stops everybody.
    for blocked in [tmp_path / "home", *(file.with_name("__pycache__") for file in package.rglob("*.py"))]:
        blocked.touch()
    homes = ("HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "HF_HOME")
    environment = os.environ | dict.fromkeys(homes, str(tmp_path / "home")) | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], env=environment, check=True)
    assert not list(tmp_path.rglob("*.nbi"))
