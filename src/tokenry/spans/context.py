"""The Context: the sequence that spans and labels refer to, as whole texts and within the rows.

The name is from question answering, where it is the passage and not the question. Three things are
numbered, each straight through all samples, so that a batch is handled at once:

    positions    the characters of the texts or, in split text, their words
    tokens       the tokens of the whole texts, before any truncation
    cells        the places in the rows; a token may be in several cells, or in none

Word boundaries are found in the whole text, so the edge of a window never passes for one.
"""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.ragged import Ints, bounds_of, ranks
from tokenry.engine import Rows

Mask = NDArray[np.bool_]


class Runs(NamedTuple):
    """The unbroken stretches of the context in the rows, in the order of the rows."""

    row: Ints
    column: Ints
    first: Ints  # The number of the first token.
    length: Ints


class Output(Protocol):
    """What spans need of the call that made the rows, beside plain arrays."""

    def present(self, cells: NDArray[Any]) -> Any:
        """A value for each cell, as rows of the kind that `input_ids` is."""

    def convert(self, array: NDArray[Any]) -> Any:
        """An array as a tensor, an array or a list, whichever the caller asked for."""

    def no_answer_columns(self) -> Ints:
        """For each row, the column that a model points at when the row holds no answer."""


class Context:
    """One sequence of a call.

    `items` has its texts or, if there are `word_bounds`, their words end to end. `tokens` are those
    of the whole texts, with offsets in characters. Row `i` has the cells
    `row_bounds[i]:row_bounds[i + 1]`.
    """

    def __init__(
        self,
        items: list[Any],
        word_bounds: Ints | None,
        tokens: Rows,
        runs: Runs,
        row_bounds: Ints,
        output: Output,
    ) -> None:
        assert tokens.offsets is not None and tokens.words is not None
        self.items, self.words, self.runs = items, tokens.words, runs
        self.row_bounds, self.output = row_bounds, output
        self.count, self.is_split = len(tokens.bounds) - 1, word_bounds is not None
        self.samples = np.arange(self.count).repeat(np.diff(tokens.bounds))  # One for each token.
        # Sample `i` has the runs `run_bounds[i]:run_bounds[i + 1]`.
        self.run_bounds = self.samples[runs.first].searchsorted(np.arange(self.count + 1))

        # `text_bounds` has each sample's first position, and `nonspace` all but white space.
        if word_bounds is not None:
            self.text_bounds = word_bounds
            self.nonspace = np.arange(self.text_bounds[-1])
            offsets = tokens.words[:, None] + np.arange(2)
        else:
            if not all(isinstance(text, str) for text in items):
                raise InputTypeError("Spans count characters, so the texts must be str, not bytes.")
            self.text_bounds = bounds_of(np.array([len(text) for text in items], np.int64))
            joined = "".join(items).encode("utf-32-le", "surrogatepass")
            self._codes = np.frombuffer(joined, "<u4")
            self.nonspace = np.flatnonzero(~np.char.isspace(self._codes.view("<U1")))
            offsets = tokens.offsets
        # Many tokenizers count a word's leading space as part of it, and spans here never do. So
        # the `visible` tokens are those that hold more than white space, and the `i`th of them
        # covers `nonspace[low[i]:high[i]]`. Both arrays are made never to fall, so that they can be
        # bisected.
        low, high = self.nonspace.searchsorted(offsets + self.text_bounds[self.samples, None]).T
        self.visible = np.flatnonzero(low < high)
        self.low = np.minimum.accumulate(low[self.visible][::-1])[::-1].copy()
        self.high = np.maximum.accumulate(high[self.visible])

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """The cells that hold the context, and the token in each."""
        runs = self.runs
        steps = ranks(runs.length)
        cells = (self.row_bounds[runs.row] + runs.column).repeat(runs.length) + steps
        return cells, runs.first.repeat(runs.length) + steps

    @cached_property
    def best_cells(self) -> Ints:
        """Each token's cell in the window where it is farthest from an edge; -1 if it has none."""
        cells, tokens = self.places
        steps = ranks(self.runs.length)
        margins = np.minimum(steps, self.runs.length.repeat(self.runs.length) - 1 - steps)
        # By token, and for each token the widest margin first.
        order = np.lexsort((-margins, tokens))
        found, firsts = np.unique(tokens[order], return_index=True)
        best = np.full(len(self.words), -1)
        best[found] = cells[order[firsts]]
        return best

    def scatter(self, values: NDArray[Any], fill: object) -> NDArray[Any]:
        """Each cell's value, from a value for each token, or `fill` outside the context."""
        cells, tokens = self.places
        result = np.full(self.row_bounds[-1], fill, dtype=values.dtype)
        result[cells] = values[tokens]
        return result

    def edges(self, whole_words: bool) -> tuple[Mask, Mask]:
        """The tokens that may start a span, and those that may end one."""
        before, after = self.visible[:-1], self.visible[1:]
        cuts = self.high[:-1] <= self.low[1:]  # Never between the tokens of one character.
        if whole_words and not self.is_split:
            last, following = self.nonspace[self.high[:-1] - 1], self.nonspace[self.low[1:]]
            # Some tokenizers split at white space only, or not at all, so their words are too long.
            # A word also ends with its text, at white space (the third test), and at punctuation.
            cuts &= (
                (self.words[before] != self.words[after])
                | (self.samples[before] != self.samples[after])
                | (following - last > self.low[1:] - self.high[:-1] + 1)
                | _stand_alone(self._codes[last])
                | _stand_alone(self._codes[following])
            )
        starts, ends = np.zeros((2, len(self.words)), dtype=np.bool_)
        starts[self.visible[:1]] = ends[self.visible[-1:]] = True
        starts[after] = ends[before] = cuts
        return starts, ends

    def edge_cells(self, whole_words: bool) -> list[Mask]:
        """The two masks of `edges`, with a value for each cell in place of each token."""
        return [self.scatter(mask, False) for mask in self.edges(whole_words)]

    def one_for_each_text(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """The caller's argument `name`, checked to have an entry for each sample."""
        if not hasattr(values, "__len__") or len(values) != self.count:
            raise InputError(
                f"{name} must be a list with one entry for each of the {self.count} texts."
            )
        return values

    def flatten(self, name: str, rows: Any, *, depth: int = 0) -> NDArray[Any]:
        """The cells of a caller's rows, which may be a tensor. Each cell has `depth` axes."""
        if hasattr(rows, "detach"):
            rows = rows.detach().cpu()
            rows = (rows.double() if rows.is_floating_point() else rows).numpy()
        expected = np.diff(self.row_bounds).tolist()
        wanted = f"{name} must have {len(expected)} rows, each as long as its row of input_ids"
        try:
            arrays = [np.asarray(row) for row in rows]
            lengths = [len(row) for row in arrays]
            cells = np.concatenate(arrays) if arrays else np.empty((0,) + (1,) * depth)
        except (TypeError, ValueError) as error:
            raise InputError(f"{wanted}.") from error
        if lengths != expected or cells.ndim != depth + 1:
            each = "a score for each label" if depth else "one value"
            raise InputError(f"{wanted}, with {each} for each token.")
        return cells

    def locate(self, first: int, last: int) -> tuple[str, int, int]:
        """The text, start and end of the span from one visible token to another."""
        sample = self.samples[first]
        origin = int(self.text_bounds[sample])
        low, high = self.visible.searchsorted([first, last])
        start = int(self.nonspace[self.low[low]]) - origin
        end = int(self.nonspace[self.high[high] - 1]) + 1 - origin
        if self.is_split:
            return " ".join(self.items[origin + start : origin + end]), start, end
        text = self.items[sample]
        # An accent that the normalizer removed is in no token, yet belongs to the last letter.
        limit = len(text)
        if high + 1 < len(self.visible):
            limit = min(limit, int(self.nonspace[self.low[high + 1]]) - origin)
        while end < limit and unicodedata.category(text[end])[0] == "M":
            end += 1
        return text[start:end], start, end


def _stand_alone(codes: NDArray[np.uint32]) -> Mask:
    """Which characters are words by themselves: punctuation and Chinese characters."""
    distinct, places = np.unique(codes, return_inverse=True)
    alone = [
        unicodedata.category(char)[0] == "P" or unicodedata.name(char, "").startswith("CJK UNIFIED")
        for char in map(chr, distinct.tolist())
    ]
    return np.array(alone, dtype=np.bool_)[places]
