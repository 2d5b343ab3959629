"""Strings that know where each of their characters came from.

A Text is an ordinary string to a template, so origins never change what is rendered. Beside it runs
one byte a character, which says who wrote it, during which message, and whether inside a
`generation` block. A plain `str` is the template's own text, not yet placed in any turn.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import SupportsIndex

from markupsafe import Markup

Range = tuple[int, int]

# Who wrote a character. All but TEMPLATE are the caller's data.
TEMPLATE, CONTEXT, REPLY, CALL = range(4)
AUTHOR = 0b11

MARKED = 0b100

# Whose message the template was at. Replies take these in rotation, to tell neighbours apart.
NO_TURN, OTHER_TURN, *REPLY_TURNS = range(0, 48, 8)
TURN = 0b111000


class Text(str):
    """A string with origins. The leading underscore hides them from templates."""

    __slots__ = ("_origins",)
    _origins: bytes

    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        origins = origins_of(self)
        cut = origins[key] if isinstance(key, slice) else bytes([origins[key]])
        return with_origins(super().__getitem__(key), cut)

    def __iter__(self) -> Iterator[str]:
        return map(_character, super().__iter__(), origins_of(self))


class MarkupText(Text, Markup):  # type: ignore[misc]
    """What the `safe` filter makes of a Text. Adding a string to it escapes that string."""

    __slots__ = ()


def with_origins(text: str, origins: bytes) -> Text:
    result = MarkupText(text) if isinstance(text, Markup) else Text(text)
    result._origins = origins
    return result


def uniform(text: str, origin: int) -> Text:
    return with_origins(text, bytes((origin,)) * len(text))


_character = lru_cache(maxsize=4096)(uniform)


def origins_of(text: str) -> bytes:
    if not isinstance(text, Text):
        return bytes(len(text))
    try:
        return text._origins
    except AttributeError:  # Markup built this one itself. Text of unknown origin is not trusted.
        return bytes((CONTEXT,)) * len(text)


def plain(text: str) -> str:
    return str.__str__(text)


def joined(pieces: list[str], turn: int = NO_TURN) -> str:
    """The pieces end to end. Some templates gather text in a variable, so this stamps it too."""
    text = "".join(pieces)
    for piece in pieces:
        if isinstance(piece, Text):
            origins = b"".join(map(origins_of, pieces))
            return with_origins(plain(text), origins.translate(_stamps(turn)) if turn else origins)
    return text


def table(value_of: Callable[[int], int]) -> bytes:
    """A table for `bytes.translate`, which turns each origin into `value_of(origin)`."""
    return bytes(map(value_of, range(TURN + 8))).ljust(256, b"\0")


AUTHORS = table(lambda origin: origin & AUTHOR)
_MARKS = table(lambda origin: origin | MARKED)


@cache
def _stamps(turn: int) -> bytes:
    return table(lambda origin: origin if origin & TURN else origin | turn)


def stamped(text: str, turn: int) -> Text:
    """`text`, with each character that is in no turn yet put into this one."""
    return with_origins(text, origins_of(text).translate(_stamps(turn)))


def marked(text: str) -> Text:
    return with_origins(text, origins_of(text).translate(_MARKS))
