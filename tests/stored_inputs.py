"""The inputs behind the files in stored/."""

import numpy as np

from parity_cases import ROOT

RUN_SETTINGS = ["steps=2", "batch.people=2", "model.channels=[4, 4, 4]", "model.embedding_dim=4"]


def stored_walks(streams, index=0):
    inputs = np.load(ROOT / "inputs.npz")
    return {name: [inputs[f"{name}/{index}"]] for name in streams}
