"""``python -m benchmarks.real_people``: Rank-1 of models and classical baselines on real people, as Markdown."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.real_people_fine_tuning import fine_tuning_rows, splits
from benchmarks.real_people_scores import REAL_SETS, TESTS, Rank1, classical_scores, score_rows
from benchmarks.real_people_sets import HALVES, SIMULATED_VIEWS, WalkSet, open_set
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.evaluation.bootstrap import FEW_PEOPLE
from mmgait_hf.evaluation.embedding import Embedder, model_embedder
from mmgait_hf.evaluation.tasks import split_names
from mmgait_hf.models.loading import load_model

FINE_TUNING_SETS = ("kinect", "radar")
_HEADINGS = {"all": "All people", "validation": "The validation half", "other": "The other half"}
_CLASSICAL = "Classical"

Table = dict[str, dict[str, Rank1]]
"""By row and column."""


def report(
    models: Sequence[str],
    sets: Path,
    work: Path,
    half: str | None = None,
    only: str | None = None,
    fine_tune: bool = False,
    steps: int | None = None,
) -> str:
    """The Markdown that the command prints."""
    valid = [*TESTS, *(["radar"] if fine_tune else [])]
    names = split_names(only or valid)
    for what, given, known in (("set", names, valid), ("half", [half or "all"], HALVES)):
        if unknown := [name for name in given if name not in known]:
            raise unknown_name(what, unknown[0], known)
    with ExitStack() as stack:
        embedders = {
            f"`{model}`": stack.enter_context(model_embedder(*load_model(model), model, stored=True))
            for model in models
        }
        opened = {name: open_set(name, sets, work) for name in valid if name in names}
        blocks = [
            "Rank-1 in percent, with its 95% interval over people. None of these is an MMGait result. "
            f"With fewer than {FEW_PEOPLE} people, the intervals are too narrow."
        ]
        if real := {name: walks for name, walks in opened.items() if name in REAL_SETS}:
            blocks += _real(embedders, real, [half] if half else list(HALVES))
        if "simulated" in opened:
            blocks += _simulated(embedders, opened["simulated"])
    if fine_tune:
        blocks += _fine_tuned(models, opened, half or "all", steps)
    return "\n\n".join(blocks)


def _real(embedders: Mapping[str, Embedder], sets: Mapping[str, WalkSet], halves: Sequence[str]) -> Iterator[str]:
    tables: dict[str, Table] = {half: {title: {} for name in sets for title in TESTS[name]} for half in halves}
    for name, walks in sets.items():
        groups = {half: walks.people(half) for half in halves}
        columns = {_CLASSICAL: classical_scores(name, walks, groups)}
        columns |= {model: score_rows(embedder, walks, TESTS[name], groups) for model, embedder in embedders.items()}
        for column, scores in columns.items():
            for half in halves:
                for title, score in scores[half].items():
                    tables[half].setdefault(title, {})[column] = score
    yield (
        "The classical method is the gait energy image for silhouettes, and standardised median bone lengths for 3D "
        "poses. The validation half is every second person of a set, from the first. Each half is searched within "
        "itself, which is easier than among all people."
    )
    if "kth" in sets:
        clips = [clip for clip in sets["kth"].clips if clip.subject in sets["kth"].people(halves[0])]
        lost = sum(sets["kth"].clips[clip] is None for clip in clips)
        yield f"{lost} of {len(clips)} KTH clips gave no walk. As probes, they count as misses."
    for half, table in tables.items():
        yield f"### {_HEADINGS[half]}, without fine-tuning"
        yield _score_table(table, [_CLASSICAL, *embedders])
        if half == halves[0]:
            yield "\n".join(filter(None, (_error_rate(name, table, model) for model in embedders for name in sets)))


def _error_rate(name: str, table: Table, model: str) -> str | None:
    for title in TESTS[name]:
        if score := table[title].get(model):
            wrong = f"is wrong in {100 - score.value:.0f} of 100 searches among {score.people} people"
            return f"- {title}: the first answer of {model} {wrong}."
    return None


def _simulated(embedders: Mapping[str, Embedder], walks: WalkSet) -> Iterator[str]:
    rows = TESTS["simulated"]
    table: Table = {title: {} for title in rows}
    for model, embedder in embedders.items():
        for title, score in score_rows(embedder, walks, rows, {"all": walks.people("all")})["all"].items():
            table[title][model] = score
    yield "### New simulated people"
    yield f"Protocol `mmgait`, NM: NM-02 searches NM-01 in each other view, of {', '.join(SIMULATED_VIEWS)}."
    yield _score_table(table, list(embedders), {title: len(row.tasks) for title, row in rows.items()})


def _fine_tuned(models: Sequence[str], sets: Mapping[str, WalkSet], half: str, steps: int | None) -> Iterator[str]:
    rows = []
    for split in (split for name in FINE_TUNING_SETS if name in sets for split in splits(name, sets[name], half)):
        for method, scores in fine_tuning_rows(split, models, steps):
            people, mean = f"{len(split.train)} / {len(split.test)}", fmean(score.value for score in scores)
            seeds = "; ".join(map(_cell, scores))
            rows.append([split.title, people, f"{scores[0].chance:.1f}", method, f"{mean:.1f}", seeds])
    yield f"### {_HEADINGS[half]}, with fine-tuning" + (f" for {steps} steps" if steps else "")
    yield _markdown(["Test", "Training / test people", "Chance", "Model", "Mean", "Each seed"], rows)
    if "radar" in sets:
        yield "The radar's gallery and probes come from the same recording, which overestimates accuracy."


def _score_table(table: Table, columns: Sequence[str], tasks: Mapping[str, int] | None = None) -> str:
    rows = []
    for title, scores in table.items():
        if first := next(iter(scores.values()), None):
            cells = [_cell(scores[name], (tasks or {}).get(title, 1)) if name in scores else "" for name in columns]
            rows.append([title, str(first.people), f"{first.chance:.1f}", *cells])
    return _markdown(["Test", "People", "Chance", *columns], rows)


def _cell(score: Rank1, tasks: int = 1) -> str:
    ends = " ({:.1f} to {:.1f})".format(*score.interval) if score.interval else ""
    return f"{score.value:.1f}{ends}" + (f", {score.tasks} of the {tasks}" if score.tasks < tasks else "")


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def main(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Names, folders or Hub ids.")],
    sets: Annotated[Path, Option(metavar="DIR", help="Has the sets' archives, or their unpacked folders.")],
    work: Annotated[Path, Option(metavar="DIR", help="Each set is built here once.")],
    half: Annotated[str | None, Option(metavar="|".join(HALVES), help="Score only these people.")] = None,
    only: Annotated[str | None, Option(metavar="SET,...", help=f"Of {', '.join(TESTS)} and radar.")] = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Also fine-tune on Kinect and radar.")] = False,
    steps: Annotated[int | None, Option(min=1, help="Of each training run, instead of the recipe's.")] = None,
) -> None:
    """Score models on real and on new simulated people. Only the Markdown goes to standard output."""
    try:
        with redirect_stdout(sys.stderr):
            markdown = report(models, sets, work, half, only, fine_tune, steps)
    except (MMGaitError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(markdown)


if __name__ == "__main__":
    typer.run(main)
