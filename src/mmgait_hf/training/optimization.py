"""Optimizers and learning-rate schedules, as recipe settings."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import nn
from torch.optim import lr_scheduler

from mmgait_hf.settings import Probability, Settings
from mmgait_hf.training.muon import Muon


class OptimizerSettings(Settings):
    """Weight decay applies to every parameter, as in the reference; with ``muon``, only to matrices and kernels."""

    type: Literal["sgd", "adam", "adamw", "muon"] = "sgd"
    lr: PositiveFloat = 0.1
    weight_decay: NonNegativeFloat = 0.0
    momentum: Probability = 0.9
    """For Adam and Muon, the first beta."""

    @model_validator(mode="after")
    def _check_beta(self) -> Self:
        if self.type != "sgd" and self.momentum == 1:
            raise ValueError(f"momentum is the first beta of {self.type}, so it must be below 1, such as 0.9")
        return self

    def build(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        if self.type == "sgd":
            return torch.optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay, fused=True)
        if self.type == "muon":
            return Muon(parameters, self.lr, (self.momentum, 0.99), self.weight_decay)
        adam = torch.optim.AdamW if self.type == "adamw" else torch.optim.Adam
        return adam(parameters, self.lr, (self.momentum, 0.999), weight_decay=self.weight_decay, fused=True)


def start_momentum(optimizer: torch.optim.Optimizer) -> None:
    """Give SGD a zero momentum for each parameter that has none. The first update is the same as without.

    Fused SGD would allocate it uninitialised at its first step, even one that the fp16 scaler skips, and never for a
    parameter whose first gradient comes later.
    """
    for group in optimizer.param_groups:
        for parameter in group["params"] if group.get("momentum") else ():
            if optimizer.state[parameter].get("momentum_buffer") is None:
                optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)


class StepSchedule(Settings):
    """Multiply the rate by ``factor`` at each milestone."""

    type: Literal["steps"] = "steps"
    milestones: tuple[PositiveInt, ...] = ()
    factor: PositiveFloat = 0.1

    def build(self, optimizer: torch.optim.Optimizer, steps: int) -> lr_scheduler.LRScheduler:
        return lr_scheduler.MultiStepLR(optimizer, self.milestones, self.factor)


class CosineSchedule(Settings):
    type: Literal["cosine"]
    final_lr: NonNegativeFloat = 0.0

    def build(self, optimizer: torch.optim.Optimizer, steps: int) -> lr_scheduler.LRScheduler:
        return lr_scheduler.CosineAnnealingLR(optimizer, steps, self.final_lr)


class OneCycleSchedule(Settings):
    """PyTorch's ``OneCycleLR``, peaking at the optimizer's rate. It also cycles the momentum."""

    type: Literal["one_cycle"]
    warmup_share: Annotated[float, Field(gt=0, lt=1)] = 0.3
    start_divisor: PositiveFloat = 25.0
    final_divisor: PositiveFloat = 1e4
    three_phase: bool = False

    def build(self, optimizer: torch.optim.Optimizer, steps: int) -> lr_scheduler.LRScheduler:
        # PyTorch divides by a phase's length, which would be zero for some very short runs.
        steps = max(steps, round(2 / self.warmup_share) + 1)
        return lr_scheduler.OneCycleLR(
            optimizer,
            optimizer.defaults["lr"],
            steps,
            pct_start=self.warmup_share,
            div_factor=self.start_divisor,
            final_div_factor=self.final_divisor,
            three_phase=self.three_phase,
        )


class TrapezoidSchedule(Settings):
    """Warm up, hold the rate, then lower it linearly to zero over the last ``decay_share`` of the steps."""

    type: Literal["trapezoid"]
    warmup_steps: PositiveInt = 100
    decay_share: Annotated[float, Field(gt=0, le=1)] = 0.4

    def build(self, optimizer: torch.optim.Optimizer, steps: int) -> lr_scheduler.LRScheduler:
        def factor(done: int) -> float:
            return min((done + 1) / self.warmup_steps, 1, (steps - done) / (self.decay_share * steps))

        return lr_scheduler.LambdaLR(optimizer, factor)


Schedule = Annotated[StepSchedule | CosineSchedule | OneCycleSchedule | TrapezoidSchedule, Field(discriminator="type")]
