"""The Batch: the tokens of many texts in flat arrays, exactly as the kernel returns them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

__all__ = ["Batch"]


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Batch:
    """The tokens of several texts, end to end.

    Text `i` owns `bounds[i]:bounds[i + 1]` of `ids` and of `offsets`, which holds one (start, end)
    span a token, or is None unless the call asked for it. `batch[i]` is a view of one text's IDs.
    """

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    offsets: NDArray[np.int32] | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> NDArray[np.uint32]:
        return self.ids[self.bounds[:-1][row] : self.bounds[1:][row]]

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return (self.ids[start:end] for start, end in pairwise(self.bounds.tolist()))

    def __repr__(self) -> str:
        return f"Batch(texts={len(self)}, tokens={len(self.ids)})"

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The number of tokens in each text."""
        return np.diff(self.bounds)

    def tolist(self) -> list[list[int]]:
        """One list of IDs for each text."""
        return [row.tolist() for row in self]
