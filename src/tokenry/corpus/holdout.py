"""Holds some of a corpus out of training, to measure the result on text that it has not seen.

A hash of its text decides each document's side. So every pass over the corpus agrees, and copies of
a document fall on the same side. A long document is first cut into passages, so that a corpus of a
few large files has both sides too.
"""

import zlib
from collections.abc import Iterator

from tokenry.corpus.documents import Batch
from tokenry.corpus.passages import in_passages
from tokenry.corpus.reader import Reader

SHARE = 0.05
_PASSAGE = 1 << 12  # Characters.


class Holdout:
    """A corpus split into text to train on and text that is held out, about `share` of it.

    Iterating gives the texts to train on, and `batches` gives both sides.

    - `replay` is for a caller that reads it more than once. A stream is then kept in memory.
    - `first` is for a caller that reads it once, and so cannot try again if a small corpus falls
      all on one side. The passage with that number is held out, and none before it. Copies of
      those few may therefore fall on both sides.
    - `most` is the number of characters after which no more is held out.
    """

    def __init__(
        self,
        reader: Reader,
        share: float = SHARE,
        *,
        replay: bool = False,
        first: int = 0,
        most: float = float("inf"),
    ) -> None:
        self._reader, self._first, self._most = reader, first, most
        # A smaller share spreads the limit over all of a large corpus.
        self._share = min(share, most / (reader.total_bytes or 1))
        self._stream = list(reader.batches()) if replay and reader.total_bytes is None else None

    def __iter__(self) -> Iterator[str]:
        return (text for training, _ in self.batches() for text in training.texts)

    def batches(self) -> Iterator[tuple[Batch, Batch]]:
        """Each batch of the corpus, as the part to train on and the part that is held out."""
        seen, room = 0, self._most
        for batch in self._reader.batches() if self._stream is None else self._stream:
            training, held = (Batch(), Batch()) if self._share else (batch, Batch())
            for passage in in_passages(batch, _PASSAGE) if self._share else ():
                seen += 1
                hashed = zlib.crc32(passage.text.encode(errors="surrogatepass"))
                is_chosen = hashed < self._share * 2**32 or seen == self._first
                if is_chosen and seen >= self._first and room > 0:
                    held.append(passage)
                    room -= len(passage.text)
                else:
                    training.append(passage)
            yield training, held
        if self._reader.on_bad_row:  # Each bad row has been named once.
            self._reader.on_bad_row = lambda _: None
