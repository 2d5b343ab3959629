"""A plan has two tables with a row for each ID, and these classes read them.

Both lay their rows end to end in one array of bytes, so that a stored plan loads without making an
object for each token. Row `i` is `blob[bounds[i]:bounds[i + 1]]`.

    ID      Spellings    DecodeTable
    262     Ġthe         " the"
    13      <0x0A>       "\\n"
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.compile.decode_steps import UNASSIGNED, Step, restore
from tokenry.compile.plan import Plan

if TYPE_CHECKING:
    from tokenry.compile.nodes import Denormalizing


class Spellings:
    """Each token as its vocabulary spells it. An ID with no token has an empty row."""

    def __init__(self, plan: Plan) -> None:
        self._blob, self._bounds = plan.arrays["token_blob"], plan.arrays["token_bounds"]
        self._flags = plan.arrays["decode_flags"]

    def get(self, id: int) -> str | None:
        """The token of one ID, or None if it has none."""
        if not 0 <= id < len(self._flags) or self._flags[id] & UNASSIGNED:
            return None
        start, end = self._bounds[id : id + 2]
        return self._blob[start:end].tobytes().decode()

    def of(self, ids: NDArray[Any]) -> list[str]:
        """The tokens of many IDs at once, with "" for one that has none."""
        # A template may insert an ID past the vocabulary. Clipped, its row is empty.
        edges = self._bounds.take(np.add.outer((0, 1), ids), mode="clip").tolist()
        blob = self._blob.data
        return [str(blob[start:end], "utf-8") for start, end in zip(*edges, strict=True)]

    def all(self) -> list[str | None]:
        """Every token, indexed by ID."""
        blob, gaps = self._blob.tobytes(), (self._flags & UNASSIGNED).tolist()
        rows = zip(pairwise(self._bounds.tolist()), gaps, strict=True)
        return [None if is_gap else blob[start:end].decode() for (start, end), is_gap in rows]

    @property
    def is_ordinary(self) -> NDArray[np.bool_]:
        """For each ID, whether it has a token that is not special."""
        mask: NDArray[np.bool_] = self._flags == 0
        return mask

    @property
    def is_assigned(self) -> NDArray[np.bool_]:
        """For each ID, whether it has a token."""
        mask: NDArray[np.bool_] = self._flags & UNASSIGNED == 0
        return mask

    @cached_property
    def byte_tokens(self) -> Mapping[int, int]:
        """The byte of each token such as `<0x0A>`, by its ID."""
        # Only the few rows of six bytes that start with "<" are made into strings.
        six = np.flatnonzero(np.diff(self._bounds) == len("<0x0A>"))
        likely = six[self._blob[self._bounds[six]] == ord("<")].tolist()
        values: dict[str | None, int] = {token: byte for byte, token in enumerate(BYTE_TOKENS)}
        return {id: values[token] for id in likely if (token := self.get(id)) in values}


class DecodeTable(NamedTuple):
    """The bytes that each token adds in the middle of a text, and what a table cannot say."""

    blob: NDArray[np.uint8]
    bounds: NDArray[np.uint32]
    flags: NDArray[np.uint8]  # 0, UNASSIGNED or SPECIAL.
    joiner: _kernel.Joiner  # Copies the rows of many IDs end to end.
    steps: list[Step]  # What is done to each token. The rows have been through them if `tabular`.
    after: list[Step]  # What is then done to the joined text.
    tabular: bool  # False if a token's bytes depend on its neighbours.
    denormalizer: "Denormalizing | None"  # What is done last of all.

    @classmethod
    def of(cls, plan: Plan) -> "DecodeTable":
        """The table that a plan holds."""
        meta, arrays = plan.meta["decoding"], plan.arrays
        return cls(
            arrays["decode_blob"],
            arrays["decode_bounds"],
            arrays["decode_flags"],
            _kernel.Joiner(arrays["decode_slots"], arrays["decode_blob"]),
            restore(meta["steps"]),
            restore(meta["after"]),
            meta["tabular"],
            meta["denormalizer"],
        )
