"""Dates and times of day, as loggers and spreadsheets write them."""

import re
from datetime import UTC, date, datetime
from typing import NamedTuple

DAY = 86_400

_CLOCK = re.compile(
    r"(?<![\d:+])(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d)(?:[.,:](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")


class Moment(NamedTuple):
    day: str
    """As it is written, or empty."""
    seconds: float
    """Since its midnight, in UTC if it has a zone."""
    is_zoned: bool
    has_seconds: bool


def read_moment(text: str) -> Moment:
    """A time of day, perhaps after a date. Raises ``ValueError`` for anything else."""
    text = text.casefold()
    if len(text) > 100 or not (match := _CLOCK.search(text)):
        raise ValueError(text)
    hours = int(match["hours"])
    if match["half"]:
        if not 1 <= hours <= 12:
            raise ValueError(text)
        hours = hours % 12 + 12 * (match["half"] == "p")
    seconds = 3600 * hours + 60 * int(match["minutes"]) + float(f"{match['seconds'] or 0}.{match['fraction'] or 0}")
    if (zone := match["zone"]) and zone[0] in "+-":
        seconds += datetime.fromisoformat(f"1970-01-01T00:00{zone}").timestamp()
    day = re.sub(r"(?<=\d)t$", "", text[: match.start()]).strip(" ,_")
    return Moment(day, seconds, bool(zone), bool(match["seconds"]))


def read_day(text: str) -> dict[str, float]:
    """The midnight of a date in seconds since 1970, by each order in which it is valid: day first or month first."""
    parts = re.findall(r"\d+|[a-z]+", _WEEKDAY.sub("", text))
    if re.fullmatch(r"\d{8}", text):
        parts = [text[:4], text[4:6], text[6:]]
    first, second, last = parts
    is_year_first = len(first) == 4 and first.isdigit()
    year, pair = (first, [last, second]) if is_year_first else (last, [first, second])
    if first.isalpha():
        pair.reverse()
    is_clear = is_year_first or not "".join(pair).isdigit() or ("." in text and len(year) == 4)
    if len(year) == 2 and not is_clear and "/" not in text:
        raise ValueError(text)  # 26-05-01 may begin with its year
    readings = {}
    for order, (day, month) in {"day first": pair, "month first": pair if is_clear else pair[::-1]}.items():
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        if number <= 12:
            midnight = date(int(year) + 2000 * (len(year) == 2), number, int(day))
            readings[order] = datetime.combine(midnight, datetime.min.time(), UTC).timestamp()
    if not readings:
        raise ValueError(text)
    return readings
