"""Writes files so that they appear whole or not at all, and replace nothing unless forced."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tokenry.errors import NotFoundError, StorageError, TokenryError
from tokenry.urls import as_url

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


def refuse_existing(path: StrPath, *, force: bool) -> None:
    """Raise if writing the file `path` would replace something. Call it before long work."""
    _refuse_url(path)
    if os.path.isdir(path):
        raise StorageError(f"{path} is a folder. Name a file to write.")
    if not force and os.path.isfile(path) and not _is_stream(path):
        raise StorageError(
            f"{path} already exists. Choose another name, or replace it with --force (force=True)."
        )


def write_file(path: StrPath, content: bytes, *, force: bool = False) -> None:
    with new_file(path, force=force) as file:
        file.write(content)


@contextmanager
def new_file(path: StrPath, *, force: bool = False) -> Iterator[BinaryIO]:
    """A file to write, which takes the name `path` once the block ends without an error."""
    refuse_existing(path, force=force)
    with storage_errors("write", path):
        if _is_stream(path):
            with open(path, "wb") as file:
                yield file
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_in(target.parent)
        try:
            with open(draft, "xb") as file:
                yield file
            refuse_existing(path, force=force)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: StrPath, *, force: bool = False) -> Iterator[Path]:
    """An empty folder to fill, whose files move to `path` once the block ends without an error.

    If `path` exists, its other files stay, such as the weights beside a tokenizer. Nothing moves
    unless everything may.
    """
    _refuse_url(path)
    target = Path(path)
    with storage_errors("write", path):
        if target.exists() and not target.is_dir():
            raise StorageError(f"{path} is a file. Name a folder to write.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_in(target if target.exists() else target.parent)
        draft.mkdir()
        try:
            yield draft
            if target.exists():
                _merge(draft, target, force)
            else:
                draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _refuse_url(path: StrPath) -> None:
    """It would become a local folder with a name such as `s3:`."""
    if url := as_url(os.fsdecode(path)):
        raise StorageError(f"{url} is a URL, and only pack writes to those. Name a local path.")


def _is_stream(path: StrPath) -> bool:
    """A pipe, a device, or a name such as /dev/stdout: it is written to, and never replaced."""
    is_device = os.path.dirname(os.path.abspath(path)) in ("/dev", "/dev/fd")
    return os.path.exists(path) and (is_device or not os.path.isfile(path))


def _merge(draft: Path, target: Path, force: bool) -> None:
    names = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
    for name in names:
        refuse_existing(target / name, force=force)
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(target / name)


def is_draft(name: str) -> bool:
    """Whether a file of this name is what a killed writer left."""
    return name.startswith(".tokenry-") and name.endswith(".partial")


def _draft_in(folder: Path) -> Path:
    return folder / f".tokenry-{os.urandom(8).hex()}.partial"
