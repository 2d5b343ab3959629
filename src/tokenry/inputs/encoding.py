"""The Encoding: one row of tokens, with look-ups between characters, words and tokens.

Offsets are not always tidy. Several tokens may hold the bytes of one character, a token may cover
no text, and a character that the normalizer removed is in no token. So look-ups by character go
through an index, which is built on first use.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tokenry.base.checks import whole_number
from tokenry.base.errors import InputError


class _Index(NamedTuple):
    """One sequence's tokens, ordered for bisection even where their offsets overlap."""

    tokens: list[int]  # Those that cover any text.
    highest_end: list[int]  # The highest end up to each of them.
    lowest_start: list[int]  # The lowest start from each of them on.
    words: dict[int, tuple[int, int]]  # The tokens `start:end` of each word.


def sequence_among(count: int, sequence: object) -> int:
    """The option `sequence` as an int, checked for a call with `count` texts in each row."""
    if (number := whole_number("sequence", sequence)) not in range(count):
        raise InputError(f"There is no sequence {number}: a text is sequence 0, and its pair is 1.")
    return number


@dataclass(frozen=True, repr=False)
class Encoding:
    """The tokens of one text or pair. Each list has an entry for each token.

    A token that the tokenizer inserted, or padding, has the offsets (0, 0) and None for its word
    and sequence. Every span leaves out its end, and a look-up that finds nothing gives None.
    """

    ids: list[int]
    tokens: list[str]
    offsets: list[tuple[int, int]]
    word_ids: list[int | None]
    sequence_ids: list[int | None]
    type_ids: list[int]
    attention_mask: list[int]
    # What the offsets point into, by sequence: a text, or the words that it was split into.
    _texts: list[str | bytes | list[str]] = field(compare=False)
    _in_bytes: bool = field(compare=False)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        more = f", ... {len(self) - 32} more" if len(self) > 32 else ""
        return f"Encoding([{', '.join(map(repr, self.tokens[:32]))}{more}])"

    def _repr_html_(self) -> str:
        """The picture that a notebook shows."""
        from tokenry.inputs.notebook import MOST_TOKENS, Token, html

        shown = [
            Token(self.ids[token], self.tokens[token], *self.offsets[token], self._source(token))
            for token in range(min(len(self), MOST_TOKENS))
        ]
        return html(shown, len(self), self._text_at)

    def _source(self, token: int) -> tuple[int, int] | None:
        """What a token's offsets point into: its sequence and, in split text, its word (or 0)."""
        if (sequence := self.sequence_ids[token]) is None:
            return None
        is_split = isinstance(self._texts[sequence], list)
        return sequence, (self.word_ids[token] or 0) if is_split else 0

    def _text_at(self, source: tuple[int, int], start: int, end: int) -> str:
        """The text between two offsets into a `_source`."""
        given = self._texts[source[0]]
        text = given[source[1]] if isinstance(given, list) else given
        if self._in_bytes:
            data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
            return data[start:end].decode(errors="replace")
        return (text if isinstance(text, str) else text.decode(errors="replace"))[start:end]

    @property
    def special_tokens_mask(self) -> list[int]:
        """1 for inserted tokens and padding. Special tokens parsed from the text have 0."""
        return [int(sequence is None) for sequence in self.sequence_ids]

    def token_to_chars(self, token: int) -> tuple[int, int] | None:
        """The span of this token in its text."""
        return None if self.token_to_sequence(token) is None else self.offsets[token]

    def token_to_word(self, token: int) -> int | None:
        """The number of this token's word."""
        return None if self.token_to_sequence(token) is None else self.word_ids[token]

    def token_to_sequence(self, token: int) -> int | None:
        """0 for a token of the text, and 1 for one of its pair."""
        token = whole_number("token", token)
        return self.sequence_ids[token] if -len(self) <= token < len(self) else None

    def char_to_token(self, char: int, sequence: int = 0) -> int | None:
        """The first token that holds this character."""
        tokens = self.span_to_tokens(char, whole_number("char", char) + 1, sequence)
        return None if tokens is None else tokens[0]

    def char_to_word(self, char: int, sequence: int = 0) -> int | None:
        """The number of the word that holds this character."""
        token = self.char_to_token(char, sequence)
        return None if token is None else self.word_ids[token]

    def span_to_tokens(self, start: int, end: int, sequence: int = 0) -> tuple[int, int] | None:
        """The span of the tokens that hold any of the characters `start:end`."""
        index = self._index(sequence)
        start, end = whole_number("start", start), whole_number("end", end)
        first, last = bisect_right(index.highest_end, start), bisect_left(index.lowest_start, end)
        # In text that came split, offsets start again in each word, so these need not all overlap.
        near = ((token, *self.offsets[token]) for token in index.tokens[first:last])
        found = [token for token, low, high in near if max(low, start) < min(high, end)]
        return (found[0], found[-1] + 1) if found else None

    def word_to_tokens(self, word: int, sequence: int = 0) -> tuple[int, int] | None:
        """The span of this word's tokens."""
        return self._index(sequence).words.get(whole_number("word", word))

    def word_to_chars(self, word: int, sequence: int = 0) -> tuple[int, int] | None:
        """The span of this word in its text."""
        if (tokens := self.word_to_tokens(word, sequence)) is None:
            return None
        return self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1]

    def _index(self, sequence: int) -> _Index:
        return self._indexes[sequence_among(len(self._texts), sequence)]

    @cached_property
    def _indexes(self) -> list[_Index]:
        """An index for each sequence."""
        indexes = []
        for sequence in range(len(self._texts)):
            own = [token for token, found in enumerate(self.sequence_ids) if found == sequence]
            words: dict[int, tuple[int, int]] = {}
            for token in own:
                if (word := self.word_ids[token]) is not None:
                    words[word] = (words[word][0] if word in words else token, token + 1)
            tokens = [token for token in own if self.offsets[token][0] < self.offsets[token][1]]
            highest_end = list(accumulate((self.offsets[token][1] for token in tokens), max))
            lowest_start = list(
                accumulate((self.offsets[token][0] for token in reversed(tokens)), min)
            )
            indexes.append(_Index(tokens, highest_end, lowest_start[::-1], words))
        return indexes
