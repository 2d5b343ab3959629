"""Reads a charsmap, SentencePiece's compiled table of rules such as "ﬁ" -> "fi".

A charsmap has three parts: the size of a trie in 4 bytes, the trie, and the replacements, each
ended by NUL. The trie leads from the UTF-8 of a rule's text to the place of its replacement.

The trie is a "double array" of 32-bit units. A node at position `p` stores an offset, and has the
base `p ^ offset`. Its child for a byte lies at `base ^ byte`, and holds that byte as its label, so
a unit with another label means that there is no such child. If a rule ends at the node, the unit at
`base` itself holds the rule's value.

    a node     bit 31: 0    bits 10-30: offset    bit 9: offset * 256    bit 8: has a value
               bits 0-7: label
    a value    bit 31: 1    bits 0-30: where the replacement starts

This lies in `base` because both the file readers and decoding need it, and decoding must not wait
for the import of `spec`. `formats/sentencepiece/charsmap.py` builds one.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

BLOCK = 256  # Units come in whole blocks, so that `base ^ byte` is inside the trie if `base` is.
HAS_VALUE = 1 << 8
IS_VALUE = 1 << 31
_LABEL = IS_VALUE | 0xFF  # With the top bit, so that a value never passes for a child.

_Units = TypeVar("_Units", int, NDArray[np.int64])


class Charsmap:
    """The rules of a charsmap, ready to be matched. Empty bytes are a charsmap with no rules.

    Matching never reads outside the trie, even a damaged one.
    """

    def __init__(self, data: bytes) -> None:
        units, self._replacements = _parts(data)
        self._units: list[int] = units.tolist()  # One unit at a time, a list is faster to read.

    def longest_rule(self, text: str, start: int = 0) -> tuple[str | None, int, bool]:
        """The longest rule that matches `text` at `start`.

        The result is its replacement, where the match ends, and whether the text ran out while a
        longer rule might still match. With no rule, it has None and the end of one character.
        """
        units, replacement, end = self._units, None, start + 1
        base = _offset(units[0]) if units else 0
        for at in range(start, len(text)):
            # Decoded text carries each byte of invalid UTF-8 as a surrogate.
            for byte in text[at].encode("utf-8", "surrogateescape"):
                child = base ^ byte
                if child >= len(units) or (unit := units[child]) & _LABEL != byte:
                    return replacement, end, False
                base = child ^ _offset(unit)
            if unit & HAS_VALUE and base < len(units):
                value = units[base] & ~IS_VALUE
                data = self._replacements[value : self._replacements.find(0, value)]
                replacement, end = data.decode("utf-8", "replace"), at + 1
        return replacement, end, True


def find_damage(data: bytes) -> str | None:
    """What is wrong with a charsmap, as a clause for a message, or None if it is sound.

    All nodes are checked at once, whether or not any text leads to them.
    """
    if not data:
        return None
    size = int.from_bytes(data[:4], "little")
    if size == 0 or size % (4 * BLOCK) or 4 + size >= len(data):
        return f"it has {len(data):,} bytes and claims a trie of {size:,}"
    units, replacements = _parts(data)
    is_utf8 = replacements.decode(errors="ignore").encode() == replacements
    if not (is_utf8 and replacements.endswith(b"\0")):
        return "its replacements are not NUL-terminated UTF-8"
    nodes = np.flatnonzero(units < IS_VALUE)
    bases = nodes ^ _offset(units[nodes])
    if units[0] & (_LABEL | HAS_VALUE) or bases.max() >= len(units):  # The root is a bare node.
        return "a node of its trie points outside it"
    values = units[bases[units[nodes] & HAS_VALUE != 0]] - IS_VALUE
    if ((values < 0) | (values >= len(replacements))).any():
        return "a rule points outside its replacements"
    if (np.frombuffer(replacements, np.uint8)[values] & 0xC0 == 0x80).any():
        return "a rule points into the middle of a character"
    return None


def _parts(data: bytes) -> tuple[NDArray[np.int64], bytes]:
    """The units of the trie, and the replacements."""
    end = 4 + int.from_bytes(data[:4], "little")
    trie = data[4:end]
    return np.frombuffer(trie, "<u4", len(trie) // 4).astype(np.int64), data[end:]


def _offset(unit: _Units) -> _Units:
    """A node's offset. Bit 9, moved down to be 8, says that it is stored without its low 8 bits."""
    return (unit >> 10) << ((unit & 0x200) >> 6)
