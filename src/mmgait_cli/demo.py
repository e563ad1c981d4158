"""``mmgait demo``."""

from typing import Annotated

import typer
from typer import Option

from mmgait_cli.retrieval import DEFAULT_MODEL, MODELS, load_to_device

app = typer.Typer()

DemoModel = Annotated[str, Option(metavar="M", help=MODELS)]
Protocol = Annotated[str, Option(help="Which conditions of --data are the gallery, as in evaluate.")]
Split = Annotated[str, Option(help="The split of --data.")]
People = Annotated[int, Option(min=2, max=200, help="How many people to show.")]
Views = Annotated[int, Option(min=2, max=10, help="How many views to show.")]


@app.command()
def demo(
    model: DemoModel = DEFAULT_MODEL,
    data: Annotated[
        str | None, Option(metavar="DIR|ID", help="A dataset folder or Hub id. [default: simulated people]")
    ] = None,
    protocol: Protocol = "mmgait",
    split: Split = "test",
    people: People = 16,
    views: Views = 3,
    host: Annotated[str, Option(help="Any other address shows the data to all who can reach it.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: the first free one from 7860]")] = None,
) -> None:
    """Try cross-modal retrieval in a browser, also on your own clips."""
    from mmgait_hf.demo.exhibit import Exhibit
    from mmgait_hf.demo.server import serve_until_stopped

    exhibit = Exhibit(*load_to_device(model), data, protocol=protocol, split=split, people=people, views=views)
    serve_until_stopped(exhibit, host, port)
