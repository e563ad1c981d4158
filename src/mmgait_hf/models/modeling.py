"""What every gait model does: route named streams to the outputs asked for, and compute the losses."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import CONFIG_NAME, ModelOutput, cached_file

from mmgait_hf.hub.auto_map import LoadsFromPackage
from mmgait_hf.hub.provenance import Ancestry
from mmgait_hf.losses.softmax import softmax_loss
from mmgait_hf.losses.triplet import triplet_loss
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.layers.recompute import Recomputing
from mmgait_hf.models.routing import choose_outputs, unpack_labels, unpack_streams
from mmgait_hf.models.training_walks import FINGERPRINTS_NAME, TrainingWalks
from mmgait_hf.models.weights import SimulatedRecord, held_digest, tied_to
from mmgait_hf.processing.packed import Packed

Gather = Callable[[Tensor], Tensor]
Embeddings = dict[str, Tensor]
"""Output name to (walks, parts, dim)."""
_DOWNLOAD_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


@dataclass
class GaitOutput(ModelOutput):
    """``embeddings`` by output name; with labels also the weighted ``loss`` and its unweighted terms, ``losses``."""

    loss: Tensor | None = None
    embeddings: Embeddings | None = None
    losses: dict[str, Tensor] | None = None


class GaitModel(LoadsFromPackage, PreTrainedModel):
    """The base of every family. A family builds its layers and writes ``encode``.

    One that classifies identities has a ``neck``: a module that normalises embeddings and holds a ``classifier``.
    """

    config: GaitConfig
    config_class: type[GaitConfig]
    base_model_prefix = "gait"  # with the default, "", transformers drops keys that end in another key
    neck: Any
    training_walks = TrainingWalks()
    _origin: tuple[str, Ancestry] | None = None
    """The digest and the ancestry that the weights came with."""

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        """The embeddings before the neck, for these outputs, which have the model's own names."""
        raise NotImplementedError

    def forward(
        self,
        outputs: str | Sequence[str] | None = None,
        labels: Tensor | Sequence[int] | None = None,
        gather: Gather | None = None,
        **inputs: Any,
    ) -> GaitOutput:
        """Embed the walks that a processor packed.

        Args:
            outputs: What to compute, such as ``["depth", "rgb_sils+depth"]``. By default, all that the inputs give
                unfused; with ``labels``, or if the model only fuses, all that they give.
            labels: Each walk's identity, from 0 to ``config.num_classes - 1``. Adds the loss.
            gather: Joins a tensor's rows with those of the other shares of the batch, for losses that compare walks.
        """
        streams = unpack_streams(self.config, inputs)
        chosen = choose_outputs(self.config, streams, outputs, for_loss=labels is not None)
        raw = self.encode(streams, list(dict.fromkeys(chosen.values())))
        needs_neck = self.config.embedding_after_neck or (labels is not None and self.config.softmax_weight > 0)
        necked = self.apply_neck(raw) if needs_neck else {}
        final = necked if self.config.embedding_after_neck else raw
        embeddings = {asked: final[name] for asked, name in chosen.items()}
        if labels is None:
            return GaitOutput(embeddings=embeddings)

        targets = self.make_targets(unpack_labels(self.config, labels, streams), streams, list(raw))
        with torch.autocast(targets.device.type, enabled=False):
            losses = self.compute_losses(_widened(raw), _widened(necked), targets, gather or (lambda rows: rows))
        weighted = [getattr(self.config, f"{term.split('/')[0]}_weight") * value for term, value in losses.items()]
        return GaitOutput(loss=torch.stack(weighted).sum(), embeddings=embeddings, losses=losses)

    def apply_neck(self, embeddings: Embeddings) -> Embeddings:
        """All outputs pass the neck as one batch, so in training its BatchNorm mixes them."""
        joined = self.neck(torch.cat(list(embeddings.values())))
        return dict(zip(embeddings, joined.split([len(rows) for rows in embeddings.values()]), strict=True))

    def make_targets(self, labels: Tensor, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Tensor:
        """The labels as ``compute_losses`` takes them."""
        return labels

    def compute_losses(self, raw: Embeddings, necked: Embeddings, labels: Tensor, gather: Gather) -> dict[str, Tensor]:
        """The unweighted terms. ``config.<term>_weight`` weighs both ``<term>`` and ``<term>/<detail>``."""
        config, labels = self.config, labels.repeat(len(raw))
        losses = {"triplet": triplet_loss(gather(torch.cat(list(raw.values()))), gather(labels), config.triplet_margin)}
        if config.softmax_weight:
            logits = self.neck.classifier(torch.cat(list(necked.values())))
            losses["softmax"] = softmax_loss(logits, labels, config.logit_scale, config.label_smoothing)
        return losses

    def weights_for(self, streams: Sequence[str]) -> dict[str, Tensor]:
        """The weights from which a model of these streams is fine-tuned. It ignores those that it has no place for."""
        return dict(self.state_dict())

    def recompute_activations(self, enabled: bool = True) -> bool:
        """Save memory in training, with the same gradients and BatchNorm statistics. False if this family cannot."""
        able = [module for module in self.modules() if isinstance(module, Recomputing)]
        for module in able:
            module.recomputes = enabled
        return bool(able)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        loaded = super().from_pretrained(pretrained_model_name_or_path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.vouch_for_source(getattr(model.config, "weights_digest", None))
        if pretrained_model_name_or_path and (
            file := cached_file(
                pretrained_model_name_or_path,
                FINGERPRINTS_NAME,
                _raise_exceptions_for_missing_entries=False,
                _raise_exceptions_for_connection_errors=False,
                **{name: kwargs[name] for name in _DOWNLOAD_OPTIONS if name in kwargs},
            )
        ):
            model.training_walks = TrainingWalks.read(file)
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        state, folder = kwargs.get("state_dict") or self.state_dict(), Path(save_directory)
        self.review_source(state)
        self.config.weights_digest = None if _is_offloaded(state) else held_digest(state)
        writes = self.should_save_on_this_rank(args[0] if args else kwargs.get("is_main_process", True))
        if writes:
            folder.mkdir(parents=True, exist_ok=True)
            self.training_walks.save(folder)
        saved = super().save_pretrained(save_directory, *args, **kwargs)
        for weights in folder.glob("model*.safetensors") if writes else ():
            shutil.copymode(folder / CONFIG_NAME, weights)  # safetensors ignores the umask
        return saved

    def _get_files_timestamps(self, working_dir: str | os.PathLike[str]) -> dict[str, float]:
        """``push_to_hub=True`` skips the files that were there before transformers wrote its own."""
        earlier = super()._get_files_timestamps(working_dir)
        return {name: time for name, time in earlier.items() if name != FINGERPRINTS_NAME}

    def vouch_for_source(self, saved_digest: str | None = None) -> None:
        """Note that the config's record is true of the weights as they are now, unless it was saved with others."""
        state = self.state_dict()
        digest, ancestry = held_digest(state), self.config.trained_on
        owner = saved_digest if saved_digest and not _is_offloaded(state) else digest
        self._set_source(tied_to(owner, self.config.data_source))
        self._origin = (owner, ancestry) if ancestry else None
        if owner != digest:
            self.review_source(state)

    def review_source(self, state: Mapping[str, Tensor] | None = None) -> None:
        """Bring the record up to date with weights that have changed: a user's loop may have fed them anybody.

        They are no longer called simulated, and a ``data_source`` that the user set joins what they had learnt from.
        """
        digest = held_digest(state or self.state_dict())
        if isinstance(record := self.config.data_source, SimulatedRecord):
            self._set_source(record.holding_for(digest))
        if self._origin and self._origin[0] != digest:
            earlier = self._origin[1].model_dump(mode="json")
            if self.config.data_source != earlier[-1]:
                self.config = copy(self.config)
                self.config.ancestors = earlier

    def _set_source(self, record: dict[str, str] | None) -> None:
        if record is not self.config.data_source:
            self.config = copy(self.config)  # another model may share it
            self.config.data_source = record

    def _init_weights(self, module: nn.Module) -> None:
        """The reference's initialisation. Only ``nn.init`` may write here: it leaves loaded weights alone."""
        if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d | nn.Linear):
            nn.init.xavier_uniform_(module.weight)
            if module.bias is not None:
                nn.init.zeros_(module.bias)
        elif isinstance(module, nn.modules.batchnorm._BatchNorm):
            if module.affine:
                nn.init.normal_(module.weight, 1.0, 0.02)
                nn.init.zeros_(module.bias)
            for name, buffer in module.named_buffers():
                nn.init.constant_(buffer, name == "running_var")
        elif hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]


def _widened(embeddings: Embeddings) -> Embeddings:
    """Losses need at least float32, whatever precision the layers ran in."""
    return {name: rows.to(torch.promote_types(rows.dtype, torch.float32)) for name, rows in embeddings.items()}


def _is_offloaded(state: Mapping[str, Tensor]) -> bool:
    return any(weights.is_meta for weights in state.values())
