"""A seeded sample of a stream of documents, in bounded memory.

A hash of its text gives each passage a place in a queue, and the sample is the front of that queue.
So it does not depend on the order of the documents, nor on how they were shared out.
"""

import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tokenry.corpus.passages import passages

_PASSAGE_BYTES = 8192


class Passage(NamedTuple):
    place: int
    text: bytes
    weight: float


class Sample:
    """All the documents, whole, if they fit in `size` bytes; otherwise passages that fill it."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._multiplier = np.random.default_rng(seed).integers(1 << 63, dtype=np.uint64) | 1
        self._documents: list[tuple[list[bytes], float]] = []
        self._passages: list[Passage] = []
        self._held = 0
        self._last_place = 1 << 64
        self.seen = 0  # Bytes.

    def add(self, texts: list[bytes], weight: float = 1) -> None:
        self._documents.append((texts, weight))
        self.seen += sum(map(len, texts))
        if self.seen > self._size:
            for documents, each in self._documents:
                self._offer(documents, each)
            self._documents.clear()

    def absorb(self, other: "Sample", weight: float = 1) -> None:
        """Adds what `other` has seen, with `weight` for each of its texts."""
        self.seen += other.seen - sum(len(t) for texts, _ in other._documents for t in texts)
        self._hold(passage._replace(weight=weight) for passage in other._passages)
        for texts, _ in [*other._documents, ([], weight)]:
            self.add(texts, weight)

    def groups(self) -> Iterator[tuple[float, list[bytes]]]:
        """Each weight, with its texts."""
        self._trim()
        weighted = [(passage.weight, passage.text) for passage in self._passages]
        weighted += [(weight, text) for texts, weight in self._documents for text in texts]
        weighted.sort(key=lambda item: item[0])
        for weight, group in groupby(weighted, key=lambda item: item[0]):
            yield weight, [text for _, text in group]

    @property
    def kept(self) -> int:
        """Bytes."""
        self._trim()
        return self._held or self.seen

    def _offer(self, documents: list[bytes], weight: float) -> None:
        texts = [
            passage for text in documents if text for passage in passages(text, _PASSAGE_BYTES)
        ]
        hashes = np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts))
        mixed = (hashes + np.uint64(1)) * self._multiplier
        places = (mixed ^ mixed >> np.uint64(32)) * self._multiplier
        found = zip(places.tolist(), texts, strict=True)
        self._hold(Passage(at, text, weight) for at, text in found if at <= self._last_place)

    def _hold(self, new: Iterable[Passage]) -> None:
        for passage in new:
            self._passages.append(passage)
            self._held += len(passage.text)
        if self._held > 1.5 * self._size:
            self._trim()

    def _trim(self) -> None:
        """The passage that fills the sample is the last to stay."""
        self._passages.sort()
        while self._passages and self._held - len(self._passages[-1].text) >= self._size:
            self._held -= len(self._passages.pop().text)
            self._last_place = self._passages[-1].place
