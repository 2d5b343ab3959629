"""Scores for an edited model. All fit 32 bits, as a SentencePiece file stores them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tokenry import spec as s

_MARGIN = 0.01  # Far above the rounding of a running 32-bit sum along a paragraph.


def ranks_after(scores: Sequence[float], count: int) -> list[float]:
    """Falling BPE scores, all below `scores`."""
    lowest = np.float32(min(score for score in scores if math.isfinite(score)))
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
    for token in sorted(shares, key=len):
        score = max(math.log(shares[token]), _best_split(token, scores) + _MARGIN, lowest)
        scores[token] = float(np.float32(score))
    return [scores[token] for token in shares]


def _best_split(text: str, scores: Mapping[str, float]) -> float:
    best = [0.0]
    for end in range(1, len(text) + 1):
        best.append(max(best[at] + scores.get(text[at:end], -math.inf) for at in range(end)))
    return best[-1]


def with_unknown_score(model: s.Unigram) -> s.Unigram:
    """SentencePiece scores unknown text at 10 below its lowest piece, which may have gone."""
    if model.unk_score is None:
        return model
    scores = (score for id, score in enumerate(model.scores) if id not in model.hidden)
    return replace(model, unk_score=float(np.float32(min(scores, default=0)) - np.float32(10)))
