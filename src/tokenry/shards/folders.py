"""The folder of a pack, on a disk or at a URL. Each file appears in it whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from tokenry import files, urls
from tokenry.errors import InputError, InputTypeError, StorageError
from tokenry.files import StrPath, storage_errors


class LocalFolder:
    def __init__(self, name: str) -> None:
        self.name, self.path = name, Path(name).expanduser().absolute()

    def make(self, below: str = "") -> None:
        if self.path.is_file():
            raise StorageError(f"{self.name} is a file. Name a folder to write.")
        with storage_errors("write", self.name):
            (self.path / below).mkdir(parents=True, exist_ok=True)

    def sizes(self, below: str = "") -> dict[str, int]:
        """Of each file, by name. A missing folder has none."""
        with storage_errors("read", self.name), suppress(FileNotFoundError):
            entries = [entry for entry in os.scandir(self.path / below) if entry.is_file()]
            return {entry.name: entry.stat().st_size for entry in entries}
        return {}

    def size(self, name: str) -> int | None:
        with storage_errors("read", self.path / name):
            return (self.path / name).stat().st_size if (self.path / name).is_file() else None

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with storage_errors("read", self.path / name), open(self.path / name, "rb") as file:
            yield file

    def new_file(self, name: str) -> AbstractContextManager[BinaryIO]:
        return files.new_file(self.path / name, force=True)

    def delete(self, names: Sequence[str]) -> None:
        with storage_errors("clear", self.name):
            for name in names:
                (self.path / name).unlink(missing_ok=True)

    def delete_folder(self, below: str) -> None:
        with storage_errors("clear", self.name), suppress(FileNotFoundError):
            shutil.rmtree(self.path / below)

    def contains(self, path: str) -> bool:
        """Whether the file at `path` lies directly in this folder."""
        return os.path.realpath(os.path.dirname(path)) == os.path.realpath(self.path)


class RemoteFolder:
    def __init__(self, url: str) -> None:
        self.name = url.rstrip("/")

    @contextmanager
    def reach(self, action: str, name: str) -> Iterator[tuple[Any, str]]:
        """The file system, and the path of `name` in it."""
        system, root = urls.filesystem(self.name)
        with urls.remote_errors(action, f"{self.name}/{name}"):
            yield system, f"{root}/{name}".rstrip("/")

    def make(self, below: str = "") -> None:
        with self.reach("write", below) as (system, path):
            # Object stores, whose clients are the asynchronous ones, would make a mistyped bucket.
            if not system.async_impl:
                system.makedirs(path, exist_ok=True)

    def sizes(self, below: str = "") -> dict[str, int]:
        with self.reach("read", below) as (system, path), suppress(FileNotFoundError):
            entries = [entry for entry in system.ls(path, detail=True) if entry["type"] == "file"]
            return {entry["name"].rpartition("/")[2]: entry["size"] for entry in entries}
        return {}

    def size(self, name: str) -> int | None:
        with self.reach("read", name) as (system, path), suppress(FileNotFoundError):
            return int(system.size(path))
        return None

    def open(self, name: str) -> AbstractContextManager[BinaryIO]:
        return cast("BinaryIO", urls.RemoteFile(f"{self.name}/{name}"))

    @contextmanager
    def new_file(self, name: str) -> Iterator[BinaryIO]:
        """It is written here first, because an array's header comes last. No kill leaves it."""
        with (
            storage_errors("write a temporary file in", tempfile.gettempdir()),
            tempfile.TemporaryFile() as draft,
        ):
            yield draft
            draft.seek(0)
            with self.reach("write", name) as (system, path), system.open(path, "wb") as file:
                try:
                    shutil.copyfileobj(draft, file, 8 << 20)
                except BaseException:
                    file.discard()  # Closing would store the part that was sent.
                    file.closed = True
                    raise

    def delete(self, names: Sequence[str]) -> None:
        with self.reach("clear", "") as (system, root):
            for name in names:
                with suppress(FileNotFoundError):
                    system.rm_file(f"{root}/{name}")

    def delete_folder(self, below: str) -> None:
        with self.reach("clear", below) as (system, path), suppress(FileNotFoundError):
            system.rm(path, recursive=True)

    def contains(self, path: str) -> bool:
        return path.rpartition("/")[0] == self.name


Folder = LocalFolder | RemoteFolder


def folder_at(path: StrPath) -> Folder:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"The folder is a path or a URL, not {type(path).__name__}.")
    if not (name := os.fsdecode(path)):
        raise InputError("The folder's name is empty. For the current folder, write a dot.")
    if (url := urls.as_url(name)) is None:
        return LocalFolder(name)
    return LocalFolder(url[7:]) if url.startswith("file://") else RemoteFolder(url)


def read(folder: Folder, name: str) -> bytes:
    with folder.open(name) as file:
        return file.read()


def write(folder: Folder, name: str, content: bytes) -> None:
    with folder.new_file(name) as file:
        file.write(content)
