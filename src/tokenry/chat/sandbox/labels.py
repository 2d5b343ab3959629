"""Strings that know where each of their characters came from.

A Text is an ordinary string to a template, so labels never change what is rendered. Beside it runs
one byte a character, which says who wrote it, during which message, and whether inside a
`generation` block. A plain `str` is the template's own text, not yet placed in any turn.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import SupportsIndex

from markupsafe import Markup

Span = tuple[int, int]

# Who wrote a character. All but TEMPLATE are the caller's data.
TEMPLATE, CONTEXT, REPLY, CALL = range(4)
SOURCE = 0b11

MARKED = 0b100

# Whose message the template was at. Replies take the labels in rotation, to tell neighbours apart.
NO_TURN, OTHER_TURN, *REPLY_TURNS = range(0, 48, 8)
TURN = 0b111000


class Text(str):
    """A string with labels. The leading underscore hides them from templates."""

    __slots__ = ("_labels",)
    _labels: bytes

    def __str__(self) -> str:
        return self

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        labels = labels_of(self)
        cut = labels[key] if isinstance(key, slice) else bytes([labels[key]])
        return labelled(super().__getitem__(key), cut)

    def __iter__(self) -> Iterator[str]:
        return map(_character, super().__iter__(), labels_of(self))


class MarkupText(Text, Markup):  # type: ignore[misc]
    """What the `safe` filter makes of a Text. Adding a string to it escapes that string."""

    __slots__ = ()


def labelled(text: str, labels: bytes) -> Text:
    result = MarkupText(text) if isinstance(text, Markup) else Text(text)
    result._labels = labels
    return result


def uniform(text: str, label: int) -> Text:
    return labelled(text, bytes((label,)) * len(text))


_character = lru_cache(maxsize=4096)(uniform)


def labels_of(text: str) -> bytes:
    if not isinstance(text, Text):
        return bytes(len(text))
    try:
        return text._labels
    except AttributeError:  # Markup built this one itself. Text of unknown origin is not trusted.
        return bytes((CONTEXT,)) * len(text)


def plain(text: str) -> str:
    return str.__str__(text)


def joined(pieces: list[str], turn: int = NO_TURN) -> str:
    """The pieces end to end. Some templates gather text in a variable, so this stamps it too."""
    text = "".join(pieces)
    for piece in pieces:
        if isinstance(piece, Text):
            labels = b"".join(map(labels_of, pieces))
            return labelled(plain(text), labels.translate(_stamps(turn)) if turn else labels)
    return text


def table(values: Iterable[int]) -> bytes:
    """A table for `bytes.translate`, from its value for each label in `LABELS`."""
    return bytes(values).ljust(256, b"\0")


LABELS = range(TURN + 8)


@cache
def _stamps(turn: int) -> bytes:
    return table(label if label & TURN else label | turn for label in LABELS)


def stamped(text: str, turn: int) -> Text:
    """`text`, with each character that is in no turn yet put into this one."""
    return labelled(text, labels_of(text).translate(_stamps(turn)))


_MARKS = table(label | MARKED for label in LABELS)


def marked(text: str) -> Text:
    return labelled(text, labels_of(text).translate(_MARKS))
