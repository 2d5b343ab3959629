"""The errors that a user can cause. Each is also the built-in that fits it."""

import sys
import warnings
from collections.abc import Sequence

_OWN_FRAMES = ("tokenry", "contextlib", "functools")  # With those of the decorators that it uses.


class TokenryError(Exception):
    """The base of every error that tokenry raises for something a user can put right."""


class FormatError(TokenryError, ValueError):
    """A tokenizer's file is damaged, or describes something unknown."""


class ConversionError(TokenryError, ValueError):
    """The target format cannot express this tokenizer."""


class InputError(TokenryError, ValueError):
    """A text, ID, row or option has a value that cannot be used."""


class InputTypeError(TokenryError, TypeError):
    """An argument has the wrong type."""


class NotFoundError(TokenryError, FileNotFoundError):
    """No such file, folder, encoding or repository."""


class StorageError(TokenryError, OSError):
    """Reading, writing or downloading failed."""


class MissingExtraError(TokenryError, ImportError):
    """An optional dependency is not installed."""


class TokenryWarning(UserWarning):
    """The call worked, but its result may not be what was wanted."""


def warn(message: str, kind: type[TokenryWarning] = TokenryWarning) -> None:
    """Give a TokenryWarning that points at the user's own line, however deep the call is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_FRAMES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def first_few(names: Sequence[str]) -> str:
    """Up to five names for a message, and how many more there are."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


# Tracebacks and pickles name each class as users import it.
for _public in (TokenryError, *TokenryError.__subclasses__(), TokenryWarning):
    _public.__module__ = "tokenry"
