"""The tensor memory of one published OmniGait training step, counted without a GPU.

The step runs on tensors that have shapes but no data, in 16 bits as under mixed precision, and every storage is
counted while it lives. A GPU adds its context, its allocator's slack and cuDNN's workspaces.
"""

import weakref
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.models import build_model
from mmgait_hf.modalities import get_stream
from mmgait_hf.training.catalog import load_recipe


class LiveBytes(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        for storage in (leaf.untyped_storage() for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            if id(storage) not in self.sizes:
                self.sizes[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.sizes.pop, id(storage))
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def peak_gibibytes(recompute: bool) -> float:
    batch, model = load_recipe("omnigait").batch, build_model("omnigait", "meta").half().train()
    model.recompute_activations(recompute)
    inputs: dict[str, Any] = {}
    for name in model.config.streams:
        shape = batch.batch_size * batch.frames, get_stream(name).channels, 64, 64
        inputs[name] = torch.empty(shape, dtype=torch.uint8, device="meta")
        inputs[f"{name}_lengths"] = (batch.frames,) * batch.batch_size
    with LiveBytes() as live:
        embeddings = model(**inputs, outputs=model.config.outputs).embeddings
        torch.stack([rows.sum() for rows in embeddings.values()]).sum().backward()
    return live.peak / 2**30


if __name__ == "__main__":
    for recompute in (False, True):
        print(f"recompute={str(recompute).lower()}: {peak_gibibytes(recompute):.1f} GiB of tensors at the peak")
