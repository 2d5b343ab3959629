"""Reads JSON Lines, and JSON files that hold an array, one value or several in a row.

A row means what Python's `json` module makes of it, so NaN and very large integers are read. The
one exception is half of a surrogate pair, which is no text, and makes a bad row.

JSON Lines has two quicker ways, each of which leaves to the next whatever it is not sure of. The
kernel takes the text out of plain rows, msgspec parses most others, and `json` has the last word.

In JSON Lines a broken row costs one line. In an array nothing shows where the next row begins, so a
fault of syntax ends the reading.
"""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from tokenry import _kernel
from tokenry.base.errors import InputError
from tokenry.corpus.documents import Block, Origin, Undecodable, Unreadable
from tokenry.corpus.readers import streams
from tokenry.corpus.readers.columns import Columns
from tokenry.corpus.readers.streams import File

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# What follows an error that may only mean "read more": so few characters that they could begin a
# literal or an escape, or a string that is still open where the window ends.
_CUT_SHORT = re.compile(r'.{0,15}\Z|"[^"\\]*+(?:\\.[^"\\]*+)*+\\?\Z', re.DOTALL)


def read_jsonl(stream: io.BufferedReader, file: File, columns: Columns) -> Iterator[Block]:
    """The value on each line that is not blank."""
    origin, next_line = Origin(file.name), file.first_line
    blocks = streams.byte_blocks(stream, lambda: origin.at(next_line))
    for block in blocks:
        rows = _plain_texts(block, columns)
        numbers = list(range(next_line, next_line + len(rows or ())))
        if rows is None or None in rows:  # Some lines are left for Python to parse.
            lines = streams.split_lines(block)
            numbers = [number for number, line in enumerate(lines, next_line) if not line.isspace()]
            known = rows or [None] * len(lines)
            rows = [known[n - next_line] or _parse(lines[n - next_line]) for n in numbers]
            next_line += len(lines)
        else:
            next_line += len(rows)
        yield Block(origin, numbers, rows, next_line - 1)


def _plain_texts(block: bytes, columns: Columns) -> list[Any] | None:
    """Each line's text as the kernel finds it, without the GIL, or None for a line it leaves.

    The whole result is None if more than the text is wanted, or the field's name is unusual.
    """
    if not columns.wants_only_text or not columns.text_field.isprintable():
        return None
    return _kernel.json_strings(block, columns.text_field, columns.as_bytes)


def _parse(line: bytes) -> Any:
    """The value on one line, or an Unreadable that says what is wrong with it."""
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        pass
    # Python's own parser takes the NaN that it writes, and explains a failure better.
    try:
        text = line.decode("utf-8-sig")
        return _check_surrogates(json.loads(text), text)
    except UnicodeDecodeError as error:
        return Undecodable.of(error)
    except (ValueError, RecursionError) as error:
        remedy = "Mend the row."
        if line.strip() in (b"[", b"{", b"[{") or line.rstrip().endswith(b"},"):
            remedy = "JSON Lines has one value a line; for other JSON, use --input-format json."
        return Unreadable(f"{_explain(error)} {remedy}")


def _explain(error: Exception) -> str:
    """The reason for a failure of `json`. Its only plain ValueError is the limit on digits."""
    if isinstance(error, json.JSONDecodeError):
        return f"this is not valid JSON ({error.msg}: column {error.colno})."
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply."
    return "a number has too many digits."


def _check_surrogates(row: Any, source: str) -> Any:
    """The row, or an Unreadable if an escape in its `source` left half of a surrogate pair."""
    if _SURROGATE_ESCAPE.search(source):
        try:
            json.dumps(row, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])[1:-1]
            return Unreadable(f"{half} is half of a character. Remove it or restore its pair.")
    return row


def read_json(stream: io.BufferedReader, file: File, columns: Columns) -> Iterator[Block]:
    """The rows of a `.json` file: the items of its arrays, and its other values.

    Many data sets call their JSON Lines `.json`. A first line that is a whole object shows it.
    """
    head = stream.peek(1).lstrip()
    if head.startswith(b"{"):
        first = stream.readline(streams.BLOCK_BYTES)
        stream = streams.rewound(first, stream)
        if not isinstance(_parse(first), Unreadable):
            yield from read_jsonl(stream, file, columns)
            return
    origin, values = Origin(file.name), _ValueReader(stream, file).rows()
    if (opening := next(values, None)) is None:
        return
    line, row, _ = opening
    if columns.is_message(row) and head.startswith(b"["):  # The whole array is one conversation.
        yield Block(origin, [line], [[row, *(message for _, message, _ in values)]])
    else:
        yield from streams.in_blocks(origin, chain([opening], values))


class _ValueReader:
    """Feeds `json` one row at a time from a sliding window, so an array need not fit in memory.

    `json` parses every value. Only the brackets and commas of the outermost array are read here. A
    streaming parser would not do: ijson's C parser turns half of a surrogate pair into another
    character without an error, and neither of its parsers takes NaN or a comma after the last item,
    or tells a row's line.
    """

    def __init__(self, stream: io.BufferedReader, file: File) -> None:
        self._source = io.TextIOWrapper(stream, "utf-8", newline="")
        self._origin, self._line = Origin(file.name), file.first_line
        self._window, self._at = "", 0
        self._decode = json.JSONDecoder().raw_decode

    def rows(self) -> Iterator[tuple[int, Any, int]]:
        """The line, value and length of each item of each array, and of each other value."""
        while next_char := self._peek():
            if next_char != "[":
                yield self._value()
                continue
            self._at += 1
            while self._peek() != "]":
                yield self._value()
                if self._peek() == ",":
                    self._at += 1
                elif self._peek() != "]":
                    raise self._error("a comma or the array's closing bracket is missing.")
            self._at += 1

    def _peek(self) -> str:
        """The next character that is not white space; none at the end."""
        while not (found := _NOT_SPACE.search(self._window, self._at)):
            self._advance(len(self._window))
            if not self._read_more():
                return ""
        self._advance(found.start())
        return found.group()

    def _value(self) -> tuple[int, Any, int]:
        """The line, the value and the length of the row that starts here. It reads on as needed."""
        while True:
            try:
                value, end = self._decode(self._window, self._at)
            except json.JSONDecodeError as error:
                if _CUT_SHORT.match(self._window, error.pos) and self._read_more():
                    continue
                self._advance(error.pos)
                raise self._error(f"this is not valid JSON ({error.msg}).") from error
            except (ValueError, RecursionError) as error:
                raise self._error(_explain(error)) from error
            # A number that ends with the window may have more digits.
            if end < len(self._window) or not self._read_more():
                line, source = self._line, self._window[self._at : end]
                self._advance(end)
                return line, _check_surrogates(value, source), len(source)

    def _advance(self, to: int) -> None:
        self._line += self._window.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Drop what is parsed from the window, and add to it. It is False at the file's end."""
        held = len(self._window) - self._at
        if held > streams.MAX_ROW_BYTES:
            raise streams.too_long(self._origin.at(self._line))
        # The window doubles while one row goes on, so that parsing it again costs linear time.
        wanted = min(max(streams.BLOCK_BYTES, held), streams.MAX_ROW_BYTES + 1 - held)
        if more := self._source.read(wanted):
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)

    def _error(self, reason: str) -> InputError:
        place = self._origin.at(self._line)
        return InputError(f"{place}: {reason} Mend it, or use --input-format text for plain text.")
