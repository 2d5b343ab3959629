"""Finds files, and turns each into a stream of UTF-8 lines, whatever its compression."""

import codecs
import importlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from typing import Any, BinaryIO, Literal

from tokenry.errors import InputError, NotFoundError
from tokenry.files import storage_errors

MAX_ROW_BYTES = 512 << 20
"""The longest line, row or whole-file document, after decompression."""

BLOCK_BYTES = 1 << 20

Format = Literal["text", "jsonl", "json", "csv", "tsv", "tsv-unquoted", "parquet", "xlsx"]

_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSED = (".gz", ".gzip", ".zst", ".zstd", ".xz")
# No UTF-8 text starts with one of these.
_SIGNATURES = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": _ZSTD, b"\xfd7zXZ\0": "lzma"}


@dataclass(frozen=True)
class File:
    """Bytes to read, from anywhere. The end of `name` decides the format."""

    name: str
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int | None = None
    first_line: int = 1  # Later for a range of a file.

    @classmethod
    def of_stream(cls, stream: BinaryIO, name: str | None = None) -> "File":
        """A binary file object, which stays open."""
        known = name or getattr(stream, "name", None) or getattr(stream, "path", None)
        return cls(known if isinstance(known, str) else "the stream", lambda: nullcontext(stream))

    @property
    def format(self) -> Format | None:
        stem, ending = os.path.splitext(self.name.lower())
        return _FORMATS.get(os.path.splitext(stem)[1] if ending in _COMPRESSED else ending)


def find_files(path: str | os.PathLike[str], include: Sequence[str] = ()) -> list[File]:
    """The file at `path`, or those below it that are not hidden and match, in order of name."""
    name = os.path.expanduser(os.fsdecode(path))
    if not os.path.exists(name):
        shown = name if len(name) < 200 else f"{name[:200]}..."
        raise NotFoundError(
            f"There is no file or folder {shown!r}. "
            "To give the text itself, use --text, or in Python a list of strings."
        )
    with storage_errors("read", name):
        paths = list(_walk(name, include, set())) if os.path.isdir(name) else [name]
        if not paths:
            matching = f" that match {' or '.join(include)}" if include else ""
            raise NotFoundError(f"The folder {name} has no files{matching}.")
        return [File(each, partial(_open, each), _size(each)) for each in paths]


def _open(path: str) -> BinaryIO:
    return open(path, "rb")


def _walk(folder: str, include: Sequence[str], seen: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in seen:  # Links can form a loop.
        return
    seen.add(real)
    with storage_errors("read", folder), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name in ("__pycache__", "__MACOSX"):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, include, seen)
        elif not include or any(fnmatch(entry.name, pattern) for pattern in include):
            yield entry.path


def _size(path: str) -> int | None:
    with storage_errors("read", path):
        status = os.stat(path)
    return status.st_size if stat.S_ISREG(status.st_mode) else None


class _Stream(io.RawIOBase):
    """A stream whose bytes come from a function. Closing it closes nothing else."""

    def __init__(self, fill: Callable[[Any], int]) -> None:
        self._fill = fill

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._fill(buffer)


def _stream(fill: Callable[[Any], int]) -> io.BufferedReader:
    return io.BufferedReader(_Stream(fill))


def counted(file: BinaryIO, report: Callable[[int], None]) -> io.BufferedReader:
    """A view of `file` that reports the size of each read."""

    def fill(buffer: Any) -> int:
        if hasattr(file, "readinto"):
            count: int = file.readinto(buffer)
        else:
            count = io.BytesIO(file.read(len(buffer))).readinto(buffer)
        report(count)
        return count

    return _stream(fill)


def rewound(head: bytes, stream: io.BufferedReader) -> io.BufferedReader:
    """`stream`, with the bytes that were read from it put back."""
    first = io.BytesIO(head)
    return _stream(lambda buffer: first.readinto(buffer) or stream.readinto(buffer))


def decompressed(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    start = stream.peek(6)
    module = next((m for signature, m in _SIGNATURES.items() if start.startswith(signature)), None)
    if module is None:
        return stream
    inner: io.BufferedIOBase = importlib.import_module(module).open(stream)

    def fill(buffer: Any) -> int:
        try:
            return inner.readinto(buffer)
        except Exception as error:  # Each library has error classes of its own.
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(
                f"{name} is damaged or cut short ({error}). Fetch or compress it again."
            ) from error

    return _stream(fill)


def as_utf8(stream: io.BufferedReader, encoding: str) -> io.BufferedReader:
    """The stream's text as UTF-8, without a byte-order mark."""
    if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        text, ready = io.TextIOWrapper(stream, encoding, newline=""), io.BytesIO()

        def fill(buffer: Any) -> int:
            nonlocal ready
            if not (count := ready.readinto(buffer)):
                ready = io.BytesIO(text.read(BLOCK_BYTES).encode())
                count = ready.readinto(buffer)
            return count

        stream = _stream(fill)
    if stream.peek(3).startswith(codecs.BOM_UTF8):
        stream.read(3)
    return stream


def undecodable(error: UnicodeError, encoding: str = "UTF-8") -> str:
    detail = ""
    if isinstance(error, UnicodeDecodeError):
        detail = f" (byte 0x{error.object[error.start]:02x})"
    return (
        f"the bytes are not {encoding} text{detail}. If the file has another encoding, "
        "name it with --encoding (encoding=), such as cp1252 or utf-16."
    )


def too_long(place: str, remedy: str = "Split it into shorter rows.") -> InputError:
    return InputError(f"{place} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. {remedy}")


def line_blocks(stream: io.BufferedReader, file: File) -> Iterator[tuple[int, list[bytes]]]:
    """Whole lines with their ends (LF, CR LF or CR), a block at a time, and the first's number."""
    number, rest = file.first_line, b""
    # The read doubles while one line goes on, so a long line costs linear time.
    while more := stream.read(min(max(BLOCK_BYTES, len(rest)), MAX_ROW_BYTES + 1 - len(rest))):
        if b"\r" in more or rest.endswith(b"\r"):
            lines = (rest + more).splitlines(keepends=True)
        else:
            lines = io.BytesIO(more).readlines()  # Several times as fast as splitlines.
            lines[0] = rest + lines[0]
        rest = b"" if lines[-1].endswith(b"\n") else lines.pop()
        if len(rest) > MAX_ROW_BYTES:
            raise too_long(f"{file.name}, line {number + len(lines)}")
        if lines:
            yield number, lines
        number += len(lines)
    if rest:
        yield number, [rest]
