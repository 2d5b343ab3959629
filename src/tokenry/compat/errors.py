"""Errors of the built-in types that code written for the other libraries catches."""

import operator
from collections.abc import Iterable
from typing import SupportsIndex

from tokenry.base.errors import TokenryError


class UnknownKeyError(TokenryError, KeyError):
    """No such token, ID or model."""


class IdOverflowError(TokenryError, OverflowError):
    """An ID is not an unsigned 32-bit integer."""


class MismatchError(TokenryError, AssertionError):
    """Two descriptions of one vocabulary disagree."""


def refuse_overflow(ids: Iterable[SupportsIndex]) -> None:
    for id in map(operator.index, ids):
        if not 0 <= id < 1 << 32:
            raise IdOverflowError(
                f"{id} cannot be a token ID. Remove such values first; labels hold -100 where "
                "training ignores a token."
            ) from None
