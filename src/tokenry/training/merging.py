"""The loop that BPE, WordPiece and the superword trainers share: merge the best pair, and again.

Overlapping pairs count, ties go to the lowest left ID and then the lowest right one, and a joined
string that already has an ID keeps it.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.progress import progress
from tokenry.engine import failures
from tokenry.spec import MAX_ID

APART = (1 << 31) - 1
"""A symbol that joins nothing."""

StopReason = Literal["vocab_size", "min_frequency", "corpus"]
Allow = Callable[[str, str], bool]


class Sequences(NamedTuple):
    """Counted sequences of IDs. Sequence `i` is `ids[bounds[i]:bounds[i + 1]]`."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    counts: NDArray[np.uint64]


class Pair(NamedTuple):
    left: int
    right: int
    frequency: int


class Merging:
    """Sequences, and the tokens that their symbols stand for, while pairs are merged."""

    def __init__(
        self,
        start: "_kernel.Start",
        tokens: Sequence[str | None],
        *,
        min_frequency: int,
        prefix: str = "",
        allow: Allow | None = None,
        by_likelihood: bool = False,
        reversible: bool = False,
    ) -> None:
        """`reversible` lets tokens be broken up again."""
        self.tokens = [token or "" for token in tokens]
        self.ids = {token: id for id, token in enumerate(self.tokens)}
        self._prefix, self._allow = prefix, allow
        with failures.of_counting():
            self.merger = _kernel.Merger(
                start,
                least=min_frequency,
                by_likelihood=by_likelihood,
                reversible=reversible,
            )

    def best(self) -> Pair | None:
        while found := self.merger.best():
            left, right, _ = found
            if self._allow is None or self._allow(self.tokens[left], self.tokens[right]):
                return Pair._make(found)
            self.merger.ban(left, right)
        return None

    def merge(self, pair: Pair) -> int:
        """The ID of the result."""
        token = self.tokens[pair.left] + self.tokens[pair.right].removeprefix(self._prefix)
        id = self.ids.setdefault(token, len(self.tokens))
        if id == len(self.tokens):
            self.tokens.append(token)
        self.merger.merge(pair.left, pair.right, id)
        return id

    def texts(self, pair: Pair) -> tuple[str, str]:
        return self.tokens[pair.left], self.tokens[pair.right]

    def why_none(self, min_frequency: int) -> StopReason:
        """Why there is no best pair."""
        _, has_pairs = self.merger.wholes()
        return "min_frequency" if has_pairs and min_frequency > 1 else "corpus"


@dataclass(frozen=True)
class Learned:
    tokens: list[str | None]  # Those that were given, then the new ones.
    merges: list[tuple[str, str]]
    counts: list[int]  # Of each merge.
    sizes: list[int]  # Of the vocabulary, before each merge.
    stopped_by: StopReason

    def cut(self, size: int | None) -> "Learned":
        """What the run would have given with a smaller size."""
        if size is None or size > len(self.tokens):
            return self
        end = bisect_left(self.sizes, size)
        return Learned(
            self.tokens[:size], self.merges[:end], self.counts[:end], self.sizes[:end], "vocab_size"
        )


def learn_merges(
    start: "_kernel.Start",
    tokens: Sequence[str | None],
    *,
    size: int | None,
    min_frequency: int = 2,
    prefix: str = "",
    allow: Allow | None = None,
    by_likelihood: bool = False,
    show: bool = True,
) -> Learned:
    """Merges until there are `size` tokens. A pair that `allow` refuses is passed over."""
    merging = Merging(
        start,
        tokens,
        min_frequency=min_frequency,
        prefix=prefix,
        allow=allow,
        by_likelihood=by_likelihood,
    )
    merges, counts, sizes = [], [], []
    stopped_by: StopReason = "vocab_size"
    with progress("Merging", unit="tokens", wanted=show) as report:
        while (reached := len(merging.tokens)) < (MAX_ID + 1 if size is None else size):
            if (pair := merging.best()) is None:
                stopped_by = merging.why_none(min_frequency)
                break
            merging.merge(pair)
            merges.append(merging.texts(pair))
            counts.append(pair.frequency)
            sizes.append(reached)
            report(reached, size)
    return Learned([*tokens, *merging.tokens[len(tokens) :]], merges, counts, sizes, stopped_by)
