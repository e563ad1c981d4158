"""What happened to one recording on its way to the streams, for the summary."""

from collections import Counter
from dataclasses import dataclass, field

from mmgait_hf.data.summary import Note
from mmgait_hf.extraction.options import Options


@dataclass
class Tally:
    """Each key is a plural that follows its count in the summary, as in "Skipped 4 blank frames"."""

    left_out: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    assumed: dict[str, str] = field(default_factory=dict)
    """What the files did not say, with a detail of this recording. The summary counts the recordings."""

    def rate(self, options: Options) -> float:
        """Frames a second of frames that carry no time."""
        if options.fps is None:
            self.assumed[f"recordings without times to be at {options.rate:g} Hz; state the true rate with --fps"] = ""
        return options.rate

    def notes(self, where: str) -> list[Note]:
        return [
            *(Note("skipped", reason, where, f"{n:,}", n) for reason, n in self.left_out.items() if n),
            *(Note("changed", reason, where, f"{n:,}", n) for reason, n in self.changed.items() if n),
            *(Note("assumed", reason, where, detail) for reason, detail in self.assumed.items()),
        ]
