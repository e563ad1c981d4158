"""``mmgait evaluate`` and ``mmgait compare``."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mmgait_hf.evaluation.comparison import Comparison
    from mmgait_hf.evaluation.embedding import Embedder
    from mmgait_hf.evaluation.results import Evaluation

app = typer.Typer()

Protocol = Annotated[str, typer.Option(help="mmgait, mmgait-v1, mmgait-v2, casia-b, sustech1k, or a YAML file.")]
Json = Annotated[Path | None, typer.Option(dir_okay=False, help="Write every figure to this JSON file.")]
Report = Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML report to this file.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let --json and --report replace files that are not this same run's.")
]
Split = Annotated[str, typer.Option(help="The split to score.")]
AllWalks = Annotated[bool, typer.Option("--all-walks", help="Keep the walks that lack one of the streams.")]
AllowTrainingData = Annotated[
    bool, typer.Option("--allow-training-data", help="Accept people whom the model was trained on. The result says so.")
]
Outputs = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Score only the tasks among these, as in rgb_sils,depth,rgb_sils+depth."),
]
Tasks = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Score only these, as in 'depth,rgb_sils->lidar_depth'.")
]


@app.command()
def evaluate(
    model: Annotated[
        str, typer.Argument(help="A model folder or Hub id, or `gei` for the gait energy image baseline.")
    ],
    data: Annotated[
        str,
        typer.Option(
            metavar="DIR|ID", help="A dataset folder from `mmgait prepare` or `mmgait simulate`, or its Hub id."
        ),
    ],
    protocol: Protocol = "mmgait",
    json: Json = None,
    report: Report = None,
    overwrite: Overwrite = False,
    split: Split = "test",
    all_walks: AllWalks = False,
    outputs: Outputs = None,
    tasks: Tasks = None,
    allow_training_data: AllowTrainingData = False,
) -> None:
    """Score single-modal, cross-modal and fused retrieval.

    To share the work among GPUs: accelerate launch -m mmgait_cli evaluate ...
    """
    _require_two_files(json, report)

    from mmgait_hf.evaluation.benchmark import name_run, run_plan
    from mmgait_hf.evaluation.plan import Plan
    from mmgait_hf.evaluation.saved import check_destinations

    with _running(model) as ([embedder], is_main_process):
        plan = Plan(
            embedder.config,
            data,
            protocol,
            split=split,
            all_walks=all_walks,
            outputs=outputs,
            tasks=tasks,
            training_walks=embedder.training_walks,
            allow_training_data=allow_training_data,
        )
        check_destinations((json, report), name_run(plan, embedder), overwrite)
        evaluation = run_plan(plan, embedder)
    if is_main_process:
        _deliver(evaluation, json, report, overwrite)


@app.command()
def compare(
    a: Annotated[
        str,
        typer.Argument(help="A file from `mmgait evaluate --json`; or, with --data, a model folder, Hub id or `gei`."),
    ],
    b: Annotated[str, typer.Argument(help="The same for the second model.")],
    data: Annotated[
        str | None, typer.Option(metavar="DIR|ID", help="Evaluate both models on this dataset folder or Hub id first.")
    ] = None,
    protocol: Protocol = "mmgait",
    json: Json = None,
    report: Report = None,
    overwrite: Overwrite = False,
    split: Split = "test",
    all_walks: AllWalks = False,
    outputs: Outputs = None,
    tasks: Tasks = None,
    allow_training_data: AllowTrainingData = False,
) -> None:
    """Compare two models on the same people: B minus A, with paired confidence intervals."""
    _require_two_files(json, report)
    _require_files_or_models(a, b, data)
    options = {"protocol": protocol, "split": split, "all_walks": all_walks, "outputs": outputs, "tasks": tasks}
    if data:
        _compare_models(a, b, data, options | {"allow_training_data": allow_training_data}, json, report, overwrite)
        return
    if (protocol, split) != ("mmgait", "test") or all_walks or outputs or tasks:
        raise typer.BadParameter(
            "Files are compared as they were evaluated. --protocol, --split, --all-walks, --outputs and --tasks are "
            "for two models, with --data."
        )

    from mmgait_hf.evaluation import comparison

    _deliver(comparison.compare(a, b), json, report, overwrite)


def _compare_models(
    a: str, b: str, data: str, options: dict[str, Any], json: Path | None, report: Path | None, overwrite: bool
) -> None:
    from mmgait_hf.evaluation import comparison
    from mmgait_hf.evaluation.benchmark import name_run, run_plan
    from mmgait_hf.evaluation.saved import check_destinations
    from mmgait_hf.evaluation.shared_plans import plan_both

    with _running(a, b) as (embedders, is_main_process):
        training_walks = [embedder.training_walks for embedder in embedders]
        plans = plan_both(embedders[0].config, embedders[1].config, data, training_walks, **options)
        check_destinations((json, report), comparison.name_comparison(*map(name_run, plans, embedders)), overwrite)
        evaluations = list(map(run_plan, plans, embedders))
    if is_main_process:
        _deliver(comparison.compare(*evaluations), json, report, overwrite)


@contextmanager
def _running(*models: str) -> Iterator[tuple[list["Embedder"], bool]]:
    """The models on this process's device, and whether it is the one of a launcher's processes that reports."""
    from mmgait_hf.evaluation.embedding import model_embedder
    from mmgait_hf.evaluation.energy_image import ENERGY_IMAGE
    from mmgait_hf.models.loading import load_model
    from mmgait_hf.ranks import start_accelerator

    def start(name: str) -> "Embedder":
        network, processor = load_model(name)
        return stack.enter_context(model_embedder(network.to(accelerator.device), processor, name, stored=True))

    accelerator = start_accelerator()
    with ExitStack() as stack:
        stack.callback(accelerator.end_training)
        yield [ENERGY_IMAGE if name == "gei" else start(name) for name in models], accelerator.is_main_process


def _require_files_or_models(a: str, b: str, data: str | None) -> None:
    for name in (a, b):
        if Path(name).expanduser().is_file() == bool(data):
            raise typer.BadParameter(
                f"{name} is {'a' if data else 'not a'} file. Give two files from `mmgait evaluate --json` without "
                "--data, or two models with it."
            )


def _require_two_files(json: Path | None, report: Path | None) -> None:
    if json and report and json.resolve() == report.resolve():
        raise typer.BadParameter(f"--json and --report both name {json}. Give each its own file.")


def _deliver(result: "Evaluation | Comparison", json: Path | None, report: Path | None, overwrite: bool) -> None:
    from mmgait_hf.evaluation.saved import check_destinations

    result.print()
    check_destinations((json, report), result.run, overwrite)  # another run may have finished meanwhile
    for path, save in ((json, result.save_json), (report, result.save_report)):
        if path:
            save(path)
            typer.echo(f"Wrote {path}")
