"""CSV files, as loggers and spreadsheets save them."""

import csv
import math
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from mmgait_hf.data.listing import check_size
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.headings import Heading, column_name, find_column, read_headings

TABLE_SUFFIXES = (".csv", ".tsv")
MAX_TABLE_BYTES = 1 << 30
MAX_LINE_LENGTH = 1 << 20
_DELIMITERS = ",;\t|"
_HEADER_SEARCH = 20
_PADDING = " \t\r\n\0\xa0\u2007\u200b\u202f\u3000\ufeff"
"""Spaces of every kind, and the NULs that fill a field of fixed width."""


class Table:
    """The header is the first row that names the ``required`` columns, or whose names pass that test.

    ``names`` replace the header, or stand in for one. Columns are chosen by name or by place.
    """

    headings: list[Heading]

    def __init__(
        self, path: Path, required: Sequence[str] | Callable[[Sequence[str]], bool], names: Sequence[str] = ()
    ) -> None:
        check_size(path.stat().st_size, MAX_TABLE_BYTES)
        self.path = path
        is_header, columns = (required, ()) if callable(required) else (set(required).issubset, required)
        for delimiter in _DELIMITERS:
            self._delimiter = delimiter
            top = list(islice(self._read(), _HEADER_SEARCH + 1))
            if self._name_columns(top, columns, names) if names else self._find_header(top, is_header):
                self.names = [heading.name for heading in self.headings]
                return
        header = f"header with the columns {', '.join(columns)}" if columns else "header that names its columns"
        start = next(self._read(), (0, [""]))[1][0][:80]
        raise MMGaitError(f"has no {'rows of ' + ', '.join(names) if names else header}; it starts with {start!r}")

    def rows(self, columns: Sequence[str | int]) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and chosen cells. Empty rows and repeats of the header are left out."""
        places = self._places(columns)
        needed, width = max(places) + 1, len(self.headings)
        may_split = self._delimiter == "," and bool(self._header)
        for line, row in self._read():
            if line >= self._first_line and row not in self._header:
                if len(row) < needed:
                    raise MMGaitError(f"has only {len(row)} of {width} columns in line {line}")
                if may_split and len(row) > width and row[width].isdigit() and "." not in "".join(row):
                    raise MMGaitError(
                        f"has {len(row)} cells under {width} headings in line {line}. "
                        "If its numbers have decimal commas, separate the cells with semicolons"
                    )
                yield line, [row[place].strip(_PADDING) for place in places]

    def numbers(self, columns: Sequence[str | int], read_text: Callable[[int, str], float] | None = None) -> np.ndarray:
        """The chosen columns as floats. An empty cell is NaN, and ``read_text`` gets any other text after its place."""
        places = self._places(columns)
        values = array("d")
        for line, cells in self.rows(places):
            try:
                values.fromlist(list(map(float, cells)))
            except ValueError:
                for place, cell in zip(places, cells, strict=True):
                    try:
                        values.append(self._number(cell, partial(read_text, place) if read_text else float))
                    except ValueError:
                        name = self.headings[place].name
                        raise MMGaitError(f"has {cell[:80]!r} as {name} in line {line}, but needs a number") from None
        return np.frombuffer(values).reshape(-1, len(places))

    def _places(self, columns: Sequence[str | int]) -> list[int]:
        return [find_column(self.headings, column) if isinstance(column, str) else column for column in columns]

    def _find_header(self, top: list[tuple[int, list[str]]], is_header: Callable[[Sequence[str]], bool]) -> bool:
        for index, (line, row) in enumerate(top):
            if len(row) > 1 and is_header(list(map(column_name, row))):
                self._first_line, self._header, self.headings = line + 1, [row], read_headings(row)
                for line, units in top[index + 1 : index + 2]:
                    if not re.search(r"\d", "".join(units)):
                        self._first_line, self._header = line + 1, [row, units]
                        self.headings = read_headings(row, units)
                return True
        return False

    def _name_columns(self, top: list[tuple[int, list[str]]], required: Sequence[str], names: Sequence[str]) -> bool:
        """The names replace the header's, but its units still hold."""
        places = [find_column(read_headings(names), name) for name in required]
        above: list[str] = []
        for line, row in top:
            if self._holds_numbers(row, places):
                units = [re.sub(r"\bin\b(?=.*\w)|[\W_]", " ", text) for text in above] if len(above) == len(row) else []
                self._first_line, self._header, self.headings = line, [], read_headings(names, units)
                return True
            above = row
        return False

    def _number(self, cell: str, read_text: Callable[[str], float] = float) -> float:
        number = cell.replace("\N{MINUS SIGN}", "-")
        try:
            return float((number if self._delimiter == "," else number.replace(",", ".")) or "nan")
        except ValueError:
            return read_text(cell)

    def _holds_numbers(self, row: Sequence[str], places: Sequence[int]) -> bool:
        try:
            return all(math.isfinite(self._number(row[place].strip(_PADDING))) for place in places)
        except (ValueError, IndexError):
            return False

    def _read(self) -> Iterator[tuple[int, list[str]]]:
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                reader = csv.reader(_lines(file), delimiter=self._delimiter, skipinitialspace=True)
                yield from ((reader.line_num, row) for row in reader if "".join(row).strip(_PADDING))
        except (UnicodeError, csv.Error) as error:
            raise MMGaitError(f"is not a UTF-8 CSV file ({error}). Save it as one") from error


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_LENGTH + 1):
        if len(line) > MAX_LINE_LENGTH:
            raise csv.Error(f"a line is over the limit of {MAX_LINE_LENGTH:,} characters")
        yield line
