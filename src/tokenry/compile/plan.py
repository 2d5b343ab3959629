"""The Plan: all that the kernel and the Engine need, as JSON values and flat arrays."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

NONE = 0xFFFFFFFF
"""No token."""

Node = dict[str, Any]
"""A step, scanner or model, as the kernel reads it. Its "op" says which."""


class Plan(NamedTuple):
    meta: dict[str, Any]  # May hold arrays too, at any depth.
    arrays: dict[str, NDArray[Any]]


class Switches(NamedTuple):
    """Turns off the shortcuts one by one. No setting changes an ID."""

    cache: bool = True
    cuts: bool = True
    simd: str | None = None  # A level of `_kernel.SIMD_LEVELS`, "off" for regexes, or the default.
    pruning: bool = True  # Leaves out what only a random choice could reach.
