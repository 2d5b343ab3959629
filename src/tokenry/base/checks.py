"""Checks the values of options, so that each mistake gets the same message everywhere.

Each check takes the option's name, as the user wrote it, and names it in the error.
"""

import operator
import sys
from collections.abc import Collection, Iterable, Mapping, Set
from numbers import Real
from typing import Any

from tokenry.base.errors import InputError, InputTypeError, TokenryError

_THREADS = (1 << 16) - 1
_LARGEST: Any = sys.float_info.max


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is none of `choices`. Its type counts, so 1 is not True."""
    for choice in choices:
        if value is choice or (isinstance(value, type(choice)) and value == choice):
            return
    known = ", ".join(repr(choice) for choice in choices)
    raise InputError(f"{name}={value!r} is not known. Use one of {known}.")


def check_ordered(name: str, texts: object) -> None:
    """Refuse a dict or a table, which would give its columns' names, and a set, with no order."""
    if isinstance(texts, Mapping | Set) or hasattr(texts, "columns"):
        advice = "Put them in order" if isinstance(texts, Set) else "Pass the column that has them"
        raise InputTypeError(
            f"{name} must be a list of texts, not {type(texts).__name__}. {advice}."
        )


def names_in(name: str, given: object) -> list[str]:
    """The names in an option that takes one string, several, or None for none."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    names: list[Any] = [] if given is None else list(given) if several else [given]  # type: ignore[call-overload]
    for each in names:
        if not isinstance(each, str):
            raise InputTypeError(f"{name} must be named by a string, not by {each!r}.")
    return names


class _OutOfRangeError(TokenryError, IndexError):
    pass


def place_among(count: int, index: Any, unit: str) -> int:
    """An index into a sequence of `count` units, counted from the start."""
    try:
        place = operator.index(index)
    except TypeError:
        raise InputTypeError(f"A {unit}'s index is an integer, not {index!r}.") from None
    if not -count <= place < count:
        raise _OutOfRangeError(f"There is no {unit} {place:,}, of {count:,}.")
    return place % count


def whole_number(
    name: str, value: object, *, least: int | None = None, most: int | None = None
) -> int:
    """`value` as an int. Any integer will do, such as a tensor's, but not True or False."""
    try:
        number = operator.index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
    except TypeError:
        raise InputTypeError(f"{name} must be a whole number, not {value!r}.") from None
    if (least is not None and number < least) or (most is not None and number > most):
        raise InputError(f"{name} must be {_range(least, most)}, not {number:,}.")
    return number


def real_number(
    name: str, value: object, *, least: float | None = None, most: float | None = None
) -> float:
    """`value` as a finite float. `least` and `most` are allowed values themselves."""
    # The comparison refuses NaN and infinity, and an integer that is too large for a float.
    if isinstance(value, bool) or not isinstance(value, Real) or not -_LARGEST <= value <= _LARGEST:
        raise InputError(f"{name} must be a finite number, not {value!r:.40}.")
    number = float(value)
    if (least is not None and number < least) or (most is not None and number > most):
        raise InputError(f"{name} must be {_range(least, most)}, not {value!r}.")
    return number


def positive_number(name: str, value: object, *, most: float | None = None) -> float:
    """As `real_number`, for one that must be above 0."""
    if (number := real_number(name, value, most=most)) <= 0:
        raise InputError(f"{name} must be above 0, not {value!r}.")
    return number


def check_threads(threads: object) -> int | None:
    """A number of threads, or None for one on each core."""
    return None if threads is None else whole_number("threads", threads, least=1, most=_THREADS)


def _range(least: float | None, most: float | None) -> str:
    if least is None or most is None:
        return f"at most {most:,}" if least is None else f"at least {least:,}"
    return f"from {least:,} to {most:,}"
