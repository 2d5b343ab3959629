"""Trains the two plain baselines, whose tokens are whole words or single characters.

1. Count the words, or their characters.
2. Rank them by count, with ties in the order of their code points.
3. Keep as many as fit after the fixed tokens.
"""

import numpy as np

from tokenry import spec as s
from tokenry.training.design import Design, Outcome
from tokenry.training.merging import StopReason, size_limit
from tokenry.training.words import Words


def train_word(design: Design, words: Words, size: int | None) -> Outcome:
    """A model of the most frequent words. Any other word is unknown."""
    words = design.as_characters(words)
    # A word too long to be a token counts as never seen.
    counts = words.counts * (words.lengths() <= design.max_token_length())
    least = design.options.min_count
    if size is not None and size < len(words):  # Rarer words need not be sorted.
        least = max(least, int(np.partition(counts, -size)[-size]))
    rows = np.flatnonzero(counts >= least)
    ranked = sorted(zip((-counts[rows].astype(np.int64)).tolist(), words.texts(rows), strict=True))
    found = [word for _, word in ranked]
    tokens, stopped_by = _most_frequent(
        design, found, size, int(np.count_nonzero(counts)) > len(found)
    )
    # SentencePiece gives one token for a run of unknown words, and tokenizers one for each.
    fuses = any(isinstance(step, s.SentencePieceNormalizer) for step in design.spec.normalizers)
    model = s.WordLevel(tokens=tokens, unk_id=design.unk_id, fuse_unk=fuses)
    return design.finish(model, stopped_by)


def train_char(design: Design, words: Words, size: int | None) -> Outcome:
    """A model of the most frequent characters, which is a BPE with no merges."""
    counts = np.add(*design.as_characters(words).characters())
    chars = design.alphabet(counts)
    least = 0 if design.spec.is_byte_level else design.options.min_frequency or 0
    found = [char for char in chars if counts[ord(char)] >= least]
    tokens, stopped_by = _most_frequent(design, found, size, len(chars) > len(found))
    model = s.BPE(
        tokens=tokens,
        merges=(),
        unk_id=design.unk_id,
        fuse_unk=True,
        byte_fallback=design.byte_fallback,
        hidden=design.byte_ids,
    )
    return design.finish(model, stopped_by)


def _most_frequent(
    design: Design, ranked: list[str], size: int | None, has_rarer: bool
) -> tuple[tuple[str, ...], StopReason]:
    """The vocabulary, and why it ends. `has_rarer` says that `ranked` leaves rare ones out."""
    design.check_room(size, 1)
    tokens = tuple(dict.fromkeys([*design.fixed_tokens, *ranked]))[: size_limit(size)]
    if len(tokens) == size:
        return tokens, "vocab_size"
    return tokens, "min_frequency" if has_rarer else "corpus"
