"""Vocabularies and merge lists, as several formats hold them.

Each reader here checks a whole table with built-ins, and walks it only to name a bad entry.
"""

from collections import deque
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any

from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError
from tokenry.formats.fields import RESTORE, show
from tokenry.spec import BPE, MAX_ID, Model

Tokens = tuple[str | None, ...]
Merges = tuple[tuple[str, str], ...]

TEXT_BYTES = ALPHABET[:0xC0] + ALPHABET[0xC2:0xF5]
"""The byte-level characters of the bytes that valid UTF-8 uses."""


def by_id(tokens: Collection[str], ids: list[Any], where: str) -> Tokens:
    """The tokens, each at the index of its ID, and None where no token has that ID.

    `ids` comes straight from a file, and is checked here. `where` names it in messages.
    """
    if set(map(type, ids)) <= {int}:
        if ids == list(range(len(ids))) and len(ids) <= MAX_ID + 1:
            return tuple(tokens)
        if min(ids) >= 0 and max(ids) <= MAX_ID and len(set(ids)) == len(ids):
            table: list[str | None] = [None] * (max(ids) + 1)
            # This is `table[id] = token` for each pair, without a loop in Python.
            deque(map(table.__setitem__, ids, tokens), maxlen=0)
            return tuple(table)
    seen: dict[int, str] = {}
    for token, id in zip(tokens, ids, strict=True):
        if type(id) is not int or not 0 <= id <= MAX_ID:
            raise FormatError(
                f"{where}: {show(token)} has the ID {show(id)}, but an ID must be a whole number "
                f"from 0 to {MAX_ID:,}. Correct that entry."
            )
        if id in seen:
            raise FormatError(
                f"{where}: {show(seen[id])} and {show(token)} both have the ID {id}. "
                "Give each token an ID of its own."
            )
        seen[id] = token
    raise AssertionError("one of the entries is bad")


def split_merges(lines: Sequence[str], where: str, *, first: int) -> Merges:
    """Merges written as "left right". `where` and a number from `first` name a bad one."""
    kept = lines
    joined = " ".join(lines)
    if "#version" in joined or "" in lines:
        kept = [line for line in lines if line and not line.startswith("#version")]
        joined = " ".join(kept)
    if not set(map(str.count, kept, repeat(" "))) <= {1}:
        number, line = next(
            (number, line)
            for number, line in enumerate(lines, first)
            if line and line.count(" ") != 1 and not line.startswith("#version")
        )
        raise FormatError(
            f"{where} {number} is {show(line)}, but must be two tokens with one space between "
            f"them. {RESTORE}"
        )
    # Each line has exactly one space, so the parts of all lines alternate left and right.
    parts = iter(joined.split(" "))
    return tuple(zip(parts, parts, strict=False))


def piece_scores(model: Model) -> list[float | None]:
    """Each entry's score for a format with no merges, or None if no merge yields the entry."""
    if isinstance(model, BPE) and model.merges:
        # SentencePiece ranks results, not pairs, so a token takes the rank of its first pair.
        ranks: dict[str, int] = {}
        for left, right in model.merges:
            ranks.setdefault(left + right, len(ranks))
        # Single characters are made by no merge but are needed, so they come after all the rest.
        last = -1.0 - len(ranks)
        return [
            -1.0 - ranks[token] if token in ranks else last if len(token or "") < 2 else None
            for token in model.tokens
        ]
    if model.scores is not None:
        return list(model.scores)
    # With neither merges nor scores, the lowest ID is preferred.
    return [-1.0 - id for id in range(len(model.tokens))]
