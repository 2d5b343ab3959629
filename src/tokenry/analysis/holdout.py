"""Parts a corpus into text to train on and text to measure on, the same way on every pass."""

import zlib
from collections.abc import Iterator

from tokenry.corpus import Batch, Corpus, Document

_PASSAGE = 1 << 14  # Characters.


class Replayed:
    """A corpus that can be read again. One that comes from a stream is held in memory."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._held = list(corpus.batches()) if corpus.total_bytes is None else None

    def batches(self) -> Iterator[Batch]:
        yield from self._corpus.batches() if self._held is None else self._held
        if self._corpus.on_bad_row:  # Each bad row has been named once.
            self._corpus.on_bad_row = lambda _: None


class Split:
    """Iterating gives the training texts.

    A hash of its text decides a document's side, so that copies of it fall on the same one. A long
    document is dealt out in passages, so that a corpus of a few large files has both sides.
    """

    def __init__(self, corpus: Corpus, share: float) -> None:
        self._corpus, self._share = Replayed(corpus), share

    def __iter__(self) -> Iterator[str]:
        return (text for training, _ in self.batches() for text in training.texts)

    def batches(self) -> Iterator[tuple[Batch, Batch]]:
        for batch in self._corpus.batches():
            sides = (Batch(), Batch()) if self._share else (batch, Batch())
            for document in batch if self._share else ():
                for passage in _passages(document):
                    mark = zlib.crc32(passage.text.encode(errors="surrogatepass"))
                    sides[mark < self._share * 2**32].append(passage)
            yield sides


def _passages(document: Document) -> Iterator[Document]:
    text, start = document.text, 0
    while len(text) - start > 2 * _PASSAGE:
        window = start + _PASSAGE, start + 2 * _PASSAGE
        end = text.find("\n", *window) + 1 or max(text.find(" ", *window), 0) or window[1]
        yield document._replace(text=text[start:end])
        start = end
    yield document._replace(text=text[start:]) if start else document
