"""Tables with an entry for every code point, and the scanners that are made of them.

Classes of characters come from the kernel's regex library and not from Python, whose version of
Unicode depends on the interpreter.
"""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel

if TYPE_CHECKING:  # A stream of decoded text imports this module, and needs no node.
    from tokenry.compile.nodes import Machine, PairScanner

CODE_POINTS = 0x110000
CLASS_COUNT = 8  # A scanner has one class for each bit of a byte.
SEAMS = " \n。、，"  # Long texts in most scripts have one of these every few words.

Codes = NDArray[np.uint32]
Mask = NDArray[np.bool_]


def codes(text: str) -> Codes:
    """The code points of a text."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def in_class(regex_class: str) -> Mask:
    """Whether each code point is in a regex class, by the Unicode version of the references."""
    return paint([(regex_class, 1)]).view(np.bool_)


def paint(layers: Iterable[tuple[str, int]], background: int = 0) -> NDArray[np.uint8]:
    """A table that gives each regex class its value. A later class covers an earlier one."""
    table = np.full(CODE_POINTS, background, np.uint8)
    for regex_class, value in layers:
        for first, last in _kernel.class_ranges(regex_class):
            table[first : last + 1] = value
    return table


def cuts_between(machine: "Machine", left: str, right: str) -> bool:
    """Whether a cut between two characters is always safe for the machine."""
    tags = machine["tags"]
    return bool(machine["cuts"].reshape(-1, 256)[tags[ord(left)], tags[ord(right)]])


def cuts_beside(machine: "Machine", chars: str) -> bool:
    """Whether the machine always parts two plain words that have one of `chars` between them."""
    return any(cuts_between(machine, "a", c) or cuts_between(machine, c, "a") for c in chars)


def pair_scanner(tags: NDArray[np.uint8], cuts: Mapping[int, int]) -> "PairScanner":
    """The scanner that cuts after each class in `cuts`, before the classes that it maps to.

    A class is one bit, and `tags` gives that of each code point.
    """
    rows = [cuts.get(1 << bit, 0) for bit in range(CLASS_COUNT)]
    return {"op": "pairs", "tags": tags, "rows": rows}
