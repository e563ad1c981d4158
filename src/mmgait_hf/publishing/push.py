"""Pushing, and the rule that real people's data reaches only those who may have it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from mmgait_hf.data.format import locate_dataset, read_manifest
from mmgait_hf.data.summary import printable
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.hub.ids import RepoKind
from mmgait_hf.hub.parcel import Parcel
from mmgait_hf.hub.provenance import Sources
from mmgait_hf.hub.repository import Repository, Visibility
from mmgait_hf.models.loading import DEFAULT_MODEL, load_model, locate_model
from mmgait_hf.publishing.dataset import dataset_parcel
from mmgait_hf.publishing.model import model_parcel, trained_on
from mmgait_hf.publishing.report import Push
from mmgait_hf.publishing.space import Space

Confirmation = bool | Callable[[str], bool]
"""``True``, or a function that puts a question to the user."""


def push_dataset(
    data: str | Path,
    repo_id: str,
    *,
    visibility: Visibility = "private",
    confirm_real_data: Confirmation = False,
    overwrite: bool = False,
    dry_run: bool = False,
) -> Push:
    """Publish a dataset folder, or copy a dataset on the Hub. Calling it again resumes.

    Data that is not simulated needs ``confirm_real_data``, and is never public. ``overwrite`` allows replacing
    another dataset. A ``dry_run`` only lists the files: it sends nothing, and reads the Hub only if given an id.
    """
    job = _Job(repo_id, "dataset", visibility, confirm_real_data, overwrite, dry_run)
    return job.run({"Data": read_manifest(data).source}, lambda: dataset_parcel(data, repo_id))


def push_model(
    model: str | Path,
    repo_id: str,
    *,
    visibility: Visibility = "private",
    confirm_real_data: Confirmation = False,
    overwrite: bool = False,
    dry_run: bool = False,
) -> Push:
    """`push_dataset` for anything that `load_model` takes. Weights count as the data that trained them."""
    job = _Job(repo_id, "model", visibility, confirm_real_data, overwrite, dry_run)
    return job.run({"Training data": trained_on(load_model(model)[0].config)}, lambda: model_parcel(model, repo_id))


def push_space(
    repo_id: str,
    model: str | Path = DEFAULT_MODEL,
    data: str | Path | None = None,
    *,
    protocol: str | Path = "mmgait",
    split: str = "test",
    people: int = 16,
    views: int = 3,
    visibility: Visibility = "private",
    confirm_real_data: Confirmation = False,
    overwrite: bool = False,
    dry_run: bool = False,
) -> Push:
    """`push_dataset` for the demo. ``data`` is a Hub id; by default the Space simulates its people."""
    job = _Job(repo_id, "space", visibility, confirm_real_data, overwrite, dry_run)
    space = Space(model, data, protocol, split, people, views)
    sources = space.sources()
    push = job.run(sources, lambda: space.parcel(sources))
    locations = [locate_model(model), *([locate_dataset(data)] if data else [])]
    if not (needed := [str(location) for location in locations if location.snapshot]):
        return push
    advice = f"The Space reads {' and '.join(needed)}. Unless public, give it a read token as the secret HF_TOKEN."
    return replace(push, advice=advice)


@dataclass
class _Job:
    repo_id: str
    kind: RepoKind
    visibility: Visibility
    confirmation: Confirmation
    overwrite: bool
    dry_run: bool

    def __post_init__(self) -> None:
        if self.visibility not in get_args(Visibility):
            raise unknown_name("visibility", self.visibility, get_args(Visibility))
        if (self.kind, self.visibility) == ("space", "gated"):
            raise MMGaitError("The Hub cannot gate a Space. Keep it private, or make one of simulated people public.")
        self.repository = Repository(self.repo_id, self.kind, self.visibility)

    def run(self, sources: Sources, gather: Callable[[], Parcel]) -> Push:
        self._check_audience(sources)
        if not self.dry_run:
            self.repository.check()
        parcel = gather()
        push = Push(self.repository.url, self.visibility, sources, parcel.sizes)
        if self.dry_run:
            return push
        if push.may_be_real:
            self._confirm(push)
        parcel.fetch()
        return replace(push, changes=self.repository.receive(parcel, self.overwrite))

    def _check_audience(self, sources: Sources) -> None:
        for role, source in sources.items():
            if source.may_be_real and self.visibility == "public":
                advice = "Leave out --public" + ("." if self.kind == "space" else ", or use --gated.")
                problem = f"The {role.lower()} is {source}. Only what is wholly simulated can be public."
                raise MMGaitError(f"{printable(problem)} {advice}")

    def _confirm(self, push: Push) -> None:
        answer = self.confirmation(push.question) if callable(self.confirmation) else self.confirmation
        if answer is not True:
            raise MMGaitError(
                f"Nothing was sent: this {self.kind} may hold real people's data, and pushing it was not confirmed. "
                "If its terms allow it, agree when asked in a terminal, or pass --confirm-real-data."
            )
