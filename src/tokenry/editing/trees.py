"""Works out the merge tree of each BPE token.

Wherever a token forms, the merges inside it ran as they do on its own text alone. So one pair of
parents makes it, in every text, even if several pairs could spell it:

    merges (u, g), (h, u), (h, ug), (hu, g)    "hug" always comes from h and ug
"""

from dataclasses import replace

import numpy as np

from tokenry import spec as s
from tokenry.editing.vocabulary import Ids, lists, merged, token_ids
from tokenry.engine.parts import last_merges, model_rows

NO_PARENT = -1


def parents(model: s.BPE, size: int) -> Ids:
    """The two tokens that form each of the first `size` IDs, as an array of shape (size, 2).

    Both are NO_PARENT for a token that no merge forms, and one is for an unknown character.
    """
    count = len(model.tokens)
    pairs = np.full((max(size, count), 2), NO_PARENT, np.int64)
    if (last := last_merges(model)) is None:
        # A token with an affix has no text of its own to encode, so its earliest merge stands in.
        ids = token_ids(model)
        for left, right in reversed(model.merges or ()):
            pairs[ids[merged(model, left, right)]] = ids[left], ids[right]
    else:
        pairs[: len(last)] = last
    return pairs[:size]


def reachable(model: s.BPE, tokens: list[str]) -> list[bool]:
    """Whether the merges alone form each token from its own text."""
    rows = lists(model_rows(replace(model, ignore_merges=False), tokens))
    return [[model.tokens[id] for id in row] == [t] for row, t in zip(rows, tokens, strict=True)]


def times_formed(pairs: Ids, emitted: Ids) -> Ids:
    """How often each token existed while encoding: as output, or inside the tree of one."""
    formed, level = emitted.copy(), emitted
    # Each turn passes the counts one level down the trees, from tokens to their parents.
    while len(ids := np.flatnonzero(level)):
        below = np.zeros(len(formed) + 1, np.int64)  # The last place takes NO_PARENT's share.
        np.add.at(below, pairs[ids], level[ids, None])
        level = below[:-1]
        formed += level
    return formed
