"""Proves that a tokenizer gives back every text, so that its loss need not be measured.

It holds if nothing rewrites or removes text before the bytes are spelled, every byte has a token,
and decoding only undoes the spelling. GPT-2 passes. SmolLM2, which lacks 21 bytes, does not.
"""

from collections.abc import Sequence

from tokenry import spec as s
from tokenry.compile import nodes
from tokenry.compile.models import byte_symbols, is_on_bytes
from tokenry.compile.plan import NONE

# UTF-8 has no use for the other bytes.
_TEXT_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]


def holds(spec: s.Spec, steps: Sequence[nodes.Step], model: nodes.Model) -> bool:
    """Whether every text comes back. `steps` and `model` are the lowered ones."""
    return (
        is_on_bytes(model)
        and spec.decoders == (s.ByteLevelDecoder(),)
        and NONE not in byte_symbols(model)[_TEXT_BYTES]
        and all(_comes_back(token, spec.model) for token in spec.added_tokens)
        and all(map(_only_cuts, steps))
    )


def _comes_back(token: s.AddedToken, model: s.Model) -> bool:
    """Whether an added token is decoded as just the text that it matched."""
    # One that the model also has is decoded as the model's, which differs beyond ASCII.
    is_own_text = token.special or token.content.isascii() or token.id >= len(model.tokens)
    return is_own_text and not (token.lstrip or token.rstrip)


def _only_cuts(step: nodes.Step) -> bool:
    """Whether the step is known to keep all text as it is. A grammar matches all of it."""
    if step["op"] == "split":
        return step["behavior"] != "removed"
    if step["op"] == "machine":
        return not step["drops"]
    return step["op"] == "added" or step["op"] == "grammar"
