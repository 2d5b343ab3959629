"""Checks on the values of options, so that each mistake gets the same message everywhere."""

from collections.abc import Collection, Mapping, Set
from numbers import Integral

from tokenry.errors import InputError, InputTypeError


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


def whole_number(name: str, value: object, *, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise InputTypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")
    return int(value)
