"""Protocols are data: which conditions are enrolled, which search, and which pairs of views count."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mmgait_hf.errors import MMGaitError, invalid_settings, unknown_name
from mmgait_hf.files import read_yaml
from mmgait_hf.modalities import without_pass

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("protocols").glob("*.yaml"))}

Conditions = Annotated[
    list[Annotated[str, Field(min_length=1)]],
    Field(min_length=1),
    BeforeValidator(lambda labels: [labels] if isinstance(labels, str) else labels),
]


class Protocol(BaseModel):
    """How a test set is scored. Each probe searches the gallery of one view at a time."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    name: str = "custom"
    gallery: Conditions
    probes: Annotated[dict[str, Conditions], Field(min_length=1)]
    same_view: Literal["exclude", "include", "only"] = "exclude"
    match: Literal["exact", "substring"] = "exact"
    distractors: Literal["none", "all"] = "none"
    """With ``all``, every walk of every other person joins each search, whatever its view and condition."""

    def select(self, labels: Iterable[str], conditions: set[str]) -> set[str]:
        """Those of the data's ``conditions`` that one of ``labels`` names.

        A label takes its numbered passes along, except those that the protocol names by themselves.
        """
        if self.match == "exact":
            labels, named = set(labels), set(self.gallery).union(*self.probes.values())
            return (conditions & labels) | {each for each in conditions - named if without_pass(each) in labels}
        return {condition for label in labels for condition in conditions if label in condition}

    def counts(self, probe_view: str, gallery_view: str) -> bool:
        """Whether this pair of views enters the figures."""
        return self.same_view == "include" or (probe_view == gallery_view) == (self.same_view == "only")

    def __str__(self) -> str:
        probes = "; ".join(f"{name}: {', '.join(labels)}" for name, labels in self.probes.items())
        rules = f"same_view: {self.same_view}" + ("; distractors: all" if self.distractors == "all" else "")
        return f"{self.name} (gallery: {', '.join(self.gallery)}; {probes}; {rules})"


ProtocolLike = str | Path | Mapping[str, Any] | Protocol


def load_protocol(protocol: ProtocolLike) -> Protocol:
    """A protocol from a built-in name, a YAML file, or a mapping with a file's keys."""
    if isinstance(protocol, Protocol):
        return protocol
    if isinstance(protocol, Mapping):
        what, settings = "The protocol", dict(protocol)
    else:
        path = BUILT_IN.get(str(protocol)) or Path(protocol).expanduser()
        if not path.is_file():
            raise MMGaitError(f"{unknown_name('protocol', str(protocol), BUILT_IN)} Or give the path of a YAML file.")
        # A user's file keeps its suffix, so that mmgait.yaml never passes for the benchmark's own protocol.
        name = str(protocol) if str(protocol) in BUILT_IN else path.name
        what, settings = f"The protocol {path}", {"name": name} | read_yaml(path, "protocol", strings_only=True)
    try:
        return Protocol.model_validate(settings)
    except ValidationError as error:
        raise MMGaitError(f"{invalid_settings(what, error)}\nValid keys: {', '.join(Protocol.model_fields)}.") from None
