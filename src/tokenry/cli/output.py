"""What commands print. Users' text passes through `printable`, so it cannot drive the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from tokenry.terminal import UNSAFE
from tokenry.terminal import console as console
from tokenry.terminal import has_colour as has_colour
from tokenry.terminal import printable as printable


def write_bytes(data: bytes) -> None:
    """Unbuffered output, as under PYTHONUNBUFFERED, may take only a part in each call."""
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def print_json(data: object, *, indent: int | None = 2) -> None:
    """With `indent=None`, one line of JSON Lines."""
    text = json.dumps(data, ensure_ascii=False, indent=indent, default=_plain)
    print(UNSAFE.sub(lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", text))


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped or cut. Columns that hold numbers align to the right."""
    rows = list(rows)
    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    columns = range(len(header))
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in columns]
    widths = [max(width(row[at]) for row in cells) for at in columns]
    for index, row in enumerate(cells):
        gaps = [" " * (widths[at] - width(row[at])) for at in columns]
        line = "  ".join(
            gaps[at] + row[at] if numeric[at] else row[at] + gaps[at] for at in columns
        )
        print(styled(line.rstrip(" "), "1", sys.stdout) if index == 0 else line.rstrip(" "))


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else printable(str(value))


def width(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def note(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr)


def warn(message: str) -> None:
    _report("warning:", "1;33", message)


def error(message: str) -> None:
    _report("error:", "1;31", message)


def _report(label: str, style: str, message: str) -> None:
    print(styled(label, style, sys.stderr), printable(message, keep="\n"), file=sys.stderr)


def styled(text: str, style: str, stream: TextIO) -> str:
    """`text` in an ANSI style, such as "1" for bold, if the stream takes colour."""
    return f"\x1b[{style}m{text}\x1b[0m" if has_colour(stream) else text
