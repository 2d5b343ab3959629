"""Carries a matrix with one row for each token over to an edited vocabulary.

A token that stays keeps its row exactly. A new one starts at the mean of the tokens that it
replaces: the row of Ġstatin is halfway between those of Ġstat and "in".
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tokenry.base.errors import InputError, InputTypeError
from tokenry.editing.vocabulary import Ids


def rows_after(rows: int, id_map: Ids, size: int) -> int:
    """How many rows a matrix that had `rows` needs for the new vocabulary of `size`.

    Many models have spare rows past their last token. Those stay, unless tokens were removed.
    """
    return size if (id_map < 0).any() else max(size, rows)


def remap(matrix: Any, id_map: Ids, size: int, parts: Mapping[int, Sequence[int]]) -> Any:
    """The matrix for the new IDs, of the same type. `parts` has the old IDs of each new token.

    Means are taken in 64 bits and rounded once. A token with no parts gets the mean of all tokens.
    """
    # A caller with a tensor has imported torch already, so it need not be imported here.
    torch: Any = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(matrix, torch.Tensor)
    if not is_tensor and not isinstance(matrix, np.ndarray):
        raise InputTypeError(
            f"Embeddings are a NumPy array or a torch tensor, not {type(matrix).__name__}. "
            "For a torch layer, pass its .weight."
        )
    # The name also finds bfloat16, which is not of NumPy's kind "f".
    if not (matrix.is_floating_point() if is_tensor else "float" in matrix.dtype.name):
        raise InputTypeError(
            f"Embeddings must be floating-point, not {matrix.dtype}. Edit before quantizing."
        )
    if matrix.ndim == 0 or len(matrix) < len(id_map):
        raise InputError(
            f"The matrix has the shape {tuple(matrix.shape)}, but needs a row for each of the "
            f"original's {len(id_map):,} tokens. Pass the embeddings of that tokenizer's model."
        )

    # The old row to copy into each new one. Those of new tokens are overwritten below.
    sources = np.minimum(np.arange(rows_after(len(matrix), id_map, size)), len(matrix) - 1)
    kept = np.flatnonzero(id_map >= 0)
    sources[id_map[kept]] = kept
    matrix = matrix.detach() if is_tensor else matrix
    result = matrix[sources]
    for id, old in parts.items():
        rows = matrix[list(old)] if old else matrix[: len(id_map)]
        result[id] = rows.cpu().double().mean(0) if is_tensor else rows.astype(np.float64).mean(0)
    return result
