"""Checks on the values of options, so that each mistake gets the same message everywhere."""

import operator
from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any

from tokenry.base.errors import InputError, InputTypeError, TokenryError


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    for choice in choices:
        if value is choice or (isinstance(value, type(choice)) and value == choice):
            return
    known = ", ".join(repr(choice) for choice in choices)
    raise InputError(f"{name}={value!r} is not known. Use one of {known}.")


def check_ordered(name: str, texts: object) -> None:
    """A dict or a table would give its columns' names as texts, and a set has no order."""
    if isinstance(texts, Mapping | Set) or hasattr(texts, "columns"):
        advice = "Put them in order" if isinstance(texts, Set) else "Pass the column that has them"
        raise InputTypeError(
            f"{name} must be a list of texts, not {type(texts).__name__}. {advice}."
        )


def names_in(name: str, given: object) -> list[str]:
    """One string, or several, or None for none."""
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


def whole_number(name: str, value: object, *, least: int | None = None) -> int:
    """Any integer will do, such as a tensor's from `argmax`, but not True or False."""
    try:
        number = operator.index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
    except TypeError:
        raise InputTypeError(f"{name} must be a whole number, not {value!r}.") from None
    if least is not None and number < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return number
