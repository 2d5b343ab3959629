"""Builds a charsmap, SentencePiece's compiled table of rewrite rules.

`base/charsmap.py` describes the format and reads it. The rules go into a trie of dicts, which is
then packed into the double array. For "a" -> "x" and "ab" -> "yz":

    replacements    x NUL y z NUL
    trie            {ord("a"): {0: 0, ord("b"): {0: 2}}}
"""

from collections.abc import Mapping

import numpy as np

from tokenry.base.charsmap import BLOCK, HAS_VALUE, IS_VALUE

_MAX_UNITS = 1 << 21  # Every offset below this can be stored as it is.
_OPEN_BLOCKS = 4  # How far back to look for room. It trades the trie's size for time.

_Node = dict[int, "_Node | int"]  # Children by byte, and the value under 0.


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
    trie = np.array(_double_array(root), "<u4").tobytes()
    return len(trie).to_bytes(4, "little") + trie + replacements


def _double_array(root: _Node) -> list[int]:
    """The units of a trie. No two nodes share a base, so a label names its parent too.

    Each node takes the first base at which all its children fall on free units, or else a new
    block.
    """
    units = [0] + [IS_VALUE] * (BLOCK - 1)  # A spare unit has a label that no byte equals.
    # A dict serves as a set that keeps its order, so the same rules give the same bytes.
    free = dict.fromkeys(range(1, BLOCK))
    bases = {0}
    pending = [(0, root)]
    while pending:
        position, node = pending.pop()
        # Only a base that puts the first child on a free unit is worth trying.
        first = next(iter(node))
        places = (spot ^ first for spot in free)
        fits = (b for b in places if b not in bases and all(b ^ byte in free for byte in node))
        base = next(fits, len(units))
        if base == len(units):
            if base >= _MAX_UNITS:
                raise OverflowError("too many rules for a charsmap")
            units += [IS_VALUE] * BLOCK
            free = {spot: None for spot in free if spot >= base - _OPEN_BLOCKS * BLOCK}
            free |= dict.fromkeys(range(base, base + BLOCK))
        bases.add(base)
        units[position] |= (position ^ base) << 10 | (HAS_VALUE if 0 in node else 0)
        for byte, child in node.items():
            del free[base ^ byte]
            if isinstance(child, dict):
                units[base ^ byte] = byte
                pending.append((base ^ byte, child))
            else:
                units[base] = IS_VALUE | child
    return units
