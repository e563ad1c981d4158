"""A training run from start to finish: set-up, the loop, logging, evaluation and checkpoints."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any

from accelerate import Accelerator
from tqdm.auto import tqdm

from mmgait_hf.data.audit import doubtful_walks
from mmgait_hf.data.sampler import BatchSampler
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.ranks import own_accelerator
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.cards import read_results
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.event_log import EventLog
from mmgait_hf.training.identity import identify
from mmgait_hf.training.recipe import Recipe
from mmgait_hf.training.resuming import join_run
from mmgait_hf.training.run_folder import RunFolder
from mmgait_hf.training.setup import (
    Say,
    add_training_walks,
    check_plan,
    choose_precision,
    fit_to_data,
    fit_to_simulation,
    inherited_digest,
    initial_model,
)
from mmgait_hf.training.simulated import SimulatedSampler
from mmgait_hf.training.stopping import any_rank_received, deferred_sigterm, together
from mmgait_hf.training.trainer import Trainer
from mmgait_hf.training.vitals import DivergedError, Vitals

GPU_WORKERS = 4


def train(
    recipe: Recipe | str | Path,
    data: str | Path | None,
    output: str | Path,
    *,
    max_steps: int | None = None,
    init_from: str | Path | None = None,
) -> GaitModel:
    """Train on the dataset's train split, and leave a model folder at ``output``.

    ``data`` and ``init_from`` are folders or Hub ids. Calling it again with the same arguments resumes from the newest
    intact checkpoint. ``max_steps`` stops the run early without changing its schedule. On SIGTERM it saves a checkpoint
    and raises `SystemExit`.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    folder = RunFolder(Path(output).expanduser())
    with own_accelerator(choose_precision(recipe)) as accelerator:
        return _train(accelerator, recipe, data, folder, max_steps, init_from)


def _train(
    accelerator: Accelerator,
    recipe: Recipe,
    data: str | Path | None,
    folder: RunFolder,
    max_steps: int | None,
    init_from: str | Path | None,
) -> GaitModel:
    say: Say = tqdm.write if accelerator.is_main_process else lambda _: None
    with together(accelerator):
        recipe, sampler = _fit(recipe, data, say, init_from)
        model = initial_model(recipe, init_from, say)
        if recipe.recompute and not model.recompute_activations():
            raise MMGaitError(f"recompute is for models with the residual backbone, not {model.config.model_type}.")
        if isinstance(sampler, BatchSampler):
            model.training_walks = add_training_walks(model.training_walks, sampler)
        check_plan(recipe, data, accelerator.num_processes, max_steps, model.training_walks)
    identity = identify(recipe, sampler.digest, init_from, None if init_from is None else inherited_digest(model))

    with ExitStack() as stack:
        start = join_run(stack, accelerator, folder, recipe, identity, model, max_steps, say)
        trainer = Trainer(accelerator, model, recipe)
        trainer.load_state_dict(start.state)
        steps = range(start.done + 1, max(max_steps or recipe.steps, start.done) + 1)
        if max_steps and start.done > max_steps:
            say(f"The run has already passed --max-steps {max_steps}. It stays at step {start.done}.")
        if start.is_published and not steps:
            say(f"{folder.path} already holds this run's model, after step {start.done}.")
            return trainer.snapshot()
        say(f"Training {model.config.model_type} ({model.num_parameters():,} parameters) on {sampler}.")
        say(f"Data: {sampler.source}.")
        if faults := recipe.reference_faults():
            say(
                f"This recipe keeps faults of the authors' code, as published: {'; '.join(faults.values())}. "
                f"To train without them, add {' '.join(f'--set {correction}' for correction in faults)}."
            )
        if start.done:
            say(f"Resuming after step {start.done}.")
        batches = Batches(
            sampler,
            model.config.make_processor(),
            recipe.augment,
            accelerator.process_index,
            accelerator.num_processes,
            partial(recipe.draw_outputs, model.config),
        )
        loop = _Loop(trainer, folder, data, steps, start.state, say)
        if start.lacks_evaluation:
            loop.evaluate(start.done)
        sigterm = stack.enter_context(deferred_sigterm())
        if loop.run(batches, sigterm):
            loop.publish(str(sampler))
    return trainer.snapshot()


def _fit(
    recipe: Recipe, data: str | Path | None, say: Say, init_from: str | Path | None
) -> tuple[Recipe, BatchSampler | SimulatedSampler]:
    if recipe.simulation:
        if data is not None:
            raise MMGaitError(
                f"This recipe simulates its own people, and would not read {data}. Leave --data out, or leave "
                "--recipe out to fine-tune the model that --init-from names."
            )
        return fit_to_simulation(recipe, recipe.simulation, say, init_from)
    if data is None:
        raise MMGaitError("This recipe needs --data: a dataset from `mmgait prepare` or `mmgait simulate`.")
    recipe, sampler = fit_to_data(recipe, data, say, init_from)
    for warning in doubtful_walks(sampler.store):
        say(f"Warning: {warning}")
    return recipe, sampler


class _Loop:
    """The steps that one launch runs. Every rank calls each method, and only the main process writes."""

    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        data: str | Path | None,
        steps: range,
        state: dict[str, Any],
        say: Say,
    ) -> None:
        self.trainer, self.folder, self.data, self.steps, self.say = trainer, folder, data, steps, say
        self.accelerator, self.recipe = trainer.accelerator, trainer.recipe
        self.vitals = Vitals(self.accelerator, trainer.model, state.get("collapsed", ()), say)
        self.events = EventLog(folder.path / "logs", steps.start)

    def run(self, batches: Batches, sigterm: Event) -> bool:
        """Whether the last step was reached."""
        accelerator, recipe, steps = self.accelerator, self.recipe, self.steps
        workers = GPU_WORKERS * (accelerator.device.type == "cuda") if recipe.workers is None else recipe.workers
        quiet = not accelerator.is_main_process or not steps
        with tqdm(
            desc="Training", unit="step", initial=steps.start - 1, total=steps.stop - 1, disable=quiet, mininterval=1
        ) as bar:
            for step, inputs in zip(steps, batches.deliver(steps, accelerator.device, workers), strict=True):
                self.vitals.add(step, self.trainer.step(step, inputs))
                bar.update()
                stopping = any_rank_received(accelerator, sigterm)
                saving = stopping or step % recipe.save_every == 0 or step == steps[-1]
                evaluating = recipe.evaluates_at(step)
                if saving or evaluating or step % recipe.log_every == 0:
                    scalars = self._check(step, weights=saving or evaluating)
                    bar.set_postfix(loss=f"{scalars['loss/total']:.3f}")
                    self._log(step, scalars | {"lr": float(self.trainer.schedule.get_last_lr()[0])})
                if saving:
                    self._save(step)
                if stopping:
                    self.say(f"Stopped by SIGTERM, with a checkpoint of step {step}. Repeat the command to resume.")
                    return False
                if evaluating:
                    self.evaluate(step)
        return True

    def evaluate(self, step: int) -> None:
        assert self.data is not None
        model = self.trainer.snapshot()
        evaluation = evaluate_model(model, model.config.make_processor(), self.data, protocol=self.recipe.protocol)
        rank1 = {
            f"rank1/{task}/{condition}": figures["rank1"]
            for task, conditions in evaluation.results.items()
            for condition, figures in conditions.items()
        }
        with together(self.accelerator):
            if self.accelerator.is_main_process:
                evaluation.save_json(self.folder.evaluation_file(step))
        if rank1:
            self._log(step, rank1)
            self.say(f"Step {step}: mean rank-1 {fmean(rank1.values()):.1f}% over all tasks and conditions.")

    def publish(self, walks: str) -> None:
        last = self.steps.stop - 1
        origin = f"They were trained for {last:,} of the recipe's {self.recipe.steps:,} steps, on {walks}."
        if self.vitals.collapsed:
            warning = f"The embeddings of {', '.join(self.vitals.collapsed)} have collapsed, and tell nobody apart."
            self.say(f"Warning: {warning}")
            origin += f" **{warning}**"
        with together(self.accelerator):
            if self.accelerator.is_main_process:
                file = self.folder.evaluation_file(last)
                self.folder.publish(
                    self.trainer.model, origin, self.recipe, [read_results(file)] if file.exists() else []
                )
        self.say(f"Saved the model to {self.folder.path}.")

    def _check(self, step: int, weights: bool) -> dict[str, float]:
        try:
            scalars = self.vitals.report(step)
            if weights:
                self.vitals.check_weights(step)
        except DivergedError as error:
            kept = self.folder.checkpoints
            advice = (
                f"The last good checkpoint is {kept[-1]}. Give it as --init-from, with a new --output and"
                if kept
                else "Try again with"
            )
            raise MMGaitError(f"{error}, so training stopped. {advice} a lower optimizer.lr.") from None
        return scalars

    def _save(self, step: int) -> None:
        with together(self.accelerator):
            if self.accelerator.is_main_process:
                state = self.trainer.state_dict() | {"collapsed": self.vitals.collapsed}
                self.folder.save_checkpoint(step, self.trainer.model, self.recipe, state)

    def _log(self, step: int, scalars: dict[str, float]) -> None:
        with together(self.accelerator), self.folder.writing("the log"):
            if self.accelerator.is_main_process:
                self.events.add(step, scalars)
