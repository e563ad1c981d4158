"""Commands that embed walks, enrol people and search for them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, BadParameter, Option

from mmgait_cli.evaluation import AllowTrainingData

if TYPE_CHECKING:
    from mmgait_hf.retrieval.gallery import Gallery
    from mmgait_hf.retrieval.walk_files import SourceWalks

app = typer.Typer()

DEFAULT_MODEL = "omnigait-sim"
MODELS = "A model folder or Hub id, or a packaged model: `omnigait-sim` or `demo`."
_SOURCE = "A video, a stream's .pkl, .npy or .npz file, or a folder with files such as rgb_sils.pkl."
_STREAM = "A stream or fusion, such as depth or rgb_sils+depth. [default: the model's choice, or a silhouette]"

GalleryFile = Annotated[Path, Argument(metavar="GALLERY", help="The gallery file, such as study.safetensors.")]
Sources = Annotated[list[Path] | None, Argument(metavar="[SRC]...", help=f"One for each walk. {_SOURCE}")]
Model = Annotated[
    str | None,
    Option("--model", metavar="MODEL", help=f"{MODELS} [default: the gallery's own, or {DEFAULT_MODEL}]"),
]
Stream = Annotated[str | None, Option(metavar="NAME", help=_STREAM)]
Streams = Annotated[list[str] | None, Option(metavar="NAME", help=f"Repeatable. {_STREAM}")]
Among = Annotated[list[str] | None, Option(metavar="NAME", help="Search only this stream's entries. Repeatable.")]
Sensor = Annotated[str | None, Option(metavar="NAME", help="SRC is a raw recording, as in `mmgait extract --sensor`.")]
Method = Annotated[
    str | None, Option(metavar="network|background", help="How people are found in a video, as in `mmgait extract`.")
]
Person = Annotated[
    list[int] | None, Option(metavar="N", help="Who is meant, if a recording shows several people. Repeatable.")
]
Data = Annotated[str | None, Option(metavar="DIR|ID", help="A dataset folder or Hub id, instead of SRC.")]
Split = Annotated[str, Option(help="The split of --data.")]
Subjects = Annotated[str, Option(metavar="A,B", help="Only these people of --data.", show_default=False)]
Conditions = Annotated[str, Option(metavar="A,B", help="Only these conditions of --data.", show_default=False)]


@app.command()
def embed(
    model: Annotated[str, Argument(metavar="MODEL", help=MODELS)],
    output: Annotated[Path, Option(metavar="FILE", help="The safetensors file to write.")],
    sources: Sources = None,
    stream: Streams = None,
    sensor: Sensor = None,
    method: Method = None,
    person: Person = None,
    data: Data = None,
    split: Split = "test",
    subjects: Subjects = "",
    conditions: Conditions = "",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write the embeddings of walks to a file."""
    if bool(sources) == bool(data):
        raise BadParameter("Give either SRC or --data.")
    if output.expanduser().exists() and not overwrite:
        raise BadParameter(f"{output} exists. Name another file, or pass --overwrite.")
    from mmgait_hf.retrieval.batches import embed_dataset, embed_sources, save_embeddings

    loaded = load_to_device(model)
    if data:
        batches = embed_dataset(*loaded, data, split, stream or (), **_filters(subjects, conditions))
    else:
        batches = embed_sources(*loaded, _read(sources or (), loaded[0], stream or (), sensor, method, person))
    save_embeddings(output, batches, *loaded, overwrite=overwrite)
    shapes = ", ".join(f"{name} {tuple(batch.embeddings.shape)}" for name, batch in batches.items())
    typer.echo(f"Wrote {output}: {shapes}")


@app.command()
def enroll(
    path: GalleryFile,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The person. --data names its own.")] = None,
    sources: Sources = None,
    model: Model = None,
    stream: Streams = None,
    sensor: Sensor = None,
    method: Method = None,
    person: Person = None,
    data: Data = None,
    split: Split = "test",
    subjects: Subjects = "",
    conditions: Conditions = "",
) -> None:
    """Add walks of people who have consented to a gallery, which is made if it does not exist."""
    if (data and name is not None) or not (data or sources):
        raise BadParameter("Give either NAME and SRC, or --data.")
    from mmgait_hf.retrieval.batches import embed_dataset, embed_sources
    from mmgait_hf.retrieval.gallery import Gallery

    gallery = _open(path, model) if path.expanduser().exists() else Gallery(*load_to_device(model or DEFAULT_MODEL))
    loaded = gallery.model, gallery.processor
    if data:
        batches = embed_dataset(*loaded, data, split, stream or (), for_gallery=True, **_filters(subjects, conditions))
    else:
        read = _read(sources or (), gallery.model, stream or (), sensor, method, person, for_gallery=True)
        batches = embed_sources(*loaded, read)
    added = 0
    with gallery.saving(path):
        for output, (walks, embeddings) in batches.items():
            names = [walk.subject for walk in walks] if name is None else [name] * len(walks)
            added += gallery.enroll_embeddings(names, embeddings, output)
    typer.echo(f"New entries from {', '.join(batches)}: {added:,}. People in {path}: {len(gallery.people):,}.")


@app.command()
def identify(
    path: GalleryFile,
    sources: Annotated[list[Path], Argument(metavar="SRC...", help=f"Walks of one person. {_SOURCE}")],
    model: Model = None,
    stream: Stream = None,
    sensor: Sensor = None,
    method: Method = None,
    person: Person = None,
    among: Among = None,
    top_k: Annotated[int, Option(min=1, metavar="K", help="How many people to list.")] = 5,
    as_json: Annotated[bool, Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Rank a gallery's people for one person's walks. After `mmgait calibrate`, also say whether anybody matches."""
    from mmgait_hf.retrieval.batches import embed_sources

    gallery = _open(path, model)
    read = _read(
        sources, gallery.model, [stream] if stream else [], sensor, method, person, for_gallery=True, err=as_json
    )
    (output, batch), *others = embed_sources(gallery.model, gallery.processor, read).items()
    if others:
        raise BadParameter(f"One SRC gives {output} and another {others[0][0]}. Choose one for all, with --stream.")
    answer = gallery.identify_embeddings(batch.embeddings, output, top_k=top_k, among=among)
    typer.echo(json.dumps(answer.to_dict(), indent=1) if as_json else answer)


@app.command()
def calibrate(
    path: GalleryFile,
    data: Annotated[str, Option(metavar="DIR|ID", help="A dataset folder or Hub id. Enrolled people are left out.")],
    false_accept_rate: Annotated[float, Option(metavar="X", help="The share of strangers who may match.")] = 0.05,
    model: Model = None,
    stream: Stream = None,
    among: Among = None,
    split: Split = "test",
    subjects: Subjects = "",
    conditions: Conditions = "",
    allow_training_data: AllowTrainingData = False,
) -> None:
    """Set the threshold for "no match" for queries of one stream, from people who are not enrolled."""
    from mmgait_hf.evaluation.overlap import require_held_out
    from mmgait_hf.models.training_walks import Overlap, stored_sequences
    from mmgait_hf.retrieval.batches import embed_dataset
    from mmgait_hf.retrieval.calibration import check_support

    gallery, overlap = _open(path, model), Overlap()

    def held_out(store: Any, walks: list) -> list:
        nonlocal overlap
        strangers = [walk for walk in walks if walk.subject not in gallery]
        people = {walk.subject for walk in strangers}
        overlap = gallery.model.training_walks.find(stored_sequences(store)).among(people)
        require_held_out(overlap, f"the {split} split of {data}", allow_training_data)
        check_support(len(people), false_accept_rate)
        return strangers

    asked, filters = [stream] if stream else [], _filters(subjects, conditions)
    batches = embed_dataset(
        gallery.model, gallery.processor, data, split, asked, for_gallery=True, narrow=held_out, **filters
    )
    ((output, (walks, embeddings)),) = batches.items()
    names = [walk.subject for walk in walks]
    result = gallery.calibrate_embeddings(
        names, embeddings, output, false_accept_rate=false_accept_rate, among=among, overlap=overlap.among(names)
    )
    gallery.save(path)
    typer.echo(result)


@app.command("gallery")
def show_gallery(
    path: GalleryFile,
    remove: Annotated[list[str] | None, Option(metavar="NAME", help="Erase this person first. Repeatable.")] = None,
) -> None:
    """List a gallery's people and thresholds, or remove people. Neither needs the model."""
    from mmgait_hf.retrieval.roster import clean_name
    from mmgait_hf.retrieval.storage import read_roster, remove_people

    typer.echo(remove_people(path, list(map(clean_name, remove))) if remove else read_roster(path))


def load_to_device(name: str) -> tuple[Any, Any]:
    from mmgait_hf.models.loading import load_model

    model, processor = load_model(name)
    return _on_gpu_if_any(model), processor


def _read(
    paths: Sequence[Path],
    model: Any,
    asked: Sequence[str],
    sensor: str | None,
    method: str | None,
    person: list[int] | None,
    for_gallery: bool = False,
    err: bool = False,
) -> Iterator["SourceWalks"]:
    """Each path's walks, after saying what became of it."""
    from mmgait_hf.data.summary import describe
    from mmgait_hf.retrieval.batches import identifying
    from mmgait_hf.retrieval.passes import RawOptions
    from mmgait_hf.retrieval.walk_files import read_walks

    for path in dict.fromkeys(paths):
        source = read_walks(path, model.config, asked, RawOptions(sensor, method, person or ()))
        source = identifying(source) if for_gallery else source
        for line in describe(source.notes):
            typer.echo(line, err=True)
        if len(source.passes) > 1:
            typer.echo(source.describe_passes(), err=err)
        yield source


def _open(path: Path, model: str | None) -> "Gallery":
    from mmgait_hf.retrieval.gallery import Gallery

    gallery = Gallery.load(path, *(load_to_device(model) if model else ()))
    _on_gpu_if_any(gallery.model)
    return gallery


def _on_gpu_if_any(model: Any) -> Any:
    import torch

    return model.cuda() if torch.cuda.is_available() else model


def _filters(subjects: str, conditions: str) -> dict[str, Any]:
    lists = {"subjects": subjects, "conditions": conditions}
    return {key: [label.strip() for label in text.split(",") if label.strip()] for key, text in lists.items()}
