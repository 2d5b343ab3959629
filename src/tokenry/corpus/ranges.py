"""Divides files into pieces that can be read apart, and that together give the same documents."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import BinaryIO

from tokenry.base.files import storage_errors
from tokenry.corpus.reader import Reader
from tokenry.corpus.readers import streams
from tokenry.corpus.readers.parquet import row_groups
from tokenry.corpus.readers.streams import File

RANGE_BYTES = 128 << 20
_FILE_COST = 16 << 10  # Opening a file takes about as long as reading this much.
_PROBE_BYTES = 64 << 10


@dataclass(frozen=True)
class FileRange:
    """A file, or the rows that start in its bytes `start:stop`."""

    file: File
    start: int = 0
    stop: int | None = None
    groups: range | None = None  # Parquet's row groups, which the bytes hold exactly.
    first_row: int = 1  # Of those.

    @property
    def size(self) -> int:
        return (self.stop or self.file.size or 0) - self.start

    @property
    def is_lines(self) -> bool:
        """Whether it is some of a file's lines, which are then numbered from 1."""
        return self.groups is None and bool(self.start or self.stop)

    @property
    def follows_lines(self) -> bool:
        """Whether the file has lines before this range, whose number is not known."""
        return self.groups is None and self.start > 0

    def to_read(self, first_line: int = 1) -> File:
        if self.groups is not None:
            return replace(self.file, size=self.size, first_line=self.first_row, groups=self.groups)
        if not self.is_lines:
            return self.file
        return replace(
            self.file, open=self.open, size=self.size, first_line=first_line, offset=self.start
        )

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Its bytes. Those of a file's pieces join to the file."""
        with self.file.open() as raw:
            if not (self.start or self.stop):
                yield raw
                return
            start, stop = self.start, self.stop
            if self.is_lines:
                start = _line_start(raw, start, stop)
                stop = stop and (_line_start(raw, stop, None) if start < stop else start)
            raw.seek(start)
            yield raw if stop is None else streams.limited(raw, stop - start)

    def count_lines(self) -> int:
        with storage_errors("read", self.file.name), self.open() as raw:
            blocks = streams.line_blocks(raw, self.to_read())
            return sum(len(lines) for _, lines in blocks)


def _line_start(raw: BinaryIO, at: int, limit: int | None) -> int:
    """The first place from `at` that follows a line feed; else `limit`, or the file's end."""
    if at == 0:
        return 0
    position = raw.seek(at - 1)
    while (limit is None or position < limit) and (block := raw.read(_PROBE_BYTES)):
        if (found := block.find(b"\n")) >= 0:
            return position + found + 1
        position += len(block)
    return position


def divide(reader: Reader, files: Sequence[File], size: int | None = None) -> list[FileRange]:
    """Each file, in pieces of about `size` bytes if its format allows that."""
    from concurrent.futures import ThreadPoolExecutor

    size = size or RANGE_BYTES
    large = [file for file in files if file.path and (file.size or 0) > size]
    with ThreadPoolExecutor(16) as pool:  # Each needs a read, which may be over a network.
        ranges = dict(zip(large, pool.map(partial(_split, reader, size), large), strict=True))
    return list(chain.from_iterable(ranges.get(file) or [FileRange(file)] for file in files))


def _split(reader: Reader, size: int, file: File) -> list[FileRange]:
    format, options = reader.format_of(file), reader.options
    has_lines = format == "jsonl" or (format == "text" and options["lines"])
    has_lines = has_lines and streams.is_utf8(options["encoding"]) and not file.named_compressed
    if not (has_lines or format == "parquet"):
        return []
    with storage_errors("read", file.name), file.open() as raw:
        if not raw.seekable():
            return []
        if format == "parquet":
            return _split_groups(file, row_groups(raw, file), size)
        if streams.compression(raw.read(io.DEFAULT_BUFFER_SIZE)):
            return []
    starts = range(0, file.size or 0, size)
    return [FileRange(file, *edges) for edges in zip(starts, [*starts[1:], None], strict=True)]


def _split_groups(file: File, groups: list[tuple[int, int]], size: int) -> list[FileRange]:
    """`groups` has the first byte and the number of rows of each."""
    if any(before[0] > after[0] for before, after in pairwise(groups)):
        return []
    ranges, start, first, row, next_row = [], 0, 0, 1, 1
    for index, (offset, rows) in enumerate(groups):
        if index and offset - start >= size:
            ranges.append(FileRange(file, start, offset, range(first, index), row))
            start, first, row = offset, index, next_row
        next_row += rows
    return [*ranges, FileRange(file, start, None, range(first, len(groups)), row)]


def group(ranges: Sequence[FileRange], size: int | None = None) -> list[range]:
    """Runs of pieces that each make a task of about `size` bytes. Lines of a file stand alone."""
    runs, first, filled = [], 0, 0
    for index, file_range in enumerate(ranges):
        if index and (
            filled >= (size or RANGE_BYTES) or file_range.is_lines or ranges[index - 1].is_lines
        ):
            runs.append(range(first, index))
            first, filled = index, 0
        filled += file_range.size + _FILE_COST
    return [*runs, range(first, len(ranges))] if ranges else []
