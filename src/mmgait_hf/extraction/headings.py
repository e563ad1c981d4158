"""What the heading of a column says: its name, and perhaps its unit."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from mmgait_hf.errors import MMGaitError

XYZ = ("x", "y", "z")
SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

_METRE = "met(?:er|re)s?"
_SECOND = "(?:s|secs?|seconds?)"
_LENGTH_UNITS = {
    "m": f"m|{_METRE}",
    "dm": f"dm|deci{_METRE}",
    "cm": f"cm|centi{_METRE}",
    "mm": f"mm|milli{_METRE}",
    "ft": "ft|feet|foot",
    "in": "in|inch|inches",
    # These cannot be read, but must not pass for metres.
    "km": f"km|kilo{_METRE}",
    "um": f"[uμ]m|micro{_METRE}",
    "yd": "yds?|yards?",
    "px": "px|pixels?",
    "deg": "deg|degrees?",
}
_TIME_UNITS = {
    "h": "h|hh|hrs?|hours?",
    "min": "mins?|minutes?",
    "s": f"ss|{_SECOND}",
    "ms": f"(?:m|milli){_SECOND}",
    "us": f"(?:u|μ|micro){_SECOND}",
    "ns": f"(?:n|nano){_SECOND}",
}
_NAMES = {
    **{axis: f"{axis}|(?:pos|position|point){axis}|{axis}(?:pos|position)" for axis in XYZ},
    "frame": "frame(?:id|idx|index|no|nr|num|number|count|counter)?",
    "time": "ts?|clock|elapsed|(?:date|frame|gps|unix|elapsed|system)?time(?:stamps?)?|(?:field)?(?:header)?stamp",
    "doppler": "v|velocity|doppler",
    "start": "start(?:time)?",
    "end": "end(?:time)?",
}
_WITH_UNIT = {
    name: re.compile(f"(?:{_NAMES[name]})(?:in)?({'|'.join((_LENGTH_UNITS if name in XYZ else _TIME_UNITS).values())})")
    for name in (*XYZ, "time")
}
_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^][]*)\]")


class Heading(NamedTuple):
    name: str
    unit: str | None = None


def column_name(heading: str) -> str:
    """A heading without its case, punctuation and unit: ``Frame #`` is ``frame``, and ``X (m)`` is ``x``."""
    return _split_name(_squash(_BRACKETS.sub("", heading)))[0]


def read_headings(texts: Sequence[str], units: Sequence[str] = ()) -> list[Heading]:
    """``X (cm)``, ``x [cm]`` and ``x_cm`` are ``x`` in cm, as is an ``x`` above ``cm``."""
    bare = {_squash(_BRACKETS.sub("", text)) for text in texts}
    headings = []
    for text, unit in zip(texts, [*units, *[""] * len(texts)], strict=False):
        word = _squash(_BRACKETS.sub("", text))
        name, suffix = _split_name(word)
        if name != word and name in bare & set(XYZ):  # beside x itself, x_mm is a copy
            name = word
        remarks = " ".join([*map("".join, _BRACKETS.findall(text)), unit])
        words = [suffix, *reversed(re.split(r"[\s,;]+", remarks))]
        headings.append(Heading(name, next(filter(None, (_unit(name, _squash(word)) for word in words)), None)))
    return headings


def time_part(heading: Heading) -> str | None:
    """The unit of a column such as ``hour``, ``nsecs`` or ``time_ms``."""
    return heading.unit if heading.name == "time" else _match(_TIME_UNITS, heading.name)


def find_column(headings: Sequence[Heading], name: str) -> int:
    """Where ``name`` is. Of several, such as a coordinate and a year, y is the one after x and z the one after y."""
    names = [heading.name for heading in headings]
    places = [place for place, other in enumerate(names) if other == name]
    if len(places) > 1:
        places = [place for place in places if place and names[place - 1] + name in ("xy", "yz")]
    if len(places) != 1:
        raise MMGaitError(f"needs one column named {name}, but its columns are {', '.join(map(repr, names[:20]))}")
    return places[0]


def _split_name(word: str) -> tuple[str, str]:
    """A usual name, and the unit that is joined to its end."""
    if name := _match(_NAMES, word):
        return name, ""
    for name, pattern in _WITH_UNIT.items():
        if match := pattern.fullmatch(word):
            return name, match[1]
    return word, ""


def _unit(name: str, word: str) -> str | None:
    return _match(_LENGTH_UNITS if name in XYZ else _TIME_UNITS, word)


def _match(patterns: dict[str, str], word: str) -> str | None:
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, word)), None)


def _squash(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())
