"""Proves that a tokenizer gives back every text, so that its loss need not be measured.

It holds if nothing rewrites or removes text before the bytes are spelled, every byte has a token,
and decoding only undoes the spelling. GPT-2 passes. SmolLM2, which lacks 21 bytes, does not.
"""

from collections.abc import Sequence

import numpy as np

from tokenry import spec as s
from tokenry.compile.plan import NONE, Node

# UTF-8 has no use for the other bytes.
_TEXT_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]


def holds(spec: s.Spec, steps: Sequence[Node], model: Node) -> bool:
    """`steps` and `model` are the lowered ones. A grammar is known to match all text."""
    if not model.get("bytes") or spec.decoders != (s.ByteLevelDecoder(),):
        return False
    # An added token that the model also has is decoded as the model's, whatever it matched.
    own = spec.model.tokens
    if any(
        token.lstrip
        or token.rstrip
        or not (token.special or token.content.isascii() or token.id >= len(own))
        for token in spec.added_tokens
    ):
        return False
    return NONE not in model["first_symbols"].view(np.uint32)[_TEXT_BYTES] and all(
        step["op"] in ("added", "grammar")
        or (step["op"] == "split" and step["behavior"] != "removed")
        for step in steps
    )
