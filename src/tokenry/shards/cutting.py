"""Cuts the stream of encoded blocks into shards, and accounts for every row of the input.

A shard ends once it is full and another token follows. So no shard is empty, and where the blocks
themselves end decides nothing. Without `row_length` a shard runs on to the end of its last
document, and with it the cut is at the exact token. Three documents, with `shard_tokens=4`:

    documents        aaa bbb cc
    flat             aaabbb | cc
    row_length=2     aaab | bbcc

Only the lengths of the documents are needed here. On a cluster, their IDs never reach this process.
"""

import json
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError
from tokenry.corpus import BadRow
from tokenry.corpus.ranges import FileRange
from tokenry.decoding.loss import Loss
from tokenry.shards.encoding import EncodedBlock, Input, InputSummary
from tokenry.shards.journal import Journal, describe_input
from tokenry.shards.manifest import COUNTS, Record
from tokenry.shards.options import PackOptions
from tokenry.shards.runners import Runner
from tokenry.shards.writing import Places

_IN_MEMORY = 8 << 20  # Bytes. A longer list of bad rows goes to a temporary file.


class ShardCutter:
    """Hands tokens to the runner shard by shard, going on from the journal's last entry.

    `on_bad_row` is told of each bad row in order, and may raise to stop the job.
    """

    def __init__(
        self,
        options: PackOptions,
        sources: Sequence[Input],
        journal: Journal,
        runner: Runner,
        on_bad_row: Callable[[BadRow], object],
    ) -> None:
        self._options, self._sources, self._journal = options, sources, journal
        self._runner, self._on_bad_row = runner, on_bad_row
        place = journal.place
        self._tally = {key: place.get(key, 0) for key in COUNTS}  # Of the input being read.
        # Lines in the earlier ranges of its file.
        self._lines_before: int = place.get("lines_before", 0)
        self._packed: int = place.get("offset", 0)  # Tokens of the next row that a shard has.
        self._shard = len(journal.entries)
        self._open_shard()

    def _open_shard(self) -> None:
        """Reset what is gathered for one shard: its bounds, its bad rows and the inputs it ends."""
        self._filled = self._skipped = 0
        self._bounds: list[NDArray[np.int64]] = [np.zeros(1, np.int64)]
        self._finished: list[Record] = []
        self._bad_rows = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (the journal closes it)

    def add(self, block: EncodedBlock, tokens: Any) -> None:
        """Take the next block, which may end several shards. `tokens` is only passed on."""
        ends = block.ends
        total, row = int(ends[-1]) if len(ends) else 0, 0
        # `at` is the block's next token, and `row` its next row. A resumed job may start inside a
        # row, whose first tokens are in a finished shard.
        at, self._packed = self._packed, 0
        while True:
            # Take what fits in the shard, and in a layout without rows the rest of that document.
            stop = min(at + max(self._options.shard_tokens - self._filled, 0), total)
            if stop > at and not self._options.row_length:
                stop = int(ends[ends.searchsorted(stop)])
            next_row = int(ends.searchsorted(stop, "right"))
            self._take_rows(block, row, next_row, at)
            if stop > at:
                self._runner.add(self._shard, tokens, at, stop)
                self._filled += stop - at
                self._tally["tokens"] += stop - at
            if stop == total:
                break
            row, at = next_row, stop  # Tokens are left, so the shard is full.
            self._next_shard(block, offset=at - (int(ends[row - 1]) if row else 0))
        if block.summary:
            self._end_input(self._sources[block.input_index], block.summary)

    def finish(self) -> None:
        """End the last shard, and wait until all are written."""
        self._end_shard(None)
        self._runner.wait()

    def _take_rows(self, block: EncodedBlock, start: int, stop: int, at: int) -> None:
        """Count the block's rows `start:stop`, which end in this shard, and note their bounds.

        `at` is the first of the block's tokens that the shard does not have yet.
        """
        bounds = block.ends[start:stop] + (self._filled - at)
        if bad_rows := self._count_rows(block, start, stop):
            bounds = np.delete(bounds, [row - start for row in bad_rows])
        self._bounds.append(bounds)
        self._tally["documents"] += len(bounds)

    def _count_rows(self, block: EncodedBlock, start: int, stop: int) -> list[int]:
        """Count the block's rows `start:stop`, and report the bad ones, whose places it gives."""
        first, last = (bisect_left(block.bad_rows, (row,)) for row in (start, stop))
        bad_rows = block.bad_rows[first:last]
        for _, bad in bad_rows:
            line = bad.line + self._lines_before
            self._on_bad_row(bad._replace(line=line))
            noted = {"file": bad.origin.name, "line": line, "reason": bad.reason}
            self._bad_rows.write(json.dumps(noted).encode() + b"\n")
        self._skipped += len(bad_rows)
        self._tally["rows"] += stop - start
        self._tally["skipped"] += len(bad_rows)
        for key, count in zip(Loss._fields, block.loss[:, start:stop].sum(axis=1), strict=True):
            self._tally[key] += int(count)
        return [row for row, _ in bad_rows]

    def _next_shard(self, block: EncodedBlock, offset: int) -> None:
        """End the shard within a block, and note the place from which a job would resume.

        `offset` is how many tokens of the next row the shard has.
        """
        source = describe_input(self._sources[block.input_index])
        place = {"piece": block.input_index, **source, **self._tally}
        self._end_shard(place | {"offset": offset, "lines_before": self._lines_before})
        self._open_shard()

    def _places(self) -> Places:
        """Where the documents of the shard lie, once it has all its tokens."""
        return Places(np.concatenate(self._bounds))

    def _end_input(self, source: Input, summary: InputSummary) -> None:
        """Make the record of an input that is read to its end, for the shard's journal entry."""
        record: Record = describe_input(source) | self._tally | {"empty": summary.empty}
        record |= summary.checksum.record if summary.checksum else {"bytes": None, "crc32": None}
        if summary.rows != self._tally["rows"]:
            raise changed_meanwhile(record["name"])
        goes_on = isinstance(source, FileRange) and source.is_lines and source.stop is not None
        self._lines_before = self._lines_before + summary.lines if goes_on else 0
        self._finished.append(record)
        self._tally = dict.fromkeys(COUNTS, 0)

    def _end_shard(self, place: Record | None) -> None:
        """Have the shard written, and then journalled. `place` is None for the last shard."""
        entry = {"pieces": self._finished, "skipped": self._skipped, "place": place}
        self._journal.keep_skipped(self._shard, self._bad_rows)
        places = self._places()
        if self._filled or len(places.bounds) > 1:
            self._runner.end_shard(self._shard, places, partial(self._journal.add, entry))
        else:  # There is no document at all.
            self._journal.add(entry, None)
        self._shard += 1


def changed_meanwhile(name: str) -> InputError:
    """The error for an input whose size or rows are not what they were when the job began."""
    return InputError(f"{name} changed while it was read. Run the same command again.")
