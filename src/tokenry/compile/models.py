"""Lowers a model to the kernel's tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import bpe
from tokenry.compile.plan import NONE, Node


class Lowered(NamedTuple):
    node: Node
    tokens: tuple[str | None, ...]  # What each symbol matches: None for a hidden one.
    control_ids: Sequence[int]


def takes_bytes(model: s.Model) -> bool:
    """Whether the model, behind the byte-level alphabet, is the same as one over raw bytes."""
    if not isinstance(model, s.BPE) or model.prefix or model.suffix or model.frozen or model.unused:
        return False
    drops = model.unk_id is None and not model.byte_fallback
    return drops or set(ALPHABET).issubset(model.tokens)


def lower(
    model: s.Model, control_ids: Sequence[int], *, on_bytes: bool, pruning: bool = True
) -> Lowered:
    """`control_ids` are the tokens that plain text must never give."""
    tokens = model.tokens
    if hidden := model.hidden | _never_looked_up(model):
        tokens = tuple(None if id in hidden else token for id, token in enumerate(tokens))
    if isinstance(model, s.BPE) and model.late_unknown and model.merges is None and not on_bytes:
        # A character that is no token can still merge into one, so it needs a symbol.
        tokens += tuple(sorted(set("".join(filter(None, tokens))).difference(tokens)))
    blob, bounds = _kernel.flatten(tokens, ALPHABET if on_bytes else None)
    control = np.zeros(len(tokens), np.bool_)
    control[[id for id in control_ids if id < len(model.tokens)]] = True

    node: Node = {
        "unknown": model.unk_id,
        "fuse": getattr(model, "fuse_unk", False),
        "fallback": _byte_tokens(model),
    }
    if isinstance(model, s.BPE):
        tables = bpe.lower(model, (blob, bounds, control), on_bytes=on_bytes, pruning=pruning)
        return Lowered(node | tables, tokens, control_ids)
    node["trie"] = _kernel.build_trie(blob, bounds, control)
    if isinstance(model, s.WordPiece):
        node |= {"op": "wordpiece", "prefix": model.prefix, "max_chars": model.max_chars}
    else:
        node |= _unigram(model, pruning) if isinstance(model, s.Unigram) else {"op": "wordlevel"}
    return Lowered(node, tokens, control_ids)


def _never_looked_up(model: s.Model) -> frozenset[int]:
    """Frozen tokens are cut out first. Those that only a whole-piece lookup could find are idle."""
    if not (isinstance(model, s.BPE) and model.frozen and model.ignore_merges and model.merges):
        return frozenset()
    merged = {token for left, right in model.merges for token in (left, right, left + right)}
    return frozenset(id for id in model.frozen if model.tokens[id] not in merged)


def _byte_tokens(model: s.Model) -> NDArray[np.uint32]:
    if not model.byte_fallback:
        return np.zeros(0, np.uint32)
    ids = {token: id for id, token in enumerate(model.tokens) if token and token[:3] == "<0x"}
    return np.array([ids.get(f"<0x{byte:02X}>", NONE) for byte in range(256)], np.uint32)


def _unigram(model: s.Unigram, pruning: bool) -> Node:
    scores = np.array(model.scores, np.float64)
    unknown = scores.min(initial=np.inf) - 10 if model.unk_score is None else model.unk_score
    unknown = float(unknown) if len(scores) else 0.0
    return {
        "op": "unigram",
        "scores": scores,
        "unknown_score": unknown,
        "extreme": max(float(np.abs(scores).max(initial=0)), abs(unknown)),
        "running": model.sums == "f32" and pruning,
    }
