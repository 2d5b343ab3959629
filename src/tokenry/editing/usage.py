"""Counts how a tokenizer's tokens are used in a corpus, a batch at a time.

A corpus without text is refused, because every token would look unused.
"""

from collections.abc import Iterator

import numpy as np

from tokenry.base.errors import InputError
from tokenry.corpus import Reader
from tokenry.editing.vocabulary import Ids
from tokenry.engine import Engine, Rows


def encoded(engine: Engine, corpus: Reader, threads: int | None) -> Iterator[Rows]:
    """The tokens of each batch of the corpus, without the template's."""
    empty = True
    for batch in corpus.batches():
        rows = engine.rows(batch.texts, add_special_tokens=False, special="text", threads=threads)
        empty = empty and not len(rows.ids)
        yield rows
    if empty:
        raise InputError(
            "The corpus has no text to count tokens in. Check the files and the field."
        )


def token_counts(engine: Engine, corpus: Reader, threads: int | None) -> Ids:
    """How often each ID is given, over the whole corpus."""
    counts = np.zeros(engine.vocab_size, np.int64)
    for rows in encoded(engine, corpus, threads):
        counts += np.bincount(rows.ids, minlength=len(counts))
    return counts
