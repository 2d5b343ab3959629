"""The one way to write a file or a folder.

A result appears whole or not at all, and is on the disk by the time the call returns. It replaces
nothing unless forced, and never an input (see `guard`).
"""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tokenry.base import drafts, guard
from tokenry.base.errors import (
    InputError,
    InputTypeError,
    NotFoundError,
    StorageError,
    TokenryError,
)
from tokenry.base.urls import as_url

StrPath = str | os.PathLike[str]


@contextmanager
def storage_errors(action: str, path: object) -> Iterator[None]:
    """Turn an OSError into one of ours that says "Cannot `action` `path`" and why."""
    try:
        yield
    except (TokenryError, BrokenPipeError):
        raise
    except OSError as error:
        kind = NotFoundError if isinstance(error, FileNotFoundError) else StorageError
        raise kind(f"Cannot {action} {path}: {error.strerror or error}.") from error


def path_of(path: object) -> str:
    """A path or URL that a caller gave, checked, and with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"A path is a string or a pathlib.Path, not {type(path).__name__}.")
    name = os.fsdecode(path)
    if not name:
        raise InputError("An empty name is not a path. For the current folder, write a dot.")
    try:
        if b"\0" not in os.fsencode(name):
            return expanded(name)
    except UnicodeEncodeError:
        pass
    raise InputError(f"{name[:200]!r} is not a path: it holds NUL or half of a character.")


def expanded(path: StrPath) -> str:
    """`path` with `~` expanded. One that no file could have stays as it is, to be found missing."""
    name = os.fsdecode(path)
    try:
        return os.path.expanduser(name)
    except ValueError:
        return name


def check_output(path: StrPath, *, force: bool) -> None:
    """Raise if the file `path` may not be written. Call it before long work."""
    name = _local(path)
    if os.path.isdir(name):
        raise StorageError(f"{path} is a folder. Name a file to write.")
    guard.writes(name)
    if not force and os.path.isfile(name) and not _is_stream(name):
        raise StorageError(
            f"{path} already exists. Choose another name, or replace it with --force (force=True)."
        )


def check_outputs(paths: Iterable[StrPath], *, force: bool) -> None:
    """Check all the files of one piece of work, as `check_output` does. No two may be one."""
    seen = set()
    for path in paths:
        check_output(path, force=force)
        if (real := os.path.realpath(_local(path))) in seen and not _is_stream(real):
            raise StorageError(f"Two results would go to {path}. Give each a name of its own.")
        seen.add(real)


def write_file(path: StrPath, content: bytes, *, force: bool = False) -> None:
    with new_file(path, force=force) as file:
        file.write(content)


@contextmanager
def new_file(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """A file to write, which takes the name `path` once the block ends without an error."""
    check_output(path, force=force)
    target = Path(_local(path))
    if _is_stream(target):
        with storage_errors("write", path), open(target, "wb") as file:
            yield file
        return
    drafts.clear_abandoned(target.parent)
    with replacing(target) as file:
        yield file
        check_output(path, force=force)  # One may have appeared meanwhile.


@contextmanager
def replacing(target: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """`new_file` without its checks, for a file that is known to be tokenry's own.

    A cache, which checks what it reads, need not wait for the disk.
    """
    with storage_errors("write", target):
        make_folder(target.parent)
        draft = drafts.draft_in(target.parent)
        try:
            with open(draft, "xb") as file:
                yield file
            if durable:
                sync(draft)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
            if durable:
                sync(target.parent)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: StrPath, *, force: bool = False) -> Iterator[Path]:
    """An empty folder to fill, whose files move to `path` once the block ends without an error.

    If `path` exists, its other files stay, such as the weights beside a tokenizer. Nothing moves
    unless everything may.
    """
    target = Path(_local(path))
    with storage_errors("write", path):
        if target.exists() and not target.is_dir():
            raise StorageError(f"{path} is a file. Name a folder to write.")
        make_folder(target.parent)
        for folder in (target, target.parent):
            drafts.clear_abandoned(folder)
        draft = drafts.draft_in(target if target.exists() else target.parent)
        draft.mkdir()
        try:
            yield draft
            for each in (*draft.rglob("*"), draft):
                sync(each)
            if target.exists():
                _merge(draft, target, force)
            else:
                draft.rename(target)
                sync(target.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def make_folder(path: Path) -> None:
    """Make the folder and those above it, and put each new name on the disk."""
    if not path.is_dir() and path != path.parent:
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def sync(path: Path) -> None:
    """Wait until a file's content, or the names in a folder, are on the disk."""
    is_folder = path.is_dir()
    try:
        # Windows syncs only what is open for writing.
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some file systems cannot sync, and a folder may be writable but not readable.
        unable = error.errno in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)
        if not (unable or (is_folder and isinstance(error, PermissionError))):
            raise


def start_syncing(file: BinaryIO) -> None:
    """Have Linux write out what it holds of a long file, so that `sync` has little to wait for."""
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _local(path: StrPath) -> str:
    """A URL is refused, because it would become a local folder with a name such as `s3:`."""
    if url := as_url(name := path_of(path)):
        raise StorageError(f"{url} is a URL, and only pack writes to those. Name a local path.")
    return name


def _is_stream(path: StrPath) -> bool:
    """A pipe, a device, or a name such as /dev/stdout: it is written to, and never replaced."""
    is_device = os.path.dirname(os.path.abspath(path)) in ("/dev", "/dev/fd")
    return os.path.exists(path) and (is_device or not os.path.isfile(path))


def _merge(draft: Path, target: Path, force: bool) -> None:
    names = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
    for name in names:
        check_output(target / name, force=force)
    for name in names:
        make_folder((target / name).parent)
        (draft / name).replace(target / name)
    for folder in {(target / name).parent for name in names}:
        sync(folder)
