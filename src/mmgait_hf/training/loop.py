"""A training run from start to finish: set-up, the loop, logging, evaluation and checkpoints."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm.auto import tqdm

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.benchmark import check_evaluable, evaluate_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.ranks import start_accelerator
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.recipe import Recipe
from mmgait_hf.training.run_folder import LOCK_FILE, RunFolder
from mmgait_hf.training.setup import fit_to_data, initial_model
from mmgait_hf.training.trainer import Trainer

GPU_WORKERS = 4


def train(
    recipe: Recipe | str | Path,
    data: str | Path,
    output: str | Path,
    *,
    max_steps: int | None = None,
    init_from: str | Path | None = None,
) -> GaitModel:
    """Train on the dataset folder's train split, and leave a model folder at ``output``.

    Calling it again with the same arguments resumes from the newest checkpoint. ``max_steps`` stops the run early
    without changing its schedule.
    """
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    folder = RunFolder(Path(output).expanduser())
    accelerator = start_accelerator(_precision(recipe), log_with="tensorboard", project_dir=str(folder.path))
    say = accelerator.print
    recipe, sampler = fit_to_data(recipe, data, say)
    _check_plan(recipe, data, accelerator.num_processes, max_steps)
    model = initial_model(recipe, init_from, say)

    with _claimed(accelerator, folder, recipe, sampler.store.digest, init_from):
        done, state = folder.load_checkpoint(model) if folder.checkpoints else (0, {})
        trainer = Trainer(accelerator, model, recipe)
        trainer.load_state_dict(state)
        say(f"Training {model.config.model_type} ({model.num_parameters():,} parameters) on {sampler}.")
        say(f"Data: {sampler.store.source}.")
        if done:
            say(f"Resuming after step {done}.")
        batches = Batches(
            sampler, model.config.make_processor(), recipe.augment, accelerator.process_index, accelerator.num_processes
        )
        last = max(max_steps or recipe.steps, done)
        _run_steps(trainer, batches, range(done + 1, last + 1), folder, data)
        if accelerator.is_main_process:
            folder.publish(model, f"Trained for {last:,} of the {recipe.steps:,} steps in `recipe.yaml`, on {sampler}.")
    say(f"Saved the model to {folder.path}.")
    return trainer.snapshot()


def _precision(recipe: Recipe) -> str:
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision or "no"
    if not torch.cuda.is_available():
        return "no"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def _check_plan(recipe: Recipe, data: str | Path, ranks: int, max_steps: int | None) -> None:
    """Refuse now what would otherwise fail hours into the run."""
    if recipe.batch.batch_size % ranks:
        raise MMGaitError(
            f"A batch of {recipe.batch.batch_size} walks does not divide among {ranks} processes. "
            "Change their number, or batch.people or batch.walks."
        )
    if max_steps is not None and not 0 < max_steps <= recipe.steps:
        raise MMGaitError(
            f"--max-steps stops a run early, so it must be from 1 to the recipe's {recipe.steps} steps, "
            f"but is {max_steps}. For a longer schedule use `--set steps=N`."
        )
    if recipe.eval_every and recipe.eval_every <= (max_steps or recipe.steps):
        try:
            check_evaluable(recipe.build_config(), data, recipe.protocol)
        except MMGaitError as error:
            advice = "Periodic evaluation needs `--set protocol=NAME|FILE`, or turn it off with `--set eval_every=0`."
            raise MMGaitError(f"{error}\n{advice}") from error


@contextmanager
def _claimed(
    accelerator: Accelerator, folder: RunFolder, recipe: Recipe, digest: str, init_from: str | Path | None
) -> Iterator[None]:
    """Hold the output folder for this run. If the main process cannot, every rank raises its error."""
    with ExitStack() as stack:
        problem = None
        if accelerator.is_main_process:
            try:
                stack.enter_context(FileLock(folder.path / LOCK_FILE, timeout=0))
                folder.claim(recipe, digest, None if init_from is None else Path(init_from).resolve().name)
            except Timeout:
                problem = f"Another process is training into {folder.path}. Stop it, or choose a new --output."
            except MMGaitError as error:
                problem = str(error)
        if problem := broadcast_object_list([problem])[0]:
            raise MMGaitError(problem)
        accelerator.init_trackers("logs")
        for tracker in accelerator.trackers:
            stack.callback(tracker.finish)
        yield
        accelerator.wait_for_everyone()


def _run_steps(trainer: Trainer, batches: Batches, steps: range, folder: RunFolder, data: str | Path) -> None:
    accelerator, recipe = trainer.accelerator, trainer.recipe
    workers = GPU_WORKERS * (accelerator.device.type == "cuda") if recipe.workers is None else recipe.workers
    history: list[dict[str, Tensor]] = []
    quiet = not accelerator.is_main_process or not steps
    with tqdm(
        desc="Training", unit="step", initial=steps.start - 1, total=steps.stop - 1, disable=quiet, mininterval=1
    ) as bar:
        for step, inputs in zip(steps, batches.deliver(steps, accelerator.device, workers), strict=True):
            history.append(trainer.step(step, inputs))
            bar.update()
            saving = step % recipe.save_every == 0 or step == steps[-1]
            if saving or step % recipe.log_every == 0:
                losses = _mean_losses(accelerator, history, step)
                history.clear()
                accelerator.log({f"loss/{name}": value for name, value in losses.items()}, step)
                accelerator.log({"lr": trainer.schedule.get_last_lr()[0]}, step)
                bar.set_postfix(loss=f"{losses['total']:.3f}")
            if saving:
                _check_weights(trainer.model, step)
                if accelerator.is_main_process:
                    folder.save_checkpoint(step, trainer.model, trainer.state_dict())
            if recipe.eval_every and step % recipe.eval_every == 0:
                _evaluate(trainer, step, folder, data)


def _mean_losses(accelerator: Accelerator, history: list[dict[str, Tensor]], step: int) -> dict[str, float]:
    """Each term's mean over ranks and the steps since the last report: the loop's only wait for the device."""
    table = accelerator.reduce(torch.stack([torch.stack(list(losses.values())) for losses in history]), "mean").cpu()
    if len(broken := table.isfinite().all(1).logical_not().nonzero()):
        raise _diverged(f"The loss is not finite at step {step - len(history) + 1 + int(broken[0])}")
    return dict(zip(history[0], table.mean(0).tolist(), strict=True))


def _check_weights(model: GaitModel, step: int) -> None:
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise _diverged(f"The weights are not finite after step {step}")


def _diverged(what: str) -> MMGaitError:
    return MMGaitError(f"{what}, so training stopped. Earlier checkpoints are kept. Try a lower optimizer.lr.")


def _evaluate(trainer: Trainer, step: int, folder: RunFolder, data: str | Path) -> None:
    model = trainer.snapshot()
    evaluation = evaluate_model(model, model.config.make_processor(), data, protocol=trainer.recipe.protocol)
    if trainer.accelerator.is_main_process:
        evaluation.save_json(folder.path / "evaluations" / f"step-{step}.json")
    rank1 = {
        f"rank1/{task}/{condition}": figures["rank1"]
        for task, conditions in evaluation.results.items()
        for condition, figures in conditions.items()
    }
    trainer.accelerator.log(rank1, step)
    if trainer.accelerator.is_main_process and rank1:
        tqdm.write(f"Step {step}: mean rank-1 {sum(rank1.values()) / len(rank1):.1f}% over all tasks and conditions.")
