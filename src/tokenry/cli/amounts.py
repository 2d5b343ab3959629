"""Reads numbers as people type them: 32K, 32,000, 1e8, 5% and $2.50."""

import re
from decimal import Decimal

from typer import BadParameter

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,9})?|\.\d{1,9})(e\+?\d\d?)? ?([kmgbt%]?)")
_POWERS = {"": 0, "%": -2, "k": 3, "m": 6, "g": 9, "b": 9, "t": 12}
_CURRENCY = re.compile(r"^[$€£¥₹] ?| ?[$€£¥₹]$")
_LARGEST = (1 << 64) - 1


def amount(text: str, option: str | None = None, *, least: int | None = 1) -> int:
    """The whole number that `text` spells as the value of `option`."""
    digits = re.sub(r"(?<=\d)[,_](?=\d{3})", "", text.strip())
    value = _value(digits.removeprefix("-").removeprefix("+"))
    value = -value if value and digits.startswith("-") else value
    if value is None or value != int(value) or "%" in text or (least and value < least):
        kind = "a whole number above 0" if least else "a whole number"
        raise BadParameter(
            f"{text!r} is not {kind}, such as 32000, 32K, 1.5B or 1e8.", param_hint=option
        )
    if abs(value) > _LARGEST:
        raise BadParameter(f"{text} is too large.", param_hint=option)
    return int(value)


def decimal(text: str) -> str:
    """`text` without a currency's sign, and with a suffix such as K or % worked out.

    A comma is left for the caller to refuse, since 2,500 may mean two and a half.
    """
    bare = _CURRENCY.sub("", text.strip())
    return bare if (value := _value(bare)) is None else str(value)


def _value(text: str) -> Decimal | None:
    found = _AMOUNT.fullmatch(text.lower())
    return Decimal(found[1] + (found[2] or "")).scaleb(_POWERS[found[3]]) if found else None
