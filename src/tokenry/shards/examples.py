"""Cuts the examples of conversations into shards, and with a row length fills rows with them.

A shard ends between two conversations, so a job resumes at a row of its input as any other does.
Within a shard, examples wait in a pool of bounded size, from which `arranging` makes rows:

    examples        aaa bbbb cc d
    row_length=5    aaacc | bbbbd

Only their lengths are needed here. On a cluster, their IDs never reach this process.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tokenry.corpus import BadRow
from tokenry.shards.arranging import arrange, pool_tokens
from tokenry.shards.cutting import ShardCutter
from tokenry.shards.encoding import EncodedBlock, Input
from tokenry.shards.journal import Journal
from tokenry.shards.options import PackOptions
from tokenry.shards.runners import Runner
from tokenry.shards.writing import Places

# A small shard goes on for up to so many conversations, until its last row is nearly full too.
_MOST_EXTRA = 32
_LAST_ROW_WASTE = 0.01  # Of the shard.


class _Example(NamedTuple):
    """The tokens `start:stop` of a block, and the conversation and the line that they came from."""

    tokens: Any
    start: int
    stop: int
    conversation: int
    line: int


class ExampleCutter(ShardCutter):
    """The cutter of the layout "chat". A document is an example, and a row may give several."""

    def __init__(
        self,
        options: PackOptions,
        sources: Sequence[Input],
        journal: Journal,
        runner: Runner,
        on_bad_row: Callable[[BadRow], object],
    ) -> None:
        super().__init__(options, sources, journal, runner, on_bad_row)
        # The rows of all the inputs so far, which number the conversations.
        self._rows: int = sum(each["rows"] for each in [*journal.finished_ranges, self._tally])

    def _open_shard(self) -> None:
        super()._open_shard()
        self._pool: list[_Example] = []
        self._pooled = self._extra = 0
        self._taken = 0  # The shard's tokens, in the pool or not, without padding.
        self._table: list[tuple[int, int, int, int]] = []  # Start, end, conversation and line.

    def add(self, block: EncodedBlock, tokens: Any) -> None:
        assert block.examples is not None
        counted, at, width = 0, 0, self._options.row_length
        for row, (line, lengths) in enumerate(block.examples):
            if lengths and self._is_full():
                self._count_rows(block, counted, row)
                counted = row
                self._next_shard(block, offset=0)
            source = self._rows + row, line + self._lines_before
            for length in lengths:
                self._pool.append(_Example(tokens, at, at + length, *source))
                at += length
            size = sum(lengths)
            self._pooled, self._taken = self._pooled + size, self._taken + size
            self._tally["documents"] += len(lengths)
            self._tally["tokens"] += size
            if not width or self._pooled >= pool_tokens(width):
                self._empty_pool(keep_last=bool(width))
        self._count_rows(block, counted, len(block.examples))
        self._rows += len(block.examples)
        if block.summary:
            self._end_input(self._sources[block.input_index], block.summary)

    def _is_full(self) -> bool:
        """Whether the shard should end before the next conversation."""
        width = self._options.row_length
        if self._taken < self._options.shard_tokens:
            return False
        if not width or width <= _LAST_ROW_WASTE * self._taken or self._extra == _MOST_EXTRA:
            return True
        self._extra += 1
        last = self._arranged()[-1]
        return width - sum(each.stop - each.start for each in last) <= _LAST_ROW_WASTE * self._taken

    def _arranged(self) -> list[list[_Example]]:
        """The pool in rows, of which the emptiest is last. Without a row length it is one row."""
        pool, width = self._pool, self._options.row_length
        if not width:
            return [pool]
        rows = arrange([each.stop - each.start for each in pool], width)
        return [[pool[index] for index in row] for row in rows]

    def _empty_pool(self, *, keep_last: bool) -> None:
        """Write the pool's rows. The emptiest may be kept, for later examples to fill."""
        rows = self._arranged()
        self._pool = rows.pop() if keep_last else []
        self._pooled = sum(each.stop - each.start for each in self._pool)
        for row in rows:
            for tokens, start, stop, conversation, line in row:
                self._runner.add(self._shard, tokens, start, stop)
                self._table.append((self._filled, self._filled + stop - start, conversation, line))
                self._filled += stop - start
            if padding := -self._filled % (self._options.row_length or 1):
                self._runner.pad(self._shard, padding)
                self._filled += padding

    def _places(self) -> Places:
        self._empty_pool(keep_last=False)
        table = np.array(self._table, np.int64).reshape(-1, 4)
        return Places(np.concatenate([[0], table[:, 1]]), table[:, [0, 2, 3]])
