"""Lowers a model to the kernel's tables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.alphabet import ALPHABET
from tokenry.compile.plan import Node
from tokenry.errors import FormatError

NONE = 0xFFFFFFFF


class Lowered(NamedTuple):
    node: Node
    tokens: tuple[str | None, ...]  # What each symbol matches: None for a hidden one.


def takes_bytes(model: s.Model) -> bool:
    """Whether the model, behind the byte-level alphabet, is the same as one over raw bytes."""
    if not isinstance(model, s.BPE) or model.prefix or model.suffix or model.frozen or model.unused:
        return False
    drops = model.unk_id is None and not model.byte_fallback
    return drops or set(ALPHABET).issubset(model.tokens)


def lower(model: s.Model, control_ids: Sequence[int], *, on_bytes: bool) -> Lowered:
    """`control_ids` are the tokens that plain text must never give."""
    tokens = model.tokens
    if model.hidden:
        tokens = tuple(None if id in model.hidden else token for id, token in enumerate(tokens))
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
        return Lowered(node | _bpe(model, tokens, (blob, bounds, control), on_bytes), tokens)
    node["trie"] = _kernel.build_trie(blob, bounds, control)
    if isinstance(model, s.WordPiece):
        node |= {"op": "wordpiece", "prefix": model.prefix, "max_chars": model.max_chars}
    else:
        node |= _unigram(model) if isinstance(model, s.Unigram) else {"op": "wordlevel"}
    return Lowered(node, tokens)


def _byte_tokens(model: s.Model) -> NDArray[np.uint32]:
    if not getattr(model, "byte_fallback", False):
        return np.zeros(0, np.uint32)
    ids = dict(zip(model.tokens, range(len(model.tokens)), strict=True))
    return np.array([ids.get(f"<0x{byte:02X}>", NONE) for byte in range(256)], np.uint32)


def _bpe(
    model: s.BPE, tokens: tuple[str | None, ...], texts: tuple[NDArray[Any], ...], on_bytes: bool
) -> Node:
    if model.scores is None:
        ranks = np.arange(len(tokens))
    else:
        ranks = np.unique(-np.array(model.scores), return_inverse=True)[1]
    try:
        seed, tables = _kernel.build_bpe(
            *texts,
            tokens=model.tokens,
            merges=model.merges,
            ranks=ranks.astype(np.uint32),
            prefix=model.prefix,
            bytes=on_bytes,
            affixed=bool(model.prefix or model.suffix) or _merges_stand_ins(model),
            whole=model.ignore_merges,
            complete=False,
            undone=sorted(model.unused),
        )
    except _kernel.Failure as failure:
        if failure.args[0] != "bad merge" or model.merges is None:
            raise
        index = failure.args[1]
        left, right = model.merges[index]
        needed = (left, right, left + right[len(model.prefix) :])
        missing = next((token for token in needed if token not in model.tokens), right)
        raise FormatError(
            f"merge {index} ({left!r} + {right!r}) needs the token {missing!r}, which is not in "
            "the vocabulary. Add the token or remove the merge."
        ) from None
    return {
        "op": "bpe",
        "seed": seed,
        "bytes": on_bytes,
        "token_count": len(model.tokens),
        "late": model.late_unknown,
        "prefix": model.prefix,
        "suffix": model.suffix,
        "affixed": bool(model.prefix or model.suffix) or _merges_stand_ins(model),
        **tables,
    }


def _merges_stand_ins(model: s.BPE) -> bool:
    """Whether a merge may take the unknown token or a byte token, which do not spell their text."""
    if model.late_unknown or (model.unk_id is None and not model.byte_fallback):
        return False
    unknown = None if model.unk_id is None else model.tokens[model.unk_id]
    joined = "\0".join(filter(None, model.tokens))
    own_bytes = sum(len(token or "") == 6 and token[:3] == "<0x" for token in model.tokens if token)
    return bool(unknown and joined.count(unknown) > 1) or (
        model.byte_fallback and joined.count("<0x") > own_bytes
    )


def _unigram(model: s.Unigram) -> Node:
    scores = np.array(model.scores, np.float64)
    unknown = scores.min(initial=np.inf) - 10 if model.unk_score is None else model.unk_score
    unknown = float(unknown) if len(scores) else 0.0
    return {
        "op": "unigram",
        "scores": scores,
        "unknown_score": unknown,
        "extreme": max(float(np.abs(scores).max(initial=0)), abs(unknown)),
        "running": model.sums == "f32",
    }
