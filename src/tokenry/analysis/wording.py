"""Puts texts, tokens and counts into the sentences of a diagnosis."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from tokenry.engine import engine_of

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer


def quoted(text: str, limit: int = 60) -> str:
    """As Python writes it, so that white space and control characters show."""
    return repr(text[:limit]) + "..." * (len(text) > limit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(items: Iterable[str], limit: int = 6) -> str:
    """The first few, with dots if there are more."""
    first = list(islice(items, limit + 1))
    return ", ".join(first[:limit] + ["..."] * (len(first) > limit))


def token_text(tok: "Tokenizer", id: int) -> str:
    """What a token stands for, with a part of a character as its bytes; else its name."""
    engine, name = engine_of(tok), tok.id_to_token(id) or ""
    if id in engine.special_ids or engine.model_kind == "wordpiece":
        return name
    return tok.token_bytes(id).decode(errors="surrogateescape") or name


def named(tok: "Tokenizer", id: int) -> str:
    """A token with its ID, as in `'<s>' (1)`."""
    if tok.id_to_token(id) is None:
        return f"{id} (no token)"
    text = token_text(tok, id)
    if re.search("[\udc80-\udcff]", text):
        return f"{text.encode(errors='surrogateescape')[:40]!r} ({id})"
    return f"{quoted(text, 40)} ({id})"


def all_named(tok: "Tokenizer", ids: Sequence[int], limit: int = 6) -> str:
    return some((named(tok, id) for id in ids), limit) or "no tokens"
