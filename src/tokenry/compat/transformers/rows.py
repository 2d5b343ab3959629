"""The `encodings` of a BatchEncoding. Nothing is computed until one is looked at.

transformers keeps an Encoding for each row, to answer `word_ids`, `char_to_token` and their like.
Most callers want only the IDs, so `Rows` just remembers the call, and works out offsets and words
for the rows that are asked about.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, overload

from tokenry.base.errors import InputError
from tokenry.inputs.encoding import Encoding
from tokenry.inputs.model_inputs import ModelInputs
from tokenry.tokenizer import Tokenizer

_FROM_ENCODING = (
    *("ids", "tokens", "offsets", "type_ids", "attention_mask", "special_tokens_mask"),
    *("token_to_chars", "token_to_word", "token_to_sequence", "_repr_html_"),
)


class Rows(Sequence["Row"]):
    """One call: its samples, which are texts or pairs, and the options of `Tokenizer.__call__`."""

    def __init__(
        self, tokenizer: Tokenizer, samples: list[Any], options: Mapping[str, Any], pairs: bool
    ) -> None:
        self._tokenizer, self._samples, self._options = tokenizer, samples, options
        self.n_sequences = 2 if pairs else 1
        self._made: dict[int, Encoding] = {}

    @cached_property
    def inputs(self) -> ModelInputs:
        """The result of the call, padded and truncated."""
        return self._tokenizer(self._samples, **self._options)

    @cached_property
    def _windows(self) -> "Rows":
        """The same call, with what truncation cut off kept in further rows."""
        options = {**self._options, "return_overflowing_tokens": True, "return_tensors": None}
        return Rows(self._tokenizer, self._samples, options, self.n_sequences == 2)

    def overflowing(self, row: int) -> list["Row"]:
        """The later windows of the sample whose first window this row is."""
        sample, has_windows = self.inputs.samples[row], self._options["return_overflowing_tokens"]
        is_first = not row or self.inputs.samples[row - 1] != sample
        if not is_first or not (has_windows or self.inputs.truncated[sample]):
            return []
        windows = self if has_windows else self._windows
        first, end = windows.inputs.samples.searchsorted([sample, sample + 1])
        return windows[first + 1 : end]

    def __len__(self) -> int:
        has_windows = self._options["return_overflowing_tokens"]
        return len(self.inputs.samples if has_windows else self._samples)

    @overload
    def __getitem__(self, row: int) -> "Row": ...
    @overload
    def __getitem__(self, row: slice) -> list["Row"]: ...
    def __getitem__(self, row: int | slice) -> "Row | list[Row]":
        number = range(len(self))[row]
        if isinstance(number, range):
            return [self[each] for each in number]
        return Row(self, number)

    def encoding(self, row: int) -> Encoding:
        if row not in self._made:
            self._made[row] = self.inputs.encoding(row)
        return self._made[row]

    def __reduce__(self) -> tuple[Any, ...]:
        # A data loader's worker pickles every batch, which must not drag the tokenizer along.
        return list, (self[:],)


class Row:
    """One row, with the attributes and look-ups of a tokenizers.Encoding."""

    def __init__(self, rows: Rows, number: int) -> None:
        self._rows, self._number, self.n_sequences = rows, number, rows.n_sequences

    @cached_property
    def _encoding(self) -> Encoding:
        return self._rows.encoding(self._number)

    @cached_property
    def word_ids(self) -> list[int | None]:
        return self._rows.inputs.word_ids(self._number)

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        return self._rows.inputs.sequence_ids(self._number)

    @cached_property
    def overflowing(self) -> list["Row"]:
        return self._rows.overflowing(self._number)

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_ENCODING:
            raise AttributeError(f"An encoding of tokenry has no {name!r}.")
        found = getattr(self._encoding, name)
        return list(found) if isinstance(found, list) else found  # The caller's to change.

    def __getstate__(self) -> dict[str, Any]:
        """All that the look-ups need, worked out now, so that the tokenizer is left behind."""
        kept = ("_encoding", "n_sequences", "word_ids", "sequence_ids")
        state = {name: getattr(self, name) for name in kept}
        with suppress(InputError):  # The options allow no windows, which the call did not ask for.
            state["overflowing"] = self.overflowing
        return state

    def __len__(self) -> int:
        return len(self._encoding)

    def __repr__(self) -> str:
        return repr(self._encoding)

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._encoding.char_to_token(char_pos, sequence_index)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        return self._encoding.char_to_word(char_pos, sequence_index)

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        return self._encoding.word_to_tokens(word_index, sequence_index)

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        return self._encoding.word_to_chars(word_index, sequence_index)
