"""Counts how a tokenizer's tokens are used in a corpus."""

from collections.abc import Iterator

import numpy as np

from tokenry.base.errors import InputError
from tokenry.corpus import Reader
from tokenry.editing.vocabulary import Ids
from tokenry.engine import Rows, engine_of
from tokenry.tokenizer import Tokenizer


def encoded(tokenizer: Tokenizer, corpus: Reader, threads: int | None) -> Iterator[Rows]:
    """The corpus in batches, without the template's tokens."""
    empty = True
    for batch in corpus.batches():
        rows = engine_of(tokenizer).rows(
            batch.texts, add_special_tokens=False, special="text", threads=threads
        )
        empty = empty and not len(rows.ids)
        yield rows
    if empty:
        raise InputError(
            "The corpus has no text to count tokens in. Check the files and the field."
        )


def token_counts(tokenizer: Tokenizer, corpus: Reader, threads: int | None) -> Ids:
    counts = np.zeros(tokenizer.vocab_size, np.int64)
    for rows in encoded(tokenizer, corpus, threads):
        counts += np.bincount(rows.ids, minlength=len(counts))
    return counts
