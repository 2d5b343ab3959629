"""The merge tree of each BPE token.

Wherever a token forms, the merges inside it ran as they do on its own text alone. So one pair of
parents makes it, in every text.
"""

from dataclasses import replace

import numpy as np

from tokenry import spec as s
from tokenry.compile import models
from tokenry.editing.vocabulary import Ids, lists
from tokenry.engine.parts import model_rows

NO_PARENT = -1


def parents(model: s.BPE) -> Ids:
    """The two tokens that form each token, as (n, 2).

    Both are NO_PARENT for a token that no merge forms, and one is for an unknown character.
    """
    size = len(model.tokens)
    # The compiler records the last merge of each token that it may have to split again.
    probe = replace(model, unused=frozenset(range(size)), ignore_merges=False)
    node = models.lower(probe, (), on_bytes=False).node
    if node["affixed"]:
        return _first_listed(model)
    left, right, length = node["undo"].view(np.uint32).reshape(-1, 3)[:size].T
    pairs = np.stack([left, right], axis=1).astype(np.int64)
    pairs[(length == 0)[:, None] | (pairs >= size)] = NO_PARENT
    return pairs


def _first_listed(model: s.BPE) -> Ids:
    """A token with an affix has no text of its own to encode, so its earliest merge stands in."""
    ids = {token: id for id, token in enumerate(model.tokens)}
    pairs = np.full((len(model.tokens), 2), NO_PARENT, np.int64)
    for left, right in reversed(model.merges or ()):
        pairs[ids[left + right[len(model.prefix) :]]] = ids[left], ids[right]
    return pairs


def reachable(model: s.BPE, tokens: list[str]) -> list[bool]:
    """Whether the merges alone form each token from its own text."""
    rows = lists(model_rows(replace(model, ignore_merges=False), tokens))
    return [[model.tokens[id] for id in row] == [t] for row, t in zip(rows, tokens, strict=True)]


def times_formed(pairs: Ids, emitted: Ids) -> Ids:
    """How often each token existed while encoding: as output, or inside the tree of one."""
    formed, level = emitted.copy(), emitted
    while len(ids := np.flatnonzero(level)):
        below = np.zeros(len(formed) + 1, np.int64)  # The last place takes NO_PARENT's share.
        np.add.at(below, pairs[ids], level[ids, None])
        level = below[:-1]
        formed += level
    return formed
