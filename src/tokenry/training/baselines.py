"""The two plain baselines: the most frequent words, and the most frequent characters."""

import numpy as np

from tokenry import spec as s
from tokenry.training.design import Design, Result
from tokenry.training.merging import StopReason
from tokenry.training.words import Words


def train_word(design: Design, words: Words, size: int | None) -> Result:
    words = design.as_characters(words)
    counts = words.counts * (words.lengths() <= design.longest())
    least = design.options.least
    if size is not None and size < len(words):  # Rarer words need not be sorted.
        least = max(least, int(np.partition(counts, -size)[-size]))
    rows = np.flatnonzero(counts >= least)
    ranked = sorted(zip((-counts[rows].astype(np.int64)).tolist(), words.texts(rows), strict=True))
    found = [word for _, word in ranked]
    tokens, stopped_by = _best(design, found, size, int(np.count_nonzero(counts)) > len(found))
    # SentencePiece gives one token for a run of unknown words, and tokenizers one for each.
    fuses = any(isinstance(step, s.SentencePieceNormalizer) for step in design.spec.normalizers)
    model = s.WordLevel(tokens=tokens, unk_id=design.unk_id, fuse_unk=fuses)
    return design.finish(model, stopped_by)


def train_char(design: Design, words: Words, size: int | None) -> Result:
    counts = np.add(*design.as_characters(words).characters())
    chars = design.alphabet(counts)
    least = 0 if design.on_bytes else design.options.min_frequency or 0
    found = [char for char in chars if counts[ord(char)] >= least]
    tokens, stopped_by = _best(design, found, size, len(chars) > len(found))
    model = s.BPE(
        tokens=tokens,
        merges=(),
        unk_id=design.unk_id,
        fuse_unk=True,
        byte_fallback=design.byte_fallback,
        hidden=design.byte_ids,
    )
    return design.finish(model, stopped_by)


def _best(
    design: Design, ranked: list[str], size: int | None, has_rarer: bool
) -> tuple[tuple[str, ...], StopReason]:
    design.check_room(size, 1)
    tokens = tuple(dict.fromkeys([*design.opening, *ranked]))[: size or s.MAX_ID + 1]
    if len(tokens) == size:
        return tokens, "vocab_size"
    return tokens, "min_frequency" if has_rarer else "corpus"
