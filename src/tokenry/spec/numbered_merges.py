"""Merges as rows of IDs, which stand in for a BPE's pairs of strings on the way to a plan.

A file may list half a million merges. A tuple for each would take longer to make, read and free
than all the rest of a first load, and the kernel wants their IDs in the end anyway.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class NumberedMerges(Sequence[Any]):
    """A row of `ids` has a merge's two parts and their concatenation, as places in `tokens`."""

    def __init__(self, tokens: tuple[str | None, ...], ids: NDArray[np.uint32]) -> None:
        self.tokens, self.ids = tokens, ids

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Any]:
        left, right = (map(self.tokens.__getitem__, self.ids[:, at].tolist()) for at in (0, 1))
        return zip(left, right, strict=True)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return tuple(NumberedMerges(self.tokens, self.ids[index]))
        return tuple(self.tokens[id] for id in self.ids[index, :2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))
