"""The folder of a pack, on a disk or at a URL. Each file appears in it whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from tokenry.base import drafts, files, urls
from tokenry.base.errors import NotFoundError, StorageError
from tokenry.base.files import StrPath, storage_errors


class LocalFolder:
    def __init__(self, name: str) -> None:
        self.name, self.path = name, Path(name).absolute()

    def below(self, name: str) -> "LocalFolder":
        folder = LocalFolder(os.path.join(self.name, name))
        folder.path = self.path / name
        return folder

    def place(self, name: str) -> str:
        """The full path of a file."""
        return str(self.path / name)

    def make(self, below: str = "") -> None:
        if self.path.is_file():
            raise StorageError(f"{self.name} is a file. Name a folder to write.")
        with storage_errors("write", self.name):
            files.make_folder(self.path / below)

    def sizes(self, below: str = "") -> dict[str, int]:
        """Of each file, by name. A missing folder has none."""
        with storage_errors("read", self.name), suppress(FileNotFoundError, NotADirectoryError):
            entries = [entry for entry in os.scandir(self.path / below) if entry.is_file()]
            return {entry.name: entry.stat().st_size for entry in entries}
        return {}

    def size(self, name: str) -> int | None:
        with storage_errors("read", self.path / name):
            return (self.path / name).stat().st_size if (self.path / name).is_file() else None

    def stamps(self) -> dict[str, str | None]:
        """The `stamp` of each file, by name."""
        return {name: self.stamp(name) for name in self.sizes()}

    def stamp(self, name: str) -> str | None:
        """What changes whenever the file's content does. None if it is missing."""
        try:
            status = os.stat(f"{self.path}/{name}")
        except OSError:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with storage_errors("read", self.path / name), open(self.path / name, "rb") as file:
            yield file

    def new_file(self, name: str) -> AbstractContextManager[BinaryIO]:
        return files.replacing(self.path / name)

    def move_in(self, source: "Folder", names: Sequence[str]) -> None:
        """Take these files from a folder below this one."""
        with storage_errors("write", self.name):
            for name in names:
                os.replace(source.place(name), self.path / name)
            files.sync(self.path)

    def delete(self, names: Sequence[str]) -> None:
        with storage_errors("clear", self.name):
            for name in names:
                (self.path / name).unlink(missing_ok=True)
            for folder in {(self.path / name).parent for name in names}:
                files.sync(folder)

    def delete_if_empty(self, below: str) -> None:
        """Drafts that a killed job left do not count."""
        drafts.clear_abandoned(self.path / below)
        with suppress(OSError):
            (self.path / below).rmdir()


class RemoteFolder:
    def __init__(self, url: str) -> None:
        self.name = url.rstrip("/")

    def below(self, name: str) -> "RemoteFolder":
        return RemoteFolder(self.place(name))

    def place(self, name: str) -> str:
        """The URL of a file."""
        return f"{self.name}/{name}"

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
        return {name: entry["size"] for name, entry in self._entries(below).items()}

    def stamps(self) -> dict[str, str | None]:
        return {name: _stamp(entry) for name, entry in self._entries("").items()}

    def stamp(self, name: str) -> str | None:
        with self.reach("read", name) as (system, path), suppress(FileNotFoundError):
            return _stamp(system.info(path))
        return None

    def _entries(self, below: str) -> dict[str, dict[str, Any]]:
        with self.reach("read", below) as (system, path), suppress(FileNotFoundError):
            entries = [entry for entry in system.ls(path, detail=True) if entry["type"] == "file"]
            return {entry["name"].rpartition("/")[2]: entry for entry in entries}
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

    def move_in(self, source: "Folder", names: Sequence[str]) -> None:
        """Take these files from a folder below this one. An object store copies them itself."""
        for name in names:
            with self.reach("write", name) as (system, path):
                system.mv(urls.filesystem(source.place(name))[1], path)

    def delete_if_empty(self, below: str) -> None:
        # An object store has no folders to delete.
        with suppress(StorageError, NotFoundError), self.reach("clear", below) as (system, path):
            if not system.async_impl and not system.ls(path):
                system.rmdir(path)


Folder = LocalFolder | RemoteFolder


def folder_at(path: StrPath) -> Folder:
    name = files.path_of(path)
    if (url := urls.as_url(name)) is None:
        return LocalFolder(name)
    return LocalFolder(url[7:]) if url.startswith("file://") else RemoteFolder(url)


def _stamp(entry: dict[str, Any]) -> str:
    return f"{entry['size']} {urls.stamp(entry)}"


def read(folder: Folder, name: str) -> bytes:
    with folder.open(name) as file:
        return file.read()


def write(folder: Folder, name: str, content: bytes) -> None:
    with folder.new_file(name) as file:
        file.write(content)
