"""Measures what an edit does to text, and holds some text out to measure on.

A character has changed if the token that covered it is no longer given at the same place:

    before   Take, Ġa, Ġstat, in
    after    Take, Ġa, Ġstatin      7 of 13 characters changed
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tokenry.corpus import Reader
from tokenry.corpus.holdout import Holdout
from tokenry.editing.vocabulary import Ids
from tokenry.engine import engine_of
from tokenry.spec import MAX_ID
from tokenry.tokenizer import Tokenizer

_FIRST_HELD = 20  # This passage is always held out, so that even a small corpus has one.
_MOST_HELD = 2 << 20  # Characters.

_BATCH_SIZE = 1 << 20
_ID_BITS = (MAX_ID + 1).bit_length()  # Room for an ID plus one, since a removed token has -1.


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
    """The effect on a corpus. `id_map` says which new ID is the same token as an old one."""
    totals = np.zeros(4, np.int64)
    for batch in corpus.batches(_BATCH_SIZE):
        text_starts = np.cumsum([0, *map(len, batch.texts)])
        old_ids, old_offsets = _tokens(original, batch.texts, text_starts)
        new_ids, new_offsets = _tokens(edited, batch.texts, text_starts)
        # A token's start and its new ID make one number, so that arrays of them can be compared.
        old_keys = old_offsets[:, 0] << _ID_BITS | (id_map[old_ids] + 1)
        new_keys = new_offsets[:, 0] << _ID_BITS | (new_ids + 1)
        starts, ends = old_offsets[~np.isin(old_keys, new_keys)].T
        edges = text_starts[-1] + 1
        # How many changed tokens cover each character. It may be several, if they are its bytes.
        depth = np.cumsum(np.bincount(starts, minlength=edges) - np.bincount(ends, minlength=edges))
        totals += np.array([text_starts[-1], np.count_nonzero(depth), len(old_ids), len(new_ids)])
    return Effect(*totals.tolist())


def _tokens(tokenizer: Tokenizer, texts: list[str], text_starts: Ids) -> tuple[Ids, Ids]:
    """Each token's ID, and its offsets in the texts laid end to end."""
    rows = engine_of(tokenizer).rows(
        texts, add_special_tokens=False, special="text", offsets="char"
    )
    assert rows.offsets is not None
    offsets = rows.offsets + np.repeat(text_starts[:-1], np.diff(rows.bounds))[:, None]
    return rows.ids.astype(np.int64), offsets


class HeldOutSplit:
    """A corpus split in two: iterating gives the text to learn from, and fills `held` with the
    rest.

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
