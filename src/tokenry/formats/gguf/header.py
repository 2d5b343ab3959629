"""The key-value pairs that open a GGUF file. The tensors after them are never touched.

All numbers are little-endian, and a string is its length in 8 bytes and then its UTF-8:

    "GGUF"  version  number of tensors  number of pairs
    key  type  value                                       for each pair
    key  type  type of the items  their number  items      if the value is a list

A model file can have many gigabytes. So `header` copies the pairs that matter into a small GGUF
file of their own, which stands for the model in a Source, and `Header` reads that.
"""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import FormatError, warn
from tokenry.formats.limits import MAX_FILE_BYTES

MAGIC = b"GGUF"
MAX_PAIRS = 1 << 16
MAX_STRINGS = 1 << 23
USE_ORIGINAL = "Load the tokenizer from the model's original repository instead."

# The codes of the types of values. `_NUMBERS` has all the others.
_STRING, _ARRAY = 8, 9
_NUMBERS = {
    kind: np.dtype(code)
    for kind, code in enumerate(
        ["u1", "i1", "<u2", "<i2", "<u4", "<i4", "<f4", "?", None, None, "<u8", "<i8", "<f8"]
    )
    if code
}
_OPENING = struct.Struct("<4sIQQ")  # The magic, the version, and the counts of tensors and pairs.
_FIRST_READ = 4 << 20
_length = struct.Struct("<Q").unpack_from

_Single = TypeVar("_Single", str, int, bool)


def header(path: str | os.PathLike[str]) -> bytes:
    """A GGUF file with only the pairs of the one at `path` that decide its tokenizer."""
    name = os.fspath(path)
    values, pairs = {}, []
    with open(path, "rb") as file:
        walk = _Walk(b"", name, file)
        for key, value, extent in walk.pairs(keep=False):
            if _matters(key):
                pairs.append(walk.data[extent])
                values[key] = value if isinstance(value, bytes) else None
    # Here and not in the reader, which a load that finds its plan stored never reaches.
    if values.get(_full(".model")) == b"gpt2" and not values.get(_full(".pre")):
        warn(
            f"{name} does not say how its text is split (tokenizer.ggml.pre), so llama.cpp's "
            f"default is used. The model may have been trained on other IDs. {USE_ORIGINAL}"
        )
    return b"".join([_OPENING.pack(MAGIC, 3, 0, len(pairs)), *pairs])


def damaged(name: str, cause: str) -> FormatError:
    """The error for a GGUF file that cannot be used. `cause` is a clause."""
    return FormatError(f"{name} is not a usable GGUF file: {cause}. Copy or download it again.")


def _matters(key: str) -> bool:
    """Whether a key can affect the Spec. llama.cpp ignores an embedded tokenizer.json."""
    if key.startswith("tokenizer."):
        return key != "tokenizer.huggingface.json"
    return key in ("general.name", "general.architecture") or key.endswith(".context_length")


class _Walk:
    """One pass over a header. Every length is checked before anything is made of that size."""

    def __init__(self, data: bytes, name: str, rest: BinaryIO | None = None) -> None:
        """Starts on `data`, and reads more from `rest` as it is needed.

        The file is not mapped, because a mapped file would end the process if it shrank.
        """
        self.data, self.name, self._rest = data, name, rest
        self.at = 0
        # What is being read, for messages.
        self.place = "its first bytes"

    def pairs(self, *, keep: bool) -> Iterator[tuple[str, object, slice]]:
        """Each key, its value, and where both lie in `data`.

        Without `keep`, lists of strings are stepped over and come back empty.
        """
        magic, version, _, count = _OPENING.unpack(self._take(_OPENING.size))
        if magic != MAGIC:
            raise damaged(self.name, 'it does not start with "GGUF"')
        if version not in (2, 3):
            found = "is big-endian" if version in (2 << 24, 3 << 24) else f"has version {version}"
            raise FormatError(
                f"{self.name} {found}, and tokenry reads little-endian GGUF of versions 2 and 3. "
                "Convert the model again, or load its original tokenizer."
            )
        if count > MAX_PAIRS:
            raise damaged(self.name, f"it claims {count:,} keys, and the limit is {MAX_PAIRS:,}")
        seen = set()
        for number in range(1, count + 1):
            start, self.place = self.at, f"key {number} of {count}"
            key = self._take(self._integer(8)).decode(errors="replace")
            self.place = repr(key[:80])
            if key in seen:
                raise damaged(self.name, f"it has the key {self.place} twice")
            seen.add(key)
            yield key, self._value(keep), slice(start, self.at)

    def _value(self, keep: bool) -> object:
        """Reads a type and a value of that type. A string stays bytes."""
        kind = self._integer(4)
        if kind == _STRING:
            return self._take(self._integer(8))
        if kind != _ARRAY:
            return self._numbers(kind, 1).item()
        kind, count = self._integer(4), self._integer(8)
        return self._strings(count, keep) if kind == _STRING else self._numbers(kind, count)

    def _numbers(self, kind: int, count: int) -> NDArray[Any]:
        if kind not in _NUMBERS:
            raise damaged(self.name, f"{self.place} has the unknown type {kind}")
        return np.frombuffer(self._take(count * _NUMBERS[kind].itemsize), _NUMBERS[kind])

    def _strings(self, count: int, keep: bool) -> list[bytes]:
        """A list of strings. Such lists are long, so this loop avoids the calls of `_take`."""
        if count > MAX_STRINGS:
            cause = f"{self.place} claims {count:,} entries, and the limit is {MAX_STRINGS:,}"
            raise damaged(self.name, cause)
        data, at = self.data, self.at
        strings = []
        for _ in range(count):
            start = at + 8
            try:
                at = start + _length(data, at)[0]
            except (struct.error, OverflowError):
                # The length lies past what has been read. Read on, or report that the file ends.
                self._move(start)
                data = self.data
                at = start + _length(data, at)[0]
            if keep:
                strings.append(data[start:at])
        self._move(at)
        return strings

    def _integer(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def _take(self, size: int) -> bytes:
        """The next `size` bytes."""
        self._move(self.at + size)
        return self.data[self.at - size : self.at]

    def _move(self, to: int) -> None:
        """Goes on to the position `to`, reading more of the file if it lies that far."""
        if to > len(self.data) and self._rest:
            # Growing fourfold keeps the number of reads and copies small.
            size = min(max(to, 4 * len(self.data), _FIRST_READ), MAX_FILE_BYTES)
            self.data += self._rest.read(size - len(self.data))
        if to > len(self.data):
            if len(self.data) < MAX_FILE_BYTES:
                raise damaged(self.name, f"it is cut short or damaged in {self.place}")
            limit = f"{MAX_FILE_BYTES >> 20} MB"
            raise damaged(self.name, f"{self.place} runs past the limit for a header, {limit}")
        self.at = to


class Header:
    """The values of a header, each checked for its type when it is asked for.

    A key that starts with a dot is one under `tokenizer.ggml`.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self.values = {key: value for key, value, _ in _Walk(data, name).pairs(keep=True)}

    def has(self, key: str) -> bool:
        return _full(key) in self.values

    def get(self, key: str, default: _Single) -> _Single:
        """A single value of the type of `default`."""
        key = _full(key)
        value = self.values.get(key, default)
        if isinstance(value, bytes):
            try:
                # A model's name is often a path, in the encoding of the system that converted it.
                value = value.decode(errors="replace" if key == "general.name" else "strict")
            except UnicodeDecodeError:
                raise damaged(self.name, f"{key!r} is not UTF-8") from None
        if type(value) is not type(default):
            raise damaged(self.name, f"{key!r} is not of type {type(default).__name__}")
        return value

    def strings(self, key: str) -> list[str] | None:
        """A list of strings. Each ends at its first NUL, as it does for llama.cpp."""
        key = _full(key)
        if (values := self.values.get(key)) is None:
            return None
        if not isinstance(values, list):
            raise damaged(self.name, f"{key} is not a list of strings")
        try:
            return [value.decode().partition("\0")[0] for value in values]
        except UnicodeDecodeError as error:
            place = f"entry {values.index(error.object)} of {key}"
            raise damaged(self.name, f"{place} is not UTF-8") from None

    def numbers(self, key: str, *types: str) -> NDArray[Any] | None:
        """An array of one of the NumPy `types`."""
        key = _full(key)
        values = self.values.get(key)
        if values is None or (isinstance(values, np.ndarray) and values.dtype.name in types):
            return values
        raise damaged(self.name, f"{key} is not a list of {' or '.join(types)}")


def _full(key: str) -> str:
    """A key in full, where a leading dot stands for `tokenizer.ggml.`."""
    return f"tokenizer.ggml{key}" if key.startswith(".") else key
