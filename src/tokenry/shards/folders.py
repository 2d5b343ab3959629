"""The folder of a pack, on a disk or at a URL. Each file appears in it whole or not at all.

fsspec lists, reads and deletes, wherever the folder is. It promises nothing about a crash, so a
local folder does more: new files go through `base.files`, and each change of names is forced to the
disk. An object store needs neither, since it shows an object only once all of it is stored.
"""

import copy
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tokenry.base import drafts, files, urls
from tokenry.base.errors import StorageError
from tokenry.base.files import StrPath, storage_errors

_MISSING = (FileNotFoundError, NotADirectoryError)


class Folder:
    """A folder, which need not exist yet. Its methods take names such as ".progress/job.json".

    It holds no connection, so it can be pickled and sent to another machine. `name` is what the
    user wrote, for messages. `root` is the URL or the absolute path, which a later change of the
    working directory does not affect.
    """

    def __init__(self, path: StrPath) -> None:
        name = files.path_of(path)
        url = urls.as_url(name)
        self.is_local = url is None or url.startswith("file://")
        if self.is_local:
            self.name = (url or name).removeprefix("file://")
            self.root = str(Path(self.name).absolute())
        else:
            self.name = self.root = (url or name).rstrip("/")

    def subfolder(self, name: str) -> "Folder":
        folder = copy.copy(self)
        folder.name, folder.root = posixpath.join(self.name, name), self.path_of(name)
        return folder

    def path_of(self, name: str) -> str:
        """The absolute path or the URL of a file, or of the folder itself if `name` is empty."""
        return f"{self.root}/{name}" if name else self.root

    @contextmanager
    def access(self, action: str, name: str = "") -> Iterator[tuple[Any, str]]:
        """The fsspec file system and the path of `name` in it, for one operation.

        A failure inside the block becomes an error that says "Cannot `action` ...".
        """
        import fsspec  # type: ignore[import-untyped]

        place = self.path_of(name)
        with (storage_errors if self.is_local else urls.remote_errors)(action, place):
            # A local path is not parsed as a URL, where "::" would chain file systems.
            yield (fsspec.filesystem("file"), place) if self.is_local else urls.filesystem(place)

    def make(self, below: str = "") -> None:
        """Make the folder, or a subfolder of it, if the storage has such things as folders."""
        with self.access("write", below) as (system, path):
            if self.is_local:
                if os.path.isfile(self.root):
                    raise StorageError(f"{self.name} is a file. Name a folder to write.")
                files.make_folder(Path(path))
            elif not _is_object_store(system):  # There, it would create a mistyped bucket.
                system.makedirs(path, exist_ok=True)

    def sizes(self, below: str = "") -> dict[str, int]:
        """The size of each file in the folder or a subfolder, by name. A missing one has none."""
        return {name: entry["size"] for name, entry in self._listing(below).items()}

    def size(self, name: str) -> int | None:
        """The size of a file, or None if there is no such file."""
        entry = self._entry(name)
        return int(entry["size"]) if entry else None

    def stamps(self) -> dict[str, str | None]:
        """The `stamp` of each file, by name. At a URL, one listing gives them all."""
        return {name: self.stamp(name, entry) for name, entry in self._listing("").items()}

    def stamp(self, name: str, entry: dict[str, Any] | None = None) -> str | None:
        """A text that changes whenever the file's content does, or None if the file is missing."""
        if not self.is_local:
            entry = entry or self._entry(name)
            return f"{entry['size']} {urls.stamp(entry)}" if entry else None
        # This runs at every read of a shard. fsspec would be slower, and rounds the times.
        try:
            status = os.stat(f"{self.root}/{name}")
        except OSError:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _entry(self, name: str) -> dict[str, Any] | None:
        with self.access("read", name) as (system, path), suppress(*_MISSING):
            entry: dict[str, Any] = system.info(path)
            return entry if entry["type"] == "file" else None
        return None

    def _listing(self, below: str) -> dict[str, dict[str, Any]]:
        with self.access("read", below) as (system, path), suppress(*_MISSING):
            return {
                posixpath.basename(entry["name"]): entry
                for entry in system.ls(path, detail=True)
                # Download caches keep each file as a link, which fsspec does not list as a file.
                if entry["type"] == "file" or (entry.get("islink") and system.isfile(entry["name"]))
                if entry["name"] != path  # The listing of a file is that file.
            }
        return {}

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """A file to read, which may be too large for `read`."""
        with (
            self.access("read", name) as (system, path),
            system.open(path, "rb", block_size=urls.REQUEST_BYTES) as file,
        ):
            yield file

    def read(self, name: str, start: int | None = None, stop: int | None = None) -> bytes:
        """The content of a file, or its bytes `start:stop`. At a URL it takes one request."""
        with self.access("read", name) as (system, path):
            return bytes(system.cat_file(path, start=start, end=stop))

    def write(self, name: str, content: bytes) -> None:
        with self.new_file(name) as file:
            file.write(content)

    def new_file(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A seekable file to write, which takes its name once the block ends without an error."""
        return files.replacing(Path(self.root, name)) if self.is_local else self._upload(name)

    @contextmanager
    def _upload(self, name: str) -> Iterator[BinaryIO]:
        """A temporary file that is uploaded at the end, since an array's header is written last.

        The temporary file has no name, so a killed job leaves nothing behind.
        """
        with (
            storage_errors("write a temporary file in", tempfile.gettempdir()),
            tempfile.TemporaryFile() as draft,
        ):
            yield draft
            draft.seek(0)
            with self.access("write", name) as (system, path), system.open(path, "wb") as file:
                try:
                    shutil.copyfileobj(draft, file, urls.REQUEST_BYTES)
                except BaseException:
                    file.discard()  # Closing would store the part that was sent.
                    file.closed = True
                    raise

    def move_up(self, below: str, names: Sequence[str]) -> None:
        """Move these files here from a subfolder. An object store copies them by itself."""
        with self.access("write") as (system, root):
            # fsspec's local move falls back on copying, which a kill could leave half done.
            move = os.replace if self.is_local else system.mv
            for name in names:
                move(f"{root}/{below}/{name}", f"{root}/{name}")
            self._sync([""])

    def delete(self, names: Sequence[str]) -> None:
        """Delete those of the files that exist, in the order given."""
        with self.access("clear") as (system, root):
            for name in names:
                with suppress(FileNotFoundError):
                    system.rm_file(f"{root}/{name}")
            self._sync({posixpath.dirname(name) for name in names})

    def delete_if_empty(self, below: str) -> None:
        """Delete a subfolder that holds nothing, or only the drafts of a killed job."""
        with suppress(OSError), self.access("clear", below) as (system, path):
            if self.is_local:
                drafts.clear_abandoned(Path(path))
            if not _is_object_store(system) and not system.ls(path):
                system.rmdir(path)

    def _sync(self, subfolders: Iterable[str]) -> None:
        for below in subfolders if self.is_local else ():
            files.sync(Path(self.root, below))


def _is_object_store(system: Any) -> bool:
    """fsspec has no such flag, but its clients of S3, GCS and Azure are the asynchronous ones."""
    return bool(system.async_impl)
