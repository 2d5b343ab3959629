"""The Plan: all that the kernel and the Engine need, as JSON values and flat arrays.

It holds no other objects, so that `engine.store` can load one without building anything.
"""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tokenry.compile.nodes import Arrays, Meta

NONE = 0xFFFFFFFF
"""Stands for "no token" in an array of IDs."""


class Plan(NamedTuple):
    """A compiled tokenizer."""

    meta: "Meta"
    arrays: "Arrays"


class Switches(NamedTuple):
    """Turns off the shortcuts one by one. No setting changes an ID."""

    cache: bool = True  # Remembers the tokens of each word.
    cuts: bool = True  # Looks for safe cuts. Without them, the cache holds whole pieces.
    simd: str | None = None  # A level of `_kernel.SIMD_LEVELS`, "off" for regexes, or the default.
    pruning: bool = True  # Leaves out what only a random choice could reach.
