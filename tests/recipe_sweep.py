"""Train random recipes of every family for two steps: `python tests/recipe_sweep.py COUNT [FIRST_SEED]`.

A recipe that `load_recipe` accepts must train, and its model must embed. The sweep goes on after a crash of the
interpreter, prints each failure with its settings, and exits with 1 if there was any.
"""

import io
import json
import multiprocessing
import random
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import torch

from mmgait_hf import STREAMS, MMGaitError
from mmgait_hf.models.registry import MODELS
from mmgait_hf.simulation import simulate
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from model_zoo import embed, walks_for

WIDTHS = [1, 2, 3, 4, 6, 8, 12, 16, 32]
COUNTS = [1, 2, 3, 4, 8]
FLAGS = [False, True]
WEIGHTS = [0, 0.5, 1]


def model_settings(rng, config):
    """Other values for some of the family's settings. Lists that must be equally long change together."""
    stages = rng.randint(1, 4)

    def some(values, count=None):
        return rng.choices(values, k=count or rng.randint(1, 3))

    convolutions = some([1, 2], stages)
    nested = config.model_type in ("gaitpart", "gaitgl")
    point_stages = stages if "point_channels" not in config.settings() else rng.randint(1, 2)
    streams = [name for name, stream in STREAMS.items() if config.stream_kind in (None, stream.kind)]
    streams = rng.sample(streams, config.stream_count or rng.randint(1, 4))
    per_stage = {
        "channels": [some(WIDTHS, count) for count in convolutions] if nested else some(WIDTHS, stages),
        "focal_strips": [some(COUNTS, count) for count in convolutions],
        "depths": some([0, 1, 1, 2], stages),
        "strides": some([1, 2, 2, 3], stages),
        "point_channels": some(WIDTHS, point_stages),
        "centres": sorted(some([1, 2, 8, 20, 200], point_stages), reverse=True),
        "radii": some([0.05, 0.4], point_stages),
    }
    choices = {
        "anchor": [*streams, None],
        "aligned_streams": [streams, []],
        "block": ["2d", "p3d", "3d", "basic", "bottleneck"],
        "body_height": [None, 1, 225],
        "color_normalization": ["imagenet", "unit"],
        "crop_width": [None, None, 1, 7, 32, 44],
        "distance": ["euclidean", "cosine"],
        "downscale": [1, 3, 4, 4, 8, 16, 64],
        "dropout": [0, 0.5, 1],
        "head": ["linear", "bnneck"],
        "label_smoothing": [0, 0.5],
        "max_frames": [None, 1, 5],
        "middle_frames": [None, 1, 5],
        "num_points": [1, 2, 9, 64],
        **{name: [some(WIDTHS)] for name in ("stem_channels", "branch_channels", "joint_channels")},
        **{name: [some(COUNTS)] for name in ("strips", "height_bins")},
        **dict.fromkeys(("embedding_dim", "out_channels", "frame_dim", "attention_channels"), WIDTHS),
        **dict.fromkeys(("parts", "local_strips", "regions", "heads", "reduction", "neighbours", "clips"), COUNTS),
        **dict.fromkeys(("shared_blocks", "private_stages", "fusions_per_step", "fusions_per_group"), COUNTS),
        **dict.fromkeys(("triplet_weight", "softmax_weight", "contrastive_weight", "triplet_margin"), WEIGHTS),
        **dict.fromkeys(("max_pool", "embedding_after_neck", "fill_gaps", "mask_parts"), FLAGS),
        "test_time_augmentation": FLAGS,
    }
    changes = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.5}
    changes |= {"streams": streams} | (per_stage if rng.random() < 0.8 else {})
    return {name: value for name, value in changes.items() if name in config.settings()}


def run_settings(rng, streams):
    choices = {
        "batch.people": [1, 2, 2, 3],
        "batch.walks": [1, 2, 3],
        "batch.frames": [1, 2, 3, 7],
        "batch.stream_frames": [{}, {rng.choice(streams): rng.choice(COUNTS)}],
        "batch.slack": [0, 4],
        "batch.clips": [1, 1, 2],
        "batch.clip_window": [None, 1, 9],
        "batch.missing_streams": ["borrow", "drop", "mask"],
        **dict.fromkeys(("batch.ordered", "batch.vary_people", "batch.shared_draws"), FLAGS),
        "outputs": [None, None, {"others": 1}, {"always": streams[:1], "others": rng.randint(0, 2)}],
        "augment.image": [{}, {"perspective": 1, "flip": 0.5, "rotation": 1, "rotate_as_published": rng.choice(FLAGS)}],
        "augment.pose": [
            {},
            {"swap_sides": 0.5, "mirror": 0.5, "reverse": 0.5, "point_noise": 0.1, "joint_noise": 0.1},
        ],
        "augment.cloud": [{}, {"scale": 1, "flip": 0.5}],
        "optimizer": [
            {"type": name, "lr": 0.001, "momentum": rng.choice([0, 0.9, 1])} for name in ("sgd", "adam", "adamw")
        ],
        "schedule": [
            {"type": "steps", "milestones": [1]},
            {"type": "cosine"},
            {"type": "one_cycle", "three_phase": rng.choice(FLAGS), "warmup_share": rng.choice([0.01, 0.5, 0.9])},
        ],
        "mixed_precision": ["no", "no", "no", "bf16", "fp16"],
        "freeze_batch_norm": [False, False, True],
    }
    return {name: rng.choice(values) for name, values in choices.items()}


def random_recipe(seed):
    """The seed's recipe and overrides. Seeds take the families in turn, and draw until the recipe is accepted."""
    rng, name = random.Random(seed), f"{list(MODELS)[seed % len(MODELS)]}-tiny"
    config = load_recipe(name).build_config()
    while True:
        with suppress(MMGaitError):
            model = model_settings(rng, config)
            config.from_settings(config.settings() | model)
            settings = {"steps": 2, "seed": seed, "model": model} | run_settings(rng, model["streams"])
            overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
            config = load_recipe(name, overrides).build_config()
            break
    with torch.device("meta"):
        can_recompute = MODELS[config.model_type](config).recompute_activations()
    return name, [*overrides, f"recompute={can_recompute and rng.random() < 0.3}"]


def train_and_embed(seed, data):
    with tempfile.TemporaryDirectory() as output, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        model = train(load_recipe(*random_recipe(seed)), data, output)
    embeddings = embed(model.cpu(), walks_for(model.config, [1, 9], stagger=1))
    assert all(len(rows) == 2 and rows.isfinite().all() for rows in embeddings.values())


def sweep(seeds, data):
    """Yield each seed that fails, with its error."""
    seeds = list(seeds)
    while seeds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            error = None
            while seeds and not isinstance(error, BrokenProcessPool):
                seed = seeds.pop(0)
                if error := worker.submit(train_and_embed, seed, data).exception():
                    yield seed, error


def main(count, first=0):
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "people")
        simulate(data, subjects=5, train_subjects=4, views=2, frames=6, missing_rate=0.3, workers=1)
        for seed, error in sweep(range(first, first + count), data):
            failures += 1
            print(f"Seed {seed}: {error!r}\n    {random_recipe(seed)}", flush=True)
    print(f"{count - failures} of {count} recipes trained and embedded.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
