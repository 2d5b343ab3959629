"""Puts texts, tokens and counts into the sentences of a diagnosis.

Whatever comes from a user or a vocabulary is quoted and cut short, so a message stays one readable
line however odd the text is.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from tokenry.engine import engine_of

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer


def quoted(text: str, limit: int = 60) -> str:
    """The text as Python writes it, so that white space and control characters show."""
    return repr(text[:limit]) + "..." * (len(text) > limit)


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 token" or "1,200 tokens"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(items: Iterable[str], limit: int = 6) -> str:
    """The first few items, joined by commas, with dots if there are more."""
    first = list(islice(items, limit + 1))
    return ", ".join(first[:limit] + ["..."] * (len(first) > limit))


def token_text(tok: "Tokenizer", id: int) -> str:
    """The text that a token stands for, or its name if it has none.

    A special token goes by its name, and so does WordPiece's, whose `##` would otherwise be lost.
    The bytes of a part of a character are escaped as surrogates.
    """
    engine, name = engine_of(tok), tok.id_to_token(id) or ""
    if id in engine.special_ids or engine.model_kind == "wordpiece":
        return name
    return tok.token_bytes(id).decode(errors="surrogateescape") or name


def named(tok: "Tokenizer", id: int) -> str:
    """A token with its ID, as in `'<s>' (1)`."""
    if tok.id_to_token(id) is None:
        return f"{id} (no token)"
    text = token_text(tok, id)
    # A part of a character is no text, so the token is shown as bytes.
    if re.search("[\udc80-\udcff]", text):
        return f"{text.encode(errors='surrogateescape')[:40]!r} ({id})"
    return f"{quoted(text, 40)} ({id})"


def all_named(tok: "Tokenizer", ids: Sequence[int], limit: int = 6) -> str:
    """The first few tokens, each with its ID."""
    return some((named(tok, id) for id in ids), limit) or "no tokens"
