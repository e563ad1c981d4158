"""Fine-tuning on some real people and scoring on others, against training from scratch."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import xxhash

from benchmarks.real_people_scores import TESTS, Rank1, Row, score_rows
from benchmarks.real_people_sets import WalkSet
from mmgait_hf.data.prepare import prepare
from mmgait_hf.evaluation.embedding import model_embedder
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.files import write_text
from mmgait_hf.models.loading import load_model
from mmgait_hf.training.catalog import fine_tuning_recipe, load_recipe
from mmgait_hf.training.loop import train
from mmgait_hf.training.recipe import Recipe

KINECT_TEST_SHARE = 0.36
KINECT_FEW_PEOPLE = 10
RADAR_TEST_PEOPLE = ("023", "042", "064", "065", "085")
"""They all walked in one room."""
RADAR_SEEDS = (0, 1, 2)
RADAR_RECIPE = "lidargaitpp-radar-tiny"
# Each person's walks 1 to 9 are enrolled, and those from the 20th on search.
_RADAR = Protocol(gallery=["-00"], probes={"later": ["-02", "-03", "-04", "-05"]}, match="substring", same_view="only")


class Split(NamedTuple):
    title: str
    walks: WalkSet
    train: list[str]
    test: list[str]
    row: Row
    seeds: Sequence[int]


def splits(name: str, walks: WalkSet, half: str) -> list[Split]:
    """Training and test people, all from one half."""
    people = walks.people(half)
    if name == "radar":
        test = [person for person in people if person in RADAR_TEST_PEOPLE]
        rest = [person for person in people if person not in test]
        return [Split("Radar, `radar_pcd`", walks, rest, test, Row(_RADAR, [Task(*["radar_pcd"] * 2)]), RADAR_SEEDS)]
    [(title, row)] = TESTS["kinect"].items()
    most = len(people) - round(KINECT_TEST_SHARE * len(people))
    counts = sorted({min(KINECT_FEW_PEOPLE, most), most})
    return [Split(title, walks, people[:count], people[most:], row, [0]) for count in counts]


def fine_tuning_rows(split: Split, models: Sequence[str], steps: int | None) -> Iterator[tuple[str, list[Rank1]]]:
    """Each way to train, with its score for each seed. Models that do not take the stream are left out."""
    data, stream = _prepare(split), split.row.tasks[0].probe
    changes = [[f"seed={seed}", *([f"steps={steps}"] if steps else [])] for seed in split.seeds]
    for model in models:
        if stream in load_model(model)[0].config.streams:
            recipes = [fine_tuning_recipe(model, own) for own in changes]
            yield f"`{model}`, fine-tuned", [_run(split, data, recipe, model) for recipe in recipes]
            yield f"`{model}`'s recipe, from scratch", [_run(split, data, recipe) for recipe in recipes]
    if stream == "radar_pcd":
        recipes = [load_recipe(RADAR_RECIPE, [*own, f"batch.people={len(split.train)}"]) for own in changes]
        yield f"`{RADAR_RECIPE}`, from scratch", [_run(split, data, recipe) for recipe in recipes]


def _prepare(split: Split) -> Path:
    """A dataset of the training people alone."""
    people = json.dumps({"TRAIN_SET": split.train, "TEST_SET": []})
    data = split.walks.folder / f"train-{xxhash.xxh32_hexdigest(people.encode())}"
    if not (partition := data.with_suffix(".json")).is_file():
        write_text(partition, people)
    prepare(split.walks.folder / "streams", data, partition=partition, description=split.walks.store.source.description)
    return data


def _run(split: Split, data: Path, recipe: Recipe, init_from: str | None = None) -> Rank1:
    """The weights have learnt from real people, so they are not kept."""
    with TemporaryDirectory() as folder:
        model = train(recipe, data, Path(folder, "run"), init_from=init_from)
    with model_embedder(model, model.config.make_processor(), stored=True) as embedder:
        return score_rows(embedder, split.walks, {split.title: split.row}, {"test": split.test})["test"][split.title]
