"""Finds a short text on which two tokenizers give different IDs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tokenry.base.errors import TokenryError
from tokenry.engine import Engine, Special

Outcome = list[int] | str  # The IDs, or the message with which the text was refused.

_BATCH_CHARS = 1 << 20
_BATCH_TEXTS = 1 << 14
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
    for batch in _batches(texts):
        found = [
            pair.describe(pair.shrink(text))
            for pair in pairs
            for text in sorted(pair.differing(batch), key=len)[:_STARTS]
        ]
        if found:
            return min(found, key=lambda each: (len(each.text), not each.text.isprintable()))
    return None


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= _BATCH_CHARS or len(batch) >= _BATCH_TEXTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass(frozen=True)
class _Pair:
    a: Engine
    b: Engine
    special: Special
    add_special_tokens: bool

    def differing(self, texts: Sequence[str]) -> list[str]:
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
        a, b = self._outcome(self.a, text), self._outcome(self.b, text)
        return Difference(text, self.special, self.add_special_tokens, a, b)

    def differs(self, text: str) -> bool:
        a, b = self._outcome(self.a, text), self._outcome(self.b, text)
        return a != b and not (isinstance(a, str) and isinstance(b, str))

    def shrink(self, text: str) -> str:
        """Removes ever smaller stretches for as long as what remains still differs."""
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
