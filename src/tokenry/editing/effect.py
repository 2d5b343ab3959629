"""Measures what an edit does to text."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tokenry.corpus import Reader
from tokenry.corpus.holdout import Holdout
from tokenry.editing.vocabulary import Ids
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

_FIRST_HELD = 20  # The number of a passage.
_MOST_HELD = 2 << 20  # Characters.

_BATCH_SIZE = 1 << 20


@dataclass(frozen=True)
class Effect:
    """Token counts without the template's tokens, and the characters whose token is another."""

    characters: int
    changed_characters: int
    tokens_before: int
    tokens_after: int

    @property
    def changed_share(self) -> float:
        return self.changed_characters / max(self.characters, 1)


def measure(original: Tokenizer, edited: Tokenizer, id_map: Ids, corpus: Reader) -> Effect:
    """A token is unchanged if the edited tokenizer gives the same token at the same place."""
    totals = np.zeros(4, np.int64)
    for batch in corpus.batches(_BATCH_SIZE):
        origins = np.cumsum([0, *map(len, batch.texts)])
        old_ids, old_spans = _tokens(original, batch.texts, origins)
        new_ids, new_spans = _tokens(edited, batch.texts, origins)
        old_keys = old_spans[:, 0] << 23 | id_map[old_ids] + 1
        new_keys = new_spans[:, 0] << 23 | new_ids + 1
        starts, ends = old_spans[~np.isin(old_keys, new_keys)].T
        edges = origins[-1] + 1
        depth = np.cumsum(np.bincount(starts, minlength=edges) - np.bincount(ends, minlength=edges))
        totals += np.array([origins[-1], np.count_nonzero(depth), len(old_ids), len(new_ids)])
    return Effect(*totals.tolist())


def _tokens(tokenizer: Tokenizer, texts: list[str], origins: Ids) -> tuple[Ids, Ids]:
    """Each token's ID, and its span in the texts laid end to end."""
    rows = engine_of(tokenizer).rows(
        texts, add_special_tokens=False, special="text", offsets="char"
    )
    assert rows.offsets is not None
    spans = rows.offsets + np.repeat(origins[:-1], np.diff(rows.bounds))[:, None]
    return rows.ids.astype(np.int64), spans


class Trial:
    """Iterating gives the text for an edit to learn from, and leaves the rest in `held`.

    The corpus is read only once, so it may be a stream.
    """

    def __init__(self, reader: Reader) -> None:
        self._holdout = Holdout(reader, first=_FIRST_HELD, most=_MOST_HELD)
        self.held: list[str] = []
        self.opening: list[str] = []  # The first batch, to measure on if nothing is held out.

    def __iter__(self) -> Iterator[str]:
        for training, held in self._holdout.batches():
            self.held += held.texts
            self.opening = self.opening or training.texts
            yield from training.texts
