"""Reads Parquet through pyarrow, a few rows at a time and only the wanted columns.

A row group may hold gigabytes, so it is never loaded whole. Rows are numbered through the file,
even when only some of its groups are read.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from tokenry.base.extras import require
from tokenry.corpus.documents import Block, Origin
from tokenry.corpus.readers import arrow, streams
from tokenry.corpus.readers.columns import Columns
from tokenry.corpus.readers.streams import File


@contextmanager
def _opened(content: BinaryIO, file: File) -> Iterator[Any]:
    """The file as pyarrow's ParquetFile. Arrow's errors inside the block come to name the file."""
    with arrow.naming_errors(file, "Parquet"):
        parquet = require("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
        yield parquet.ParquetFile(content, buffer_size=streams.BLOCK_BYTES, pre_buffer=False)


def read_parquet(
    content: BinaryIO, file: File, columns: Columns, report: Callable[[int], None]
) -> Iterator[Block]:
    """The rows as dicts. `report` is told each block's share of the file's size, for progress."""
    with _opened(content, file) as table:
        names = arrow.wanted(table.schema_arrow, columns, file)
        origin, line = Origin(file.name, "row"), file.first_line
        indexes = range(table.num_row_groups) if file.groups is None else file.groups
        groups = {index: table.metadata.row_group(index) for index in indexes}
        total = sum(group.num_rows for group in groups.values())
        for index, group in groups.items():
            count = arrow.fitting(group.num_rows, group.total_byte_size)
            for rows in table.iter_batches(count, [index], names, use_threads=False):
                report((file.size or 0) * len(rows) // total)
                yield Block(origin, list(range(line, line + len(rows))), arrow.rows_of(rows))
                line += len(rows)


def row_groups(content: BinaryIO, file: File) -> list[tuple[int, int]]:
    """Where each row group starts in the file, and its number of rows."""
    with _opened(content, file) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        firsts = [(group.column(0), group.num_rows) for group in groups if group.num_columns]
        return [(c.dictionary_page_offset or c.data_page_offset, rows) for c, rows in firsts]
