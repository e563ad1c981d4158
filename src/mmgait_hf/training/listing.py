"""The table of built-in recipes."""

from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.table import Table
from torch.utils.flop_counter import FlopCounterMode

from mmgait_hf.modalities import get_stream
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.registry import get_family
from mmgait_hf.training.catalog import load_recipe, recipe_names

COUNTED_FRAMES = 30


def measure(config: GaitConfig) -> tuple[int, int]:
    """A model's parameters, and its multiply-accumulates for all outputs of one 30-frame walk."""
    processor, inputs = config.make_processor(), dict[str, Any]()
    for stream in map(get_stream, config.streams):
        shape = (COUNTED_FRAMES, *(size or 64 for size in stream.frame_shape))
        packed = processor.pack(stream, [np.random.default_rng(0).integers(1, 3, shape, np.uint8)])
        inputs |= {stream.name: packed.values.to("meta"), f"{stream.name}_lengths": packed.lengths}
    with torch.device("meta"):
        model = get_family(config.model_type)(config).eval()
    with FlopCounterMode(display=False) as counter:
        model(**inputs, outputs=config.outputs)
    return model.num_parameters(), counter.get_total_flops() // 2


def print_recipes() -> None:
    table = Table(box=None, caption=f"GMACs: all outputs of one {COUNTED_FRAMES}-frame walk.", caption_justify="left")
    table.add_column("Recipe", no_wrap=True)
    for heading in ("Parameters", "GMACs", "Steps"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Description", overflow="fold")
    for name in recipe_names():
        recipe = load_recipe(name)
        parameters, macs = measure(recipe.build_config())
        table.add_row(name, f"{parameters:,}", f"{macs / 1e9:,.2f}", f"{recipe.steps:,}", recipe.description)
    Console().print(table)
