"""Running a model the way the parity cases were made; see parity/README.md."""

import tempfile
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from mmgait_hf.files import read_yaml
from mmgait_hf.interop.opengait.checkpoint import import_checkpoint, translate
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from parity.weights import make_checkpoint, read_case

ROOT = Path(__file__).with_name("parity")
CASES = sorted(path.parent.name for path in ROOT.glob("*/case.json"))


class ParityCase:
    def __init__(self, name):
        self.folder = ROOT / name
        self.facts = read_case(self.folder)
        self.expected = np.load(self.folder / "expected.npz")
        self.tolerance = self.facts["tolerance"]
        self.translation = translate(ReferenceConfig(read_yaml(self.folder / "config.yaml", "config")))

    @cached_property
    def checkpoint(self):
        return make_checkpoint(self.folder)

    def load(self):
        with tempfile.TemporaryDirectory() as folder:
            torch.save(self.checkpoint, Path(folder, "checkpoint.pt"))
            return import_checkpoint(Path(folder, "checkpoint.pt"), self.folder / "config.yaml")

    def walks(self, sequences, frames=None):
        inputs = np.load(ROOT / "inputs.npz")
        walks = {name: [inputs[f"{name}/{index}"][:frames] for index in sequences] for name in self.facts["streams"]}
        if points := self.facts["eval"]["points"]:
            walks = {name: [walk[:, :points] for walk in stream] for name, stream in walks.items()}
        return walks
