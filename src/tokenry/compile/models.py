"""Lowers a model to the kernel's tables.

A *symbol* is what a model works with: a token, under its ID, or a further character that BPE needs
on the way to one. Special tokens are flagged in the tables, so that one set of tables serves both
the calls that may give them and those in which plain text never must.
"""

from collections.abc import Sequence
from itertools import compress, count
from typing import Generic, NamedTuple, TypeGuard, TypeVar, assert_never, overload

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel, spec as s
from tokenry.base.alphabet import ALPHABET, BYTE_TOKENS
from tokenry.compile import bpe, nodes
from tokenry.compile.plan import NONE

_UNKNOWN_PENALTY = 10  # By default, unknown text scores this much below a Unigram's worst token.

Node = TypeVar("Node", bound=nodes.Model, covariant=True)


class LoweredAs(NamedTuple, Generic[Node]):
    """A model's node, with what the proofs need to know beside it."""

    node: Node
    tokens: tuple[str | None, ...]  # What each symbol matches: None for a hidden one.
    special_ids: Sequence[int]


Lowered = LoweredAs[nodes.Model]


def takes_bytes(model: s.Model) -> bool:
    """Whether the model, behind the byte-level alphabet, is the same as one over raw bytes."""
    if not isinstance(model, s.BPE) or model.prefix or model.suffix or model.frozen or model.unused:
        return False
    # The two could differ only in what stands in for a byte that has no token.
    drops = model.unk_id is None and not model.byte_fallback
    return drops or set(ALPHABET).issubset(model.tokens)


def is_on_bytes(node: nodes.Model) -> TypeGuard[nodes.BPE]:
    """Whether the model was lowered to take raw bytes."""
    return node["op"] == "bpe" and node["bytes"]


def byte_symbols(node: nodes.BPE) -> NDArray[np.uint32]:
    """The symbol of each byte, or NONE, for a model that takes raw bytes."""
    return node["first_symbols"].view(np.uint32)


@overload
def lower(
    model: s.BPE, special_ids: Sequence[int], *, on_bytes: bool, pruning: bool = True
) -> LoweredAs[nodes.BPE]: ...
@overload
def lower(
    model: s.Model, special_ids: Sequence[int], *, on_bytes: bool, pruning: bool = True
) -> Lowered: ...
def lower(
    model: s.Model, special_ids: Sequence[int], *, on_bytes: bool, pruning: bool = True
) -> Lowered:
    """The model as the kernel runs it. `on_bytes` needs `takes_bytes(model)`."""
    tokens = model.tokens
    if hidden := model.hidden | _never_looked_up(model):
        tokens = tuple(None if id in hidden else token for id, token in enumerate(tokens))
    if isinstance(model, s.BPE) and model.late_unknown and model.merges is None and not on_bytes:
        tokens += tuple(piece for piece, _ in model.unlisted)
        # A character that is no token can still merge into one, so it needs a symbol.
        tokens += tuple(sorted(set("".join(filter(None, tokens))).difference(tokens)))
    elif isinstance(model, s.Unigram) and model.unlisted:
        listed = set(tokens)  # An edit may have given one of them an ID.
        tokens += tuple(None if piece in listed else piece for piece, _ in model.unlisted)
    special = np.zeros(len(tokens), np.bool_)
    special[[id for id in special_ids if id < len(model.tokens)]] = True
    symbols = bpe.Symbols(*_kernel.flatten(tokens, ALPHABET if on_bytes else None), special)

    node: nodes.Model
    match model:
        case s.BPE():
            unknowns = _unknowns(model, fuse=model.fuse_unk)
            node = bpe.lower(model, symbols, unknowns, on_bytes=on_bytes, pruning=pruning)
        case s.Unigram():
            node = _unigram(model, _kernel.build_trie(*symbols), pruning)
        case s.WordPiece():
            node = nodes.WordPiece(
                op="wordpiece",
                trie=_kernel.build_trie(*symbols),
                prefix=model.prefix,
                max_chars=model.max_chars,
                **_unknowns(model),
            )
        case s.WordLevel():
            unknowns = _unknowns(model, fuse=model.fuse_unk)
            node = nodes.WordLevel(op="wordlevel", trie=_kernel.build_trie(*symbols), **unknowns)
        case _:
            assert_never(model)
    return LoweredAs(node, tokens, special_ids)


def _never_looked_up(model: s.Model) -> frozenset[int]:
    """The frozen tokens that only the lookup of a whole piece could find.

    They are cut out before it, so it never does. Hiding them may leave that lookup with nothing to
    find, which `proofs.joins` needs.
    """
    if not (isinstance(model, s.BPE) and model.frozen and model.ignore_merges and model.merges):
        return frozenset()
    merged = {token for left, right in model.merges for token in (left, right, left + right)}
    return frozenset(id for id in model.frozen if model.tokens[id] not in merged)


def _unknowns(model: s.Model, *, fuse: bool = False) -> nodes.Unknowns:
    fallback = []
    if model.byte_fallback:
        places = compress(count(), map(frozenset(BYTE_TOKENS).__contains__, model.tokens))
        ids = {model.tokens[id]: id for id in places}
        fallback = [ids.get(token, NONE) for token in BYTE_TOKENS]
    return {"unknown": model.unk_id, "fuse": fuse, "fallback": np.array(fallback, np.uint32)}


def _unigram(model: s.Unigram, trie: nodes.Packed, pruning: bool) -> nodes.Unigram:
    scores = np.array((*model.scores, *(score for _, score in model.unlisted)), np.float64)
    default = scores.min(initial=np.inf) - _UNKNOWN_PENALTY
    unknown = float(default if model.unk_score is None else model.unk_score) if len(scores) else 0.0
    return {
        "op": "unigram",
        "trie": trie,
        "scores": scores,
        "listed": len(model.tokens),
        "unknown_score": unknown,
        "extreme": max(float(np.abs(scores).max(initial=0)), abs(unknown)),
        "running": model.sums == "f32" and pruning,
        **_unknowns(model),
    }
