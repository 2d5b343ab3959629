"""Finds the files that a path or URL names.

A folder gives its files in the same order on a disk and in an object store: by name at each level,
so "a/z.py" comes before "a.txt". The order decides the bytes of a pack, so it must not depend on
where the corpus is kept. Nothing is opened here.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from typing import Any

from tokenry.base import urls
from tokenry.base.errors import NotFoundError
from tokenry.base.files import storage_errors
from tokenry.corpus.non_data import MARKER_FILE
from tokenry.corpus.readers.streams import File


def find_files(path: str, include: Sequence[str] = ()) -> tuple[list[File], bool]:
    """The file at `path`, or those below it that are not hidden and match, in order of name.

    The second result is True if they were found in a folder or by a pattern, and False if `path`
    named the file itself.
    """
    url = urls.as_url(path)
    files = _remote_files(url, include) if url else _local_files(path, include)
    if not files:
        matching = f" that match {' or '.join(include)}" if include else ""
        raise NotFoundError(f"The folder {url or path} has no files{matching}.")
    return files, files[0].name != (url or path)


def _is_left_out(name: str) -> bool:
    # "~$" begins the lock file of an open Office document.
    is_hidden = name.startswith((".", "~$")) or name in ("__pycache__", "__MACOSX")
    return is_hidden or bool(MARKER_FILE.fullmatch(name))


def _matches(name: str, include: Sequence[str]) -> bool:
    return not include or any(fnmatch(name, pattern) for pattern in include)


def _local_files(name: str, include: Sequence[str]) -> list[File]:
    if not os.path.exists(name):
        shown = name if len(name) < 200 else f"{name[:200]}..."
        raise NotFoundError(
            f"There is no file or folder {shown!r}. "
            "To give the text itself, use --text, or in Python a list of strings."
        )
    return list(map(_local_file, _walk(name, include, set()) if os.path.isdir(name) else [name]))


def _local_file(name: str) -> File:
    with storage_errors("read", name):
        status = os.stat(name)
        path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
    opener: Any = partial(open, path, "rb")  # Unlike a lambda, it can be pickled.
    if not stat.S_ISREG(status.st_mode):  # A pipe or a device has no size, and is read only once.
        return File(name, opener)
    # A copy can keep the time of modification, but cannot set the time of the last change.
    stamp = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return File(name, opener, status.st_size, path=path, stamp=stamp)


def _walk(folder: str, include: Sequence[str], seen: set[str]) -> Iterator[str]:
    """The paths of the files below a folder. `seen` has the real folders visited so far."""
    if (real := os.path.realpath(folder)) in seen:  # Links can form a loop.
        return
    seen.add(real)
    with storage_errors("read", folder), os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if _is_left_out(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, include, seen)
        elif _matches(entry.name, include):
            yield entry.path


def _remote_files(url: str, include: Sequence[str]) -> list[File]:
    """The files at a URL. No shell expands a URL, so a `*` in it is expanded here."""
    system, root = urls.filesystem(url)
    with urls.remote_errors("read", url):
        if "*" in root:
            found = system.glob(root, detail=True)
            root = root.partition("*")[0].rpartition("/")[0]
            if not found:
                raise NotFoundError(f"No file matches {url}.")
        elif (details := system.info(root))["type"] == "file":
            return [_remote_file(url, details)]
        else:
            found = system.find(root, detail=True)
    # Each file's path below the root, as a list of names, which sorts as `_walk` goes.
    steps = {name: name.removeprefix(root).lstrip("/").split("/") for name in found}
    return [
        _remote_file(system.unstrip_protocol(name), found[name])
        for name in sorted(found, key=steps.__getitem__)
        if found[name]["type"] == "file"
        and steps[name][-1]  # Object stores mark a folder with an empty object.
        and not any(map(_is_left_out, steps[name]))
        and _matches(steps[name][-1], include)
    ]


def _remote_file(url: str, details: dict[str, Any]) -> File:
    size = details.get("size")  # Without one, as from some web servers, it is taken for a stream.
    opener: Any = partial(urls.RemoteFile, url)
    return File(url, opener, size, path=None if size is None else url, stamp=urls.stamp(details))
