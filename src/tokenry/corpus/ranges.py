"""Divides files into pieces that can be read apart, and that together give the same documents."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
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

PIECE_BYTES = 128 << 20
_FILE_COST = 16 << 10  # Opening a file takes about as long as reading this much.
_PROBE_BYTES = 64 << 10


@dataclass(frozen=True)
class Piece:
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
            blocks = streams.line_blocks(streams.counted(raw, lambda _: None), self.to_read())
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


def divide(corpus: Reader, files: Sequence[File], size: int | None = None) -> list[Piece]:
    """Each file, in pieces of about `size` bytes if its format allows that."""
    from concurrent.futures import ThreadPoolExecutor

    size = size or PIECE_BYTES
    split: Callable[[File], list[Piece]] = partial(_split, corpus, size)
    large = [file for file in files if file.path and (file.size or 0) > size]
    with ThreadPoolExecutor(16) as pool:  # Each needs a read, which may be over a network.
        pieces = dict(zip(large, pool.map(split, large), strict=True))
    return list(chain.from_iterable(pieces.get(file) or [Piece(file)] for file in files))


def _split(corpus: Reader, size: int, file: File) -> list[Piece]:
    format, options = corpus.format_of(file), corpus.options
    has_lines = format == "jsonl" or (format == "text" and options["lines"])
    is_utf8 = codecs.lookup(options["encoding"]).name in ("utf-8", "utf-8-sig")
    if format != "parquet" and (file.named_compressed or not (has_lines and is_utf8)):
        return []
    with storage_errors("read", file.name), file.open() as raw:
        if not raw.seekable():
            return []
        if format == "parquet":
            return _split_groups(file, row_groups(raw, file), size)
        if streams.compression(raw.read(io.DEFAULT_BUFFER_SIZE)):
            return []
    starts = range(0, file.size or 0, size)
    return [Piece(file, *edges) for edges in zip(starts, [*starts[1:], None], strict=True)]


def _split_groups(file: File, groups: list[tuple[int, int]], size: int) -> list[Piece]:
    """`groups` has the first byte and the number of rows of each."""
    if any(before[0] > after[0] for before, after in pairwise(groups)):
        return []
    pieces, start, first, row, next_row = [], 0, 0, 1, 1
    for index, (offset, rows) in enumerate(groups):
        if index and offset - start >= size:
            pieces.append(Piece(file, start, offset, range(first, index), row))
            start, first, row = offset, index, next_row
        next_row += rows
    return [*pieces, Piece(file, start, None, range(first, len(groups)), row)]


def group(pieces: Sequence[Piece], size: int | None = None) -> list[range]:
    """Runs of pieces that each make a task of about `size` bytes. Lines of a file stand alone."""
    runs, first, filled = [], 0, 0
    for index, piece in enumerate(pieces):
        if index and (
            filled >= (size or PIECE_BYTES) or piece.is_lines or pieces[index - 1].is_lines
        ):
            runs.append(range(first, index))
            first, filled = index, 0
        filled += piece.size + _FILE_COST
    return [*runs, range(first, len(pieces))] if pieces else []
