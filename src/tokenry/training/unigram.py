"""Unigram: start from many frequent substrings, fit their probabilities by EM, drop the pieces
whose loss costs the least likelihood, and repeat."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.progress import progress
from tokenry.engine import failures
from tokenry.formats.sentencepiece.proto import BYTE_PIECES
from tokenry.training.design import Design, Result
from tokenry.training.words import Words, cores

Floats = NDArray[np.float64]

MAX_LENGTH = 16
_LENGTH_LIMIT = 255
_SEEDS_PER_PIECE = 16
_MOST_SEEDS = 6_000_000
_SHRINK = 0.75
_PASSES = 2
_RARE = 0.5  # A piece that is expected less often is dropped.
# Sums of such steps are exact in 32 bits as far as SentencePiece lets them run, so it and the
# libraries that sum in 64 bits break every tie alike.
_SCORE_STEP = 2.0**-7


def train_unigram(
    design: Design, words: Words, size: int | None, *, threads: int | None, show: bool
) -> Result:
    words, options = design.as_characters(words), design.options
    alphabet = design.alphabet(np.add(*words.characters()))
    if design.byte_fallback:
        # tokenizers reads the text "<0x41>" as that byte's token, if a character of it is unknown.
        alphabet = sorted({*alphabet, *"".join(BYTE_PIECES)})
    alphabet = [char for char in alphabet if char not in design.opening]
    design.check_room(size, len(alphabet))
    pieces = _learn(
        words,
        (size or s.MAX_ID + 1) - len(design.opening),
        alphabet,
        taken=design.opening,
        space=design.spec.space_marker,
        max_length=options.max_token_length or MAX_LENGTH,
        least=options.least,
        fills=size is not None,
        threads=cores(threads),
        show=show,
    )
    model = s.Unigram(
        tokens=(*design.opening, *pieces),
        scores=(*[0.0] * len(design.opening), *pieces.values()),
        unk_id=design.unk_id,
        unk_score=min(pieces.values(), default=0) - 10,
        byte_fallback=design.byte_fallback,
        hidden=design.byte_ids,
    )
    if len(model.tokens) == size:
        return design.finish(model, "vocab_size")
    return design.finish(model, "min_frequency" if options.least > 1 else "corpus")


def _learn(
    words: Words,
    size: int,
    alphabet: Sequence[str],
    *,
    taken: Collection[str],
    space: str | None,
    max_length: int,
    least: int,
    fills: bool,
    threads: int,
    show: bool,
) -> dict[str, float]:
    """No new piece is in `taken`. With `fills`, pieces that the corpus hardly uses make up the
    size if need be; otherwise each piece is used at least `least` times."""
    with (
        failures.of_counting(),
        progress("Fitting and pruning", unit="words", wanted=show) as report,
    ):
        words = Words(*_kernel.cut_runs(words.arrays, "".join(alphabet), space))
        counts = np.add(*words.characters())
        given = {char: int(counts[ord(char)]) for char in sorted(set(alphabet))}
        seeds = _kernel.find_seeds(
            words.arrays,
            pieces=min(max(_SEEDS_PER_PIECE * size, 200_000), _MOST_SEEDS if fills else 1 << 20),
            length=min(max_length, _LENGTH_LIMIT),
            least=max(least, 1),
            threads=threads,
        )
        pieces = _joined(given, Words(*seeds), taken)
        fit = _Fit(_kernel.Lattice(words.arrays, pieces.arrays, threads), pieces, len(given))

        rounds = 0
        while len(fit.rows) > size:
            left = math.ceil(math.log(size / len(fit.rows), _SHRINK))
            report(rounds * len(words), (rounds + left) * len(words))  # A round goes over them all.
            fit.estimate(fewest=size)
            fit.prune(max(size, int(len(fit.rows) * _SHRINK)))
            rounds += 1
        fit.estimate(fewest=size if fills else 0, rare=_RARE if fills else max(least - 0.5, _RARE))

    scores = np.round(fit.scores / _SCORE_STEP) * _SCORE_STEP
    ranked = sorted(zip((-scores).tolist(), pieces.texts(fit.rows), strict=True))
    return {piece: -cost for cost, piece in ranked}


def _joined(given: Mapping[str, int], seeds: Words, taken: Collection[str]) -> Words:
    """The given pieces, then the other seeds that are not taken."""
    clashing = {piece for piece in (*given, *taken) if len(piece) > 1}
    if not clashing:
        return Words.of(given) + seeds
    firsts = list({piece.encode()[0] for piece in clashing})
    suspects = np.flatnonzero(np.isin(seeds.blob[seeds.bounds[:-1]], firsts))
    found = zip(suspects.tolist(), seeds.texts(suspects), strict=True)
    clashes = {row: text for row, text in found if text in clashing}
    given = {**given, **{text: seeds.counts[row] for row, text in clashes.items() if text in given}}
    kept, widths = np.ones(len(seeds), np.bool_), np.diff(seeds.bounds)
    kept[list(clashes)] = False
    bounds = np.append(0, np.cumsum(widths[kept]))
    return Words.of(given) + Words(seeds.blob[np.repeat(kept, widths)], bounds, seeds.counts[kept])


class _Fit:
    """The pieces that are left, and their scores. The first `required` are never dropped."""

    def __init__(self, lattice: _kernel.Lattice, pieces: Words, required: int) -> None:
        self._lattice, self._required = lattice, required
        self.rows = np.arange(len(pieces))
        covered = np.maximum(pieces.counts * pieces.lengths().astype(np.float64), _RARE)
        self._score(np.log(covered / covered.sum()))

    def _score(self, scores: Floats) -> None:
        self.scores = scores
        self._lattice.score(scores)

    def _keep(self, merit: Floats, count: int) -> NDArray[np.bool_]:
        """Keeps the `count` pieces of most merit; of equals, the most likely."""
        merit = np.append(np.full(self._required, np.inf), merit[self._required :])
        kept = np.zeros(len(merit), np.bool_)
        kept[np.lexsort((-self.scores, -merit))[: max(count, self._required)]] = True
        self._lattice.keep(kept)
        self.rows, self.scores = self.rows[kept], self.scores[kept]
        return kept

    def estimate(self, *, fewest: int, rare: float = _RARE) -> None:
        """Passes of EM. Pieces that are expected less than `rare` times go, down to `fewest`."""
        for _ in range(_PASSES):
            expected = self._lattice.expected()
            common = self._required + int(np.count_nonzero(expected[self._required :] >= rare))
            if max(common, fewest) < len(expected):
                expected = expected[self._keep(expected, max(common, fewest))]
            expected = np.maximum(expected, _RARE)
            self._score(_digamma(expected) - _digamma(expected.sum(keepdims=True)))

    def prune(self, count: int) -> None:
        """Keeps the pieces whose uses would cost the most likelihood if their substitutes took
        them over."""
        used = self._lattice.used().astype(np.float64)
        rows = self._required + np.flatnonzero(used[self._required :])
        ids, bounds = self._lattice.substitutes(rows.astype(np.uint32))
        own, parts, total = used[rows], np.diff(bounds), used.sum()
        after = np.add.reduceat(np.log(used[ids] + np.repeat(own, parts)), bounds[:-1])
        after -= parts * np.log(total + own * (parts - 1))
        loss = np.full(len(used), -np.inf)
        loss[rows] = own * (np.log(own / total) - after)
        self._keep(loss, count)


def _digamma(x: Floats) -> Floats:
    """By its recurrence up to x + 6, and its asymptotic series from there."""
    far = x + 6
    series = np.log(far) - 1 / (2 * far) - 1 / (12 * far**2) + 1 / (120 * far**4)
    result: Floats = series - sum(1 / (x + step) for step in range(6))
    return result
