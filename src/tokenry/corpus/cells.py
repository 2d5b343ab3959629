"""Finds a cell of a row by its exact name, else in another letter case, else as a dotted path."""

from collections.abc import Mapping
from typing import Any

from tokenry.base.errors import InputError
from tokenry.corpus.documents import Row, Unreadable

ABSENT: Any = object()  # A column that the row lacks, as opposed to one that is null.


def same_name(name: object, wanted: str) -> bool:
    """Whether a column has the wanted name, apart from letter case and surrounding spaces."""
    return isinstance(name, str) and name.strip().casefold() == wanted.strip().casefold()


def look_up(row: Row, name: str) -> Any:
    """The value of a cell, or ABSENT. An error starts in lower case, to follow a place."""
    if name in row:
        return _readable(row[name], name)
    wanted = name.strip().casefold()
    keys = [key for key in row if isinstance(key, str) and key.strip().casefold() == wanted]
    if len(keys) > 1:
        raise InputError(f"both {keys[0]!r} and {keys[1]!r} could be {name!r}. Name one exactly.")
    if keys:
        return _readable(row[keys[0]], name)
    head, dot, rest = name.partition(".")
    if dot and isinstance(inner := look_up(row, head), Mapping):
        return look_up(inner, rest)
    return ABSENT


def _readable(value: Any, name: str) -> Any:
    """The cell's value. One that could not be read spoils its row only here, when it is needed."""
    if isinstance(value, Unreadable):
        raise InputError(f"{name!r} {value.reason}")
    return value
