"""Reads a large number as people type it."""

import re
from decimal import Decimal

from typer import BadParameter

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,9})?|\.\d{1,9})(e\+?\d\d?)? ?([kmgbt]?)")
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "b": 10**9, "t": 10**12}


def amount(text: str, option: str) -> int:
    """The whole number, 1 or more, that `text` spells as the value of `option`."""
    found = _AMOUNT.fullmatch(re.sub(r"(?<=\d)[,_](?=\d{3})", "", text.strip().lower()))
    value = Decimal(found[1] + (found[2] or "")) * _SCALES[found[3]] if found else Decimal(0)
    if value < 1 or value != int(value):
        raise BadParameter(
            f"{text!r} is not a whole number above 0, such as 32000, 32K, 1.5B or 1e8.",
            param_hint=option,
        )
    return int(value)
