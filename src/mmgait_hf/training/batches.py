"""From the sampler's draws to augmented model inputs on the device."""

import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from mmgait_hf.data.sampler import BatchSampler
from mmgait_hf.modalities import get_stream, streams_of
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.training.recipe import Augmentations
from mmgait_hf.training.simulated import SimulatedSampler


@dataclass
class HostBatch:
    """A batch before augmentation, with images still uint8."""

    labels: Tensor
    streams: dict[str, Packed]
    rngs: dict[str, list[np.random.Generator]]
    masks: dict[str, Tensor]

    def pin_memory(self) -> "HostBatch":
        pinned = {name: packed.with_values(packed.values.pin_memory()) for name, packed in self.streams.items()}
        return HostBatch(self.labels.pin_memory(), pinned, self.rngs, self.masks)


@dataclass
class Batches(Dataset[HostBatch]):
    """One rank's batches, indexed by step."""

    sampler: BatchSampler | SimulatedSampler
    processor: GaitProcessor
    augment: Augmentations
    rank: int = 0
    ranks: int = 1
    outputs: Callable[[int], Sequence[str]] | None = None
    """What each step trains, so that no other stream is read."""

    def __getitem__(self, step: int) -> HostBatch:
        needed = {name for output in self.outputs(step) for name in streams_of(output)} if self.outputs else ()
        samples = self.sampler.draw(step, self.rank, self.ranks, needed)
        rngs = {name: [sample.rngs[name] for sample in samples] for name in samples[0].clips}
        pack = partial(self.processor.pack, conventions=self.sampler.conventions)
        streams = {
            name: pack(get_stream(name), [sample.clips[name] for sample in samples], rngs[name]) for name in rngs
        }
        masked = {name for sample in samples for name in sample.masked}
        masks = {f"{name}_mask": torch.tensor([name not in sample.masked for sample in samples]) for name in masked}
        return HostBatch(torch.tensor([sample.label for sample in samples]), streams, rngs, masks)

    def deliver(self, steps: range, device: torch.device, workers: int = 0) -> Iterator[dict[str, Any]]:
        """The keyword arguments of the model's forward pass, for each step."""
        for batch in self._load(steps, workers, pin=device.type == "cuda"):
            inputs: dict[str, Any] = {"labels": batch.labels.to(device, non_blocking=True), **batch.masks}
            for name, packed in batch.streams.items():
                stream = get_stream(name)
                packed = packed.with_values(packed.values.to(device, non_blocking=True))
                packed = getattr(self.augment, stream.kind).apply(packed, stream, self.processor, batch.rngs[name])
                inputs |= {name: packed.values, f"{name}_lengths": packed.lengths}
            yield inputs

    def _load(self, steps: range, workers: int, pin: bool) -> Iterator[HostBatch]:
        options: dict[str, Any] = {"num_workers": workers, "worker_init_fn": _ignore_sigterm, "pin_memory": pin}
        batches: Any = iter(DataLoader(self, batch_size=None, sampler=steps, **options))
        try:
            yield from batches
        finally:
            if workers:  # otherwise Python, at its exit, would send them SIGTERM and wait for ever
                batches._shutdown_workers()


def _ignore_sigterm(worker: int) -> None:
    """A scheduler signals every process, and a dead worker would stop the loop before it has saved."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
