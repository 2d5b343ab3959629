"""Heals a prompt that may end inside a token.

A model has hardly ever seen " ret", "u" before "rn", so it goes on badly from there. Given only the
IDs that no continuation changes, and held to those that can come next, it writes " return" itself.

`engine.unfinished` proves which IDs those are. This file finds the text that they leave over.
"""

from codecs import utf_8_decode
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from tokenry.base.errors import InputError
from tokenry.engine import Engine, Rows, Special
from tokenry.engine.unfinished.outcome import Outcome, either
from tokenry.engine.unfinished.walk import Unfinished

if TYPE_CHECKING:
    from tokenry.decoding.decoder import Decoder


@dataclass(frozen=True)
class Healed:
    """A prompt, divided where its IDs stop being certain. `Tokenizer.heal` makes one.

    `ids` begin the encoding of every text that starts with the prompt. `rest` is the end of the
    prompt that they do not cover. `allowed` has every ID that may come next, in rising order.
    """

    ids: list[int]
    rest: bytes
    allowed: list[int] = field(repr=False)


def heal(
    engine: Engine,
    decoder: "Decoder",
    text: str | bytes,
    add_special_tokens: bool,
    special: Special,
) -> Healed:
    """What `Tokenizer.heal` returns."""
    whole, partial = _characters(text)
    rows = engine.rows([whole], add_special_tokens=False, special=special, offsets="byte")
    proven = engine.companion(Unfinished).outcome(whole, parse=special == "parse")
    found = either([proven, Outcome.of(rows.ids, [], engine.vocab_size)])
    count, rest = _divide(decoder, whole.encode(), rows, len(found.ids))
    rest += partial
    # With nothing left to write, the model is free, and may also stop.
    allowed = found.until(count).following | (not rest)
    ids = np.flatnonzero(allowed & engine.spellings.is_assigned).tolist()
    if partial and engine.keeps_text:
        table = decoder.vocab_bytes(False)
        ids = [id for id in ids if table[id].startswith(rest) or rest.startswith(table[id])]
    opening = engine.opening if add_special_tokens else ()
    return Healed([*opening, *rows.ids[:count].tolist()], rest, ids)


def _characters(text: str | bytes) -> tuple[str, bytes]:
    """The whole characters, and the first bytes of one that the text ends inside."""
    try:
        if isinstance(text, bytes):
            whole, used = utf_8_decode(text, "strict", False)
            return whole, text[used:]
        if isinstance(text, str):  # Anything else is refused when it is encoded.
            text.encode()
    except (UnicodeDecodeError, UnicodeEncodeError) as error:
        raise InputError(
            f"The text is not valid Unicode at position {error.start}, so it cannot be healed. "
            "Only its last character may be incomplete, and only in bytes."
        ) from None
    return text, b""


def _divide(decoder: "Decoder", data: bytes, rows: Rows, count: int) -> tuple[int, bytes]:
    """How many of the first `count` IDs to keep, and the bytes of the text after those."""
    if not count:
        return 0, data
    # Tokens' bytes are exact even within a character, and where offsets have lost their white
    # space. The end is tried first, since a decoder may drop a space that opens the text.
    end = b"".join(map(decoder.token_bytes, rows.ids[count:].tolist()))
    if end and data.endswith(end):
        return count, end
    if data.startswith(start := decoder.data(rows.ids[:count], False)):
        return count, data[len(start) :]
    # A normalizer has changed the text. The tokens of one of its characters must stay together.
    assert rows.offsets is not None
    while 0 < count < len(rows.ids) and rows.offsets[count, 0] < rows.offsets[count - 1, 1]:
        count -= 1
    return count, data[rows.offsets[count - 1, 1] if count else 0 :]
