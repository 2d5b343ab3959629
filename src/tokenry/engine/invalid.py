"""What becomes of text that is not valid Unicode: lone surrogates, and bytes that are not UTF-8.

The kernel takes only valid text, so the rest is refused or repaired, as the tokenizer's reference
does. A byte-level model must still get each invalid byte itself. Such a byte is *escaped*: written
as a private-use character, which the kernel turns back into the byte. So `b"a\\xff"` travels as
"a" and U+10FEFF, and gives the tokens of "a" and of the byte FF.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError

# Where blocks of 256 code points start in the two private-use planes, the least used first.
_PRIVATE_BLOCKS = range(0x10FE00, 0xEFF00, -0x100)
_FIRST_OF_WIDTH = [0x80, 0x800, 0x10000]  # The first code points of 2, 3 and 4 bytes in UTF-8.
_HIGH, _LOW, _PAST_LOW = 0xD800, 0xDC00, 0xE000  # The surrogates. Python reads byte n as _LOW + n.


class Repaired(NamedTuple):
    """Texts that the kernel can take."""

    texts: tuple[str | bytes, ...]
    # The kernel reads this code point plus n as the invalid byte n.
    escape: int | None


def repair(texts: Sequence[str | bytes], *, surrogates: str, invalid_bytes: str) -> Repaired:
    """Apply the tokenizer's two policies: "error", "replace" or, for bytes, "escape".

    A lone surrogate or an invalid byte becomes one character, so positions stay as they were.
    """
    repaired, escaped = list(texts), []
    for index, text in enumerate(texts):
        try:
            text.encode() if isinstance(text, str) else text.decode()
        except UnicodeError as error:
            if (surrogates if isinstance(text, str) else invalid_bytes) == "error":
                raise _refusal(text, index if len(texts) > 1 else None, error) from None
            if isinstance(text, str):
                # By way of UTF-16, two halves that belong together become their character.
                repaired[index] = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            else:
                repaired[index] = text.decode(errors="surrogateescape")
                escaped.append(index)
    escape = _unused_block(repaired) if escaped and invalid_bytes == "escape" else None
    table = {_LOW + byte: escape + byte if escape else 0xFFFD for byte in range(0x80, 0x100)}
    for index in escaped:
        repaired[index] = str(repaired[index]).translate(table)
    return Repaired(tuple(repaired), escape)


def _unused_block(texts: Sequence[str | bytes]) -> int:
    """The start of a private block of which the texts hold no character."""
    chars = set().union(*(text if isinstance(text, str) else text.decode() for text in texts))
    used = {ord(char) & ~0xFF for char in chars}
    for block in _PRIVATE_BLOCKS:
        if block not in used:
            return block
    raise InputError("The text has invalid UTF-8 and private characters of every block. Decode it.")


def _refusal(text: str | bytes, index: int | None, error: UnicodeError) -> InputError:
    at: int = error.start  # type: ignore[attr-defined]
    name = "The text" if index is None else f"Text {index}"
    if isinstance(text, str):
        return InputError(
            f"{name} has the lone surrogate U+{ord(text[at]):04X} at character {at}, which is not "
            "text. Remove it, or pass the original bytes."
        )
    return InputError(
        f"{name} is not UTF-8 at byte {at} (0x{text[at]:02X}), and this tokenizer works on "
        "characters. Decode it first, with the encoding that it was written in."
    )


def positions(text: str | bytes, *, in_bytes: bool) -> NDArray[np.intp]:
    """Where each character of the repaired text starts in `text`, and where the last one ends."""
    chars = text if isinstance(text, str) else text.decode(errors="surrogateescape")
    codes = np.frombuffer(chars.encode("utf-32-le", "surrogatepass"), np.uint32)
    is_high, is_low = (codes >= _HIGH) & (codes < _LOW), (codes >= _LOW) & (codes < _PAST_LOW)
    widths = np.ones(len(codes), np.intp)
    if in_bytes:
        widths += np.searchsorted(_FIRST_OF_WIDTH, codes, side="right")
        widths[is_low & isinstance(text, bytes)] = 1  # Each stands for one invalid byte.
    starts = np.concatenate([[0], np.cumsum(widths)])
    # The two halves of a surrogate pair are joined into one character.
    return np.delete(starts, 1 + np.flatnonzero(is_high[:-1] & is_low[1:]))
