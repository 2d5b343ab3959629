"""Lowers BPE's merges, and its deletions, supermerges and residues, to the kernel's tables.

The kernel builds the tables of ordinary merges, of which there may be a million. If one names a
token that the vocabulary lacks, its failure passes up to `engine.failures`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.errors import FormatError
from tokenry.compile import nodes
from tokenry.compile.checks import missing_token
from tokenry.compile.plan import NONE
from tokenry.spec import BPE
from tokenry.spec.numbered_merges import NumberedMerges

_GIVES_SPECIAL = 1 << 31  # Set in the rank of a merge whose result is a special token.
# Among tokens joined by NUL: a byte token with more text before it, or after it.
_BYTE_TOKEN_IN_LONGER = "<0x(?:(?<=[^\0]<0x)|..>[^\0])"


class Symbols(NamedTuple):
    """A model's symbols, as the kernel's builders take them."""

    blob: NDArray[np.uint8]  # Their bytes, end to end.
    bounds: NDArray[np.uint32]
    special: NDArray[np.bool_]


def lower(
    model: BPE, symbols: Symbols, unknowns: nodes.Unknowns, *, on_bytes: bool, pruning: bool
) -> nodes.BPE:
    """The model's node. With `pruning`, merges that can never happen are left out."""
    affixed = bool(model.prefix or model.suffix) or _merges_stand_ins(model)
    if (model.residues or model.deletions) and (
        affixed or (model.late_unknown and model.deletions)
    ):
        raise FormatError("residues and deletions need a BPE whose tokens spell just their text.")
    if model.residues and model.deletions:
        raise FormatError("a BPE can have residues or deletions, but not both.")
    if any(len(model.tokens[id] or "") < 2 for id in model.residues):
        raise FormatError("a base symbol cannot be a residue.")
    # Without listed merges, a pair ranks by its result: by ID, or by score with ties kept equal.
    if model.scores is None:
        ranks = np.arange(len(symbols.special))
    else:
        scores = (*model.scores, *(score for _, score in model.unlisted))
        ranks = np.unique(-np.array(scores), return_inverse=True)[1]
    tables = _kernel.build_bpe(
        *symbols,
        tokens=model.tokens,
        merges=() if model.deletions else _merges(model),  # With deletions, they are "events".
        ranks=ranks.astype(np.uint32),
        prefix=model.prefix,
        bytes=on_bytes,
        affixed=affixed,
        whole=model.ignore_merges,
        complete=not pruning or bool(model.deletions),
        undone=sorted(model.unused | model.residues),
        rejoin=bool(model.residues),
    )
    return {
        "op": "bpe",
        "bytes": on_bytes,
        "token_count": len(model.tokens),
        "late": model.late_unknown,
        "prefix": model.prefix,
        "suffix": model.suffix,
        "affixed": affixed,
        "events": _events(model, symbols.special) if model.deletions else None,
        "supermerges": _supermerges(model, symbols.special) if model.supermerges else None,
        "resumes": False,
        **unknowns,
        **cast(nodes.BuiltTables, tables),
    }


def _merges(model: BPE) -> object:
    """The listed merges: by their IDs if those are known and still hold, and else as they are."""
    merges: object = model.merges
    if not isinstance(merges, NumberedMerges):
        return merges
    return merges.ids if merges.tokens is model.tokens and not model.prefix else tuple(merges)


def _merges_stand_ins(model: BPE) -> bool:
    """Whether a merge may take the unknown token or a byte token, which do not spell their text."""
    if model.late_unknown or (model.unk_id is None and not model.byte_fallback):
        return False
    unknown = None if model.unk_id is None else model.tokens[model.unk_id]
    joined = "\0".join(filter(None, model.tokens))
    in_longer = model.byte_fallback and re.search(_BYTE_TOKEN_IN_LONGER, joined)
    return bool(unknown and joined.count(unknown) > 1) or bool(in_longer)


def _ids(tokens: Iterable[str | None]) -> dict[str, int]:
    return {token: id for id, token in enumerate(tokens) if token is not None}


def _row(
    ids: Mapping[str, int], pair: tuple[str, str], rank: int, special: NDArray[np.bool_]
) -> tuple[int, int, int, int]:
    """A merge as left, right, rank and result. A token that `ids` lacks raises KeyError."""
    result = ids[pair[0] + pair[1]]
    is_special = result < len(special) and special[result]
    return ids[pair[0]], ids[pair[1]], rank | _GIVES_SPECIAL if is_special else rank, result


def _supermerges(model: BPE, special: NDArray[np.bool_]) -> nodes.MergeTable:
    ids, rows = _ids(model.tokens), {}
    # Backwards, so that a pair that is listed twice keeps its earliest rank.
    for rank, pair in reversed(list(enumerate(model.supermerges))):
        try:
            rows[pair] = _row(ids, pair, rank, special)
        except KeyError:
            raise missing_token(model, rank, is_supermerge=True) from None
    return cast(nodes.MergeTable, _kernel.build_pairs(np.array(list(rows.values()), np.uint32)))


def _events(model: BPE, special: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """The merges and deletions as one history, sorted by pair and then by turn.

    A row holds left, right, turn and result. A deletion has its token on the left, and NONE for
    right and result.
    """
    merges = model.merges or ()
    ids, size = _ids(model.tokens), len(model.tokens)
    deleted: dict[int, list[str]] = {}
    for index, token in model.deletions:
        if not 0 <= index < len(merges) or len(token) < 2:
            raise FormatError(f"the deletion of {token!r} after merge {index} cannot happen.")
        deleted.setdefault(index, []).append(token)
        ids.setdefault(token, size + len(ids))  # A symbol that is no token.
    rows: list[tuple[int, int, int, int]] = []
    formed = {}  # The merge that formed each symbol that has not been deleted since.
    for index, pair in enumerate(merges):
        try:
            rows.append(_row(ids, pair, len(rows), special))
        except KeyError:
            raise missing_token(model, index) from None
        formed[rows[-1][3]] = index
        for token in deleted.get(index, ()):
            rows.append((ids[token], NONE, len(rows), NONE))
            formed.pop(ids[token], None)
    # A symbol that is no token must end up deleted, or it could be given.
    if left_over := [index for symbol, index in formed.items() if symbol >= size]:
        raise missing_token(model, left_over[0])
    table: NDArray[np.uint32] = np.array(rows, np.uint32)
    return np.asarray(table[np.lexsort((table[:, 1], table[:, 0]))])
