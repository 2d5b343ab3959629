"""Reaches files that are named by an fsspec URL, such as s3://bucket/key.

Each store's client has error classes of its own, which a user of tokenry should not have to know.
So whatever goes through this module fails with one of tokenry's errors, which names the URL. fsspec
is imported only when it is used.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tokenry.base.errors import MissingExtraError, NotFoundError, StorageError, TokenryError
from tokenry.base.extras import require

# The scheme has at least two characters, so that a Windows drive such as C:/ is not one.
_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+):/(/?)(.*)", re.DOTALL)
REQUEST_BYTES = 8 << 20  # Moved at a time, so that the delay of a request matters little.


def as_url(path: str) -> str | None:
    """The URL that `path` spells, or None if it is a local path.

    pathlib turns "s3://bucket" into "s3:/bucket", so one slash after the scheme is enough, unless a
    local folder really has the name "s3:".
    """
    found = _URL.fullmatch(path)
    if not found or os.path.exists(f"{found[1]}:"):
        return None
    scheme = found[1].lower()
    return f"{scheme}://{'/' if scheme == 'file' and not found[2] else ''}{found[3]}"


@contextmanager
def remote_errors(action: str, url: str) -> Iterator[None]:
    """Like `storage_errors`, for clients that each have error classes of their own."""
    try:
        yield
    except TokenryError:
        raise
    except FileNotFoundError as error:
        raise NotFoundError(f"Cannot {action} {url}: it does not exist.") from error
    except Exception as error:
        raise StorageError(f"Cannot {action} {url}: {str(error).rstrip('.')}.") from error


def filesystem(url: str) -> tuple[Any, str]:
    """The URL's file system, set up by fsspec's own configuration, and its path there."""
    import fsspec  # type: ignore[import-untyped]

    if url.startswith(("s3:", "s3a:")):
        require("s3fs", extra="s3", purpose="Using S3")
    with remote_errors("use", url):
        try:
            system, path = fsspec.url_to_fs(url)
        except ImportError as error:
            raise MissingExtraError(f"Cannot use {url}: {error}") from error
    system.invalidate_cache()  # fsspec remembers listings, which another job may have outdated.
    return system, path


def stamp(details: dict[str, Any]) -> str | None:
    """The field of a listing's entry that changes whenever the file does, if the store has one."""
    keys = ("ETag", "etag", "generation", "blob_id", "mtime", "LastModified", "last_modified")
    return next((str(details[key]) for key in keys if details.get(key)), None)


class RemoteFile(io.RawIOBase):
    """A file at a URL, open for reading. Its every failure is one of tokenry's errors."""

    def __init__(self, url: str) -> None:
        # The empty file gives `close` something to close if opening fails.
        self._url, self._file = url, io.BytesIO()
        system, path = filesystem(url)
        with remote_errors("read", url):
            self._file = system.open(path, "rb", block_size=REQUEST_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with remote_errors("read", self._url):
            return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()

    def readinto(self, buffer: Any) -> int:
        with remote_errors("read", self._url):
            return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()
