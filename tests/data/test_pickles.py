import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mmgait_hf.data.pickles import load_pickle
from mmgait_hf.errors import MMGaitError

BLOCK = np.arange(24).reshape(2, 3, 4)
ARRAYS = [
    BLOCK.astype(np.uint8) * 11,
    BLOCK > 9,
    BLOCK.astype(">f8"),
    np.asfortranarray(BLOCK.astype(np.float32)),
    BLOCK.transpose(1, 0, 2),
    BLOCK.transpose(2, 0, 1),
    BLOCK[:, ::2],
    np.zeros((0, 3)),
    np.float16(1.5),
]


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_of_every_protocol_come_back_equal(protocol):
    ragged = np.array([np.ones((2, 3)), np.ones((1, 3))], object)
    *arrays, clouds = load_pickle(pickle.dumps([*ARRAYS, ragged], protocol))
    for array, expected in zip([*arrays, *clouds], [*ARRAYS, *ragged], strict=True):
        assert_array_equal(array, expected)
        assert (array.dtype.name, array.shape) == (expected.dtype.name, expected.shape)


def test_numpy_1_module_names_are_read():
    content = pickle.dumps(BLOCK, 2)
    assert b"numpy._core" in content
    assert_array_equal(load_pickle(content.replace(b"numpy._core", b"numpy.core")), BLOCK)


def test_nothing_in_a_pickle_is_called(tmp_path):
    with pytest.raises(MMGaitError, match="only NumPy arrays"):
        load_pickle(pickle.dumps([BLOCK, Call(Path.touch, tmp_path / "ran")]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "value",
    [{"a": BLOCK}, "text", None, np.array(["a"]), np.zeros(2, "i4,i4"), np.array([{}]), Call(np.ndarray, (10**12,))],
)
def test_other_content_is_refused(value):
    with pytest.raises(MMGaitError, match="only NumPy arrays"):
        load_pickle(pickle.dumps(value))


def test_a_small_pickle_cannot_expand_without_limit():
    loop = []
    loop.append(loop)
    for value, message in [
        ([np.zeros(1 << 20, np.uint8)] * 999, "256 MiB"),
        (loop, "nested"),
        (np.ones((10**9, 0, 3)), "empty"),
    ]:
        with pytest.raises(MMGaitError, match=message):
            load_pickle(pickle.dumps(value))


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.integers(0, 5), st.integers(0, 999), st.binary(max_size=3))
def test_damage_gives_data_or_a_clear_error(protocol, position, patch):
    content = pickle.dumps(ARRAYS[:3], protocol)
    position %= len(content)
    try:
        loaded = load_pickle(content[:position] + patch + content[position + 1 :])
    except MMGaitError:
        return
    assert isinstance(loaded, list | np.ndarray | int | float)
