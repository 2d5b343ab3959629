"""Trains BPE and WordPiece.

1. Choose the alphabet: all bytes, or the characters that cover enough of the text.
2. Write each word in that alphabet. For WordPiece, each symbol but the first has the prefix "##".
3. Merge the best pair of neighbours until the vocabulary is full (see `merging`).
4. BPE keeps the tokens and the merges. WordPiece keeps only the tokens.

IDs go to the fixed tokens, then to the alphabet by code point, then to the merges' results. So a
smaller vocabulary is the start of a larger one, and one run can serve every size.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel, spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.training.design import Design, Outcome
from tokenry.training.merging import BOUNDARY, MergeRun, Merging, learn_merges
from tokenry.training.words import Words

Sizes = Sequence[int | None]


def train_bpe(design: Design, words: Words, sizes: Sizes, *, show: bool) -> list[Outcome]:
    """A BPE for each of `sizes`."""

    def model(learned: MergeRun) -> s.BPE:
        return s.BPE(
            tokens=tuple(learned.tokens),
            merges=tuple(learned.merges),
            unk_id=None if design.spec.is_byte_level else design.unk_id,
            fuse_unk=not design.spec.is_byte_level,
            byte_fallback=design.byte_fallback,
            hidden=design.byte_ids,
        )

    runs = learn(design, words, sizes, show=show)
    return [design.finish(model(run), run.stopped_by) for run in runs]


def train_wordpiece(design: Design, words: Words, sizes: Sizes, *, show: bool) -> list[Outcome]:
    """A WordPiece for each of `sizes`."""
    decoders = (step for step in design.spec.decoders or () if isinstance(step, s.WordPieceDecoder))
    prefix = next(decoders, s.WordPieceDecoder()).prefix
    # A longer word is unknown. BERT's own limit is less than a sentence of Thai.
    is_bert = any(
        isinstance(step, s.BertNormalizer) and step.clean_text for step in design.spec.normalizers
    )
    model = partial(
        s.WordPiece, unk_id=design.unk_id, prefix=prefix, max_chars=100 if is_bert else 1000
    )
    return [
        design.finish(model(tokens=tuple(run.tokens)), run.stopped_by)
        for run in learn(design, words, sizes, prefix=prefix, show=show)
    ]


def learn(
    design: Design, words: Words, sizes: Sizes, *, prefix: str = "", show: bool
) -> list[MergeRun]:
    """The tokens and merges for each of `sizes`. `prefix` marks a token that continues a word."""
    start, tokens = first_symbols(design, words, prefix)
    for size in sizes:
        design.check_room(size, len(tokens) - len(design.fixed_tokens))
    options = design.options
    by_likelihood = options.score == "likelihood"

    def run(size: int | None, min_frequency: int) -> MergeRun:
        merging = Merging(
            start,
            tokens,
            min_frequency=min_frequency,
            prefix=prefix,
            allow=design.merge_filter(prefix),
            by_likelihood=by_likelihood,
        )
        return learn_merges(merging, size, show=show)

    if by_likelihood and options.min_frequency is None:
        return [_with_high_minimum(run, words, size or 0) for size in sizes]
    longest = run(None if None in sizes else max(filter(None, sizes)), options.min_count)
    return [longest.cut(size) for size in sizes]


def _with_high_minimum(run: Callable[[int, int], MergeRun], words: Words, size: int) -> MergeRun:
    """A run by likelihood, with a minimum count about as high as still fills the vocabulary.

    Likelihood favours the rarest pairs, and with a low minimum they would take every place. So the
    minimum starts at the count of a word that is sure of a place, one a quarter of the way down the
    vocabulary, and falls by a quarter until the size is reached.
    """
    sure = size // 4 + 1
    least = int(np.partition(words.counts, -sure)[-sure]) if sure <= len(words) else 0
    while True:
        learned = run(size, max(least, 2))
        if least <= 2 or learned.stopped_by != "min_frequency":
            return learned
        least = least * 3 // 4


def first_symbols(
    design: Design, words: Words, prefix: str = ""
) -> tuple["_kernel.Start", list[str]]:
    """What merging starts from, and the tokens so far.

    The kernel gets the words with tables that give the ID of each symbol: one table by byte, or two
    by code point, for a word's first character and for its later ones.
    """
    if design.spec.ends_in_bytes and not prefix:
        ids = _numbered([*design.fixed_tokens, *sorted(ALPHABET)])
        return (words.arrays, np.array([ids[char] for char in ALPHABET], np.uint32)), list(ids)
    words = design.as_characters(words)
    first, later = words.characters()
    chars = sorted(design.alphabet(first + later))
    inner = [char for char in chars if later[ord(char)] or design.spec.is_byte_level]
    ids = _numbered([*design.fixed_tokens, *chars, *(prefix + char for char in inner)])
    return (words.arrays, _table(ids, chars, ""), _table(ids, inner, prefix)), list(ids)


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    """An ID for each distinct token, in order."""
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def _table(ids: Mapping[str, int], chars: Sequence[str], prefix: str) -> NDArray[np.uint32]:
    """The ID for each code point. A character outside the alphabet merges with nothing."""
    codes = list(map(ord, chars))
    table = np.full(max(codes, default=0) + 1, BOUNDARY, np.uint32)
    table[codes] = [ids[prefix + char] for char in chars]
    return table
