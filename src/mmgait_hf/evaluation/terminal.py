"""The tables in a terminal, within 80 columns."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from mmgait_hf.evaluation import tables
from mmgait_hf.evaluation.tables import Cell, Scores, Table

_CROSS_MODAL_ROWS = 6  # more directed pairs than this read better as a matrix


def print_tables(console: Console, facts: Mapping[str, str], scores: Scores, conditions: Sequence[str]) -> None:
    heading = RichTable.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, fact in facts.items():
        heading.add_row(name, _text(fact))
    console.print(heading)

    cross_modal = tables.cross_modal(scores)
    for table in (
        tables.counts_table(scores, conditions),
        *tables.task_tables("Single-modal", scores, tables.single_modal(scores), conditions),
        *(
            tables.task_tables("Cross-modal", scores, cross_modal, conditions)
            if len(cross_modal) <= _CROSS_MODAL_ROWS
            else [tables.matrix(scores, condition, "rank1") for condition in conditions]
        ),
        *tables.task_tables("Fused", scores, tables.fused(scores), conditions),
    ):
        console.print("", _text(table.title, "bold"), _draw(table), sep="\n")


def _draw(table: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    drawn.add_column(_text(table.corner), overflow="fold")
    previous = ""
    for group, name in table.columns:
        lines = [group if group != previous else "", name] if group else name.split("_")
        drawn.add_column(Text("\n").join(map(_text, lines)), justify="right", min_width=5, overflow="fold")
        previous = group
    for name, cells in table.rows.items():
        drawn.add_row(_text(name), *map(_cell, cells))
    return drawn


def _cell(value: Cell) -> str:
    return f"{value:.1f}" if isinstance(value, float) else value or "-"


def _text(text: str, style: str = "") -> Text:
    """Labels come from users' files, so neither markup nor escape codes may act."""
    return Text("".join(character if character.isprintable() else " " for character in text), style)
