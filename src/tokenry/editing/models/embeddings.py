"""Carries a matrix with one row for each token over to an edited vocabulary.

A token that stays keeps its row exactly. A new one starts at the mean of the tokens that it
replaces: the row of Ġstatin is halfway between those of Ġstat and "in".
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tokenry.base.errors import InputError, InputTypeError
from tokenry.editing.vocabulary import Ids
from tokenry.spec import Spec


def rows_needed(spec: Spec) -> int:
    """The fewest rows that a model can have. Special tokens at the very end may have none.

    A model for text alone often keeps the tokenizer of its family, with a last token for images.
    """
    ids = {id for id, token in enumerate(spec.model.tokens) if token is not None}
    ids.update(token.id for token in spec.added_tokens)
    return max(ids - spec.special_ids, default=-1) + 1


@dataclass(frozen=True)
class RowMap:
    """Where each row of the new vocabulary comes from."""

    id_map: Ids
    size: int  # Of the new vocabulary.
    parts: Mapping[int, Sequence[int]]  # The old IDs that each new token replaces.

    @property
    def removes(self) -> bool:
        return bool((self.id_map < 0).any())

    @property
    def changes_ids(self) -> bool:
        return self.removes or self.size != len(self.id_map)

    def rows_after(self, rows: int) -> int:
        """How many rows a matrix that had `rows` needs.

        Many models have spare rows past their last token. Those stay, unless tokens were removed.
        """
        if not self.changes_ids:
            return rows
        return self.size if self.removes else max(self.size, rows)

    def remap(self, matrix: Any, rows: int) -> Any:
        """A matrix of the same type with so many `rows`, for the new IDs.

        Means are taken in 64 bits and rounded once. A token with no parts, or that had no row, gets
        the mean of all tokens. Whole numbers, such as the experts that a token is sent to, have no
        mean: there a token takes the row of its last part, or else of an arbitrary token.
        """
        is_tensor, had = _is_tensor(matrix), len(matrix)
        matrix = matrix.detach() if is_tensor else matrix
        # The old row to copy into each new one. Spare rows keep their distance from the end.
        sources = (np.arange(rows) + had - rows).clip(0)
        kept = np.flatnonzero((self.id_map >= 0) & (self.id_map < rows))
        sources[self.id_map[kept]] = kept.clip(max=had - 1)
        result = matrix[sources]

        @cache
        def mean(old: tuple[int, ...]) -> Any:
            some = matrix[list(old)] if old else matrix[: len(self.id_map)]
            return some.cpu().double().mean(0) if is_tensor else some.mean(0, dtype=np.float64)

        fresh = {**dict.fromkeys(self.id_map[kept[kept >= had]].tolist(), ()), **self.parts}
        for id, parts in fresh.items():
            old = tuple(part for part in parts if part < had)
            if id < rows and _is_floating(matrix):
                result[id] = mean(old)
            elif id < rows:
                result[id] = matrix[old[-1] if old else id % had]
        return result


def check(matrix: Any, needed: int) -> None:
    """Refuses a user's matrix that is not of floats, or has fewer than `needed` rows."""
    if not _is_tensor(matrix) and not isinstance(matrix, np.ndarray):
        raise InputTypeError(
            f"Embeddings are a NumPy array or a torch tensor, not {type(matrix).__name__}. "
            "For a torch layer, pass its .weight."
        )
    if not _is_floating(matrix):
        raise InputTypeError(
            f"Embeddings must be floating-point, not {matrix.dtype}. Edit before quantizing."
        )
    if matrix.ndim == 0 or len(matrix) < needed:
        raise InputError(
            f"The matrix has the shape {tuple(matrix.shape)}, but needs a row for each of the "
            f"original's {needed:,} tokens. Pass the embeddings of that tokenizer's model."
        )


def _is_tensor(matrix: Any) -> bool:
    # A caller with a tensor has imported torch already, so it need not be imported here.
    torch: Any = sys.modules.get("torch")
    return torch is not None and isinstance(matrix, torch.Tensor)


def _is_floating(matrix: Any) -> bool:
    # The name also finds bfloat16, which is not of NumPy's kind "f".
    return "float" in str(matrix.dtype)
