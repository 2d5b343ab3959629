"""Tables with an entry for every code point."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel

CODE_POINTS = 0x110000
Codes = NDArray[np.uint32]


def codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def in_class(regex_class: str) -> NDArray[np.bool_]:
    """Whether each code point is in a regex class, by the Unicode version of the references."""
    return paint([(regex_class, 1)]).view(np.bool_)


def paint(layers: Iterable[tuple[str, int]], background: int = 0) -> NDArray[np.uint8]:
    """Gives each regex class its value. A later class covers an earlier one."""
    table = np.full(CODE_POINTS, background, np.uint8)
    for regex_class, value in layers:
        for first, last in _kernel.class_ranges(regex_class):
            table[first : last + 1] = value
    return table
