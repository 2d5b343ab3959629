"""Finds a short text on which two tokenizers give different IDs.

Texts are compared in batches, which is fast while they agree. A text that differs may be a whole
document, so it is then shrunk, by removing parts for as long as the rest still differs:

    "The ﬁrst of many lines ..."   ->   "The ﬁrst"   ->   "ﬁ"
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokenry.base.errors import TokenryError
from tokenry.corpus import reader_of
from tokenry.engine import Engine, Special

Outcome = list[int] | str  # The IDs, or the message with which the text was refused.

_BATCH_CHARS = 1 << 20
_SHRINK_CHARS = 1 << 24  # Shrinking one text stops once it has encoded this much.
_STARTS = 4  # How many differing texts are shrunk.


@dataclass(frozen=True)
class Difference:
    """What two tokenizers make of one text, under the options that show the difference."""

    text: str
    special: Special
    add_special_tokens: bool
    a: Outcome
    b: Outcome


def find_difference(
    a: Engine, b: Engine, texts: Iterable[str], *, add_special_tokens: bool = False
) -> Difference | None:
    """None if `a` and `b` agree on all the texts, with special tokens parsed and as plain text.

    Otherwise it stops reading, and shrinks the shortest differing texts that it has seen until no
    character can be removed. Two tokenizers that both refuse a text agree on it.
    """
    modes: tuple[Special, ...] = ("text", "parse") if a.special_ids or b.special_ids else ("text",)
    pairs = [_Pair(a, b, special, add_special_tokens) for special in modes]
    # Of an iterator, a Reader takes every string as a document, even an empty one or a path.
    for batch in reader_of(iter(texts)).batches(_BATCH_CHARS):
        found = [
            pair.describe(pair.shrink(text))
            for pair in pairs
            for text in sorted(pair.differing(batch.texts), key=len)[:_STARTS]
        ]
        if found:
            # The shortest is reported, and of two equally short ones the one that can be read.
            return min(found, key=lambda each: (len(each.text), not each.text.isprintable()))
    return None


@dataclass(frozen=True)
class _Pair:
    """Two tokenizers, and the options under which they are compared."""

    a: Engine
    b: Engine
    special: Special
    add_special_tokens: bool

    def differing(self, texts: Sequence[str]) -> list[str]:
        """Those of the texts on which the two differ."""
        try:
            a, b = (
                engine.rows(texts, add_special_tokens=self.add_special_tokens, special=self.special)
                for engine in (self.a, self.b)
            )
        except TokenryError:  # One refused text fails its whole batch.
            return [text for text in texts if self.differs(text)]
        if np.array_equal(a.bounds, b.bounds) and np.array_equal(a.ids, b.ids):
            return []
        ids_a, ids_b, at_a, at_b = (each.tolist() for each in (a.ids, b.ids, a.bounds, b.bounds))
        return [
            text
            for n, text in enumerate(texts)
            if ids_a[at_a[n] : at_a[n + 1]] != ids_b[at_b[n] : at_b[n + 1]]
        ]

    def describe(self, text: str) -> Difference:
        """What each of the two makes of `text`."""
        a, b = self._outcome(self.a, text), self._outcome(self.b, text)
        return Difference(text, self.special, self.add_special_tokens, a, b)

    def differs(self, text: str) -> bool:
        """Whether the two differ on `text`. Two refusals agree, however they are worded."""
        a, b = self._outcome(self.a, text), self._outcome(self.b, text)
        return a != b and not (isinstance(a, str) and isinstance(b, str))

    def shrink(self, text: str) -> str:
        """A shorter text that still differs, found by removing ever smaller stretches.

        Wide stretches are tried side by side, and their width is halved. From 4 characters down,
        every width is tried at every place. A width is used again for as long as it removes
        something.
        """
        budget = max(_SHRINK_CHARS, 8 * len(text))
        width = (len(text) + 1) // 2
        while width and budget > 0:
            start, before = 0, len(text)
            while start < len(text) and budget > 0:
                shorter = text[:start] + text[start + width :]
                budget -= len(shorter)
                if self.differs(shorter):
                    text = shorter
                else:
                    start += width if width > 4 else 1
            if len(text) == before:
                width = width // 2 if width > 4 else width - 1
            width = min(width, len(text))
        return text

    def _outcome(self, engine: Engine, text: str) -> Outcome:
        try:
            return engine.encode(
                text, add_special_tokens=self.add_special_tokens, special=self.special
            )
        except TokenryError as error:
            return str(error)
