"""Sets a part of a corpus aside while the rest is read, to measure an edit on unseen text."""

import re
from collections.abc import Iterator

from tokenry.corpus import Corpus

_EVERY = 20
_MOST_HELD = 2 << 20  # Characters.
_LONG = 20_000
_PASSAGE = re.compile(r".{4000}.*?\S(?=\s)|.+", re.DOTALL)


class Holdout:
    """Iterates over all but every 20th document, or fewer in a large corpus.

    A long document counts as passages, which are cut where a word ends.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.held: list[str] = []
        self.opening: list[str] = []  # What comes before the first that is held.

    def __iter__(self) -> Iterator[str]:
        every = max(_EVERY, (self._corpus.total_bytes or 0) // _MOST_HELD)
        number, room = 0, _MOST_HELD
        for batch in self._corpus.batches(1 << 20):
            for text in batch.texts:
                for passage in _PASSAGE.findall(text) if len(text) > _LONG else (text,):
                    number += 1
                    if number % every == _EVERY % every and room > 0:
                        self.held.append(passage)
                        room -= len(passage)
                        continue
                    if not self.held:
                        self.opening.append(passage)
                    yield passage
