"""Lowers BPE's merges, and its deletions, supermerges and residues, to the kernel's tables."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.errors import FormatError
from tokenry.compile.plan import NONE, Node
from tokenry.spec import BPE

_CONTROL = 1 << 31  # Set in the rank of a merge that gives a control token.


def lower(model: BPE, texts: tuple[NDArray[Any], ...], *, on_bytes: bool, pruning: bool) -> Node:
    """`texts` are the symbols' bytes, their bounds, and whether each is a control token."""
    control = texts[2]
    affixed = bool(model.prefix or model.suffix) or _merges_stand_ins(model)
    if (model.residues or model.deletions) and (
        affixed or (model.late_unknown and model.deletions)
    ):
        raise FormatError("residues and deletions need a BPE whose tokens spell just their text.")
    if model.residues and model.deletions:
        raise FormatError("a BPE can have residues or deletions, but not both.")
    if any(len(model.tokens[id] or "") < 2 for id in model.residues):
        raise FormatError("a base symbol cannot be a residue.")
    if model.scores is None:
        ranks = np.arange(len(control))
    else:
        ranks = np.unique(-np.array(model.scores), return_inverse=True)[1]
    try:
        tables = _kernel.build_bpe(
            *texts,
            tokens=model.tokens,
            merges=() if model.deletions else model.merges,
            ranks=ranks.astype(np.uint32),
            prefix=model.prefix,
            bytes=on_bytes,
            affixed=affixed,
            whole=model.ignore_merges,
            complete=not pruning or bool(model.deletions),
            undone=sorted(model.unused | model.residues),
            rejoin=bool(model.residues),
        )
    except _kernel.Failure as failure:
        if failure.args[0] != "bad merge" or model.merges is None:
            raise
        raise _lacking(model, "merge", failure.args[1], model.merges) from None
    return {
        "op": "bpe",
        "bytes": on_bytes,
        "token_count": len(model.tokens),
        "late": model.late_unknown,
        "prefix": model.prefix,
        "suffix": model.suffix,
        "affixed": affixed,
        "events": _events(model, control) if model.deletions else None,
        "supermerges": _supermerges(model, control) if model.supermerges else None,
        "resumes": False,
        **tables,
    }


def _lacking(model: BPE, kind: str, index: int, merges: tuple[tuple[str, str], ...]) -> FormatError:
    left, right = merges[index]
    needed = (left, right, left + right[len(model.prefix) :])
    missing = next((token for token in needed if token not in model.tokens), right)
    return FormatError(
        f"{kind} {index} ({left!r} + {right!r}) needs the token {missing!r}, which is not in "
        f"the vocabulary. Add the token or remove the {kind}."
    )


def _merges_stand_ins(model: BPE) -> bool:
    """Whether a merge may take the unknown token or a byte token, which do not spell their text."""
    if model.late_unknown or (model.unk_id is None and not model.byte_fallback):
        return False
    unknown = None if model.unk_id is None else model.tokens[model.unk_id]
    joined = "\0".join(filter(None, model.tokens))
    in_longer = re.search("<0x(?:(?<=[^\0]<0x)|..>[^\0])", joined) if model.byte_fallback else None
    return bool(unknown and joined.count(unknown) > 1) or bool(in_longer)


def _ids(tokens: Iterable[str | None]) -> dict[str, int]:
    return {token: id for id, token in enumerate(tokens) if token is not None}


def _row(
    ids: Mapping[str, int], pair: tuple[str, str], rank: int, control: NDArray[np.bool_]
) -> tuple[int, int, int, int]:
    result = ids[pair[0] + pair[1]]
    barred = result < len(control) and bool(control[result])
    return ids[pair[0]], ids[pair[1]], rank | _CONTROL * barred, result


def _supermerges(model: BPE, control: NDArray[np.bool_]) -> Node:
    ids, rows = _ids(model.tokens), {}
    for rank, pair in reversed(list(enumerate(model.supermerges))):
        try:
            rows[pair] = _row(ids, pair, rank, control)
        except KeyError:
            raise _lacking(model, "supermerge", rank, model.supermerges) from None
    return _kernel.build_pairs(np.array(list(rows.values()), np.uint32))


def _events(model: BPE, control: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Rows of left, right, number and result, sorted by pair and then by number."""
    merges = model.merges or ()
    ids, size = _ids(model.tokens), len(model.tokens)
    deleted: dict[int, list[str]] = {}
    for index, token in model.deletions:
        if not 0 <= index < len(merges) or len(token) < 2:
            raise FormatError(f"the deletion of {token!r} after merge {index} cannot happen.")
        deleted.setdefault(index, []).append(token)
        ids.setdefault(token, size + len(ids))  # A symbol that is no token.
    rows: list[tuple[int, int, int, int]] = []
    formed = {}
    for index, pair in enumerate(merges):
        try:
            rows.append(_row(ids, pair, len(rows), control))
        except KeyError:
            raise _lacking(model, "merge", index, merges) from None
        formed[rows[-1][3]] = index
        for token in deleted.get(index, ()):
            rows.append((ids[token], NONE, len(rows), NONE))
            formed.pop(ids[token], None)
    if left_over := [index for symbol, index in formed.items() if symbol >= size]:
        raise _lacking(model, "merge", left_over[0], merges)
    table: NDArray[np.uint32] = np.array(rows, np.uint32)
    return np.asarray(table[np.lexsort((table[:, 1], table[:, 0]))])
