"""A recipe: everything that decides a training run, apart from the data."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveInt, model_validator

from mmgait_hf.data.sampler import Sampling
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import IMAGE_STREAMS
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.crossmodal import CrossModalConfig
from mmgait_hf.models.gaitgraph import GaitGraphConfig
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.routing import find_output
from mmgait_hf.processing.augment_clouds import CloudAugmentation
from mmgait_hf.processing.augment_images import ImageAugmentation
from mmgait_hf.processing.augment_poses import PoseAugmentation
from mmgait_hf.settings import Settings
from mmgait_hf.training.optimization import OptimizerSettings, Schedule, StepSchedule
from mmgait_hf.training.simulated import Simulation


class Augmentations(Settings):
    """One augmentation for each kind of stream."""

    image: ImageAugmentation = ImageAugmentation()
    pose: PoseAugmentation = PoseAugmentation()
    cloud: CloudAugmentation = CloudAugmentation()


class OutputDraw(Settings):
    """Train only some of a model's outputs at each step: those in ``always``, and ``others`` drawn from the rest."""

    always: tuple[str, ...] = ()
    others: NonNegativeInt = 0

    def draw(self, config: GaitConfig, rng: np.random.Generator) -> list[str]:
        always = list(dict.fromkeys(find_output(config, name) for name in self.always))
        rest = [name for name in config.outputs if name not in always]
        if self.others > len(rest) or not (always or self.others):
            raise MMGaitError(f"`outputs` must come to between 1 and {len(config.outputs)} of the model's outputs.")
        return always + rng.choice(rest, self.others, replace=False).tolist()


class Recipe(Settings):
    """The typed form of a recipe file."""

    INCIDENTAL: ClassVar = frozenset(
        {"description", "recompute", "compile", "log_every", "save_every", "eval_every", "protocol", "workers"}
    )
    """Settings that do not change what is learnt, and so may change when a run resumes."""

    description: str = ""
    model: dict[str, Any]
    """The family as ``type``, and its config's settings."""
    simulation: Simulation | None = None
    """Simulate people during the run, in place of a dataset."""
    batch: Sampling = Sampling()
    outputs: OutputDraw | None = None
    """By default the model chooses; most train all their outputs at every step."""
    augment: Augmentations = Augmentations()
    optimizer: OptimizerSettings = OptimizerSettings()
    schedule: Schedule = StepSchedule()
    steps: PositiveInt
    seed: NonNegativeInt = 0
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] | Literal[False] = "auto"
    """``auto`` is bf16 or else fp16 on a GPU, and float32 on a CPU. YAML reads a bare ``no`` as false."""
    freeze_batch_norm: bool = False
    recompute: bool = False
    """Compute the residual backbone's activations again in the backward pass, instead of keeping them."""
    compile: bool = False
    """Run the residual blocks through ``torch.compile``."""
    log_every: PositiveInt = 100
    save_every: PositiveInt = 1000
    eval_every: NonNegativeInt = 0
    """0 turns periodic evaluation off."""
    protocol: str = "mmgait"
    workers: NonNegativeInt | None = None
    """Processes that draw batches, for each rank. By default 4 beside a GPU and none on a CPU."""

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        config = self.build_config()
        if self.simulation:
            self._check_simulation(config, self.simulation)
        self._check_learns(config, self.draw_outputs(config, step=0))
        if self.batch.missing_streams == "mask" and not config.takes_masks:
            raise MMGaitError(f"{config.model_type} takes no masks. Set batch.missing_streams to borrow or drop.")
        return self

    def _check_simulation(self, config: GaitConfig, simulation: Simulation) -> None:
        streams = {name for cohort in simulation.cohorts.values() for name in (*cohort.streams, *cohort.others)}
        if foreign := sorted(streams - set(config.streams)):
            raise MMGaitError(f"simulation.cohorts has {', '.join(foreign)}, which the model does not take.")
        if self.batch.walks > simulation.walks:
            raise MMGaitError(f"batch.walks is {self.batch.walks}, more than simulation.walks, {simulation.walks}.")
        if config.softmax_weight or self.eval_every or self.outputs:
            raise MMGaitError(
                "With `simulation` the people keep changing, there is no test split, and the cohorts choose the "
                "outputs. Set model.softmax_weight and eval_every to 0, and leave `outputs` out."
            )

    def _check_learns(self, config: GaitConfig, outputs: Sequence[str]) -> None:
        """Refuse losses and batches from which no identity can be learnt."""
        batch = self.batch
        weights = {name: value for name, value in config.settings().items() if name.endswith("_weight")}
        if not any(weights.values()):
            raise MMGaitError(f"Every loss has the weight 0. Raise one of model.{', model.'.join(weights)}.")
        if batch.people < 2:
            raise MMGaitError("batch.people is 1, but the losses compare people. Set it to 2 or more.")
        if isinstance(config, CrossModalConfig) and len(outputs) < 2:
            raise MMGaitError("The cross-modal loss needs both streams at every step. Leave `outputs` out.")
        clips = config.clips if isinstance(config, GaitGraphConfig) else 1
        has_pairs = batch.walks * clips * len(outputs) > 1 or (batch.vary_people and batch.people > 2)
        if not (has_pairs or config.softmax_weight):
            raise MMGaitError(
                f"batch.walks is 1, but without a softmax loss {config.model_type} learns only by comparing walks of "
                "the same person. Set it to 2 or more."
            )

    def check_ranks(self, ranks: int) -> None:
        """Refuse a batch that this many processes cannot share."""
        share, rest = divmod(self.batch.batch_size, ranks)
        advice = "Change their number, or batch.people or batch.walks."
        if rest:
            raise MMGaitError(
                f"A batch of {self.batch.batch_size} walks does not divide among {ranks} processes. {advice}"
            )
        # On GPUs, BatchNorm is synchronised and sees the whole batch.
        if share == 1 and self.build_config().has_neck and not (self.freeze_batch_norm or torch.cuda.is_available()):
            raise MMGaitError(f"Each of {ranks} CPU processes would get one walk, but BatchNorm needs two. {advice}")

    def reference_faults(self) -> dict[str, str]:
        """The faults of the authors' code that affect this run, each under the setting that corrects it."""
        streams, image = self.build_config().streams, self.augment.image
        faults = {}
        if len(streams) > 1 and self.batch.missing_streams == "drop":
            faults["batch.missing_streams=borrow"] = "a walk that lacks a stream is dropped"
        if len(streams) > 1 and not self.batch.shared_draws:
            faults["batch.shared_draws=true"] = "each stream draws its own frames and augmentation"
        if image.rotation and image.rotate_as_published and set(streams) & set(IMAGE_STREAMS):
            faults["augment.image.rotate_as_published=false"] = "rotation is off centre and fills with the mean colour"
        return faults

    def draw_outputs(self, config: GaitConfig, step: int) -> list[str]:
        """What this step trains, on every rank."""
        rng = np.random.default_rng([self.seed, step, 1])
        if self.simulation:
            return self.simulation.draw_outputs(config, step, rng)
        return self.outputs.draw(config, rng) if self.outputs else config.draw_outputs(rng)

    def evaluates_at(self, step: int) -> bool:
        """Periodic evaluation includes the last step, whose results go in the model's card."""
        return 0 < self.eval_every <= step and (step % self.eval_every == 0 or step == self.steps)

    def build_config(self, **changes: Any) -> GaitConfig:
        """The model's config."""
        settings = self.model | changes
        return get_family(settings.pop("type", None)).config_class.from_settings(settings)

    def resolved_model(self, **changes: Any) -> dict[str, Any]:
        """The ``model`` section with every default written out."""
        config = self.build_config(**changes)
        return {"type": config.model_type} | config.settings()
