"""SentencePiece's table of rewrite rules: checking one, looking in one, and building one.

A charsmap is the size of a trie, the trie, and the replacements, each ended by NUL. The trie is a
double array of 32-bit units. A node at position `p` has the base `p ^ offset`. Its child for a byte
lies at `base ^ byte` and holds that byte as its label; its value, if any, lies at `base` itself.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_BLOCK = 256
_HAS_VALUE = 1 << 8
_IS_VALUE = 1 << 31
_MAX_UNITS = 1 << 21  # Every offset below this can be stored as it is.
_OPEN_BLOCKS = 4  # How far back to look for room. It trades the trie's size for time.

_Units = TypeVar("_Units", int, NDArray[np.int64])
_Node = dict[int, "_Node | int"]  # Children by byte, and the value under 0.


def _offset(unit: _Units) -> _Units:
    return (unit >> 10) << ((unit & (1 << 9)) >> 6)


def _parts(charsmap: bytes) -> tuple[NDArray[np.int64], bytes]:
    size = int.from_bytes(charsmap[:4], "little")
    return np.frombuffer(charsmap, "<u4", size // 4, 4).astype(np.int64), charsmap[4 + size :]


def damage(charsmap: bytes) -> str | None:
    """What is wrong with a charsmap, or None if every look-up in it is safe."""
    if not charsmap:
        return None
    size = int.from_bytes(charsmap[:4], "little")
    if size == 0 or size % (4 * _BLOCK) or 4 + size >= len(charsmap):
        return f"it has {len(charsmap):,} bytes and claims a trie of {size:,}"
    units, replacements = _parts(charsmap)
    try:
        ended = replacements.decode().endswith("\0")
    except UnicodeDecodeError:
        ended = False
    if not ended:
        return "its replacements are not NUL-terminated UTF-8"
    nodes = np.flatnonzero(units < _IS_VALUE)
    bases = nodes ^ _offset(units[nodes])
    if units[0] & (_IS_VALUE | _HAS_VALUE | 0xFF) or bases.max() >= len(units):
        return "a node of its trie points outside it"
    values = units[bases[units[nodes] & _HAS_VALUE != 0]] - _IS_VALUE
    if ((values < 0) | (values >= len(replacements))).any():
        return "a rule points outside its replacements"
    if (np.frombuffer(replacements, np.uint8)[values] & 0xC0 == 0x80).any():
        return "a rule points into the middle of a character"
    return None


def lookup(charsmap: bytes, text: str) -> str | None:
    """The replacement in the rule for exactly `text`, if there is such a rule."""
    if not charsmap:
        return None
    units, replacements = _parts(charsmap)
    unit = int(units[0])
    base = _offset(unit)
    for byte in text.encode():
        unit = int(units[base ^ byte])
        if unit & (_IS_VALUE | 0xFF) != byte:
            return None
        base ^= byte ^ _offset(unit)
    if not unit & _HAS_VALUE:
        return None
    start = int(units[base]) - _IS_VALUE
    return replacements[start : replacements.index(0, start)].decode()


def build(rules: Mapping[str, str]) -> bytes:
    """The charsmap of `rules`. No key may be empty, and neither side may hold NUL."""
    if not rules:
        return b""
    root: _Node = {}
    replacements = bytearray()
    for text, replacement in sorted(rules.items()):
        node = root
        for byte in text.encode():
            child = node.setdefault(byte, {})
            assert isinstance(child, dict)
            node = child
        node[0] = len(replacements)
        replacements += replacement.encode() + b"\0"
    trie = np.array(_lay_out(root), "<u4").tobytes()
    return len(trie).to_bytes(4, "little") + trie + replacements


def _lay_out(root: _Node) -> list[int]:
    """The double array. No two nodes share a base, so a label names its parent too."""
    units = [0] + [_IS_VALUE] * (_BLOCK - 1)  # A spare unit has a label that no byte equals.
    free = dict.fromkeys(range(1, _BLOCK))
    bases = {0}
    pending = [(0, root)]
    while pending:
        position, node = pending.pop()
        first = next(iter(node))
        places = (spot ^ first for spot in free)
        fits = (b for b in places if b not in bases and all(b ^ byte in free for byte in node))
        base = next(fits, len(units))
        if base == len(units):
            if base >= _MAX_UNITS:
                raise OverflowError("too many rules for a charsmap")
            units += [_IS_VALUE] * _BLOCK
            free = {spot: None for spot in free if spot >= base - _OPEN_BLOCKS * _BLOCK}
            free |= dict.fromkeys(range(base, base + _BLOCK))
        bases.add(base)
        units[position] |= (position ^ base) << 10 | (_HAS_VALUE if 0 in node else 0)
        for byte, child in node.items():
            del free[base ^ byte]
            if isinstance(child, dict):
                units[base ^ byte] = byte
                pending.append((base ^ byte, child))
            else:
                units[base] = _IS_VALUE | child
    return units
