"""The last step of packing: streams tokens into the files of one shard.

A shard is never held in memory. Its IDs go to the file as they come, and the header, which has
their number, is filled in at the end. The checksums are computed on the way, so no file is read
back. Numbers are little-endian on every machine.
"""

import io
import struct
from contextlib import ExitStack
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base import files
from tokenry.shards.checksums import Checksum
from tokenry.shards.encoding import PackedIds
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import Record, file_name
from tokenry.shards.options import PackOptions

_MEGATRON_TYPES = {"int32": 4, "uint16": 8}  # Its codes for the types of IDs.
_SYNC_BYTES = 16 << 20  # The disk is set to work each time this much more is written.


class Places(NamedTuple):
    """Where the documents of a shard lie."""

    bounds: NDArray[np.int64]  # 0, and then the end of each document that ends in the shard.
    # For each example of a conversation: its start, the conversation's number, and its line.
    examples: NDArray[np.int64] | None = None


class ShardWriter(ExitStack):
    """Writes one shard. Its files take their names when the `with` block ends without an error."""

    def __init__(self, folder: Folder, options: PackOptions, index: int) -> None:
        super().__init__()
        self._folder, self._options, self._index = folder, options, index
        self._arrays: dict[str, _Array] = {}
        self._padding = 0

    def add(self, tokens: PackedIds) -> None:
        self._array("shard", self._options.dtype).add(tokens.ids)
        if tokens.mask is not None:
            self._array("mask", "bool").add(tokens.mask)

    def pad(self, count: int) -> None:
        options = self._options
        mask = np.zeros(count, np.bool_) if options.chat else None
        self.add(PackedIds(np.full(count, options.pad_id or 0, options.dtype), mask))
        self._padding += count

    def finish(self, places: Places) -> Record:
        """Pad the last row, write the places, and give the shard's record for the manifest."""
        options, bounds = self._options, places.bounds
        ids = self._array("shard", options.dtype)
        self.pad(-ids.count % (options.row_length or 1))
        count = ids.count - self._padding
        if places.examples is not None:
            self._array("examples", "int64").add(places.examples.ravel())
        if options.layout == "megatron":
            self._write_index(bounds)
        else:
            self._array("bounds", "int64").add(bounds)
        records = {
            file_name(kind, self._index, options.layout): array.finish().record
            for kind, array in self._arrays.items()
        }
        return {
            "documents": len(bounds) - 1,
            "tokens": count,
            "padding": self._padding,
            "files": records,
        }

    def _write_index(self, bounds: NDArray[np.int64]) -> None:
        """Write Megatron's .idx file, in which each document is one sequence.

        The header has a signature, the version 1, the IDs' type and two counts. Then come each
        sequence's length, its byte offset, and the sequence with which each document starts.
        """
        dtype, count, index = self._options.dtype, len(bounds) - 1, self._array("bounds", "uint8")
        index.write(
            b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, _MEGATRON_TYPES[dtype], count, count + 1)
        )
        index.write(np.diff(bounds).astype("<i4"))
        index.write((bounds[:-1] * np.dtype(dtype).itemsize).astype("<i8", copy=False))
        index.write(np.arange(count + 1, dtype="<i8"))

    def _array(self, kind: str, dtype: str) -> "_Array":
        """The shard's file of this kind, which is opened on first use."""
        if kind not in self._arrays:
            options = self._options
            name = file_name(kind, self._index, options.layout)
            file = self.enter_context(self._folder.new_file(name))
            width = {"bounds": None, "examples": 3}.get(kind, options.row_length)
            self._arrays[kind] = _Array(file, dtype, width, headed=name.endswith(".npy"))
        return self._arrays[kind]


class _Array:
    """A file of numbers that grows: a .npy file if `headed`, in rows if `width` is given.

    NumPy pads a header to leave room for any number of rows, so it can be rewritten in place.
    """

    def __init__(self, file: BinaryIO, dtype: str, width: int | None, *, headed: bool) -> None:
        self._file, self._width, self._headed = file, width, headed
        self._dtype, self._checksum = np.dtype(dtype).newbyteorder("<"), Checksum()
        self.count = 0
        file.write(self._header())

    def add(self, values: NDArray[Any]) -> None:
        self.write(np.ascontiguousarray(values, self._dtype))
        self.count += len(values)

    def write(self, data: Any) -> None:
        """Append bytes as they are, without counting them as values."""
        before = self._checksum.size
        self._checksum.update(data)
        self._file.write(data)
        if before // _SYNC_BYTES != self._checksum.size // _SYNC_BYTES:
            files.start_syncing(self._file)

    def finish(self) -> Checksum:
        """Fill in the header, and give the checksum of the whole file."""
        header = self._header()
        assert self._file.tell() == len(header) + self._checksum.size
        self._file.seek(0)
        self._file.write(header)
        return Checksum.of_file(io.BytesIO(header)) + self._checksum

    def _header(self) -> bytes:
        header = io.BytesIO()
        if self._headed:
            shape = (self.count // self._width, self._width) if self._width else (self.count,)
            fields = {"descr": self._dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(header, fields)  # type: ignore[no-untyped-call]
        return header.getvalue()
