"""Strings that know where each of their characters came from.

A Text is an ordinary string to a template, so origins never change what is rendered. Beside it runs
one byte for each character, its origin, which has these fields:

    AUTHOR    bits 0 and 1    who wrote it
    MARKED    bit 2           whether it was written inside a `generation` block
    TURN      bits 3 to 5     whose message the template's loop was at when it was written
    ASIDE     bit 6           whether it is data that is only there to be read
    APART     bit 7           whether the template forbids a token that joins it to the one before

A plain `str` has the origin 0 throughout: it is the template's own text, in no turn yet. Since
origins are bytes, a question about a whole text is one `bytes.translate` with a `table`.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import SupportsIndex

from markupsafe import Markup

Range = tuple[int, int]  # The characters `start:end` of a text.

# Who wrote a character. All but TEMPLATE are the caller's data: REPLY is the model's words, CALL
# its tool calls, and CONTEXT all that it only reads, such as questions, tools and their results.
TEMPLATE, CONTEXT, REPLY, CALL = range(4)
AUTHOR = 0b11

MARKED = 0b100

# Whose message the template was at. Replies take these in rotation, to tell neighbours apart.
NO_TURN, OTHER_TURN, *REPLY_TURNS = range(0, 48, 8)
TURN = 0b111000

# A reply that is not learned, or context that no one said, such as a tool's definition.
ASIDE = 0b1000000
APART = 0b10000000


class Text(str):
    """A string with origins, which slicing and iterating keep.

    The leading underscore of `_origins` hides them from templates.
    """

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
    """`text` as a Text with these origins, one for each character."""
    result = MarkupText(text) if isinstance(text, Markup) else Text(text)
    result._origins = origins
    return result


def uniform(text: str, origin: int) -> Text:
    """`text` as a Text whose characters all have one origin."""
    return with_origins(text, bytes((origin,)) * len(text))


_character = lru_cache(maxsize=4096)(uniform)


def origins_of(text: str) -> bytes:
    """The origin of each character of any string."""
    if not isinstance(text, Text):
        return bytes(len(text))
    try:
        return text._origins
    except AttributeError:  # Markup built this one itself. Text of unknown origin is not trusted.
        return bytes((CONTEXT,)) * len(text)


def plain(text: str) -> str:
    """`text` as an exact `str`, with no origins."""
    return str.__str__(text)


def joined(parts: list[str], turn: int = NO_TURN) -> str:
    """The strings end to end, with their origins.

    Some templates gather text in a variable and write it after the loop. So characters that are in
    no turn yet are put into `turn` here, as `stamped` does.
    """
    text = "".join(parts)
    for part in parts:
        if isinstance(part, Text):
            origins = b"".join(map(origins_of, parts))
            return with_origins(plain(text), origins.translate(_stamps(turn)) if turn else origins)
    return text


def table(value_of: Callable[[int], int]) -> bytes:
    """A table for `bytes.translate`, which turns each origin into `value_of(origin)`."""
    return bytes(map(value_of, range(256)))


AUTHORS = table(lambda origin: origin & AUTHOR)
_MARKS = table(lambda origin: origin | MARKED)


@cache
def _stamps(turn: int) -> bytes:
    """The table that puts into `turn` each character that is in no turn yet."""
    return table(lambda origin: origin if origin & TURN else origin | turn)


def stamped(text: str, turn: int) -> Text:
    """`text`, with each character that is in no turn yet put into this one."""
    return with_origins(text, origins_of(text).translate(_stamps(turn)))


def marked(text: str) -> Text:
    """`text` as written inside a `generation` block."""
    return with_origins(text, origins_of(text).translate(_MARKS))
