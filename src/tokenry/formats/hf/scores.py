"""Reads Unigram scores to the last bit as tokenizers does.

Its JSON parser turns a number's digits into a float and then scales that by a power of ten. Two
roundings can end one bit away from the nearest float, and that bit decides ties.

So `float(literal)` will not do. `score_of` repeats the parser's steps for one number, and
`scores_of` gives the same results for a whole vocabulary in NumPy.
"""

import re
from collections.abc import Sequence

import numpy as np

_LITERAL = re.compile(rb"(-?)(\d+)\.?(\d*)(?:[eE]([-+]?)0*(\d+))?")
_POWERS = [float(f"1e{n}") for n in range(309)]
_SHORT = 20  # With a sign and a point, this leaves 18 digits, which fit in 63 bits.


def score_of(literal: bytes) -> float:
    """The value that tokenizers gives to one JSON number."""
    match = _LITERAL.fullmatch(literal)
    assert match, "the JSON parser has checked the literal"
    minus, whole, fraction, exponent_sign, exponent_digits = match.groups(b"")
    exponent = int(exponent_sign + (exponent_digits[:10] or b"0"))
    digits = (whole + fraction).lstrip(b"0") or b"0"
    # The parser keeps as many digits as fit in 64 bits, and drops the rest without rounding.
    kept = digits[:20] if int(digits[:20]) < 2**64 else digits[:19]
    exponent += len(digits) - len(kept) - len(fraction)
    value = float(int(kept))
    # 1e308 is the largest power of ten that a float holds, so a smaller scale takes several steps.
    while exponent < -308 and value:
        value, exponent = value / 1e308, exponent + 308
    if value and exponent > 308:
        value = float("inf")
    elif value:
        value = value * _POWERS[exponent] if exponent >= 0 else value / _POWERS[-exponent]
    return -value if minus else value


def scores_of(literals: Sequence[bytes]) -> tuple[float, ...]:
    """`score_of` for a whole vocabulary, with the short negative fractions done at once."""
    width = _SHORT + 1
    # Row n has character n of every literal, or 0 past its end. The last row shows which are long.
    table = np.array(literals, dtype=f"S{width}").view(np.uint8).reshape(-1, width).T.copy()
    digits = np.zeros(len(literals), np.int64)
    places = np.zeros(len(literals), np.uint8)
    past_point = np.zeros(len(literals), np.bool_)
    for column in table[1:_SHORT]:
        is_digit = column >= ord("0")
        np.multiply(digits, 10, out=digits, where=is_digit)
        np.add(digits, column - ord("0"), out=digits, where=is_digit)
        places += is_digit & past_point
        past_point |= column == ord(".")
    values = -(digits / np.array(_POWERS)[places])
    # Any literal but a short "-12.345" is done again singly. A character above "9" is an exponent.
    usual = past_point & (table[0] == ord("-")) & (table[_SHORT] == 0)
    others = np.flatnonzero(~usual | (table > ord("9")).any(axis=0))
    values[others] = [score_of(literals[n]) for n in others.tolist()]
    return tuple(values.tolist())
