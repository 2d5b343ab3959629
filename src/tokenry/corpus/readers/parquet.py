"""Reads Parquet through pyarrow, a few rows at a time and only the wanted columns.

A row group may hold gigabytes, so it is never loaded whole. Rows are numbered through the file,
even when only some of its groups are read.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from tokenry.base.errors import InputError, TokenryError
from tokenry.base.extras import require
from tokenry.corpus.documents import Block, Origin
from tokenry.corpus.readers import streams
from tokenry.corpus.readers.columns import BESIDE_MESSAGES, Columns, no_column, same_name
from tokenry.corpus.readers.streams import File

_MOST_ROWS = 1024  # A dictionary-encoded column is far larger in memory than its stated size.


@contextmanager
def _opened(content: BinaryIO, file: File) -> Iterator[Any]:
    """The file as pyarrow's ParquetFile. Arrow's errors inside the block come to name the file."""
    arrow = require("pyarrow", extra="parquet", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
    try:
        yield parquet.ParquetFile(content, buffer_size=streams.BLOCK_BYTES, pre_buffer=False)
    except TokenryError:
        raise
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{file.name} cannot be read as Parquet ({error}). Fetch or write it again."
        ) from error


def read_parquet(
    content: BinaryIO, file: File, columns: Columns, report: Callable[[int], None]
) -> Iterator[Block]:
    """The rows as dicts. `report` is told each block's share of the file's size, for progress."""
    with _opened(content, file) as table:
        names = _wanted(table.schema_arrow.names, columns, file)
        origin, line = Origin(file.name, "row"), file.first_line
        indexes = range(table.num_row_groups) if file.groups is None else file.groups
        groups = {index: table.metadata.row_group(index) for index in indexes}
        total = sum(group.num_rows for group in groups.values())
        for index, group in groups.items():
            fitting = streams.BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
            count = min(max(fitting, 1), _MOST_ROWS)
            for rows in table.iter_batches(count, [index], names, use_threads=False):
                report((file.size or 0) * len(rows) // total)
                yield Block(origin, list(range(line, line + len(rows))), rows.to_pylist())
                line += len(rows)


def row_groups(content: BinaryIO, file: File) -> list[tuple[int, int]]:
    """Where each row group starts in the file, and its number of rows."""
    with _opened(content, file) as table:
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        firsts = [(group.column(0), group.num_rows) for group in groups if group.num_columns]
        return [(c.dictionary_page_offset or c.data_page_offset, rows) for c, rows in firsts]


def _wanted(names: list[str], columns: Columns, file: File) -> Any:
    """The names of the columns to read, or None for all of them."""

    def holding(fields: tuple[str, ...]) -> list[str]:
        paths = [*fields, *(field.partition(".")[0] for field in fields)]
        return [name for name in names if any(same_name(name, path) for path in paths)]

    if not holding(columns.fields):
        raise InputError(f"{file.name}: {no_column(columns.text_field, names, columns.option)}")
    # If a column is missing all are read, so that the error can list those that there are.
    if columns.whole_rows or not all(holding((other,)) for other in columns.others):
        return None
    return holding((*columns.fields, *columns.others, *(BESIDE_MESSAGES * columns.conversations)))
