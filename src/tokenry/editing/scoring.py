"""Chooses scores for an edited model, so that new tokens are used and old text is cut as before.

Every score fits 32 bits, as a SentencePiece file stores them, so saving changes none.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tokenry import spec as s

_MARGIN = 0.01  # Far above the rounding of a running 32-bit sum along a paragraph.


def ranks_after(scores: Sequence[float], count: int) -> list[float]:
    """`count` falling BPE scores, all below `scores`, so that the new merges come last."""
    lowest = np.float32(min(score for score in scores if math.isfinite(score)))
    # Far from zero, 32-bit numbers lie more than 1 apart, and a step of 1 would give ties.
    step = max(1.0, 2 * abs(float(np.spacing(lowest))))
    ranks: list[float] = (lowest - step * np.arange(1, count + 1)).astype(np.float32).tolist()
    return ranks


def unigram_scores(model: s.Unigram, shares: Mapping[str, float]) -> list[float]:
    """The log of each new token's share of the corpus, but enough to beat any split of it.

    None is below the old lowest score, from which the score of unknown text follows.
    """
    scores = {
        token: score
        for id, (token, score) in enumerate(zip(model.tokens, model.scores, strict=True))
        if token and id not in model.hidden
    }
    lowest = min(scores.values(), default=-math.inf)
    # Shorter tokens come first, because a longer one must also beat the splits that use them.
    for token in sorted(shares, key=len):
        score = max(math.log(shares[token]), _best_split(token, scores) + _MARGIN, lowest)
        scores[token] = float(np.float32(score))
    return [scores[token] for token in shares]


def _best_split(text: str, scores: Mapping[str, float]) -> float:
    """The highest total score of tokens that spell `text`."""
    best = [0.0]
    for end in range(1, len(text) + 1):
        best.append(max(best[at] + scores.get(text[at:end], -math.inf) for at in range(end)))
    return best[-1]


def with_unknown_score(model: s.Unigram) -> s.Unigram:
    """`model` with the score of unknown text worked out again, after pruning.

    SentencePiece puts it 10 below the lowest token's, and that token may have gone.
    """
    if model.unk_score is None:
        return model
    scores = (score for id, score in enumerate(model.scores) if id not in model.hidden)
    return replace(model, unk_score=float(np.float32(min(scores, default=0)) - np.float32(10)))
