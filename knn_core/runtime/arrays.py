"""Array type aliases and small array operations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Ints = NDArray[np.int64]
BitWords = NDArray[np.uint32]
Mask = NDArray[np.bool_]


def are_integers(numbers: Any) -> bool:
    """Return whether all `numbers` are integral. The first 100 are tested first, to exit early."""
    chunks = (numbers[:100], numbers)
    return numbers.dtype.kind == "i" or all((chunk == np.rint(chunk)).all() for chunk in chunks)


def concatenate_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `arange(start, start + size)` for each pair."""
    return np.asarray(np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum()))
