"""Cuts a text into chunks that fit a budget of tokens.

Offsets only suggest where a chunk ends, since text may take more tokens once it is cut: each chunk
is counted alone before it is accepted. Only a little more than one chunk is encoded at a time, so
the work is linear in the text.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokenry.base.checks import whole_number
from tokenry.base.errors import InputError, InputTypeError
from tokenry.chunking.breaks import best_end, best_start, between_characters
from tokenry.engine import Engine, Special

_MARGIN = 32  # Tokens read past the budget, so that those within it are not ones cut short.


@dataclass(frozen=True, slots=True)
class Chunk:
    """The characters `start:end` of a text, which take `count` tokens when encoded alone."""

    text: str
    start: int
    end: int
    count: int


class Chunker:
    """Checks the options of `Tokenizer.chunk`, and yields the chunks when it is iterated.

    Its counts are of the text's tokens alone. `_room` is what the budget leaves for those, beside
    the special tokens that the tokenizer inserts.
    """

    def __init__(
        self,
        engine: Engine,
        text: str,
        *,
        max_tokens: int,
        overlap: int,
        add_special_tokens: bool,
        special: Special,
    ) -> None:
        if not isinstance(text, str):
            raise InputTypeError(f"chunk takes one text as a str, not {type(text).__name__}.")
        self._engine, self._text, self._special = engine, text, special
        self._inserted = len(
            engine.encode("", add_special_tokens=add_special_tokens, special=special)
        )
        self._max_tokens = whole_number("max_tokens", max_tokens, least=1)
        self._overlap = whole_number("overlap", overlap, least=0)
        self._room = self._max_tokens - self._inserted
        if self._room < 1:
            raise InputError(
                f"max_tokens={max_tokens} leaves no room beside the {self._inserted} special "
                "tokens that the tokenizer inserts. Raise it, or pass add_special_tokens=False."
            )
        if self._overlap >= self._room:
            raise InputError(
                f"overlap={overlap} must be less than the {self._room} tokens of text that fit in "
                f"max_tokens={max_tokens}."
            )
        # A first guess, at four characters a token. Each chunk corrects it.
        self._reach = 4 * (self._room + _MARGIN)  # The characters to encode for the next chunk.

    def __iter__(self) -> Iterator[Chunk]:
        text = self._text
        if (count := self._count(0, len(text))) <= self._room:
            if text:
                yield Chunk(text, 0, len(text), count + self._inserted)
            return
        # The next chunk begins at `start`, and repeats the text from there to `covered`.
        start = covered = 0
        while covered < len(text):
            starts = self._token_starts(start)
            if found := self._fit(start, covered, starts):
                covered, count = found
                yield Chunk(text[start:covered], start, covered, count + self._inserted)
                start = self._next_start(start, covered, starts)
            elif start < covered:  # Nothing new fits beside the overlap, so this chunk has none.
                start = covered
            else:
                raise InputError(
                    f"The character {text[start]!r} at {start} takes "
                    f"{self._count(start, start + 1) + self._inserted} tokens by itself, more than "
                    f"max_tokens={self._max_tokens}. Raise max_tokens."
                )

    def _count(self, start: int, end: int) -> int:
        """The number of tokens that these characters take by themselves."""
        texts = [self._text[start:end]]
        return int(self._engine.counts(texts, add_special_tokens=False, special=self._special)[0])

    def _token_starts(self, start: int) -> NDArray[np.int64]:
        """Where each token from `start` on begins, for more than one chunk or to the text's end."""
        wanted = self._room + _MARGIN
        while True:
            window = self._text[start : start + self._reach]
            offsets = self._engine.rows(
                [window], add_special_tokens=False, special=self._special, offsets="char"
            ).offsets
            assert offsets is not None
            if len(offsets) > wanted:
                # The next chunk reads a quarter more than this one needed.
                self._reach = int(offsets[wanted, 1]) * 5 // 4 + 1
            elif start + len(window) < len(self._text):
                self._reach *= 2
                continue
            return np.maximum.accumulate(np.add(offsets[:, 0], start, dtype=np.int64))

    def _fit(self, start: int, covered: int, starts: NDArray[np.int64]) -> tuple[int, int] | None:
        """The end, past `covered`, and the count of a chunk that fits; None if there is none."""
        if len(starts) <= self._room:
            return len(self._text), len(starts)
        shared = int(starts.searchsorted(covered))
        tokens, limit, step = self._room, len(self._text), 1
        while limit > covered:
            limit = max(min(limit, int(starts[tokens])), covered + 1)
            # A break is worth taking once the chunk has a quarter of the new tokens that would fit.
            worthwhile = int(starts[min(shared + (tokens - shared) // 4, tokens)]) - 1
            end = best_end(self._text, covered, max(worthwhile, covered), limit)
            # Better to give up the overlap than to cut a character in two.
            if start < covered and not between_characters(self._text, end):
                break
            if (count := self._count(start, end)) <= self._room:
                return end, count
            # Retreating twice as far each time bounds the number of tries.
            tokens, limit, step = max(tokens - step + 1, 0), end - 1, step * 2
        return None

    def _next_start(self, start: int, end: int, starts: NDArray[np.int64]) -> int:
        """Where the chunk after `start:end` begins, so that it repeats at most `overlap` tokens."""
        if not self._overlap or end == len(self._text):
            return end
        tokens = int(starts.searchsorted(end))
        token, earliest, step = max(tokens - self._overlap, 0), start + 1, 1
        while token < tokens:
            begin = best_start(self._text, max(int(starts[token]), earliest), end)
            if begin == end or self._count(begin, end) <= self._overlap:
                return begin
            # The overlap took more tokens alone than in its place. Skip twice as far each time.
            token, earliest, step = token + step - 1, begin + 1, step * 2
        return end
