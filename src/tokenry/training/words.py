"""Counts the distinct words that a pipeline hands to its model, in memory that follows them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET, spell
from tokenry.base.checks import check_threads
from tokenry.corpus import Batch, CorpusSource, reader_of
from tokenry.corpus.passages import BETWEEN_WORDS, in_passages
from tokenry.engine.counting import PieceCounter

_BATCH_PER_THREAD = 1 << 20
_PASSAGE = 1 << 20  # Characters.
_SPELLED_WIDTHS = np.array([len(char.encode()) for char in ALPHABET], np.uint8)


@dataclass(frozen=True, eq=False)
class Words:
    """Distinct words in UTF-8, in no particular order. Word `i` is `bounds[i]:bounds[i + 1]`."""

    blob: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    counts: NDArray[np.uint64]

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> Self:
        texts = [text.encode() for text in counts]
        bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        blob = np.frombuffer(b"".join(texts), np.uint8)
        return cls(blob, bounds, np.array(list(counts.values()), np.uint64))

    @classmethod
    def sum(cls, parts: Iterable["Words"]) -> "Words":
        """The counts of all the parts, which are added up as they come."""
        held: list[Words] = []
        for part in parts:
            held.append(part)
            if sum(map(len, held)) > 2 * len(held[0]):
                held = [cls(*_kernel.sum_words([each.arrays for each in held]))]
        return held[0] if len(held) == 1 else cls(*_kernel.sum_words([w.arrays for w in held]))

    def __len__(self) -> int:
        return len(self.counts)

    def __add__(self, other: "Words") -> "Words":
        """Both lists, end to end."""
        bounds = np.append(self.bounds, other.bounds[1:] + len(self.blob))
        return Words(np.append(self.blob, other.blob), bounds, np.append(self.counts, other.counts))

    @property
    def arrays(self) -> "_kernel.Counted":
        return self.blob, self.bounds, self.counts

    def texts(self, rows: NDArray[np.intp] | None = None) -> list[str]:
        """All the words, or those of `rows`."""
        blob, bounds = self.blob.tobytes(), self.bounds
        if rows is None:
            return [blob[start:end].decode() for start, end in pairwise(bounds.tolist())]
        spans = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
        return [blob[start:end].decode() for start, end in spans]

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self.texts(), self.counts.tolist(), strict=True))

    def characters(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """By code point: how often each character opens a word, and how often it comes later."""
        first, later = _kernel.count_characters(self.arrays)
        return first, later

    def lengths(self) -> NDArray[np.int64]:
        """In characters."""
        leads = self.blob & 0xC0 != 0x80
        return np.add.reduceat(leads, self.bounds[:-1], dtype=np.int64)

    def scaled(self, weight: float) -> "Words":
        if weight == 1:
            return self
        return replace(self, counts=np.rint(self.counts * float(weight)).astype(np.uint64))

    def spelled(self) -> "Words":
        """The words in the byte-level alphabet."""
        widths = np.add.reduceat(_SPELLED_WIDTHS[self.blob], self.bounds[:-1], dtype=np.int64)
        blob = np.frombuffer(spell(self.blob.tobytes()).encode(), np.uint8)
        return Words(blob, np.append(0, np.cumsum(widths)), self.counts)


def cores(threads: int | None) -> int:
    """`threads`, or how many cores this process may use."""
    return check_threads(threads) or _kernel.cores()


class Counter:
    """Counts the words of documents, through the steps of a Spec that come before its model."""

    def __init__(self, spec: s.Spec, threads: int | None = None) -> None:
        self._threads = cores(threads)
        self._counter = PieceCounter(spec, self._threads)

    @property
    def batch_size(self) -> int:
        return _BATCH_PER_THREAD * min(self._threads, 64)

    def add(self, batch: Batch) -> None:
        if not self._counter.shares_long_texts:
            # In passages, threads share a long text, and Ctrl-C is heard between two of them.
            batch = in_passages(batch, _PASSAGE, BETWEEN_WORDS)
        self._counter.add(batch.texts, lambda at: batch.origins[at].at(batch.lines[at]))

    def finish(self) -> Words:
        return Words(*self._counter.finish())


def count_words(spec: s.Spec, corpus: CorpusSource, *, threads: int | None = None) -> Words:
    counter = Counter(spec, threads)
    for batch in reader_of(corpus, parts=True).batches(counter.batch_size):
        counter.add(batch)
    return counter.finish()
