"""``python -m benchmarks``: time every family and step, and print Markdown tables."""

import re
import runpy
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import torch
import typer
from typer import Option

from benchmarks import commands, models, steps
from benchmarks.measure import Case, measure

ENGINES = ("ours", "plain", "reference")


def main(
    only: Annotated[str, Option(help="Run the rows whose 'section: name' matches this regular expression.")] = "",
    reference: Annotated[Path | None, Option(help="A Python file that runs another implementation.")] = None,
    device: str = "cpu",
    plain: Annotated[bool, Option(help="Also time plain eager PyTorch.")] = True,
) -> None:
    other = SimpleNamespace(**runpy.run_path(str(reference))) if reference else None
    print(f"PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}, {device}; simulated input.")
    with tempfile.TemporaryDirectory() as folder:
        workdir = Path(folder)
        data, release = workdir / "data", workdir / "release"
        sections: dict[str, Iterable[Case]] = {
            "embedding": models.embedding(other, device),
            "training step": models.training(other, device),
            "batches": steps.batches(other, data, release),
            "triplet loss": steps.triplets(other),
            "retrieval": steps.retrieval(other),
            "commands": commands.commands(workdir),
            "long walks": models.long_walks(other, device),
        }
        for section, all_cases in sections.items():
            if not (cases := [case for case in all_cases if re.search(only, f"{section}: {case.name}")]):
                continue
            if section == "batches":
                commands.simulate(data, 16, "dataset")
                commands.simulate(release, 16, "release")
            print(f"\n| {section} | Ours | MB | Plain | MB | Reference | MB | x plain | x reference |\n{'|---' * 9}|")
            for case in cases:
                engines = {name: setup for name, setup in case.engines.items() if plain or name != "plain"}
                case.figures = {name: measure(setup, case.warm_up) for name, setup in engines.items()}
                print(_row(case), flush=True)


def _row(case: Case) -> str:
    cells, ratios = [], []
    for engine in ENGINES:
        if figure := case.figures.get(engine):
            speed = f"{case.amount / figure.seconds:,.1f} {case.unit}" if case.unit else f"{figure.seconds:.3g} s"
            cells += [speed, f"{figure.megabytes:,.0f}"]
            ratios.append(f"{figure.seconds / case.figures['ours'].seconds:.1f}")
        else:
            cells += ["", ""]
            ratios.append("")
    return f"| {' | '.join([case.name, *cells, *ratios[1:]])} |"


typer.run(main)
