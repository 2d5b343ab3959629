"""Proves that a piece may be cut wherever no merge joins the bytes on its two sides.

Merges on one side of such a place never hear of those on the other, so each side gives the same
tokens alone. That holds for a plain BPE over raw bytes that gets the scanner's pieces as they are.
The kernel's `scan/bonds` finds the places, and deals with tokens that only a whole piece gives.

GPT-2 joins no two Chinese characters, so "天气" is looked up as "天" and "气".
"""

from tokenry.compile import nodes
from tokenry.compile.models import is_on_bytes
from tokenry.compile.proofs.cuts import Division


def decide_cuts(division: Division, model: nodes.Model) -> bool:
    """Whether the scanner may cut its pieces further, by the model's bonds."""
    if not (is_on_bytes(model) and division.scanner and not division.tail):
        return False
    is_plain = model["events"] is None and not (model["rejoins"] or model["supermerges"])
    return is_plain and not model["affixed"] and division.scanner["op"] in ("grammar", "machine")
