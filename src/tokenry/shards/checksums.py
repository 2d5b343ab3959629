"""CRC-32 of files. Those of ranges combine into the whole file's, wherever each was read."""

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
        """The file, whose bytes are added as they are read. What is left is read at the end."""
        with opening as file:
            stream = streams.watched(file, self.update)
            yield stream
            while stream.read(streams.BLOCK_BYTES):
                pass
