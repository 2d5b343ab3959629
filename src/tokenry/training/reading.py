"""The one pass over the corpus: its words are counted and, for the superword trainers, sampled."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.progress import progress
from tokenry.corpus import Corpus, Reader, map_parts, reader_of
from tokenry.spec import Spec
from tokenry.training.sample import Sample
from tokenry.training.words import Counter, Words

_WIDEST_RATIO = 1e6


class Source(NamedTuple):
    corpus: Reader
    weight: float  # The lightest source has 1, so that no count is rounded away.


class Sampling(NamedTuple):
    size: int
    seed: int


def sources(corpus: Any, weights: Sequence[float] | None, **options: Any) -> list[Source]:
    """With weights, `corpus` holds a corpus for each."""
    if weights is None:
        return [Source(reader_of(corpus, parts=True, **options), 1)]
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
        Source(reader_of(part, parts=True, **options), float(weight / min(weights)))
        for part, weight in zip(parts, weights, strict=True)
    ]


def read(
    spec: Spec,
    given: Sequence[Source],
    sampling: Sampling | None,
    *,
    threads: int | None,
    ray: str | None = None,
    show: bool,
) -> tuple[Words, Sample | None]:
    sample = sampling and Sample(*sampling)
    work = partial(_read_part, spec, sampling, 1 if ray else threads)

    def counted(source: Source) -> Iterator[Words]:
        for words, part in map_parts(work, source.corpus, ray=ray):
            if sample and part:
                sample.absorb(part, source.weight)
            yield words

    with _shown([source.corpus for source in given], show):
        words = Words.sum(Words.sum(counted(source)).scaled(source.weight) for source in given)
    return words, sample


def _read_part(
    spec: Spec, sampling: Sampling | None, threads: int | None, corpus: Reader
) -> tuple[Words, Sample | None]:
    counter, sample = Counter(spec, threads), sampling and Sample(*sampling)
    for batch in corpus.batches(counter.batch_size):
        counter.add(batch)
        if sample:
            sample.add([text.encode() for text in batch.texts])
    return counter.finish(), sample


@contextmanager
def _shown(corpora: list[Reader], show: bool) -> Iterator[None]:
    """One bar for all the corpora, unless their owner already follows them."""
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
