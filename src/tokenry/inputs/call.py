"""One call of a tokenizer: its options, its grid, and the arrays that follow from them.

The result of a call keeps its `Call`, so that offsets and words can be had afterwards. They slow
encoding down and most callers never read them, so they are found on first use, by encoding the
texts again.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.checks import check_choice, whole_number
from tokenry.base.errors import InputError, warn
from tokenry.base.ragged import Ints
from tokenry.engine import Engine, Rows, Special, Unit
from tokenry.inputs.encoding import Encoding
from tokenry.inputs.grid import INSERTED, PADDING, Grid
from tokenry.inputs.padding import Padding, Tensors, as_tensor
from tokenry.inputs.texts import Texts
from tokenry.inputs.windows import Truncation

_STRATEGIES = ("longest_first", "only_first", "only_second")


def read_options(
    engine: Engine,
    *,
    padding: bool | str,
    truncation: bool | str | None,
    max_length: int | None,
    stride: int,
    windows: bool,
    truncation_side: str | None,
    padding_side: str | None,
    pad_to_multiple_of: int | None,
    pad_token: int | str | None,
    return_tensors: Tensors | None,
) -> tuple[Truncation | None, Padding | None]:
    """Check the options that transformers names, and settle what they mean together.

    The result is how to truncate and how to pad, each None if that is not to be done.
    """
    check_choice("return_tensors", return_tensors, ("np", "pt", None))
    check_choice("padding", padding, (False, True, "longest", "max_length", "do_not_pad"))
    check_choice("truncation", truncation, (None, True, False, *_STRATEGIES, "do_not_truncate"))
    stride = whole_number("stride", stride, least=0)
    if max_length is not None:
        max_length = whole_number("max_length", max_length, least=0)
        # As in transformers, `max_length` by itself asks for truncation.
        if truncation is None and padding is False:
            truncation = True
        elif truncation is None and padding != "max_length":
            warn(f"max_length={max_length} does nothing here. To apply it, pass truncation=True.")

    def limit(option: str) -> int:
        if (length := engine.max_length if max_length is None else max_length) is None:
            raise InputError(f"{option} needs max_length=, as {engine.name} states no length.")
        return length

    cut = pad = None
    if truncation and truncation != "do_not_truncate":
        side = engine.truncation_side if truncation_side is None else truncation_side
        check_choice("truncation_side", side, ("right", "left", "middle"))
        if windows and side == "middle":
            raise InputError(
                'Windows start from one end of a text, so truncation_side="middle" cannot go with '
                "return_overflowing_tokens=True."
            )
        strategy = truncation if isinstance(truncation, str) else "longest_first"
        cut = Truncation(strategy, limit("truncation"), side, stride if windows else None)
    if padding and padding != "do_not_pad":
        pad = Padding.of(
            engine,
            pad_token=pad_token,
            padding_side=padding_side,
            length=limit('padding="max_length"') if padding == "max_length" else None,
            pad_to_multiple_of=pad_to_multiple_of,
        )
    if cut and pad and pad.multiple and cut.max_length % pad.multiple:
        raise InputError(
            f"pad_to_multiple_of={pad.multiple} could pad rows past max_length={cut.max_length}. "
            f"Make max_length a multiple of {pad.multiple}."
        )
    return cut, pad


class Cells(NamedTuple):
    """What is known of each cell. `kinds` has its sequence, or INSERTED or PADDING."""

    ids: NDArray[Any]
    offsets: NDArray[Any]
    words: NDArray[Any]
    kinds: NDArray[Any]
    type_ids: NDArray[Any]


class Call:
    """The texts and options of one call. Nothing is encoded until `grid` is first read.

    `offsets` and `words` say what that first encoding should find beside the IDs.
    """

    def __init__(
        self,
        engine: Engine,
        texts: list[Texts],
        *,
        add_special_tokens: bool,
        special: Special,
        truncation: Truncation | None = None,
        padding: Padding | None = None,
        offsets: Unit | None = None,
        words: bool = False,
        threads: int | None = None,
        tensors: Tensors | None = None,
    ) -> None:
        self.engine, self.texts, self.tensors = engine, texts, tensors
        self.unit: Unit = offsets or "char"
        self.add_special_tokens, self.special, self.threads = add_special_tokens, special, threads
        self.truncation, self.padding = truncation, padding
        self._offsets, self._words = offsets, words
        self._grid: Grid | None = None

    @property
    def grid(self) -> Grid:
        """The rows of the call, made on first use."""
        # Not a cached_property, whose lock in Python 3.11 would make all threads take turns.
        if self._grid is None:
            self._grid = self._make_grid()
        return self._grid

    def _make_grid(self) -> Grid:
        """Encode each sequence, and arrange the tokens as the tokenizer's template says."""
        engine, paired = self.engine, len(self.texts) == 2
        slots = engine.template.pair if paired else engine.template.single
        if paired and not any(slot.content == "B" for slot in slots):
            raise InputError(f"{engine.name} has no place for a second text. Pass one text a row.")
        if not self.add_special_tokens:
            slots = tuple(slot for slot in slots if isinstance(slot.content, str))
        sequences = [
            side.encode(engine, self.special, self.threads, self._offsets, self._words)
            for side in self.texts
        ]
        grid = Grid(sequences, slots, self.truncation, self.padding, ragged=not self.tensors)
        if self.tensors == "pt" and grid.width is None:
            raise InputError("Rows of different lengths cannot form a tensor. Pass padding=True.")
        return grid

    def with_offsets(self, sequence: int, unit: Unit) -> Rows:
        """One sequence's tokens with their offsets and words, encoded again if need be."""
        rows = self.grid.sequences[sequence]
        if rows.offsets is not None and rows.words is not None and unit == self.unit:
            return rows
        return self.texts[sequence].encode(self.engine, self.special, self.threads, unit, True)

    def present(self, cells: NDArray[Any]) -> Any:
        """Cells as rows, in the form that the caller asked for."""
        # The kernel builds lists faster than NumPy does, but only of what fits an ID's 32 bits.
        is_list = self.tensors is None and cells.ndim == 1 and cells.dtype == np.int64
        if is_list and cells.min(initial=0) >= 0 and cells.max(initial=0) < 1 << 32:
            return _kernel.lists(cells.astype(np.uint32), self.grid.bounds)
        rows = self.grid.shape(cells)
        if not isinstance(rows, list):
            return self.convert(rows)
        return rows if self.tensors else [row.tolist() for row in rows]

    def convert(self, array: NDArray[Any]) -> Any:
        """An array as the caller asked for it: as it is, as a tensor or as a list."""
        if self.tensors == "pt":
            return as_tensor(array)
        return array if self.tensors else array.tolist()

    @cached_property
    def cells(self) -> Cells:
        """The cells of all rows, end to end."""
        grid = self.grid
        places = grid.pool_places()
        rows = [self.with_offsets(sequence, self.unit) for sequence in range(len(self.texts))]
        return Cells(
            grid.ids(places),
            grid.gather(places, [part.offsets for part in rows], 0),
            grid.gather(places, [part.words for part in rows], -1),
            grid.repeat_runs(grid.kinds),
            grid.repeat_runs(grid.type_ids),
        )

    def no_answer_columns(self) -> Ints:
        """The column of each row's inserted CLS token, or else of its first real token."""
        grid = self.grid
        columns: Ints = grid.lengths[:, 0] * (grid.kinds[0] == PADDING)
        if "cls" in self.engine.roles:
            is_cls = grid.ids(grid.pool_places()) == self.engine.roles["cls"]
            cells = np.flatnonzero(is_cls & (grid.repeat_runs(grid.kinds) == INSERTED))
            rows, firsts = np.unique(grid.bounds.searchsorted(cells, "right") - 1, True)
            columns[rows] = cells[firsts] - grid.bounds[rows]
        return columns

    def row(self, row: int) -> slice:
        """The cells of one row."""
        count, row = len(self.grid.samples), whole_number("row", row)
        if not -count <= row < count:
            raise InputError(f"There is no row {row}: the batch has {count}.")
        return slice(*self.grid.bounds[row % count :][:2])

    def encoding(self, row: int) -> Encoding:
        """The Encoding of one row."""
        place = self.row(row)
        cells = Cells(*(values[place] for values in self.cells))
        return self.encoding_of(cells, self.grid.samples[row])

    def encoding_of(self, cells: Cells, sample: int) -> Encoding:
        """The Encoding of one row's cells, which come from this sample."""
        return Encoding(
            ids=cells.ids.tolist(),
            tokens=self.engine.spellings.of(cells.ids),
            offsets=list(zip(*cells.offsets.T.tolist(), strict=True)),
            word_ids=or_none(cells.words),
            sequence_ids=or_none(cells.kinds),
            type_ids=cells.type_ids.tolist(),
            attention_mask=(cells.kinds != PADDING).astype(np.int64).tolist(),
            _texts=[side[sample] for side in self.texts],
            _in_bytes=self.unit == "byte",
        )


def or_none(numbers: NDArray[Any]) -> list[int | None]:
    """The numbers, with None in place of those below zero."""
    return [None if number < 0 else number for number in numbers.tolist()]
