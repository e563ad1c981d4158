"""Plans and comparisons as text, within 80 columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isqrt
from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mmgait_hf.data.summary import printable
from mmgait_hf.evaluation.collapse import collapse_warning
from mmgait_hf.evaluation.protocol import load_protocol
from mmgait_hf.evaluation.tables import FIGURES
from mmgait_hf.hub.published import Row, published
from mmgait_hf.reproduction.comparison import METRICS, Comparison, RowFigures

Source = Callable[[Row], RowFigures]
Cell = tuple[Row, str, str]
"""A row of the paper, a condition and a metric."""
DIFFERENCE = "diff"
SPLITS_NOTE = "Trained on its train split alone. Tested on its test split."


def print_plan(console: Console, rows: Sequence[tuple[str, int | None, str]], obstacles: Sequence[str]) -> None:
    """``rows`` has each recipe's name, steps and state."""
    table = _table(Column("Recipe", no_wrap=True), Column("Steps", justify="right"), Column("State"))
    for name, steps, state in rows:
        table.add_row(name, f"{steps:,}" if steps else "-", state)
    console.print(table)
    if obstacles:
        _say(console, f"The results will not be comparable with the paper's: {'; '.join(obstacles)}.")


def print_comparison(console: Console, comparison: Comparison) -> None:
    """Comparable figures share a table, with their differences. Others get a table each."""
    table = comparison.table
    _say(console, f"\n{table.name}: {table.title}", "bold")
    if comparison.is_comparable:
        _say(console, f"Ours is measured on {comparison.data_source}, which has the release's numbers of people.")
        _say(console, SPLITS_NOTE)
        _say(console, f"The paper's figures are from {published().paper.source}.")
        sources = {"ours": comparison.ours, "paper": comparison.theirs, DIFFERENCE: comparison.difference}
        _print_figures(console, comparison, sources)
        _print_our_notes(console, comparison)
    else:
        _say(console, f"NOT COMPARABLE with the paper: {'; '.join(comparison.obstacles)}.", "bold")
        _say(console, f"\nMeasured here, on {comparison.data_source}")
        _say(console, SPLITS_NOTE)
        _print_figures(console, comparison, {"": comparison.ours})
        _print_our_notes(console, comparison)
        _say(console, f"\nPublished by MMGait's authors, and not measured here ({published().paper.source})")
        _print_figures(console, comparison, {"": comparison.theirs})
    if table.mean_rank1:
        _say(console, f"The paper's mean rank-1: {_by_condition(table.mean_rank1)}.")
    for note in table.notes:
        _say(console, note)


def _print_figures(console: Console, comparison: Comparison, sources: Mapping[str, Source]) -> None:
    for corner, headings, lines in _grids(comparison):
        table = _table(Column(corner, overflow="fold"), *[Column()] * (len(sources) > 1))
        for heading in headings:
            table.add_column(heading, justify="right", no_wrap=True)
        for label, cells in lines.items():
            columns = ["\n".join(_figure(name, source, cell) for name, source in sources.items()) for cell in cells]
            table.add_row(label, *["\n".join(sources)] * (len(sources) > 1), *columns)
        console.print("", table, sep="\n")


def _grids(comparison: Comparison) -> Iterator[tuple[str, list[str], dict[str, list[Cell]]]]:
    """The corner, column headings and lines of a table, or of each condition's rank-1 matrix."""
    rows = comparison.table.rows
    if not comparison.table.is_matrix:
        columns = [(condition, metric) for condition in _conditions() for metric in METRICS]
        headings = [f"{condition}\n{FIGURES[metric]}" for condition, metric in columns]
        yield "", headings, {row.label: [(row, *column) for column in columns] for row in rows}
        return
    side = isqrt(len(rows))
    streams = [row.task.split("->")[1] for row in rows[:side]]
    for condition in _conditions():
        cells: list[Cell] = [(row, condition, "rank1") for row in rows]
        lines = {probe: cells[line * side :][:side] for line, probe in enumerate(streams)}
        yield f"{condition} R1\nprobe \\ gallery", [name.replace("_", "\n") for name in streams], lines


def _figure(name: str, source: Source, cell: Cell) -> str:
    row, condition, metric = cell
    value = source(row).get(condition, {}).get(metric)
    return "-" if value is None else format(value, "+z.1f" if name == DIFFERENCE else ".1f")


def _print_our_notes(console: Console, comparison: Comparison) -> None:
    table = comparison.table
    for recipe, reason in comparison.gaps.items():
        labels = ", ".join(row.label for row in table.rows if row.recipe == recipe)
        _say(console, f"Not measured: {labels} ({recipe}: {reason}).")
    if comparison.collapsed:
        _say(console, collapse_warning(comparison.collapsed), "bold")
    if not table.mean_rank1 or any(comparison.ours(row).keys() != table.mean_rank1.keys() for row in table.rows):
        return
    across = [row for row in table.rows if len(set(row.task.split("->"))) > 1]
    for which, rows in (("without", across), ("with", table.rows)):
        means = {name: fmean(comparison.ours(row)[name]["rank1"] for row in rows) for name in table.mean_rank1}
        _say(console, f"Our mean rank-1 {which} the diagonal: {_by_condition(means)}.")


def _conditions() -> list[str]:
    return list(load_protocol(published().paper.protocol).probes)


def _by_condition(values: Mapping[str, float]) -> str:
    return ", ".join(f"{condition} {value:.1f}" for condition, value in values.items())


def _table(*columns: Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def _say(console: Console, text: str, style: str = "") -> None:
    """A dataset's description is the user's text, so neither markup nor escape codes may act."""
    console.print(Text("\n".join(map(printable, text.split("\n"))), style))
