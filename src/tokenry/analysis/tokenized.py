"""A row of IDs beside its text, so that a place in either can be found in the other.

`check` and `prefix` take prompts that may be known only by their IDs, and report on their text.

    tokens   <s>   Hi   Ġthere
    text     "<s>Hi there"
    ends     [0, 3, 5, 11]
"""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from tokenry.base.errors import InputError, InputTypeError
from tokenry.decoding.ids import Ids, flatten
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer


def common_length(a: Sequence[object], b: Sequence[object]) -> int:
    """The length of the longest prefix that two texts, or two rows of IDs, share."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


@contextmanager
def naming_errors(prompt: str) -> Iterator[None]:
    """Put a prompt's name before any error about it, since a call may be given several."""
    try:
        yield
    except (InputError, InputTypeError) as error:
        raise type(error)(f"{prompt}: {error}") from None


@dataclass(frozen=True)
class Tokenized:
    """A prompt as IDs and as text."""

    ids: list[int]
    text: str  # With special tokens written out.
    ends: list[int]  # For each count of tokens from 0, how many whole characters they spell.

    @classmethod
    def of(cls, tok: Tokenizer, ids: Ids) -> Self:
        """The IDs with the text that they spell. An ID that the tokenizer lacks is an error."""
        row = list(map(int, flatten(ids)))
        contents = {id: tok.token_bytes(id) for id in dict.fromkeys(row)}
        for token in engine_of(tok).added_tokens:
            if token.special and token.id in contents:  # Some decoders drop these.
                contents[token.id] = token.content.encode()
        # A token may end inside a character, which then counts towards the token that completes it.
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        parts, ends = [], [0]
        for id in row:
            parts.append(decode(contents[id]))
            ends.append(ends[-1] + len(parts[-1]))
        return cls(row, "".join(parts) + decode(b"", True), ends)
