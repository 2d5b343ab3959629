"""What commands print. Users' text passes through `printable`, so it cannot drive the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

# Controls, line separators, the marks that reorder text, and halves of characters.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep: str = "") -> str:
    """`text` with each control character that is not in `keep` spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    forced = bool(os.environ.get("FORCE_COLOR"))
    return forced or (stream.isatty() and os.environ.get("TERM") != "dumb")


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup into strings. Pass users' text through `printable`."""
    from rich.console import Console

    colour = has_colour(sys.stderr if stderr else sys.stdout)
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system="auto" if colour else None,
    )


def write_bytes(data: bytes) -> None:
    """Unbuffered output, as under PYTHONUNBUFFERED, may take only a part in each call."""
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def print_json(data: object, *, indent: int | None = 2) -> None:
    """With `indent=None`, one line of JSON Lines."""
    text = json.dumps(data, ensure_ascii=False, indent=indent, default=_plain)
    print(_UNSAFE.sub(lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", text))


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped or cut. Columns that hold numbers align to the right."""
    rows = list(rows)
    cells = [list(header), *([_cell(value) for value in row] for row in rows)]
    columns = range(len(header))
    numeric = [any(isinstance(row[at], int | float) for row in rows) for at in columns]
    widths = [max(width(row[at]) for row in cells) for at in columns]
    for index, row in enumerate(cells):
        gaps = [" " * (widths[at] - width(row[at])) for at in columns]
        line = "  ".join(
            gaps[at] + row[at] if numeric[at] else row[at] + gaps[at] for at in columns
        )
        print(styled(line.rstrip(" "), "1", sys.stdout) if index == 0 else line.rstrip(" "))


def _cell(value: object) -> str:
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
