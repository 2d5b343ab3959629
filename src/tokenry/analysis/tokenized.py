"""A row of IDs with the text that they spell, for prompts that are known only by their IDs."""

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
    """How many characters, or IDs, the two begin with alike."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


@contextmanager
def naming_errors(prompt: str) -> Iterator[None]:
    try:
        yield
    except (InputError, InputTypeError) as error:
        raise type(error)(f"{prompt}: {error}") from None


@dataclass(frozen=True)
class Tokenized:
    ids: list[int]
    text: str  # With special tokens written out.
    ends: list[int]  # For each count of tokens from 0, how many whole characters they spell.

    @classmethod
    def of(cls, tok: Tokenizer, ids: Ids) -> Self:
        """An ID that the tokenizer lacks is an error."""
        row = list(map(int, flatten(ids)))
        contents = {id: tok.token_bytes(id) for id in dict.fromkeys(row)}
        for token in engine_of(tok).added_tokens:
            if token.special and token.id in contents:  # Some decoders drop these.
                contents[token.id] = token.content.encode()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        parts, ends = [], [0]
        for id in row:
            parts.append(decode(contents[id]))
            ends.append(ends[-1] + len(parts[-1]))
        return cls(row, "".join(parts) + decode(b"", True), ends)
