"""Text that a vocabulary does not cover: what becomes the unknown token, or falls back to bytes.

Reports name that text, so that a user sees what is missing. Unknown text is found by its offsets.
Fallback is far commoner, so its characters are put together from the IDs alone, in NumPy:

    tokens   <0xE7>   <0x8C>   <0xAB>
    bits     0111     001100   101011     ->   U+732B, 猫
"""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from tokenry.analysis.statistics.text_sizes import code_points
from tokenry.base.ragged import Ints
from tokenry.engine import Engine, Rows

_LONGEST_WORD = 40
_STEP = 1 << 15  # Tokens at a time, so that the arrays stay in the processor's cache.
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_LAST_CODE = (1 << 21) - 1  # That four bytes can spell.


def unknown_texts(engine: Engine, texts: Sequence[str], rows: Rows, at: Ints) -> Counter[str]:
    """The text behind the tokens `at`: words for a model of words, and otherwise characters.

    Other models give one unknown token for a whole run, and few runs ever repeat.
    """
    assert rows.offsets is not None
    owners = map(texts.__getitem__, (rows.bounds.searchsorted(at, "right") - 1).tolist())
    places = zip(owners, *rows.offsets[at].T.tolist(), strict=True)
    unknown = [text[start:end] for text, start, end in places]
    match engine.model_kind:
        case "wordpiece" | "wordlevel":
            return Counter([word[:_LONGEST_WORD] for word in unknown])
        case "bpe" | "unigram":
            codes = code_points("".join(unknown))
            return _by_character(np.bincount(codes[codes != ord(" ")]))
        case _:
            assert_never(engine.model_kind)


def _by_character(counts: Ints) -> Counter[str]:
    """A Counter of characters, from an array with a count for each code point."""
    seen = np.flatnonzero(counts[: sys.maxunicode + 1] > 0)
    return Counter(dict(zip(map(chr, seen.tolist()), counts[seen].tolist(), strict=True)))


class FallbackFinder:
    """Finds the tokens that are raw bytes, and the characters that they spell.

    They are the tokens `<0xNN>`, or in a byte-level vocabulary those that hold a part of a
    character.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @cached_property
    def _table(self) -> tuple[NDArray[np.uint8], Ints, Ints]:
        """An array of bytes, and each token's start and length in it.

        The length is 0 for every token that is not raw bytes.
        """
        if named := self._engine.spellings.byte_tokens:
            starts, lengths = np.zeros((2, self._engine.vocab_size), np.int64)
            starts[list(named)], lengths[list(named)] = list(named.values()), 1
            return np.arange(256).astype(np.uint8), starts, lengths
        table = self._engine.decode_table
        # The padding keeps the reads below inside the array, even for an empty last token.
        blob = np.append(table.blob, np.zeros(3, np.uint8))
        bounds = table.bounds.astype(np.int64)
        starts, ends, lengths = bounds[:-1], bounds[1:], np.diff(bounds)
        # A token holds a part of a character if it begins with a continuation byte (10xxxxxx), or
        # if it ends too soon after the first byte of a character of 2, 3 or 4 bytes.
        partial = blob[starts] >> 6 == 2
        for back, lead in ((1, 0xC0), (2, 0xE0), (3, 0xF0)):
            partial |= (lengths >= back) & (blob[ends - back] >= lead)
        return blob, starts, lengths * partial

    @cached_property
    def _mask(self) -> NDArray[np.bool_]:
        """For each ID, whether its token is raw bytes."""
        return self._table[2] > 0

    @cached_property
    def _edges(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """A head and a tail for each token, each packed into 32 bits.

        The head is what the token adds to a character that an earlier one opened: the payload of
        its leading continuation bytes, from bit 31 down, and in the low 5 bits how many bits that
        is.

        The tail is the character that the token opens. From bit 8 up it has 1 more than the code
        point, with zeros for the bits to come, and in the low bits 32 less the number of those. A
        token that opens none has the tail 32, which takes no bits from the tokens after it.
        """
        blob, starts, lengths = self._table
        heads, tails = np.zeros(len(starts), np.uint32), np.full(len(starts), 32, np.uint32)
        for id in np.flatnonzero(lengths).tolist():
            data = blob[starts[id] : starts[id] + lengths[id]].tobytes()
            count = min(len(data) - len(data.lstrip(_CONTINUATIONS)), 3)
            heads[id] = _bits(data[:count]) << 32 - 6 * count | 6 * count
            if opened := data.rstrip(_CONTINUATIONS):
                first, rest = opened[-1], data[len(opened) :]
                # A first byte says how many continuation bytes follow, and each holds 6 bits.
                more = (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
                if (missing := 6 * (more - len(rest))) > 0 or len(data) == 1:
                    code = (first & 0x7F >> more) << 6 * len(rest) | _bits(rest)
                    tails[id] = (code << missing & _LAST_CODE) + 1 << 8 | 32 - missing
        return heads, tails

    @cached_property
    def _can_name_characters(self) -> bool:
        """Whether every continuation byte is a token.

        A vocabulary that lacks one drops it, and the bytes that are left would read as another
        character.
        """
        blob, starts, lengths = self._table
        return set(_CONTINUATIONS) <= set(blob[starts[lengths == 1]].tolist())

    def find(self, ids: NDArray[np.uint32], bounds: Ints) -> tuple[Ints, Counter[str]]:
        """How many such tokens each row has, and the characters that they cut or spell."""
        # For each bound, how many such tokens lie before it.
        before = np.zeros(len(bounds), np.int64)
        # `counts` is indexed as `_opened` answers, so its first cell is for "no character".
        counts, total = np.zeros(_LAST_CODE + 2, np.int64), 0
        for at in range(0, len(ids), _STEP) if self._mask.any() else ():
            window = ids[at : at + _STEP + 3].astype(np.intp)  # A character may run on.
            places = np.flatnonzero(self._mask.take(window, mode="clip"))
            own = int(places.searchsorted(_STEP))
            ending = slice(*bounds.searchsorted([at, at + _STEP], "right"))
            before[ending] = total + places.searchsorted(bounds[ending] - at)
            total += own
            if own and self._can_name_characters:
                np.add.at(counts, self._opened(window.take(places), own), 1)
        return np.diff(before), _by_character(counts[1:] if total else counts[:0])

    def _opened(self, ids: Ints, count: int) -> NDArray[np.uint32]:
        """For each of the first `count` tokens, 1 more than the code point that it opens, or 0."""
        heads = np.zeros(len(ids) + 3, np.uint32)
        self._edges[0].take(ids, out=heads[:-3], mode="clip")
        tails = self._edges[1].take(ids[:count], mode="clip")
        widths = heads & 31
        heads ^= widths
        # Join the heads of the next three tokens, which is as far as a character can reach. The
        # tail's shift then keeps just the bits that its character lacks.
        following = heads[2 : count + 2] | heads[3 : count + 3] >> widths[2 : count + 2]
        following = heads[1 : count + 1] | following >> widths[1 : count + 1]
        codes: NDArray[np.uint32] = (tails >> 8) + (following >> (tails & 63))
        return codes


def _bits(continuations: bytes) -> int:
    """The number that some continuation bytes spell, at 6 bits each."""
    return sum((byte & 63) << 6 * place for place, byte in enumerate(reversed(continuations)))
