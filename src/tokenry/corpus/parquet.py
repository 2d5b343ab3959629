"""Parquet, a few rows at a time and only the wanted columns."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from tokenry.corpus import streams
from tokenry.corpus.columns import Columns, no_column, same_name
from tokenry.corpus.documents import Block, Origin
from tokenry.corpus.streams import File
from tokenry.errors import InputError
from tokenry.extras import require

_MOST_ROWS = 1024  # A dictionary-encoded column is far larger in memory than its stated size.


def read_parquet(
    content: BinaryIO, file: File, columns: Columns, report: Callable[[int], None]
) -> Iterator[Block]:
    arrow = require("pyarrow", extra="parquet", purpose="Reading Parquet")
    parquet = require("pyarrow.parquet", extra="parquet", purpose="Reading Parquet")
    try:
        table = parquet.ParquetFile(content, buffer_size=streams.BLOCK_BYTES, pre_buffer=False)
        names = _wanted(table.schema_arrow.names, columns, file)
        origin, line = Origin(file.name, "row"), file.first_line
        for index in range(table.num_row_groups):
            group = table.metadata.row_group(index)
            fitting = streams.BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
            count = min(max(fitting, 1), _MOST_ROWS)
            for rows in table.iter_batches(count, [index], names, use_threads=False):
                report((file.size or 0) * len(rows) // table.metadata.num_rows)
                yield Block(origin, list(range(line, line + len(rows))), rows.to_pylist())
                line += len(rows)
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{file.name} cannot be read as Parquet ({error}). Fetch or write it again."
        ) from error


def _wanted(names: list[str], columns: Columns, file: File) -> Any:
    def holding(fields: tuple[str, ...]) -> list[str]:
        paths = [*fields, *(field.partition(".")[0] for field in fields)]
        return [name for name in names if any(same_name(name, path) for path in paths)]

    if not holding(columns.fields):
        raise InputError(f"{file.name}: {no_column(columns.text_field, names)}")
    if columns.whole_rows or not all(holding((other,)) for other in columns.others):
        return None
    return holding((*columns.fields, *columns.others, "tools"))
