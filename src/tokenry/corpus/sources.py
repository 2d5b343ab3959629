"""Checks what a user gives as a corpus, and refuses what would be misread without an error.

Nearly anything in Python can be iterated. A dict would give its keys as documents, and a list of
file names would give the names. Both mistakes would yield a result that looks plausible.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, BinaryIO

from tokenry.base.errors import InputError, InputTypeError
from tokenry.corpus.readers.streams import File

CorpusSource = str | os.PathLike[str] | BinaryIO | File | Iterable[Any]

_STORED_OBJECT = re.compile(r"(s3a?|gcs|gs|abfss?|az|hdfs|hf|file)://\S+")
_LONGEST_PATH = 4096


def items_of(source: Any) -> Iterable[Any]:
    """The items of a corpus that is not a string: files, documents or rows. None is consumed."""
    if isinstance(source, os.PathLike | File) or is_binary_file(source):
        return [source]
    if rows := table_rows(source):
        return rows
    # Iterating over these gives names or numbers, which would pass for documents.
    if isinstance(source, Mapping | bytes | bytearray) or hasattr(source, "columns"):
        raise InputTypeError(
            f"A corpus cannot be a {type(source).__name__}. "
            "Give its documents: one column or split of it, or a list of strings."
        )
    try:
        iter(source)
    except TypeError:
        raise InputTypeError(
            f"A corpus is a path, or an iterable of paths and texts, not {type(source).__name__}."
        ) from None
    if isinstance(source, list | tuple | set) and source and all(map(_names_a_file, source)):
        raise InputError(
            "Every string in the corpus names a file, but strings are documents. "
            "To read the files, wrap each in pathlib.Path."
        )
    items: Iterable[Any] = source
    return items


def table_rows(source: Any) -> Iterable[Any] | None:
    """The rows of an Arrow table or of a `datasets` set, or None if `source` is neither."""
    library = type(source).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(source, "to_batches"):
        return _Rows(source)
    is_set = library == "datasets" and hasattr(source, "features")
    # A set with a transform of its own, or whose types are not known, gives its rows by itself.
    is_typed = is_set and source.features and getattr(source, "format", {}).get("type") != "custom"
    return _Rows(source) if is_typed else None


class _Rows:
    """The rows of a table in memory, as the same table gives them from a file."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __iter__(self) -> Iterator[Any]:
        from tokenry.corpus.readers.arrow import MOST_ROWS, rows_of

        table = self._table
        if hasattr(table, "to_batches"):
            batches = table.to_batches(MOST_ROWS)
        else:
            batches = table.with_format("arrow").iter(MOST_ROWS)
        return chain.from_iterable(map(rows_of, batches))


def _names_a_file(item: object) -> bool:
    if not isinstance(item, str) or len(item) >= _LONGEST_PATH:
        return False
    return os.path.isfile(item) or bool(_STORED_OBJECT.fullmatch(item))


def is_binary_file(item: object) -> bool:
    """Whether the item is an open file of bytes. A file of text has an `encoding`."""
    return hasattr(item, "read") and not hasattr(item, "encoding")
