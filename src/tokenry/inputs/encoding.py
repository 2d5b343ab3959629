"""The Encoding: one row of tokens, with look-ups between characters, words and tokens."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from tokenry.base.checks import whole_number
from tokenry.base.errors import InputError


class _Index(NamedTuple):
    """One sequence's tokens, ordered for bisection even where their spans overlap."""

    tokens: list[int]  # Those whose span is not empty.
    reach: list[int]  # The highest end up to each of them.
    onset: list[int]  # The lowest start from each of them on.
    words: dict[int, tuple[int, int]]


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
        from tokenry.inputs.notebook import html

        return html(self)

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
        index, start, end = (
            self._index(sequence),
            whole_number("start", start),
            whole_number("end", end),
        )
        first, last = bisect_right(index.reach, start), bisect_left(index.onset, end)
        # In text that came split, offsets start again in each word, so these need not all overlap.
        spans = ((token, *self.offsets[token]) for token in index.tokens[first:last])
        found = [token for token, low, high in spans if max(low, start) < min(high, end)]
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
        if whole_number("sequence", sequence) not in range(len(self._texts)):
            raise InputError(
                f"There is no sequence {sequence!r}: a text is sequence 0, and its pair is 1."
            )
        return self._indexes[sequence]

    @cached_property
    def _indexes(self) -> list[_Index]:
        indexes = []
        for sequence in range(len(self._texts)):
            own = [token for token, found in enumerate(self.sequence_ids) if found == sequence]
            words: dict[int, tuple[int, int]] = {}
            for token in own:
                if (word := self.word_ids[token]) is not None:
                    words[word] = (words[word][0] if word in words else token, token + 1)
            tokens = [token for token in own if self.offsets[token][0] < self.offsets[token][1]]
            reach = list(accumulate((self.offsets[token][1] for token in tokens), max))
            onset = list(accumulate((self.offsets[token][0] for token in reversed(tokens)), min))
            indexes.append(_Index(tokens, reach, onset[::-1], words))
        return indexes
