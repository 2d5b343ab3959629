"""The Reader: reads its sources in order, in bounded memory, and loses no row in silence."""

import io
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, compress
from typing import Any, BinaryIO, TypeVar, get_args

from tokenry.base import guard
from tokenry.base.checks import names_in
from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.files import expanded, storage_errors
from tokenry.corpus import non_data as strays
from tokenry.corpus.documents import BadRow, Batch, Block, Document, Origin, Unreadable
from tokenry.corpus.finding import find_files
from tokenry.corpus.readers import plain, streams
from tokenry.corpus.readers.columns import FIELD_OPTION, Columns
from tokenry.corpus.readers.disguises import as_plain_text
from tokenry.corpus.readers.streams import File, Format

CorpusSource = str | os.PathLike[str] | BinaryIO | File | Iterable[Any]
Result = TypeVar("Result")

BATCH_SIZE = 16 << 20
_DOCUMENT_COST = 64  # Counted for each document beside its text, so that tiny ones fill a batch.
_ROW_COST = 4096  # The same for one that carries columns or a conversation.
_GIVEN = Origin("the texts", "item")
_STORED_OBJECT = re.compile(r"(s3a?|gcs|gs|abfss?|az|hdfs|hf|file)://\S+")


class Reader:
    """Documents from one path, a binary file object, or an iterable.

    An iterable's items are `os.PathLike` files and folders, `File`s, binary file objects, `str`
    documents and mappings (rows). Files can be read again and again; streams only once.

    - `field`: the column with the text, "text" by default; `a.b` reaches into an object.
    - `lines`: a text file is one document a line. `parts`: it comes in parts that are cut between
      words, so that it may have any size. Otherwise it is one document.
    - `format` overrides the files' endings, `include` holds patterns for the names to take from
      folders, and `sheet` names a workbook's sheet.
    - `columns`: these go into each document's `row`. `whole_rows`: all do.
    - `conversations`: a row may hold messages in place of text.
    - `keep_empty`: a file's row with no text is a document. Otherwise it is only counted, in
      `empty`, like a table's row of totals.
    - `field_option` is what messages call the option that gives `field`.
    - `on_bad_row` is told of each bad row, which is then skipped. Without it, one is an error.
    - `on_progress` is told the bytes read so far and `total_bytes`.
    """

    def __init__(
        self,
        source: CorpusSource,
        *,
        field: str | None = None,
        lines: bool = False,
        parts: bool = False,
        encoding: str = "utf-8",
        format: Format | None = None,
        include: Sequence[str] = (),
        sheet: str | None = None,
        columns: Sequence[str] = (),
        whole_rows: bool = False,
        conversations: bool = False,
        keep_empty: bool = False,
        field_option: str = FIELD_OPTION,
        on_bad_row: Callable[[BadRow], object] | None = None,
        on_progress: Callable[[int, int | None], object] | None = None,
    ) -> None:
        _check_options(field, encoding, format, sheet)
        include, columns = names_in("include", include), names_in("A column", columns)
        lines = bool(lines)
        self.options: dict[str, Any] = {  # All that decides which documents a file gives.
            "field": field,
            "lines": lines,
            "parts": parts,
            "encoding": encoding,
            "format": format,
            "sheet": sheet,
            "columns": tuple(columns),
            "whole_rows": whole_rows,
            "conversations": conversations,
            "keep_empty": keep_empty,
        }
        self._columns = Columns(field, tuple(columns), whole_rows, conversations, field_option)
        self._keep_empty = keep_empty
        self._encoding, self._format, self._include, self._sheet = encoding, format, include, sheet
        self._read_text = (
            plain.read_lines if lines else plain.read_parts if parts else plain.read_whole
        )
        self.on_bad_row, self.on_progress = on_bad_row, on_progress
        self.bytes_read = 0  # Of files as they are stored; characters of other documents.
        self.total_bytes: int | None = None  # Unknown for streams.
        self.skipped = self.empty = 0
        self.left_out: list[File] = []  # What folders hold beside their data.
        self.last_line = 0  # Of the latest file, if its format can be read in ranges.
        self.files: list[File] | None = None  # If the corpus is a list of nothing else.
        self._named: list[File] = []
        self._items = self._find(source) if isinstance(source, str) else _items(source)
        if isinstance(self._items, list | tuple):  # A missing file is named before any work.
            self._items = list(self._with_files(self._items))
            self._report(self._items)
            if not include:
                strays.check_named(self._named, format)
            sizes = [_size(item) for item in self._items]
            self.total_bytes = None if None in sizes else sum(filter(None, sizes))
            self._check_field_is_used(self._items)
            if all(isinstance(item, File) for item in self._items):
                self.files = self._items

    def report_inputs(self) -> None:
        """Tell the guard that the work under way reads these files."""
        self._report(self.files or ())

    @classmethod
    def part(cls, files: list[File], options: dict[str, Any]) -> "Reader":
        """Some files of a corpus that was checked as a whole."""
        part = cls([], **options)
        part._items = part.files = files
        part.total_bytes = sum(file.size or 0 for file in files)
        return part

    def __iter__(self) -> Iterator[Document]:
        return chain.from_iterable(self._small_batches())

    def batches(self, size: int = BATCH_SIZE) -> Iterator[Batch]:
        """Each batch ends with the document that brings it to about `size` characters."""
        batch, room = Batch(), size
        for small in self._small_batches():
            heavy = any(small.conversations) or self._columns.whole_rows
            cost = _ROW_COST if heavy else _DOCUMENT_COST
            ends = list(accumulate([len(text) + cost for text in small.texts], initial=0))
            start = 0
            while start < len(small):
                stop = min(bisect_left(ends, ends[start] + room, start + 1), len(small))
                batch.extend(small, start, stop)
                room -= ends[stop] - ends[start]
                start = stop
                if room <= 0:
                    yield batch
                    batch, room = Batch(), size
        if batch:
            yield batch

    def each(
        self, work: Callable[[Batch], Result], size: int = BATCH_SIZE
    ) -> Iterator[tuple[Batch, Result]]:
        """Each batch with what `work` makes of it. A document that it refuses is a bad row."""
        for batch in self.batches(size):
            yield from self._attempt(batch, work)

    def _attempt(
        self, batch: Batch, work: Callable[[Batch], Result]
    ) -> Iterator[tuple[Batch, Result]]:
        try:
            result = work(batch)
        except (InputError, InputTypeError) as error:
            if len(batch) == 1:
                self.reject(BadRow(batch.origins[0], batch.lines[0], str(error)))
                return
        else:
            yield batch, result
            return
        for start, stop in ((0, len(batch) // 2), (len(batch) // 2, len(batch))):
            half = Batch()
            half.extend(batch, start, stop)
            yield from self._attempt(half, work)

    def rows(self) -> Iterator[Block]:
        """Every row in its place: a text as `str` or UTF-8, a Conversation, or an Unreadable.

        Without `keep_empty`, no text is empty, whether it came from a file or not.
        """
        self.bytes_read = self.empty = 0
        as_bytes = replace(self._columns, as_bytes=True)
        for block in self._blocks(as_bytes):
            origin, lines, rows, _ = block
            columns = self._columns if origin is _GIVEN else as_bytes
            found: list[Any] | None = columns.plain_texts(rows)
            if found is None:
                picked = (columns.pick(r, origin, n) for n, r in zip(lines, rows, strict=True))
                found = [
                    p if isinstance(p, Unreadable) else p.conversation or p.text for p in picked
                ]
            if not self._keep_empty:
                lines, found = self._without_empty(lines, found)
            yield block._replace(lines=lines, rows=found)

    def _without_empty(self, lines: list[int], rows: list[Any]) -> tuple[list[int], list[Any]]:
        if all(rows):
            return lines, rows
        kept = list(filter(None, rows))
        self.empty += len(rows) - len(kept)
        return list(compress(lines, rows)), kept

    def reject(self, bad: BadRow) -> None:
        """Raise for a bad row, or skip it. Also for one that only the caller finds to be bad."""
        if self.on_bad_row is None:
            raise InputError(str(bad))
        self.skipped += 1
        self.on_bad_row(bad)

    def _small_batches(self) -> Iterator[Batch]:
        self.bytes_read = self.skipped = self.empty = 0
        for origin, lines, rows, _ in self._blocks(self._columns):
            # A text that was given by itself, or is a whole file, was meant as a document.
            drops = not self._keep_empty and origin is not _GIVEN and lines != [0]
            if (texts := self._columns.plain_texts(rows)) is not None:
                lines, texts = self._without_empty(lines, texts) if drops else (lines, texts)
                batch = Batch.of_texts(texts, origin, lines)
            else:
                batch = Batch()
                for line, row in zip(lines, rows, strict=True):
                    found = self._columns.pick(row, origin, line)
                    if isinstance(found, Unreadable):
                        self.reject(BadRow(origin, line, found.reason))
                    elif drops and not (found.text or found.conversation):
                        self.empty += 1
                    else:
                        batch.append(found)
            if self.on_progress:
                self.on_progress(self.bytes_read, self.total_bytes)
            yield batch

    def _blocks(self, columns: Columns) -> Iterator[Block]:
        given, size, number = Block(_GIVEN, [], []), 0, 0
        for item in self._with_files(self._items):
            if not isinstance(item, File):
                number += 1
                given.lines.append(number)
                given.rows.append(item)
                text = item.get(self._columns.text_field) if isinstance(item, dict) else item
                length = len(text) if isinstance(text, str) else 0
                self.bytes_read += length
                size += length + (_DOCUMENT_COST if text is item else _ROW_COST)
            if given.rows and (size > streams.BLOCK_BYTES or isinstance(item, File)):
                yield given
                given, size = Block(_GIVEN, [], []), 0
            if isinstance(item, File):
                self._report([item])
                self.last_line = item.first_line - 1
                for block in self._read(item, columns):
                    self.last_line = max(self.last_line, block.last_line)
                    yield block
        yield given

    def _with_files(self, items: Iterable[Any]) -> Iterator[Any]:
        """The items, with each path and file object turned into `File`s."""
        for item in items:
            if isinstance(item, str | dict):
                yield item
            elif isinstance(item, os.PathLike):
                yield from self._find(item)
            else:
                yield File.of_stream(item) if _is_binary(item) else item

    def _find(self, path: str | os.PathLike[str]) -> list[File]:
        """The file that `path` names, or the data files of that folder."""
        name = expanded(path)
        files, is_search = find_files(name, self._include)
        if not is_search:
            self._named += files
            return files
        data = strays.data_among(files, name, self._format, chosen=bool(self._include))
        if not data:
            raise InputError(f"{name} holds only a pack's shards. Name the text to read.")
        if len(data) < len(files):
            self.left_out += sorted(set(files) - set(data), key=lambda file: file.name)
        return data

    def _report(self, items: Iterable[Any]) -> None:
        """Tell the guard of the files that are read."""
        for item in items:
            if isinstance(item, File) and (place := item.path or item.descriptor) is not None:
                guard.reads(place, item.name)

    def _read(self, file: File, columns: Columns) -> Iterator[Block]:
        format, end = self.format_of(file), self.bytes_read + (file.size or 0)
        with storage_errors("read", file.name), file.open() as raw:
            try:
                if format in ("parquet", "xlsx"):
                    yield from self._read_container(raw, file, format)
                else:
                    stream = streams.counted(raw, self._count)
                    if not file.offset:
                        stream = streams.decompressed(stream, file.name)
                        stream = streams.as_utf8(stream, self._encoding)
                    yield from self._parse(stream, file, format, columns)
            except UnicodeError as error:
                reason = streams.undecodable(error, self._encoding.upper())
                raise InputError(f"{file.name}: {reason}") from error
        self.bytes_read = max(self.bytes_read, end)

    def _parse(
        self, stream: io.BufferedReader, file: File, format: Format, columns: Columns
    ) -> Iterator[Block]:
        if format == "text":
            if not (self._format or file.offset):
                stream = as_plain_text(stream, file.name, self._columns)
            return self._read_text(stream, file)
        if format in ("jsonl", "json"):
            from tokenry.corpus.readers.json_rows import read_json, read_jsonl

            return (read_json if format == "json" else read_jsonl)(stream, file, columns)
        from tokenry.corpus.readers.tables import read_csv

        return read_csv(stream, file, self._columns, format)

    def _read_container(self, raw: BinaryIO, file: File, format: Format) -> Iterator[Block]:
        from tokenry.corpus.readers.parquet import read_parquet
        from tokenry.corpus.readers.workbooks import read_xlsx

        content = raw if raw.seekable() else io.BytesIO(raw.read())  # The index is at the end.
        if format == "parquet":
            return read_parquet(content, file, self._columns, self._count)
        return read_xlsx(content, file, self._columns, self._sheet)

    def _count(self, size: int) -> None:
        self.bytes_read += size

    def format_of(self, file: File) -> Format:
        """A stream has no ending to go by, so there a `field` means JSON Lines."""
        rows_wanted = self._columns.field or self._columns.others
        return (
            self._format
            or file.format
            or ("jsonl" if rows_wanted and file.size is None else "text")
        )

    def _check_field_is_used(self, items: list[Any]) -> None:
        is_text = (isinstance(item, File) and self.format_of(item) == "text" for item in items)
        if self._columns.field and items and all(is_text):
            raise InputError(
                f"{items[0].name} is read as plain text, which has no column "
                f"{self._columns.field!r}. Name its format with --input-format (format=)."
            )


def _items(source: Any) -> Iterable[Any]:
    if isinstance(source, os.PathLike | File) or _is_binary(source):
        return [source]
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


def _names_a_file(item: object) -> bool:
    if not isinstance(item, str) or len(item) >= 4096:
        return False
    return os.path.isfile(item) or bool(_STORED_OBJECT.fullmatch(item))


def _is_binary(item: object) -> bool:
    return hasattr(item, "read") and not hasattr(item, "encoding")


def _size(item: object) -> int | None:
    return item.size if isinstance(item, File) else len(item) if isinstance(item, str) else None


def _check_options(field: object, encoding: str, format: object, sheet: object) -> None:
    if not isinstance(sheet, str | None):
        raise InputError(f"The sheet must be a name, not {sheet!r}.")
    if field is not None and (not isinstance(field, str) or not field.strip()):
        raise InputError(f"The field must be the name of a column, not {field!r}.")
    if format is not None and format not in get_args(Format):
        raise InputError(f"There is no format {format!r}. Use {', '.join(get_args(Format))}.")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"There is no text encoding {encoding!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from None
