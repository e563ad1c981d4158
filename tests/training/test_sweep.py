import pytest

from mmgait_hf.models.registry import MODELS
from recipe_sweep import train_and_embed


@pytest.mark.parametrize("seed", range(2 * len(MODELS)))
def test_a_random_recipe_trains_two_steps(people, seed):
    train_and_embed(seed, people)
