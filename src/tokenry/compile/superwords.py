"""Lets the cache serve a BPE whose later merges cross spaces, as SuperBPE's do.

The merge of lowest rank always comes next. So until every merge before the first one that crosses
a space is spent, no word has touched another: that much can be done word by word, and remembered.
The kernel then resumes with all the merges, over the tokens of each pre-token.
"""

from dataclasses import replace

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import models
from tokenry.compile.charsets import paint
from tokenry.compile.cuts import Layout
from tokenry.compile.plan import NONE

_SOLID, _SPACE, _OTHER_BLANK = 1, 2, 4
_BLANKS = tuple(ALPHABET[byte] for byte in b" \t\n\v\f\r")


def split(model: s.Model, lowered: models.Lowered, layout: Layout) -> tuple[models.Lowered, Layout]:
    """The model's first stage and the cuts that it allows, or what was given if there are none."""
    node = lowered.node
    if layout.scanner or layout.tail or not isinstance(model, s.BPE) or not node["bytes"]:
        return lowered, layout
    merges = model.merges or ()
    extras = model.ignore_merges or model.deletions or model.supermerges or model.residues
    drops = NONE in node["first_symbols"].view(np.uint32)
    crosses = (right[:1] == _BLANKS[0] and not left.endswith(_BLANKS) for left, right in merges)
    first = next((rank for rank, found in enumerate(crosses) if found), 0)
    if extras or drops or node["affixed"] or not first or len(set(merges)) < len(merges):
        return lowered, layout
    early = models.lower(replace(model, merges=merges[:first]), lowered.control_ids, on_bytes=True)
    early.node.update(supermerges=node["pairs"], resumes=True)
    tags = paint([(r"[\t-\r]", _OTHER_BLANK)], _SOLID)
    tags[ord(" ")] = _SPACE
    return early, layout._replace(scanner={"op": "pairs", "tags": tags, "rows": [_SPACE, *[0] * 7]})
