"""Lets the cache serve a BPE whose later merges cross spaces, as SuperBPE's do.

The merge of lowest rank always comes next. So until every merge before the first one that crosses
a space is spent, no word has touched another: that much can be done word by word, and remembered.
The kernel then resumes with all the merges, over the tokens of each piece.

Take the merges "o"+"f", " "+"a" and "of"+" a". The text "of a" is cut into "of" and " a", which the
first two merges make one token each. The second stage then joins those.
"""

from dataclasses import replace

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import models
from tokenry.compile.charsets import cuts_beside, paint, pair_scanner
from tokenry.compile.plan import NONE
from tokenry.compile.proofs.cuts import Division

_SOLID, _SPACE, _OTHER_BLANK = 1, 2, 4  # The classes of character.
_SPELLED_SPACE = ALPHABET[ord(" ")]
_SPELLED_BLANKS = tuple(ALPHABET[byte] for byte in b" \t\n\v\f\r")


def split(
    model: s.Model, lowered: models.Lowered, division: Division
) -> tuple[models.Lowered, Division]:
    """The model's first stage and the cuts that it allows, or what was given if there are none."""
    node, unchanged = lowered.node, (lowered, division)
    head, scanner, tail = division
    if scanner and scanner["op"] == "machine" and not cuts_beside(scanner, " \n"):
        head, scanner = [*head, scanner], None  # Its pieces are too long to be met again.
    if scanner or tail or not isinstance(model, s.BPE):
        return unchanged
    # Listed merges must be all that the model does, and no byte may be dropped between two words.
    if not models.is_on_bytes(node) or model.ignore_merges or not model.is_plain:
        return unchanged
    if node["affixed"] or NONE in models.byte_symbols(node):
        return unchanged
    merges = model.merges or ()
    crosses = (
        right[:1] == _SPELLED_SPACE and not left.endswith(_SPELLED_BLANKS) for left, right in merges
    )
    first = next((rank for rank, found in enumerate(crosses) if found), 0)
    if not first or len(set(merges)) < len(merges):  # A pair listed twice has no one rank.
        return unchanged
    early = models.lower(replace(model, merges=merges[:first]), lowered.special_ids, on_bytes=True)
    early.node["supermerges"], early.node["resumes"] = node["pairs"], True
    tags = paint([(r"[\t-\r]", _OTHER_BLANK)], _SOLID)
    tags[ord(" ")] = _SPACE
    return early, Division(head, pair_scanner(tags, {_SOLID: _SPACE}), tail)
