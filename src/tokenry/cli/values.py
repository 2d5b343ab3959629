"""Reads the values of options as people type them: 32K, 32,000, 1e8, 5%, $2.50 and eos=</s>.

K is a thousand, never 1,024. Numbers are worked out as decimals, so that 1.1B is exact. A value
that cannot be read is bad usage, and the message shows how to write it.
"""

import re
from collections.abc import Callable
from decimal import Decimal

from typer import BadParameter

# The digits, an exponent and a suffix. Their lengths are bounded, so that no number is huge.
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d{1,9})?|\.\d{1,9})(e\+?\d\d?)? ?([kmgbt%]?)")
_POWERS = {"": 0, "%": -2, "k": 3, "m": 6, "g": 9, "b": 9, "t": 12}
_CURRENCY = re.compile(r"^[$€£¥₹] ?| ?[$€£¥₹]$")
_LARGEST = (1 << 64) - 1


def amount(text: str, option: str | None = None, *, least: int | None = 1) -> int:
    """The whole number that `text` spells as the value of `option`."""
    # A comma or an underscore before three digits only groups them.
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


def is_id(text: str) -> bool:
    """Whether the text is digits alone, and few enough of them for 64 bits."""
    return text.isdecimal() and len(text) < 20


def pairs(
    entries: list[str] | None,
    option: str,
    example: str,
    *,
    from_right: bool = False,
    accepts: Callable[[str], bool] = bool,
) -> list[tuple[str, str]]:
    """The two sides of each KEY=VALUE that was given for `option`.

    `from_right` splits at the last "=", for keys that may hold one. `accepts` tests each value, and
    by default refuses only an empty one.
    """
    parts = [
        entry.rpartition("=") if from_right else entry.partition("=") for entry in entries or ()
    ]
    if not all(key and sign and accepts(value) for key, sign, value in parts):
        raise BadParameter(f"write it as in '{example}'.", param_hint=option)
    return [(key, value) for key, _, value in parts]


def _value(text: str) -> Decimal | None:
    """The number that digits with an exponent or a suffix spell, or None for any other text."""
    found = _AMOUNT.fullmatch(text.lower())
    return Decimal(found[1] + (found[2] or "")).scaleb(_POWERS[found[3]]) if found else None
