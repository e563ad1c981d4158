"""Commands that train."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

app = typer.Typer()


@app.command()
def train(
    recipe: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="A name from `mmgait recipes`, or a YAML file. [default: fine-tune --init-from]"
        ),
    ] = None,
    data: Annotated[
        str | None,
        Option(metavar="DIR|ID", help="A dataset from `mmgait prepare` or `mmgait simulate`: a folder or a Hub id."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where the model goes. Repeat the command to resume. [default: a folder in runs/]"),
    ] = None,
    max_steps: Annotated[int | None, Option(help="Stop after this step; the schedule stays the recipe's.")] = None,
    init_from: Annotated[
        str | None, Option(metavar="MODEL", help="Fine-tune these weights: a folder, a Hub id or `omnigait-sim`.")
    ] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting, such as optimizer.lr=0.01.")
    ] = None,
) -> None:
    """Train a model by a recipe, or fine-tune one."""
    if not (recipe or init_from):
        raise BadParameter("Give --recipe, or --init-from omnigait-sim to fine-tune the packaged model.")
    from mmgait_hf.training.catalog import fine_tuning_recipe, load_recipe
    from mmgait_hf.training.loop import train

    if recipe:
        plan, name = load_recipe(recipe, overrides or ()), Path(recipe).stem
    else:
        plan = fine_tuning_recipe(str(init_from), overrides or ())
        name = "-".join(Path(part).resolve().name for part in (init_from, data) if part)
    train(plan, data, output or Path("runs", name), max_steps=max_steps, init_from=init_from)


@app.command()
def card(
    model: Annotated[Path, Argument(help="A model folder.")],
    results: Annotated[
        list[Path], Option(metavar="FILE", help="The --json of `mmgait evaluate` for this model. Repeatable.")
    ],
) -> None:
    """Put a model's results in its card.

    They replace the results that it has. The rest of the card stays as it is.
    """
    from mmgait_hf.training.cards import add_results

    typer.echo(f"Wrote {add_results(model, results)}")


@app.command()
def recipes() -> None:
    """List the built-in recipes, with their models' size and cost."""
    from mmgait_hf.training.listing import print_recipes

    print_recipes()


@app.command()
def quickstart(
    workdir: Annotated[Path, Option(metavar="DIR", help="Where everything goes.")] = Path("mmgait-quickstart"),
) -> None:
    """Simulate people, train a tiny OmniGait and evaluate it, in minutes on a laptop."""
    from mmgait_hf.quickstart import quickstart

    quickstart(workdir)
