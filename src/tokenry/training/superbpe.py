"""SuperBPE (arXiv 2503.13423): ordinary BPE up to a transition size, and then more merges on text
that is no longer cut at spaces. The result is plain BPE behind the second stage's pattern."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import spell
from tokenry.base.errors import InputError
from tokenry.corpus import Batch
from tokenry.corpus.documents import Origin
from tokenry.engine import Engine
from tokenry.training import bpe, pipeline
from tokenry.training.design import Design, Result
from tokenry.training.merging import Sequences, learn_merges
from tokenry.training.options import Options
from tokenry.training.sample import Sample
from tokenry.training.words import Counter, Words

_MOST_WORDS = 4
_FIRST_SHARE = 0.8
_SAMPLE_PER_TOKEN = 2000
_SPACE = spell(b" ")


def transition(options: Options, size: int | None) -> int | None:
    """The size at which the first stage ends. None leaves that to `min_frequency`."""
    if size is None:
        return options.transition
    if (options.transition or 0) > size:
        raise InputError(
            f"The transition ({options.transition:,}) is a size on the way to the vocab_size "
            f"({size:,}), so it must not be larger."
        )
    return options.transition or int(size * _FIRST_SHARE)


def sample_bytes(options: Options, size: int | None) -> int:
    """By default, enough for the last merge of the second stage to be seen dozens of times."""
    later = (size or 0) - (transition(options, size) or 0)
    return options.sample_bytes or max(10_000_000, _SAMPLE_PER_TOKEN * later)


def second_stage(design: Design) -> s.Spec:
    return replace(design.spec, pre_tokenizers=pipeline.superword_splits(design.options))


def count_pieces(design: Design, sample: Sample, threads: int | None) -> Words:
    """What the second stage's pattern makes of the sample."""
    counter, parts = Counter(second_stage(design), threads), []
    for weight, texts in sample.groups():
        # The kernel reads bytes as it does strings.
        counter.add(Batch.of_texts(texts, Origin("the sample"), [0] * len(texts)))  # type: ignore[arg-type]
        parts.append(counter.finish().scaled(weight))
    return Words.sum(parts)


def train_superbpe(
    design: Design,
    words: Words,
    pieces: Words,
    size: int | None,
    *,
    threads: int | None,
    show: bool,
) -> Result:
    first_size = transition(design.options, size)
    if first_size is not None and design.options.transition is None:
        first_size = max(first_size, len(design.opening) + 256)
    design.check_room(first_size, 256, "transition")
    [first] = bpe.learn(design, words, [first_size], show=show)

    model = s.BPE(tokens=tuple(first.tokens), merges=tuple(first.merges))
    replay = Engine.from_spec(s.Spec(model=model, pre_tokenizers=(s.ByteLevel(use_regex=False),)))
    blob = pieces.blob.tobytes()
    texts = [blob[start:end] for start, end in pairwise(pieces.bounds.tolist())]
    rows = replay.rows(texts, add_special_tokens=False, special="text", threads=threads)
    del blob, texts

    fits = design.allow()

    def allow(left: str, right: str) -> bool:
        token = left + right
        is_short = sum(map(bool, token.split(_SPACE))) <= _MOST_WORDS
        return is_short and f":{_SPACE}" not in token and fits(left, right)

    second = learn_merges(
        Sequences(rows.ids, rows.bounds.astype(np.int64), pieces.counts),
        first.tokens,
        size=size,
        min_frequency=design.options.least,
        allow=allow,
        show=show,
    )
    # If a pair of the first stage comes up again, its first rank holds.
    merges = tuple(dict.fromkeys([*first.merges, *second.merges]))
    model = s.BPE(tokens=tuple(second.tokens), merges=merges)
    return Result(replace(second_stage(design), model=model), second.stopped_by)
