"""What commands print. Users' text passes through `printable`, so it cannot drive the terminal."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TextIO

from tokenry.base.terminal import UNSAFE
from tokenry.base.terminal import console as console
from tokenry.base.terminal import has_colour as has_colour
from tokenry.base.terminal import printable as printable

# A message names an option for both faces, as in `--field (field=)`. A terminal needs the first.
_KEYWORD = re.compile(r"""(--[a-z-]+(?: [^\s(]+)?) \([a-z_]+=[^()]*\)""")
_NARROWEST = 12  # Columns, for text that is folded.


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
    """Aligned columns, with numbers to the right. Only text is folded to fit a terminal."""
    rows = list(rows)
    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    columns = range(len(header))
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in columns]
    widths = _fitted([max(width(row[at]) for row in cells) for at in columns], numeric)
    for index, row in enumerate(cells):
        for parts in zip_longest(*map(_folded, row, widths), fillvalue=""):
            gaps = [" " * (widths[at] - width(parts[at])) for at in columns]
            line = "  ".join(
                gaps[at] + parts[at] if numeric[at] else parts[at] + gaps[at] for at in columns
            ).rstrip(" ")
            print(styled(line, "1", sys.stdout) if index == 0 else line)


def _fitted(widths: list[int], numeric: Sequence[bool]) -> list[int]:
    """In a terminal, the widest columns of text give way until a line fits."""
    room = shutil.get_terminal_size().columns - 2 * (len(widths) - 1)
    fitted = widths
    if sys.stdout.isatty():
        for most in range(min(max(widths), room), _NARROWEST - 1, -1):
            fitted = [
                w if fixed else min(w, most) for w, fixed in zip(widths, numeric, strict=True)
            ]
            if sum(fitted) <= room:
                break
    return fitted


def _folded(text: str, room: int) -> list[str]:
    if width(text) <= room:
        return [text]
    from rich.cells import chop_cells

    return chop_cells(text, room)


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
    print(printable(without_keywords(message), keep="\n"), file=sys.stderr)


def without_keywords(message: str) -> str:
    return _KEYWORD.sub(r"\1", message)


def warn(message: str) -> None:
    _report("warning:", "1;33", message)


def error(message: str) -> None:
    _report("error:", "1;31", message)


def _report(label: str, style: str, message: str) -> None:
    print(styled(label, style, sys.stderr), end=" ", file=sys.stderr)
    note(message)


def styled(text: str, style: str, stream: TextIO) -> str:
    """`text` in an ANSI style, such as "1" for bold, if the stream takes colour."""
    return f"\x1b[{style}m{text}\x1b[0m" if has_colour(stream) else text
