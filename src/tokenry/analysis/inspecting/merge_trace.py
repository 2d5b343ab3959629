"""Replays BPE on one piece, keeping each merge. The kernel keeps only the result.

The piece starts as one symbol for each character. The neighbours with the lowest rank merge, the
leftmost first, until no pair can:

    l o w e r   ->   l o w er   ->   lo w er   ->   low er

This is a second implementation of `spec.BPE`, and is used only for display. It must end in the
kernel's tokens, except where a model has deletions, supermerges or residues.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.spec import BPE


@dataclass(frozen=True)
class Merge:
    """One step, in which two neighbouring symbols become one."""

    rank: int  # Its place in the merge list; without one, its result's ID or place by score.
    left: str
    right: str
    result: str


@dataclass(frozen=True)
class MergedPiece:
    """A piece with its merges, in the order in which they happened."""

    piece: str
    whole: bool  # Found in the vocabulary as it is, so nothing was merged.
    merges: list[Merge]
    symbols: list[str]  # The tokens that it ends as.


class MergeTracer:
    """The tables of one BPE model, for replaying any number of pieces."""

    def __init__(self, model: BPE, excluded: Collection[int] = ()) -> None:
        """The model never gives the IDs in `excluded`."""
        self._model = model
        self._unknown = None if model.unk_id is None else model.tokens[model.unk_id]
        hidden = model.hidden.union(excluded)
        self._ids = {t: id for id, t in enumerate(model.tokens) if t and id not in hidden}
        # What merging can form, with its score. An unlisted piece has one, though it has no ID.
        scores = model.scores or ()
        self._scores = {t: scores[id] for t, id in self._ids.items() if scores} | dict(
            model.unlisted
        )
        self._listed = {pair: rank for rank, pair in enumerate(model.merges or ())}
        # In a model with scores, a token's rank is its place in this list.
        self._costs = sorted(-score for score in self._scores.values())
        frozen = filter(None, (model.tokens[id] for id in model.frozen))
        # A dict serves as an ordered set: the longest frozen token is tried first.
        self._frozen = dict.fromkeys(sorted(frozen, key=len, reverse=True))

    def trace(self, piece: str) -> MergedPiece:
        """The merges of a piece, which is spelled as the vocabulary is."""
        if self._model.ignore_merges and piece in self._ids:
            return MergedPiece(piece, True, [], [piece])
        symbols = list(self._first_symbols(piece))
        if not self._model.late_unknown:
            symbols = self._as_tokens(symbols)
        # `ranks[at]` is that of the pair that starts at `at`. A merge changes only two of them.
        ranks = [self._rank(symbols, at) for at in range(len(symbols))]
        merges = []
        while (best := min(ranks, default=math.inf)) < math.inf:
            at = ranks.index(best)
            left, right = symbols[at : at + 2]
            merges.append(Merge(int(best), left, right, self._join(left, right)))
            symbols[at : at + 2] = [merges[-1].result]
            ranks[at : at + 2] = [self._rank(symbols, at)]
            if at:
                ranks[at - 1] = self._rank(symbols, at - 1)
        if self._model.late_unknown:
            halves = {merge.result: (merge.left, merge.right) for merge in merges}
            symbols = self._as_tokens(
                [part for each in symbols for part in self._split_unused(each, halves)]
            )
        return MergedPiece(piece, False, merges, symbols)

    def _first_symbols(self, piece: str) -> Iterator[str]:
        """The characters and frozen tokens of a piece, with the model's prefix and suffix."""
        model = self._model
        at = 0
        while at < len(piece):
            text = next((token for token in self._frozen if piece.startswith(token, at)), piece[at])
            yield model.prefix * (at > 0) + text + model.suffix * (at + len(text) == len(piece))
            at += len(text)

    def _split_unused(self, symbol: str, halves: dict[str, tuple[str, str]]) -> list[str]:
        """The symbol or, if it serves only as a step, the ones that made it."""
        if symbol in halves and self._ids.get(symbol) in self._model.unused:
            return [part for half in halves[symbol] for part in self._split_unused(half, halves)]
        return [symbol]

    def _as_tokens(self, found: list[str]) -> list[str]:
        """The symbols, with bytes or the unknown token for each that is no token."""
        model, unknown = self._model, self._unknown
        symbols: list[str] = []
        for symbol in found:
            if symbol in self._ids:
                symbols.append(symbol)
            elif model.byte_fallback:
                symbols += (BYTE_TOKENS[byte] for byte in symbol.encode())
            elif unknown and not (model.fuse_unk and symbols[-1:] == [unknown]):
                symbols.append(unknown)
        return symbols

    def _join(self, left: str, right: str) -> str:
        return left + right.removeprefix(self._model.prefix)

    def _rank(self, symbols: list[str], at: int) -> float:
        """The rank of the pair that starts at `at`, or infinity if it cannot merge."""
        if at + 1 == len(symbols):
            return math.inf
        left, right = symbols[at : at + 2]
        if left in self._frozen or right in self._frozen:
            return math.inf
        if (joined := self._join(left, right)) not in self._ids and joined not in self._scores:
            return math.inf
        if self._model.merges is not None:
            return self._listed.get((left, right), math.inf)
        return (
            bisect_left(self._costs, -self._scores[joined]) if self._scores else self._ids[joined]
        )
