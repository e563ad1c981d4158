"""Recognising weights, and tying the record of their training data to them."""

from collections.abc import Mapping

import torch
import xxhash
from torch import Tensor

from mmgait_hf.hub.provenance import DataSource


def weights_digest(state: Mapping[str, Tensor], prefix: bytes = b"") -> str:
    """The same on any device, and in any precision that holds the values."""
    digest = xxhash.xxh3_128(prefix)
    for name, weights in sorted(state.items()):
        if weights.is_floating_point():  # the rest are BatchNorm's step counters
            digest.update(f"{name} {tuple(weights.shape)}".encode())
            digest.update(weights.to("cpu", torch.float32).contiguous().numpy().data)
    return digest.hexdigest()


class SimulatedRecord(dict[str, str]):
    """A ``data_source`` that rules out real people, which it can do only for the weights that it came with.

    It is a dict so that it is saved like any other, and so that a record which the user assigns replaces it.
    """

    digest: str | None = None
    """``None`` if it came without weights."""

    def holding_for(self, digest: str) -> dict[str, str]:
        """Itself, or for weights with another `held_digest` a record that claims nothing."""
        if self.digest == digest:
            return self
        description = f"whatever made weights other than those trained on {self.get('description')}"
        return DataSource(kind="unknown", description=description).model_dump()


def tied_to(digest: str | None, record: dict[str, str] | None) -> dict[str, str] | None:
    """The record as a `SimulatedRecord` of the weights with this digest, if it says that they are simulated."""
    if not isinstance(record, dict) or record.get("kind") != "simulated":
        return record
    tied = SimulatedRecord(record)
    tied.digest = digest
    return tied


def held_digest(state: Mapping[str, Tensor]) -> str:
    """Weights that a ``device_map`` has offloaded have no values here."""
    return weights_digest({name: weights for name, weights in state.items() if not weights.is_meta})
