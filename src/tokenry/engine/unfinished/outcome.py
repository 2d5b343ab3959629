"""An Outcome is what all continuations share: the IDs that they begin with, and the next one."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenry.compile.charsets import Mask

Numbers = NDArray[np.uint32]


class Outcome(NamedTuple):
    """Every encoding starts with `ids`, and then ends or has an ID that `following` marks."""

    ids: Numbers
    following: Mask

    @classmethod
    def of(cls, ids: ArrayLike, following: ArrayLike, size: int) -> "Outcome":
        """The outcome with these IDs to follow, in a vocabulary of `size`."""
        mask = np.zeros(size, np.bool_)
        mask[np.asarray(following, np.intp)] = True
        return cls(np.asarray(ids, np.uint32), mask)

    @classmethod
    def then_any(cls, ids: ArrayLike, size: int) -> "Outcome":
        """The outcome in which any ID may follow."""
        return cls(np.asarray(ids, np.uint32), np.ones(size, np.bool_))

    def after(self, *earlier: Numbers) -> "Outcome":
        """The outcome with more IDs in front."""
        return Outcome(np.concatenate([*earlier, self.ids]), self.following)

    def until(self, count: int) -> "Outcome":
        """The outcome with only its first `count` IDs."""
        if count == len(self.ids):
            return self
        return Outcome.of(self.ids[:count], self.ids[count : count + 1], len(self.following))


def either(cases: Iterable[Outcome]) -> Outcome:
    """What holds whichever of the cases comes about."""
    return reduce(_shared, cases)


def _shared(one: Outcome, other: Outcome) -> Outcome:
    count = min(len(one.ids), len(other.ids))
    if len(differing := np.flatnonzero(one.ids[:count] != other.ids[:count])):
        count = int(differing[0])
    return Outcome(one.ids[:count], one.until(count).following | other.until(count).following)
