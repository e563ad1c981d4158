"""``mmgait push``."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from mmgait_cli.demo import DemoModel, People, Protocol, Split, Views
from mmgait_cli.retrieval import DEFAULT_MODEL, MODELS

app = typer.Typer()
push = typer.Typer(help="Publish a dataset, a model or a Space on the Hub. Private by default.", no_args_is_help=True)
app.add_typer(push, name="push")

Repo = Annotated[str, Argument(metavar="OWNER/NAME", help="The repository, which is made if it does not exist.")]
Gated = Annotated[bool, Option("--gated", help="Show the card to all, and the files to those whom you approve.")]
Public = Annotated[bool, Option("--public", help="Open it to everybody. Only for what is wholly simulated.")]
Confirm = Annotated[
    bool, Option("--confirm-real-data", help="Say, without being asked, that real people's data may go there.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace something else that the repository holds.")]
DryRun = Annotated[bool, Option("--dry-run", help="List the files and their sizes. Sends nothing.")]


@push.command()
def dataset(
    data: Annotated[str, Argument(metavar="DATA", help="A dataset folder or Hub id.")],
    repo: Repo,
    gated: Gated = False,
    public: Public = False,
    confirm_real_data: Confirm = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
) -> None:
    """Publish a dataset's shards, manifest and card. Repeat the command to resume."""
    options = _options(gated, public, confirm_real_data, overwrite, dry_run)
    from mmgait_hf.publishing import push_dataset

    typer.echo(push_dataset(data, repo, **options))


@push.command()
def model(
    model: Annotated[str, Argument(metavar="MODEL", help=MODELS)],
    repo: Repo,
    gated: Gated = False,
    public: Public = False,
    confirm_real_data: Confirm = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
) -> None:
    """Publish a model's weights, settings, card and recipe, and nothing else of its folder."""
    options = _options(gated, public, confirm_real_data, overwrite, dry_run)
    from mmgait_hf.publishing import push_model

    typer.echo(push_model(model, repo, **options))


@push.command()
def space(
    repo: Repo,
    model: DemoModel = DEFAULT_MODEL,
    data: Annotated[str | None, Option(metavar="ID", help="A dataset on the Hub. [default: simulated people]")] = None,
    protocol: Protocol = "mmgait",
    split: Split = "test",
    people: People = 16,
    views: Views = 3,
    public: Public = False,
    confirm_real_data: Confirm = False,
    overwrite: Overwrite = False,
    dry_run: DryRun = False,
) -> None:
    """Publish `mmgait demo` as a Space, together with this package."""
    options = _options(False, public, confirm_real_data, overwrite, dry_run)
    from mmgait_hf.publishing import push_space

    typer.echo(push_space(repo, model, data, protocol=protocol, split=split, people=people, views=views, **options))


def _options(gated: bool, public: bool, is_confirmed: bool, overwrite: bool, dry_run: bool) -> dict[str, Any]:
    if gated and public:
        raise BadParameter("Give either --gated or --public.")
    return {
        "visibility": "gated" if gated else "public" if public else "private",
        "confirm_real_data": is_confirmed or _ask,
        "overwrite": overwrite,
        "dry_run": dry_run,
    }


def _ask(question: str) -> bool:
    """Only a person can answer: a pipe or a closed input is a no."""
    return bool(sys.stdin) and sys.stdin.isatty() and typer.confirm(question, default=False, err=True)
