"""Makes the one pass over the corpus, which counts its words and may also sample its text.

One pass is all that a stream allows. With Ray the corpus is read in parts, whose counts and samples
add up to exactly what a single reader would have found.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.progress import progress
from tokenry.corpus import Corpus, Reader, map_parts, reader_of
from tokenry.spec import Spec
from tokenry.training.sample import TextSample
from tokenry.training.words import WordCounter, Words

NewSample = Callable[[], TextSample]
"""Makes an empty sample. Each part of the corpus fills its own, perhaps in another process."""

_WIDEST_RATIO = 1e6  # Between two weights, which multiply 64-bit counts.


class WeightedCorpus(NamedTuple):
    """A corpus, and how many times each of its words counts."""

    corpus: Reader
    weight: float  # The lowest weight is 1, so that no count is rounded away.


def sources(corpus: Any, weights: Sequence[float] | None, **options: Any) -> list[WeightedCorpus]:
    """The corpora to train on. With `weights`, `corpus` is a list with a corpus for each.

    `options` go to each corpus's reader.
    """
    if weights is None:
        return [WeightedCorpus(reader_of(corpus, parts=True, **options), 1)]
    if isinstance(weights, str | Mapping) or not isinstance(weights, Iterable):
        raise InputTypeError("weights must be a list of numbers, with one for each source.")
    weights = list(weights)
    for weight in weights:
        if not isinstance(weight, Real) or not 0 < weight < math.inf:
            raise InputError(f"A weight must be a number above 0, not {weight!r}.")
    parts = [corpus] if isinstance(corpus, str | os.PathLike | Reader | Corpus) else corpus
    if not isinstance(parts, list | tuple) or len(parts) != len(weights) or not parts:
        raise InputError(
            f"There are {len(weights)} weights, so the corpus must be a list of {len(weights)} "
            "sources, each a path or an iterable of documents."
        )
    if max(weights) > _WIDEST_RATIO * min(weights):
        raise InputError(f"One weight may be at most {_WIDEST_RATIO:,.0f} times another.")
    return [
        WeightedCorpus(reader_of(part, parts=True, **options), float(weight / min(weights)))
        for part, weight in zip(parts, weights, strict=True)
    ]


def read(
    spec: Spec,
    given: Sequence[WeightedCorpus],
    new_sample: NewSample | None,
    *,
    threads: int | None,
    ray: str | None = None,
    show: bool,
) -> tuple[Words, TextSample | None]:
    """The weighted words of all the corpora, and a sample of their text if one is wanted."""
    sample = new_sample() if new_sample else None
    work = partial(_read_part, spec, new_sample, 1 if ray else threads)

    def counted(source: WeightedCorpus) -> Iterator[Words]:
        for words, part in map_parts(work, source.corpus, ray=ray):
            if sample and part:
                sample.absorb(part, source.weight)
            yield words

    with _progress_bar([source.corpus for source in given], show):
        words = Words.sum(Words.sum(counted(source)).scaled(source.weight) for source in given)
    return words, sample


def _read_part(
    spec: Spec, new_sample: NewSample | None, threads: int | None, corpus: Reader
) -> tuple[Words, TextSample | None]:
    """The words and the sample of one part. This is what a Ray worker runs."""
    counter, sample = WordCounter(spec, threads), new_sample() if new_sample else None
    for batch in corpus.batches(counter.batch_size):
        counter.add(batch)
        if sample:
            sample.add([text.encode() for text in batch.texts])
    return counter.finish(), sample


@contextmanager
def _progress_bar(corpora: list[Reader], show: bool) -> Iterator[None]:
    """Show one bar for all the corpora, apart from those whose progress is already followed."""
    silent = [corpus for corpus in corpora if corpus.on_progress is None]
    sizes = [corpus.total_bytes for corpus in corpora]
    total = None if None in sizes else sum(filter(None, sizes))
    with progress("Counting words", wanted=show) as report:
        for corpus in silent:
            corpus.on_progress = lambda *_: report(sum(c.bytes_read for c in corpora), total)
        try:
            yield
        finally:
            for corpus in silent:
                corpus.on_progress = None
