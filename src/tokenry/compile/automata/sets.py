"""Finds the characters of a pattern's sets, and divides all characters into classes by them.

A set has exactly the members that its own engine gives it. Where the dialects are known to agree,
the kernel's regex library lists them at once. For any other set, the engine tries every character.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.compile.automata.limits import MOST_BYTE, need
from tokenry.compile.charsets import CODE_POINTS, Mask, codes

Chars = tuple[int, ...]
"""A set of characters, as the rising code points at which it starts and stops in turn."""

ALL: Chars = (0, CODE_POINTS)
_SURROGATES = range(0xD800, 0xE000)
_NAMED_END = 0x20000  # No set that a split can name has a member past the second plane.
_STRETCH = 4096  # An engine keeps a place to go back to for each character of a run.


class Classes(NamedTuple):
    """All characters, divided so that no set tells two of one class apart."""

    tags: NDArray[np.uint8]  # The class of each code point, plus 1.
    size: int  # The number of classes.
    members: dict[Chars, Mask]  # Whether each class is in a set.


def single(char: str) -> Chars:
    """The set of one character."""
    return ord(char), ord(char) + 1


@lru_cache(256)
def listed(regex_class: str) -> Chars:
    """The members of a class in the syntax of the kernel's regex library."""
    ranges = _kernel.class_ranges(regex_class)
    return tuple(bound for first, last in ranges for bound in (first, last + 1))


@cache
def named(name: str) -> Chars:
    """The members of one of the kernel's own sets."""
    return _bounds(_kernel.members(name, np.arange(_NAMED_END, dtype=np.uint32)))


@lru_cache(64)
def asked(source: str, dialect: str) -> Chars:
    """The characters that an engine matches with `source`, which always takes just one."""
    every = np.delete(np.arange(CODE_POINTS, dtype="<u4"), _SURROGATES)
    text = every.tobytes().decode("utf-32-le")
    stretches = [text[at : at + _STRETCH] for at in range(0, len(text), _STRETCH)]
    inside = np.ones(CODE_POINTS, np.bool_)
    inside[codes("".join(_kernel.replace(f"(?:{source})+", dialect, "", stretches)))] = False
    return _bounds(inside)


def _bounds(inside: Mask) -> Chars:
    return tuple(np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist())


def classes(sets: Sequence[Chars]) -> Classes:
    """The fewest classes of which each of the sets is a union."""
    bounds = {chars: np.array(chars, np.intp) for chars in (ALL, *sets)}
    edges = np.array(sorted(set().union(*bounds)))
    inside = np.array(
        [np.searchsorted(own, edges[:-1], "right") & 1 for own in bounds.values()], bool
    )
    numbers, firsts = numbered(inside.T)
    need(len(firsts) <= MOST_BYTE, "too many classes of character")
    tags = np.repeat((numbers + 1).astype(np.uint8), np.diff(edges))
    return Classes(tags, len(firsts), dict(zip(bounds, inside[:, firsts], strict=True)))


def numbered(rows: NDArray[np.generic]) -> tuple[NDArray[np.intp], list[int]]:
    """A number for each row, which equal rows share, and the first row of each number."""
    seen: dict[bytes, int] = {}
    firsts = [seen.setdefault(key, at) for at, key in enumerate(keys(rows))]
    distinct = list(seen.values())
    return np.searchsorted(distinct, firsts), distinct


def keys(rows: NDArray[np.generic]) -> list[bytes]:
    """The bytes of each row."""
    packed = np.ascontiguousarray(rows)
    found: list[bytes] = packed.view(f"V{packed[0].nbytes}").ravel().tolist()
    return found
