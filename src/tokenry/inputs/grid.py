"""The Grid describes every row of a batch as a few runs of tokens.

All tokens of a call lie in one pool: the first texts, the second texts, what the template inserts,
and a row's worth of padding. Each row is the same series of runs from that pool, with starts and
lengths of its own. For two pairs of BERT's:

    kind     INSERTED   0       INSERTED   1       INSERTED   PADDING
    row 0    [CLS]      a b c   [SEP]      x y     [SEP]
    row 1    [CLS]      d       [SEP]      z       [SEP]      [PAD] [PAD] [PAD]

So an array with a value for each token is one gather from the pool, and one with a value for each
run, such as the attention mask, is one repeat. No Python loop runs over tokens.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenry.base.ragged import Ints, bounds_of
from tokenry.engine import Rows
from tokenry.inputs.padding import Padding
from tokenry.inputs.windows import Truncation, whole

if TYPE_CHECKING:
    from tokenry.spec import Slot

INSERTED, PADDING = -1, -2
"""The kinds of run that are not sequence 0 or 1."""


class Grid:
    """The runs of all rows. Cells are their tokens end to end: row `i` is `bounds[i]:bounds[i +
    1]`.

    `kinds` and `type_ids` have an entry for each run of a row. `starts`, which are places in the
    pool, and `lengths` have one for each row and run. If `ragged`, a row may be longer than the
    length that rows are padded to.
    """

    def __init__(
        self,
        sequences: Sequence[Rows],
        slots: Sequence["Slot"],
        truncation: Truncation | None,
        padding: Padding | None,
        *,
        ragged: bool,
    ) -> None:
        self.sequences = sequences
        self._bases = [0, len(sequences[0].ids)]  # Where each sequence starts in the pool.
        self._inserted = [
            id for slot in slots if isinstance(slot.content, tuple) for id in slot.content
        ]
        sizes = [rows.bounds[1:] - rows.bounds[:-1] for rows in sequences]
        windows = truncation.windows(sizes, len(self._inserted)) if truncation else whole(sizes)
        self.samples, self.truncated = windows.samples, windows.truncated

        runs: list[tuple[int, int, Ints | int, Ints | int]] = []  # Kind, type ID, start, length.
        # The next place in the pool after the texts.
        free = sum(len(rows.ids) for rows in sequences)
        for slot in slots:
            if isinstance(slot.content, tuple):
                runs.append((INSERTED, slot.type_id, free, len(slot.content)))
                free += len(slot.content)
            elif (kind := "AB".index(slot.content)) < len(sequences):
                origin = sequences[kind].bounds[self.samples] + self._bases[kind]
                for start, length in windows.stretches[kind]:
                    runs.append((kind, slot.type_id, origin + start, length))
        # The run of padding is always there. It gets its lengths below, once the width is known.
        pad = 0 if padding and padding.side == "left" else len(runs)
        runs.insert(pad, (PADDING, 0, free, 0))

        self.kinds = np.array([run[0] for run in runs])
        self.type_ids = [run[1] for run in runs]
        self.starts = np.empty((len(self.samples), len(runs)), dtype=np.int64)
        self.lengths = np.empty_like(self.starts)
        for column, run in enumerate(runs):
            self.starts[:, column], self.lengths[:, column] = run[2:]
        self.row_lengths: Ints = self.lengths.sum(axis=1)
        self._padding = np.empty(0, dtype=np.int64)
        self.width: int | None = None  # The length of every row, if they have one length.
        if padding:
            width = padding.width(self.row_lengths, ragged=ragged)
            self._padding = np.full(width, padding.id, dtype=np.int64)
            self.lengths[:, pad] = np.maximum(width - self.row_lengths, 0)
            self.row_lengths = np.maximum(self.row_lengths, width)
        longest = int(self.row_lengths.max(initial=0))
        if (padding and not ragged) or (self.row_lengths == longest).all():
            self.width = longest

    @cached_property
    def bounds(self) -> Ints:
        """Where each row starts among the cells, and where the last one ends."""
        return bounds_of(self.row_lengths)

    def pool_places(self) -> Ints:
        """Each cell's place in the pool."""
        # A cell's place is its own number, plus how far its run's start in the pool is from its
        # run's start among the cells.
        lengths = self.lengths.ravel()
        places: Ints = (self.starts.ravel() - lengths.cumsum() + lengths).repeat(lengths)
        places += np.arange(len(places))
        return places

    def ids(self, places: Ints) -> Ints:
        """Each cell's ID, from its place in the pool."""
        inserted = np.array(self._inserted, dtype=np.int64)
        pool = np.concatenate([*(rows.ids for rows in self.sequences), inserted, self._padding])
        return pool.take(places)

    def gather(self, places: Ints, values: Sequence[Any], fill: int) -> Ints:
        """Each cell's value, from an array for each sequence, or `fill` where no text is."""
        # Every place past the texts is clipped to this one last entry.
        rest = np.full((1, *values[0].shape[1:]), fill, dtype=np.int64)
        cells: Ints = np.concatenate([*values, rest]).take(places, axis=0, mode="clip")
        return cells

    def repeat_runs(self, values: ArrayLike) -> Ints:
        """Each cell's value, from one value for each run of a row."""
        runs = np.empty_like(self.lengths)
        runs[:] = values
        return runs.ravel().repeat(self.lengths.ravel())

    def shape(self, cells: NDArray[Any]) -> NDArray[Any] | list[NDArray[Any]]:
        """Cells as one array of rows or, if the rows differ in length, as a list of rows."""
        if self.width is not None:
            return cells.reshape(len(self.samples), self.width, *cells.shape[1:])
        return [cells[start:end] for start, end in pairwise(self.bounds.tolist())]

    def runs_of(self, sequence: int) -> tuple[Ints, Ints, Ints, Ints]:
        """The row, column, first token and length of each run that has tokens of this sequence."""
        row, run = np.nonzero((self.kinds == sequence) & (self.lengths > 0))
        columns = self.lengths.cumsum(axis=1) - self.lengths
        first = self.starts[row, run] - self._bases[sequence]
        return row, columns[row, run], first, self.lengths[row, run]
