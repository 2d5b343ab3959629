"""Does arithmetic on runs of different lengths that lie end to end in one array.

The tokens of a batch are held so, which spares an object for each row. For the lengths 2, 0 and 3:

    bounds_of   0 2 2 5
    ranks       0 1 0 1 2
"""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


def bounds_of(lengths: Ints) -> Ints:
    """Where each run starts, and where the last one ends."""
    bounds = np.zeros(len(lengths) + 1, dtype=np.int64)
    lengths.cumsum(out=bounds[1:])
    return bounds


def ranks(lengths: Ints) -> Ints:
    """Each item's place within its own run."""
    bounds = bounds_of(lengths)
    return np.arange(int(bounds[-1])) - bounds[:-1].repeat(lengths)
