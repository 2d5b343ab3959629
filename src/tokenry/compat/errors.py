"""Errors of the built-in types that code written for the other libraries catches.

Each is a TokenryError too, so `except KeyError` and `except TokenryError` both work.
"""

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
    """Raise an OverflowError for an ID that is no unsigned 32-bit integer, as both libraries do.

    It is called once a look-up has failed, to choose the error, so good IDs never pay for it.
    """
    for id in map(operator.index, ids):
        if not 0 <= id < 1 << 32:
            raise IdOverflowError(
                f"{id} cannot be a token ID. Remove such values first; labels hold -100 where "
                "training ignores a token."
            ) from None
