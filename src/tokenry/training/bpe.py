"""BPE and WordPiece. One run serves every size, since a smaller vocabulary is a prefix of it.

IDs go to the special tokens, then to the alphabet by code point, then to the merges' results.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.training.design import Design, Result
from tokenry.training.merging import APART, Learned, learn_merges
from tokenry.training.words import Words

Sizes = Sequence[int | None]


def train_bpe(design: Design, words: Words, sizes: Sizes, *, show: bool) -> list[Result]:
    def model(learned: Learned) -> s.BPE:
        return s.BPE(
            tokens=tuple(learned.tokens),
            merges=tuple(learned.merges),
            unk_id=None if design.on_bytes else design.unk_id,
            fuse_unk=not design.on_bytes,
            byte_fallback=design.byte_fallback,
            hidden=design.byte_ids,
        )

    runs = learn(design, words, sizes, show=show)
    return [design.finish(model(run), run.stopped_by) for run in runs]


def train_wordpiece(design: Design, words: Words, sizes: Sizes, *, show: bool) -> list[Result]:
    decoders = (step for step in design.spec.decoders or () if isinstance(step, s.WordPieceDecoder))
    prefix = next(decoders, s.WordPieceDecoder()).prefix
    # A longer word is unknown. BERT's own limit is less than a sentence of Thai.
    cleans = any(getattr(step, "clean_text", False) for step in design.spec.normalizers)
    model = partial(
        s.WordPiece, unk_id=design.unk_id, prefix=prefix, max_chars=100 if cleans else 1000
    )
    return [
        design.finish(model(tokens=tuple(run.tokens)), run.stopped_by)
        for run in learn(design, words, sizes, prefix=prefix, show=show)
    ]


def learn(
    design: Design, words: Words, sizes: Sizes, *, prefix: str = "", show: bool
) -> list[Learned]:
    start, tokens = first_symbols(design, words, prefix)
    for size in sizes:
        design.check_room(size, len(tokens) - len(design.opening))
    options = design.options
    run = partial(
        learn_merges,
        start,
        tokens,
        prefix=prefix,
        allow=design.allow(prefix),
        by_likelihood=options.score == "likelihood",
        show=show,
    )
    if options.score == "likelihood" and options.min_frequency is None:
        return [_with_high_minimum(run, words, size or 0) for size in sizes]
    largest = None if None in sizes else max(filter(None, sizes))
    learned = run(size=largest, min_frequency=options.least)
    return [learned.cut(size) for size in sizes]


def _with_high_minimum(run: Callable[..., Learned], words: Words, size: int) -> Learned:
    """Likelihood favours the rarest pairs, and with a low minimum count they fill the vocabulary.

    So the minimum starts at the count of a word that is sure of a place, and falls until the size
    is reached.
    """
    sure = size // 4 + 1
    least = int(np.partition(words.counts, -sure)[-sure]) if sure <= len(words) else 0
    while True:
        learned = run(size=size, min_frequency=max(least, 2))
        if least <= 2 or learned.stopped_by != "min_frequency":
            return learned
        least = least * 3 // 4


def first_symbols(
    design: Design, words: Words, prefix: str = ""
) -> tuple["_kernel.Start", list[str]]:
    """The words as sequences of the alphabet's symbols, and the tokens so far."""
    if design.spec.ends_in_bytes and not prefix:
        ids = _numbered([*design.opening, *sorted(ALPHABET)])
        return (words.arrays, np.array([ids[char] for char in ALPHABET], np.uint32)), list(ids)
    words = design.as_characters(words)
    first, later = words.characters()
    chars = sorted(design.alphabet(first + later))
    inner = [char for char in chars if later[ord(char)] or design.on_bytes]
    ids = _numbered([*design.opening, *chars, *(prefix + char for char in inner)])
    return (words.arrays, _table(ids, chars, ""), _table(ids, inner, prefix)), list(ids)


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def _table(ids: Mapping[str, int], chars: Sequence[str], prefix: str) -> NDArray[np.uint32]:
    """The symbol of each code point."""
    codes = list(map(ord, chars))
    table = np.full(max(codes, default=0) + 1, APART, np.uint32)
    table[codes] = [ids[prefix + char] for char in chars]
    return table
