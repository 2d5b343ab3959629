"""Applies a SentencePiece denormalizer, a charsmap matched by longest rule, as text arrives."""

from functools import lru_cache

import numpy as np

from tokenry.compile.decode_steps import ESCAPE


@lru_cache(maxsize=4)
def _parse(charsmap: str) -> tuple[list[int], bytes]:
    """The units of the double-array trie, and the replacements that its leaves point into."""
    data = bytes.fromhex(charsmap)
    end = 4 + int.from_bytes(data[:4], "little")
    trie = data[4:end]
    return np.frombuffer(trie, "<u4", len(trie) // 4).tolist(), data[end:]


def _offset(unit: int) -> int:
    return (unit >> 10) << ((unit & 0x200) >> 6)


class Denormalizer:
    def __init__(self, charsmap: str, prefix: bool, squeeze: bool, space: str) -> None:
        self._units, self._replacements = _parse(charsmap)
        self._prefix, self._squeeze, self._space = prefix, squeeze, space
        self._unread = ""  # It may be the start of a longer rule.
        self._trailing = ""  # Spaces that are dropped if nothing follows them.
        self._started = False
        self._after_space = squeeze

    def feed(self, text: str, final: bool) -> str:
        text, at, pieces = self._unread + text, 0, [self._trailing]
        while at < len(text) and (rule := self._match(text, at, final)):
            piece, at = rule
            if not self._started and not (self._squeeze and piece == " "):
                self._started = True
                pieces.append(self._space * self._prefix)
            if piece := piece.lstrip(" ") if self._after_space else piece:
                pieces.append(piece.replace(" ", self._space))
                self._after_space = self._squeeze and piece.endswith(" ")
        self._unread, text = text[at:], "".join(pieces)
        ready = text.rstrip(self._space) if self._squeeze else text
        self._trailing = text[len(ready) :]
        return ready

    def _match(self, text: str, start: int, final: bool) -> tuple[str, int] | None:
        """The replacement at `start` and where it ends, or None if more text could change it."""
        units, best = self._units, (text[start], start + 1)
        node = _offset(units[0]) if units else 0
        for at in range(start, len(text)):
            for byte in text[at].encode("utf-8", ESCAPE):
                node ^= byte
                if node >= len(units) or (unit := units[node]) & 0x800000FF != byte:
                    return best
                node ^= _offset(unit)
            if unit & 0x100 and node < len(units):
                value = units[node] & 0x7FFFFFFF
                data = self._replacements[value : self._replacements.find(0, value)]
                best = data.decode("utf-8", "replace"), at + 1
        return best if final else None
