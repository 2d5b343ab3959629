"""Turns Arrow's batches into rows, whether they lie in Parquet, an Arrow file or a `datasets` set.

A column has one type for all its rows, so Arrow stores objects of different shapes in two ways, and
both are undone here. It may give each object every key that any has, with null for those it lacked:

    {"port": "Cork"} and {"zone": 2}    are stored as    {"port": "Cork", "zone": null} and so on

A null that was really there cannot be told from those, and is left out too. Or it may keep each
object as JSON, which loses nothing.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from tokenry.base.errors import InputError, TokenryError
from tokenry.base.extras import require
from tokenry.corpus.cells import same_name
from tokenry.corpus.conversations.rows import BESIDE_MESSAGES, LIST_FIELDS
from tokenry.corpus.documents import Block, Origin, Unreadable
from tokenry.corpus.readers import streams
from tokenry.corpus.readers.columns import Columns, no_column
from tokenry.corpus.readers.streams import File

MOST_ROWS = 1024  # A dictionary-encoded column is far larger in memory than its stated size.

_Restore = Callable[[Any], Any]


@contextmanager
def naming_errors(file: File, format: str) -> Iterator[Any]:
    """The module pyarrow. Its errors inside the block come to name the file."""
    arrow = require("pyarrow", extra="parquet", purpose=f"Reading {format}")
    try:
        yield arrow
    except TokenryError:
        raise
    except (arrow.ArrowException, OSError) as error:
        raise InputError(
            f"{file.name} cannot be read as {format} ({error}). Fetch or write it again."
        ) from error


def read_arrow(content: BinaryIO, file: File, columns: Columns) -> Iterator[Block]:
    """The rows of an Arrow file: a stream, as `datasets` writes, or a file with an index."""
    with naming_errors(file, "Arrow") as arrow:
        has_index = content.read(6) == b"ARROW1"
        content.seek(0)
        if has_index:
            table = arrow.ipc.open_file(content)
            batches = map(table.get_batch, range(table.num_record_batches))
        else:
            table = batches = arrow.ipc.open_stream(content)
        names = wanted(table.schema, columns, file)
        origin, line = Origin(file.name, "row"), 1
        for batch in batches:
            batch = batch if names is None else batch.select(names)
            count = fitting(len(batch), batch.nbytes)
            for start in range(0, len(batch), count):
                rows = rows_of(batch.slice(start, count))
                yield Block(origin, list(range(line, line + len(rows))), rows)
                line += len(rows)


def fitting(rows: int, size: int) -> int:
    """How many rows make a block, if so many take `size` bytes."""
    return min(max(streams.BLOCK_BYTES * rows // max(size, 1), 1), MOST_ROWS)


def wanted(schema: Any, columns: Columns, file: File) -> Any:
    """The names of the columns to read, or None for all of them."""
    names: list[str] = schema.names

    def holding(fields: tuple[str, ...]) -> list[str]:
        paths = [*fields, *(field.partition(".")[0] for field in fields)]
        return [name for name in names if any(same_name(name, path) for path in paths)]

    if not holding(columns.fields):
        raise InputError(f"{file.name}: {no_column(columns.text_field, names, columns.option)}")
    # If a column is missing all are read, so that the error can list those that there are.
    if columns.whole_rows or not all(holding((other,)) for other in columns.others):
        return None
    texts = [
        f.name for f in schema if same_name(f.name, columns.text_field) and not f.type.num_fields
    ]
    if texts and columns.conversations != "first" and not holding(LIST_FIELDS):
        return holding((columns.text_field, *columns.others))
    beside = BESIDE_MESSAGES if columns.conversations else ()
    return holding((*columns.fields, *columns.others, *beside))


def rows_of(batch: Any) -> list[dict[str, Any]]:
    """The rows of a batch or a table, with their objects as they were before they were stored."""
    rows: list[dict[str, Any]] = batch.to_pylist()
    for field in batch.schema:
        if restore := _restorer(field.type):
            for row in rows:
                try:
                    row[field.name] = restore(row[field.name])
                except (ValueError, RecursionError):
                    row[field.name] = Unreadable("is not valid JSON.")
    return rows


def _restorer(kind: Any) -> _Restore | None:
    """The function that restores a value of this Arrow type, or None if it needs none."""
    types = require("pyarrow.types", extra="parquet", purpose="Reading Arrow")
    if getattr(kind, "extension_name", None) == "arrow.json":
        return lambda text: None if text is None else json.loads(text)
    if types.is_struct(kind):
        inner = {field.name: _restorer(field.type) or _same for field in kind}
        return lambda fields: (
            fields
            and {key: inner[key](value) for key, value in fields.items() if value is not None}
        )
    if types.is_map(kind):  # It comes as a list of pairs.
        each = _restorer(kind.item_type) or _same
        return lambda pairs: None if pairs is None else {key: each(value) for key, value in pairs}
    if hasattr(kind, "value_field") and (item := _restorer(kind.value_type)):
        return lambda items: items and list(map(item, items))
    return None


def _same(value: Any) -> Any:
    return value
