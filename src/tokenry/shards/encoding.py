"""The first step of packing: reads the inputs, and gives their rows as blocks of IDs.

The caller's thread reads, because a user's iterable may not be safe on any other. Other threads,
or for conversations processes, encode a block each, and the results come in the input's order. A
bad row keeps its place, with no tokens, so that a job can resume by skipping a number of rows.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.errors import InputError, InputTypeError, TokenryError
from tokenry.corpus import BadRow, Conversation, Reader
from tokenry.corpus.documents import Block, Origin, Unreadable
from tokenry.corpus.parts import explaining_line_numbers
from tokenry.corpus.ranges import FileRange
from tokenry.decoding.loss import Loss, LossMeter
from tokenry.engine import engine_of
from tokenry.shards.checksums import Checksum
from tokenry.shards.options import PackOptions
from tokenry.tokenizer import Tokenizer

_MOST_THREADS = 8  # More than one reader can feed.
_AHEAD_BYTES = 32 << 20  # The most text that waits to be encoded, which bounds the memory.
_LONG_TEXT = 1500  # From this many tokens a text, copying each beats one pass with a mask.
_LARGE_BYTES = 8 << 20  # A block this large holds one long document, which all cores share.


Input = FileRange | Reader
"""What one task reads: a range of a file, or all of a corpus that is not made of files."""


class PackedIds(NamedTuple):
    """Token IDs in the shards' type, and for conversations the mask of the assistant's tokens."""

    ids: NDArray[Any]
    mask: NDArray[np.bool_] | None = None

    def part(self, start: int, stop: int) -> "PackedIds":
        return PackedIds(self.ids[start:stop], None if self.mask is None else self.mask[start:stop])


class InputSummary(NamedTuple):
    """What is known of an input once it is read to its end."""

    rows: int
    lines: int
    empty: int  # Rows with no text, which are not among `rows`.
    checksum: Checksum | None  # None for a corpus that is not made of files.


class EncodedBlock(NamedTuple):
    """Some rows of one input, without their IDs. Those travel beside it, as PackedIds."""

    input_index: int
    ends: NDArray[np.int64]  # Where each row's tokens end. A bad row has none.
    loss: NDArray[np.int64]  # A line for each field of a Loss, and a column for each row.
    bad_rows: list[tuple[int, BadRow]]  # With each one's place among the rows, in order.
    bytes_read: int  # Of the input, so far.
    summary: InputSummary | None
    # For each row of conversations, its line and the lengths of its examples.
    examples: list[tuple[int, list[int]]] | None = None


class Task(NamedTuple):
    """One input to encode, with its index among all the job's inputs."""

    input_index: int
    input: Input
    done_rows: int = 0  # An earlier run has packed these.


class _RawBlock(NamedTuple):
    """A block of rows that is read, and waits to be encoded."""

    input_index: int
    block: Block
    bytes_read: int
    summary: InputSummary | None = None  # Only on an input's last block.

    def encoded(
        self, lengths: Any, loss: NDArray[np.int64], reasons: dict[int, str]
    ) -> EncodedBlock:
        """The block, given each row's number of tokens and loss, and why each bad row is bad."""
        origin, lines, *_ = self.block
        bad_rows = [(at, BadRow(origin, lines[at], reasons[at])) for at in sorted(reasons)]
        return EncodedBlock(
            self.input_index, lengths.cumsum(), loss, bad_rows, self.bytes_read, self.summary
        )


@dataclass(frozen=True)
class InputEncoder:
    """Encodes inputs when it is called. It pickles, so a cluster's workers each get a copy."""

    tok: Tokenizer
    options: PackOptions
    reading: dict[str, Any]  # The options of the corpus's Reader.
    threads: int | None

    def __call__(self, tasks: Iterable[Task]) -> Iterator[tuple[EncodedBlock, PackedIds]]:
        count = self.threads or _kernel.cores()
        count = count if self.options.chat else min(count, _MOST_THREADS)
        started: deque[tuple[int, Future[tuple[EncodedBlock, PackedIds]]]] = deque()
        ahead, failure = 0, None
        _keep_freed_memory()
        reads = (read for task in tasks for read in self._read(task))
        with self._workers(count) as start:
            while True:
                try:
                    read = next(reads)
                except StopIteration:
                    break
                except TokenryError as error:  # The rows before it are still good.
                    failure = error
                    break
                # Conversations are not measured. Their blocks are bounded by their number.
                size = sum(len(row) for row in read.block.rows if isinstance(row, str | bytes))
                started.append((size, start(read, size)))
                ahead += size
                # Two blocks for each thread keep them all busy.
                while len(started) > 2 * count + 1 or ahead > _AHEAD_BYTES:
                    size, future = started.popleft()
                    ahead -= size
                    yield future.result()
            while started:
                yield started.popleft()[1].result()
        if failure:
            raise failure

    @contextmanager
    def _workers(self, count: int) -> Iterator[Callable[..., Future[Any]]]:
        """A function that starts the encoding of a block on one of `count` cores."""
        if self.options.chat:
            from tokenry.shards.conversations import workers

            with workers(self._encode_conversations, count) as start:
                yield start
        else:
            with ThreadPoolExecutor(count) as pool:
                yield lambda read, size: pool.submit(self._encode, read, size)

    def _read(self, task: Task) -> Iterator[_RawBlock]:
        """The blocks of one input, after the rows that are done. The last has the summary."""
        index, source, done_rows = task
        reader, checksum = (source, None) if isinstance(source, Reader) else self._open(source)
        rows, held = 0, Block(Origin(""), [], [])
        with explaining_line_numbers(source if isinstance(source, FileRange) else None):
            for block in reader.rows():
                start = max(done_rows - rows, 0)
                rows += len(block.rows)
                if start < len(block.rows):
                    # One block is held back to carry the summary, so a small file is one block.
                    if held.rows:
                        yield _RawBlock(index, held, reader.bytes_read)
                    held = Block(block.origin, block.lines[start:], block.rows[start:])
        summary = InputSummary(rows, reader.last_line, reader.empty, checksum)
        yield _RawBlock(index, held, reader.bytes_read, summary)

    def _open(self, source: FileRange) -> tuple[Reader, Checksum]:
        """A Reader of one range, and a checksum that is complete once the Reader has finished."""
        file = source.to_read()
        reader = Reader.part([file], self.reading)
        if file.path and reader.format_of(file) in ("parquet", "arrow"):  # Not read in one pass.
            return reader, Checksum.of_range(source)
        checksum = Checksum()
        summed = replace(file, open=lambda: checksum.reading(file.open()))
        return Reader.part([summed], self.reading), checksum

    def _encode(self, read: _RawBlock, size: int) -> tuple[EncodedBlock, PackedIds]:
        """Encode one block of `size` bytes of text. This runs on the pool's threads."""
        rows = read.block.rows
        # A block of nothing but texts, which is the usual one, needs no look at each row.
        reasons = {} if set(map(type, rows)) <= {str, bytes} else self._reasons(rows)
        lengths, parts = np.zeros(len(rows), np.int64), []
        losses = np.zeros((len(Loss._fields), len(rows)), np.int64)
        threads = self.threads if size > _LARGE_BYTES else 1
        groups = [[at for at in range(len(rows)) if at not in reasons]]
        while groups:  # A group that is refused is halved, until the row at fault stands alone.
            group = groups.pop()
            try:
                counts, loss, tokens = self._texts([rows[at] for at in group], threads)
            except (InputError, InputTypeError) as error:
                if len(group) == 1:
                    reasons[group[0]] = str(error)
                else:
                    groups += [group[len(group) // 2 :], group[: len(group) // 2]]
            else:
                lengths[group], losses[:, group] = counts, loss
                parts.append(tokens)
        return read.encoded(lengths, losses, reasons), self.joined(parts)

    def _encode_conversations(self, read: _RawBlock, _: int) -> tuple[EncodedBlock, PackedIds]:
        """Encode one block of conversations. This may run in another process."""
        from tokenry.shards.conversations import examples_of

        found = examples_of(self.tok, self.options, read.block.rows)
        lengths = np.array(list(map(sum, found.lengths)), np.int64)
        block = read.encoded(lengths, found.loss, self._reasons(read.block.rows) | found.reasons)
        examples = list(zip(read.block.lines, found.lengths, strict=True))
        return block._replace(examples=examples), PackedIds(found.ids, found.mask)

    def _reasons(self, rows: list[Any]) -> dict[int, str]:
        """Why each row that cannot go into this pack cannot, by its place."""
        return {at: reason for at, row in enumerate(rows) if (reason := self._why_bad(row))}

    def _why_bad(self, row: object) -> str | None:
        """The reason why a row cannot go into this pack, or None if it can."""
        if isinstance(row, Unreadable):
            return row.reason
        if isinstance(row, Conversation) == (self.options.layout == "chat"):
            return None
        if isinstance(row, Conversation):
            return "the row is a conversation. Pack conversations with --layout chat (layout=)."
        return "the row is plain text, and the layout chat takes conversations."

    def _texts(self, texts: list[str | bytes], threads: int | None) -> tuple[Any, Loss, PackedIds]:
        """Each text's number of tokens, what the tokenizer lost of each, and all their IDs."""
        options, engine = self.options, engine_of(self.tok)
        batch = self.tok.encode_batch(
            texts,
            add_special_tokens=options.add_special_tokens,
            special=options.special,
            threads=threads,
        )
        lengths = batch.lengths + (options.end_id is not None)
        inserted = engine.inserted if options.add_special_tokens else (0, 0)
        loss = engine.companion(LossMeter).measure(texts, batch.ids, batch.bounds, inserted)
        return lengths, loss, PackedIds(_narrowed(batch.ids, batch.bounds, options))

    def joined(self, parts: Sequence[PackedIds]) -> PackedIds:
        """The parts end to end. There may be none."""
        if len(parts) == 1:
            return parts[0]
        ids = np.concatenate([np.empty(0, self.options.dtype), *(part.ids for part in parts)])
        if self.options.layout != "chat":
            return PackedIds(ids)
        masks = [part.mask for part in parts if part.mask is not None]
        return PackedIds(ids, np.concatenate([np.empty(0, np.bool_), *masks]))


def _narrowed(
    ids: NDArray[np.uint32], bounds: NDArray[np.int64], options: PackOptions
) -> NDArray[Any]:
    """The IDs in the shards' type, with the end token after each text."""
    if options.end_id is None:
        return ids.astype(options.dtype, copy=False)
    if len(ids) < _LONG_TEXT * len(bounds):
        return np.insert(ids.astype(options.dtype, copy=False), bounds[1:], options.end_id)
    # The end token takes every place, and then the texts take the even ones.
    parts = [np.array([options.end_id], options.dtype)] * (2 * len(bounds) - 2)
    parts[::2] = [ids[start:stop] for start, stop in pairwise(bounds.tolist())]
    return np.concatenate(parts, dtype=options.dtype, casting="unsafe")


def _keep_freed_memory() -> None:
    """Make glibc reuse the memory of freed arrays, which spares a page fault for each new page.

    It maps large blocks afresh each time, but raises its threshold for that to the size of any such
    block that is freed. So one is made here, and freed at once.
    """
    np.empty(16 << 20, np.uint8)
