"""Lists the tensors of a safetensors file, and writes a copy in which a few have changed.

The others are copied as bytes. The library would have to hold them all as arrays, and NumPy has
none for a type such as FP8. So a copy takes the memory of one tensor, and keeps any type.

A file is the length of a JSON header in 8 bytes, the header, and then the tensors end to end.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base import extras, files
from tokenry.base.errors import FormatError

FLOATS = ("F64", "F32", "F16", "BF16")
_BLOCK = 1 << 24


class Stored(NamedTuple):
    """A tensor's shape, and its type as the file names it."""

    shape: tuple[int, ...]
    type: str


class Change(NamedTuple):
    """`remap` takes a tensor with `axis` in front, and gives one of so many `rows`."""

    axis: int
    rows: int
    remap: Callable[[NDArray[Any]], NDArray[Any]]


@contextmanager
def _open(file: Path) -> Iterator[Any]:
    """A file's tensors, which are read on demand. The library checks the header."""
    library = extras.require("safetensors", extra="weights", purpose="Editing a model")
    extras.require("ml_dtypes", extra="weights", purpose="Editing a model")  # For bfloat16.
    try:
        with files.storage_errors("read", file):
            opened = library.safe_open(file, "np")
    except library.SafetensorError as error:
        raise FormatError(f"{file} is damaged ({error}). Download it again.") from None
    with opened as tensors:
        yield tensors


def listing(file: Path) -> dict[str, Stored]:
    """What a file holds, by name."""
    with _open(file) as tensors:
        slices = {name: tensors.get_slice(name) for name in tensors.keys()}  # noqa: SIM118
        return {name: Stored(tuple(t.get_shape()), t.get_dtype()) for name, t in slices.items()}


def read(file: Path, name: str) -> NDArray[Any]:
    with _open(file) as tensors:
        tensor: NDArray[Any] = tensors.get_tensor(name)
        return tensor


def rewrite(source: Path, target: Path, changes: Mapping[str, Change]) -> tuple[int, int]:
    """Writes the copy, and gives by how many bytes and by how many numbers its tensors grew."""
    with source.open("rb") as old, target.open("wb") as new:
        header = json.loads(old.read(int.from_bytes(old.read(8), "little")))
        start = old.tell()
        # The order stays, since it is what keeps each tensor aligned.
        places = sorted((header[n]["data_offsets"], n) for n in header.keys() - {"__metadata__"})
        end = numbers = 0
        for (first, last), name in places:
            size, shape = last - first, header[name]["shape"]
            if change := changes.get(name):
                size = size // shape[change.axis] * change.rows
                numbers -= math.prod(shape)
                shape[change.axis] = change.rows
                numbers += math.prod(shape)
            header[name]["data_offsets"] = [end, end := end + size]
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        new.write(len(text).to_bytes(8, "little") + text)
        for (first, last), name in places:
            if change := changes.get(name):
                tensor = change.remap(np.moveaxis(read(source, name), change.axis, 0))
                tensor = np.ascontiguousarray(np.moveaxis(tensor, 0, change.axis))
                new.write(tensor.view(np.uint8).data)
            else:
                old.seek(start + first)
                new.writelines(
                    old.read(min(_BLOCK, last - at)) for at in range(first, last, _BLOCK)
                )
    return end - places[-1][0][1], numbers
