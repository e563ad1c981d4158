"""NumPy files, without pickles."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mmgait_hf.errors import MMGaitError

NUMPY_SUFFIXES = (".npy", ".npz")


def load_array(path: Path) -> np.ndarray:
    """The one array in a file. A ``.npy`` is mapped, not read."""
    try:
        loaded = np.load(path, mmap_mode="r")
        if not isinstance(loaded, np.ndarray):
            with loaded:
                if len(names := list(loaded)) != 1:
                    raise MMGaitError(f"holds the arrays {names}. Save the one to read by itself")
                loaded = loaded[names[0]]
    except MMGaitError:
        raise
    except (ValueError, EOFError, BadZipFile) as error:
        raise MMGaitError("is damaged, or holds Python objects. Save a plain array of numbers") from error
    if loaded.dtype.kind not in "uifb" and not loaded.dtype.names:
        raise MMGaitError(f"holds {loaded.dtype} values, but needs numbers")
    return loaded


def is_sequence(path: Path) -> bool:
    """Whether a file holds many frames, rather than one of two dimensions."""
    try:
        array = load_array(path)
    except MMGaitError:
        return False
    return array.ndim > 2 and array.shape[2:] != (1,)
