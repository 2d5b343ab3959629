"""The Context: the sequence that spans and labels refer to, as whole texts and within the rows.

Word boundaries are found in the whole text, so the edge of a window never passes for one. Tokens
are numbered through all samples, and so are positions: characters or, in split text, words.
"""

import unicodedata
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.ragged import Ints, bounds_of, ranks
from tokenry.inputs.call import Call

Mask = NDArray[np.bool_]


class Runs(NamedTuple):
    """The unbroken stretches of the context in the rows, in the order of the rows."""

    row: Ints
    column: Ints
    first: Ints  # The number of the first token.
    length: Ints


class Context:
    def __init__(self, call: Call, sequence: int) -> None:
        if sequence not in range(len(call.texts)):
            raise InputError(
                f"There is no sequence {sequence!r}: a text is sequence 0, and its pair is 1."
            )
        self.call, self.texts = call, call.texts[sequence]
        rows = call.aligned(sequence, "char")
        assert rows.offsets is not None and rows.words is not None
        self.bounds, self.words = rows.bounds, rows.words
        self.samples = np.arange(len(self.texts)).repeat(np.diff(rows.bounds))

        layout = call.layout
        row, run = np.nonzero((layout.kinds == sequence) & (layout.lengths > 0))
        columns = layout.lengths.cumsum(axis=1) - layout.lengths
        first = layout.starts[row, run] - layout.bases[sequence]
        self.runs = Runs(row, columns[row, run], first, layout.lengths[row, run])
        self.run_bounds = layout.samples[row].searchsorted(np.arange(len(self.texts) + 1))

        # `origins` holds each sample's first position, and `solid` every position but white space.
        self._codes: NDArray[np.uint32] | None = None
        if self.texts.word_bounds is not None:
            self.origins = self.texts.word_bounds
            self.solid = np.arange(self.origins[-1])
            spans = rows.words[:, None] + np.arange(2)
        else:
            if not all(isinstance(text, str) for text in self.texts.items):
                raise InputTypeError("Spans count characters, so the texts must be str, not bytes.")
            self.origins = bounds_of(np.array([len(text) for text in self.texts.items], np.int64))
            joined = "".join(self.texts.items).encode("utf-32-le", "surrogatepass")
            self._codes = np.frombuffer(joined, "<u4")
            self.solid = np.flatnonzero(~np.char.isspace(self._codes.view("<U1")))
            spans = rows.offsets
        # Many tokenizers count a word's leading space as part of it. Spans here never do: `low` and
        # `high` index `solid`, for the `visible` tokens, which hold more than white space.
        low, high = self.solid.searchsorted(spans + self.origins[self.samples, None]).T
        self.visible = np.flatnonzero(low < high)
        self.low = np.minimum.accumulate(low[self.visible][::-1])[::-1].copy()
        self.high = np.maximum.accumulate(high[self.visible])

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """The cells that hold the context, and the token in each."""
        runs = self.runs
        steps = ranks(runs.length)
        cells = (self.call.layout.bounds[runs.row] + runs.column).repeat(runs.length) + steps
        return cells, runs.first.repeat(runs.length) + steps

    @cached_property
    def best_cells(self) -> Ints:
        """Each token's cell in the window where it is farthest from an edge; -1 if it has none."""
        cells, tokens = self.places
        steps = ranks(self.runs.length)
        margins = np.minimum(steps, self.runs.length.repeat(self.runs.length) - 1 - steps)
        order = np.lexsort((-margins, tokens))
        found, firsts = np.unique(tokens[order], return_index=True)
        best = np.full(len(self.words), -1)
        best[found] = cells[order[firsts]]
        return best

    def scatter(self, values: NDArray[Any], fill: object) -> NDArray[Any]:
        """Each cell's value, from a value for each token, or `fill` outside the context."""
        cells, tokens = self.places
        result = np.full(self.call.layout.bounds[-1], fill, dtype=values.dtype)
        result[cells] = values[tokens]
        return result

    def edges(self, whole_words: bool) -> tuple[Mask, Mask]:
        """The tokens that may start a span, and those that may end one."""
        before, after = self.visible[:-1], self.visible[1:]
        cuts = self.high[:-1] <= self.low[1:]  # Never between the tokens of one character.
        if whole_words and self._codes is not None:
            last, following = self.solid[self.high[:-1] - 1], self.solid[self.low[1:]]
            # Some tokenizers split at white space only, or not at all, so their words are too long.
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

    def locate(self, first: int, last: int) -> tuple[int, int, str]:
        """The start, end and text of the span from one visible token to another."""
        sample = self.samples[first]
        text, origin = self.texts[sample], int(self.origins[sample])
        low, high = self.visible.searchsorted([first, last])
        start = int(self.solid[self.low[low]]) - origin
        end = int(self.solid[self.high[high] - 1]) + 1 - origin
        if self._codes is None:
            return start, end, " ".join(text[start:end])
        # An accent that the normalizer removed is in no token, yet belongs to the last letter.
        limit = len(text)
        if high + 1 < len(self.visible):
            limit = min(limit, int(self.solid[self.low[high + 1]]) - origin)
        while end < limit and unicodedata.category(text[end])[0] == "M":
            end += 1
        return start, end, text[start:end]


def _stand_alone(codes: NDArray[np.uint32]) -> Mask:
    """Which characters are words by themselves: punctuation and Chinese characters."""
    distinct, places = np.unique(codes, return_inverse=True)
    alone = [
        unicodedata.category(char)[0] == "P" or unicodedata.name(char, "").startswith("CJK UNIFIED")
        for char in map(chr, distinct.tolist())
    ]
    return np.array(alone, dtype=np.bool_)[places]
