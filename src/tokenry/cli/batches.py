"""Runs a tokenizer over a batch of documents, so that a failure names its file and line."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from tokenry.corpus import BadRow, Batch, Corpus
from tokenry.errors import InputError, InputTypeError

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

Result = TypeVar("Result")


def each_batch(corpus: Corpus, work: Callable[[Batch], Result]) -> Iterator[tuple[Batch, Result]]:
    """Each batch with what `work` makes of it. A document that it refuses is a bad row."""
    for batch in corpus.batches():
        yield from _attempt(corpus, batch, work)


def _attempt(
    corpus: Corpus, batch: Batch, work: Callable[[Batch], Result]
) -> Iterator[tuple[Batch, Result]]:
    try:
        result = work(batch)
    except (InputError, InputTypeError) as error:
        if len(batch) == 1:
            corpus.reject(BadRow(batch.origins[0], batch.lines[0], str(error)))
            return
    else:
        yield batch, result
        return
    for start, stop in ((0, len(batch) // 2), (len(batch) // 2, len(batch))):
        half = Batch()
        half.extend(batch, start, stop)
        yield from _attempt(corpus, half, work)


def unknown_id(tok: "Tokenizer") -> int | None:
    """The ID of unknown text. Byte-level tokenizers have none, and give its role to their EOS."""
    return None if tok.unk_id in (tok.bos_id, tok.eos_id) else tok.unk_id
