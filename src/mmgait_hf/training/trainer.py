"""One optimisation step, on any number of ranks."""

from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, broadcast
from torch import Tensor, nn

from mmgait_hf.models.layers.backbone import ResidualBlock
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.ranks import gather_rows
from mmgait_hf.training.optimization import start_momentum
from mmgait_hf.training.recipe import Recipe

INITIAL_LOSS_SCALE = 2.0**16
"""PyTorch's, for fp16. It halves with every step that is skipped."""


class Trainer:
    """A model with its optimizer and schedule."""

    def __init__(self, accelerator: Accelerator, model: GaitModel, recipe: Recipe) -> None:
        self.accelerator, self.model, self.recipe = accelerator, model, recipe
        if accelerator.device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            if accelerator.num_processes > 1:
                nn.SyncBatchNorm.convert_sync_batchnorm(model)
        model.to(accelerator.device).train()
        model.recompute_activations(recipe.recompute)
        for module in model.modules():
            if recipe.freeze_batch_norm and isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
            if recipe.compile and isinstance(module, ResidualBlock):
                module.compile()
        optimizer = recipe.optimizer.build(model.parameters())
        # The schedule stays out of `prepare`, which would step it once for each rank.
        self.schedule = recipe.schedule.build(optimizer, recipe.steps)
        start_momentum(optimizer)  # after the schedule, which may set the momentum
        trains_some = set(recipe.draw_outputs(model.config, step=0)) != set(model.config.outputs)
        trains_some |= model.config.has_neck and not model.config.softmax_weight
        accelerator.ddp_handler = DistributedDataParallelKwargs(find_unused_parameters=trains_some)
        self.wrapped, self.optimizer = accelerator.prepare(model, optimizer)

    def step(self, step: int, inputs: dict[str, Any]) -> dict[str, Tensor]:
        """Update the weights once, and return this rank's losses without waiting for them."""
        # Dropout then depends on the step alone, so a checkpoint needs no random state.
        entropy = np.random.SeedSequence([self.recipe.seed, step, self.accelerator.process_index])
        torch.manual_seed(int(entropy.generate_state(1)[0]))
        self.optimizer.zero_grad()
        output = self.wrapped(**inputs, outputs=self.recipe.draw_outputs(self.model.config, step), gather=gather_rows)
        self.accelerator.backward(output.loss)
        self.optimizer.step()
        self.schedule.step()
        return {name: value.detach() for name, value in {"total": output.loss, **output.losses}.items()}

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._stateful().items():
            if name in state:  # a run that began in bf16 or on a CPU has no scaler
                part.load_state_dict(state[name])
        # Checkpoints of 0.2.0 lack the momentum of what has not trained yet. If every step was skipped, it is garbage.
        if "scaler" in state and state["scaler"]["scale"] == INITIAL_LOSS_SCALE * 0.5**self.schedule.last_epoch:
            self.optimizer.state.clear()
        start_momentum(self.optimizer)

    def _stateful(self) -> dict[str, Any]:
        parts = {"optimizer": self.optimizer, "schedule": self.schedule, "scaler": self.accelerator.scaler}
        return {name: part for name, part in parts.items() if part is not None}

    def snapshot(self) -> GaitModel:
        """A float32 copy for evaluation, free of the wrappers that training adds. Every rank must call it."""
        copy = type(self.model)(self.model.config)
        copy.load_state_dict(self.model.state_dict())
        copy.training_walks = self.model.training_walks
        copy.to(self.accelerator.device)
        broadcast(list(copy.buffers()))  # without synchronised BatchNorm, each rank has its own statistics
        copy.vouch_for_source()
        return copy.eval()
