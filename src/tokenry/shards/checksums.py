"""The size and CRC-32 of files, by which a pack notices damage and changed input.

A CRC is used because two of them combine: `of(a) + of(b) == of(a + b)`. So the ranges of a file can
be read on different machines, and a shard's header can be written after its numbers, and the
checksum is still that of the whole file.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from zlib_ng import zlib_ng

from tokenry.base.files import storage_errors
from tokenry.corpus.ranges import FileRange
from tokenry.corpus.readers import streams
from tokenry.shards.folders import Folder


@dataclass
class Checksum:
    """The size and the CRC-32 of the bytes seen so far. `record` is its form in JSON."""

    size: int = 0
    crc: int = 0

    @classmethod
    def of_file(cls, file: BinaryIO) -> "Checksum":
        total = cls()
        while block := file.read(streams.BLOCK_BYTES):
            total.update(block)
        return total

    @classmethod
    def of_range(cls, file_range: FileRange) -> "Checksum":
        with storage_errors("read", file_range.file.name), file_range.open() as file:
            return cls.of_file(file)

    @classmethod
    def of_stored(cls, folder: Folder, name: str) -> "Checksum":
        with folder.open(name) as file:
            return cls.of_file(file)

    @classmethod
    def of_record(cls, record: dict[str, Any]) -> "Checksum":
        return cls(record["bytes"], int(record["crc32"], 16))

    @property
    def record(self) -> dict[str, Any]:
        return {"bytes": self.size, "crc32": f"{self.crc:08x}"}

    def update(self, data: Any) -> None:
        self.size += memoryview(data).nbytes
        self.crc = zlib_ng.crc32(data, self.crc)

    def __add__(self, later: "Checksum") -> "Checksum":
        crc = zlib_ng.crc32_combine(self.crc, later.crc, later.size)
        return Checksum(self.size + later.size, crc)

    @contextmanager
    def reading(self, opening: AbstractContextManager[BinaryIO]) -> Iterator[BinaryIO]:
        """Open a file, and add its bytes to this checksum as they are read.

        Whatever the caller leaves unread is added at the end, so the sum is the whole file's.
        """
        with opening as file:
            stream = streams.watched(file, self.update)
            yield stream
            while stream.read(streams.BLOCK_BYTES):
                pass
