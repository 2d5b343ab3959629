"""CRC-32 of files. Those of ranges combine into the whole file's, wherever each was read."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from zlib_ng import zlib_ng

from tokenry.base.files import storage_errors
from tokenry.corpus.ranges import Piece
from tokenry.corpus.readers import streams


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
    def of_piece(cls, piece: Piece) -> "Checksum":
        with storage_errors("read", piece.file.name), piece.open() as file:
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
    def tapped(self, opening: AbstractContextManager[BinaryIO]) -> Iterator[BinaryIO]:
        """The file, whose bytes are added as they are read. What is left is read at the end."""
        with opening as file:
            tap = _Tap(streams.counted(file, lambda _: None), self)
            yield cast("BinaryIO", tap)
            while block := tap.file.read(streams.BLOCK_BYTES):
                self.update(block)


class _Tap(io.RawIOBase):
    def __init__(self, file: io.BufferedReader, checksum: Checksum) -> None:
        self.file, self._checksum = file, checksum

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.file.readinto(buffer)
        self._checksum.update(memoryview(buffer)[:count])
        return count
