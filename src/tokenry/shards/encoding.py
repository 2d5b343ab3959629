"""The first step of packing: reads the inputs, and gives their rows as blocks of IDs.

The caller's thread reads, because a user's iterable may not be safe on any other. Other threads
encode a block each, and the results come in the input's order. A bad row keeps its place, with no
tokens, so that a job can resume by skipping a number of rows.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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


@dataclass(frozen=True)
class InputEncoder:
    """Encodes inputs when it is called. It pickles, so a cluster's workers each get a copy."""

    tok: Tokenizer
    options: PackOptions
    reading: dict[str, Any]  # The options of the corpus's Reader.
    threads: int | None

    def __call__(self, tasks: Iterable[Task]) -> Iterator[tuple[EncodedBlock, PackedIds]]:
        # Templates run in Python, where more threads gain nothing.
        count = 1 if self.options.layout == "chat" else self.threads or _kernel.cores()
        count = min(count, _MOST_THREADS)
        started: deque[tuple[int, Future[tuple[EncodedBlock, PackedIds]]]] = deque()
        ahead, failure = 0, None
        _keep_freed_memory()
        reads = (read for task in tasks for read in self._read(task))
        with ThreadPoolExecutor(count) as pool:
            while True:
                try:
                    read = next(reads)
                except StopIteration:
                    break
                except TokenryError as error:  # The rows before it are still good.
                    failure = error
                    break
                size = sum(len(row) for row in read.block.rows if not isinstance(row, Unreadable))
                started.append((size, pool.submit(self._encode, read, size)))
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
        if file.path and reader.format_of(file) == "parquet":  # Only some columns are read.
            return reader, Checksum.of_range(source)
        checksum = Checksum()
        summed = replace(file, open=lambda: checksum.reading(file.open()))
        return Reader.part([summed], self.reading), checksum

    def _encode(self, read: _RawBlock, size: int) -> tuple[EncodedBlock, PackedIds]:
        """Encode one block of `size` bytes of text. This runs on the pool's threads."""
        origin, lines, rows, _ = read.block
        is_chat = self.options.layout == "chat"
        # A block of nothing but texts, which is the usual one, needs no look at each row.
        to_check = rows if is_chat or not set(map(type, rows)) <= {str, bytes} else []
        reasons = {at: reason for at, row in enumerate(to_check) if (reason := self._why_bad(row))}
        places = [at for at in range(len(rows)) if at not in reasons]
        lengths, parts = np.zeros(len(rows), np.int64), []
        losses = np.zeros((len(Loss._fields), len(rows)), np.int64)
        threads = self.threads if size > _LARGE_BYTES else 1
        # `groups` is a stack of rows to encode together: all the texts, or each conversation alone.
        groups = [[at] for at in reversed(places)] if is_chat else [places]
        while groups:  # A group that is refused is halved, until the row at fault stands alone.
            group = groups.pop()
            try:
                counts, loss, tokens = (
                    self._conversation(rows[group[0]])
                    if is_chat
                    else self._texts([rows[at] for at in group], threads)
                )
            except (InputError, InputTypeError) as error:
                if len(group) == 1:
                    reasons[group[0]] = str(error)
                else:
                    groups += [group[len(group) // 2 :], group[: len(group) // 2]]
            else:
                lengths[group], losses[:, group] = counts, loss
                parts.append(tokens)
        bad_rows = [(at, BadRow(origin, lines[at], reasons[at])) for at in sorted(reasons)]
        block = EncodedBlock(
            read.input_index, lengths.cumsum(), losses, bad_rows, read.bytes_read, read.summary
        )
        return block, self.joined(parts)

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

    def _conversation(self, row: Conversation) -> tuple[Any, Loss, PackedIds]:
        """The same three results as `_texts` gives, for one conversation."""
        options = self.options
        chat = self.tok.chat(
            row.messages, tools=row.tools, template=options.template, special=options.special
        )
        end = [] if options.end_id is None else [options.end_id]
        mask = np.array(chat.assistant_mask + [0] * len(end), np.bool_)
        ids = np.array(chat.ids, np.uint32)
        meter = engine_of(self.tok).companion(LossMeter)
        loss = meter.measure([chat.text], ids, np.array([0, len(ids)]))
        return len(mask), loss, PackedIds(np.array(chat.ids + end, options.dtype), mask)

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
