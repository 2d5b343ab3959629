"""Lets one job at a time write a folder, and lets the next one in after a kill.

On a disk that is the system's file lock. An object store has none, so there a job holds a lease: a
numbered file that it keeps rewriting. Whoever first creates the next number, after seeing the last
one stand still, takes over.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from tokenry.base.errors import StorageError
from tokenry.base.files import storage_errors
from tokenry.shards.folders import Folder
from tokenry.shards.ownership import foreign_file

RENEW_SECONDS = 5.0
_MISSED_RENEWALS = 6
_LEASE = re.compile(r"\.lease-(\d+)")
_OWNER = re.compile(rb"[0-9a-f]{32,48}")

LockCheck = Callable[[], None]


def locked(folder: Folder) -> AbstractContextManager[LockCheck]:
    """Gives a function that raises if the folder is no longer this job's."""
    folder.make()
    return _file_lock(folder) if folder.is_local else _lease(folder)


def _busy(folder: Folder) -> StorageError:
    return StorageError(
        f"Another job is writing {folder.name}. Wait for it to end, or name another folder."
    )


@contextmanager
def _file_lock(folder: Folder) -> Iterator[LockCheck]:
    import filelock

    # Locking may empty the file, and ours never has content.
    if folder.size(".lock"):
        raise foreign_file(folder, ".lock")
    lock = filelock.FileLock(folder.path_of(".lock"))
    with storage_errors("lock", folder.name):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise _busy(folder) from None
    try:
        yield lambda: None
    finally:
        lock.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[LockCheck]:
    taken = sorted(int(found[1]) for name in folder.sizes() if (found := _LEASE.fullmatch(name)))
    for old in (f".lease-{number}" for number in taken):
        if (content := _content(folder, old)) is not None and not _OWNER.fullmatch(content):
            raise foreign_file(folder, old)
    if taken and _is_renewed(folder, f".lease-{taken[-1]}"):
        raise _busy(folder)
    number = taken[-1] + 1 if taken else 0
    name, owner, ended = f".lease-{number}", os.urandom(16).hex().encode(), threading.Event()
    with folder.access("lock", name) as (system, path):
        try:
            system.pipe_file(path, owner, mode="create")
        except FileExistsError:
            raise _busy(folder) from None
    folder.delete([f".lease-{old}" for old in taken])

    def check() -> None:
        is_ours = (_content(folder, name) or b"").startswith(owner)
        if not is_ours or _content(folder, f".lease-{number + 1}") is not None:
            raise _busy(folder)

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(StorageError), folder.access("lock", name) as (system, path):
                check()
                system.pipe_file(path, owner + os.urandom(8).hex().encode())

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield check
    finally:
        ended.set()
        renewing.join()
        with suppress(StorageError):  # A lease that stays only delays the next job.
            check()
            folder.delete([name])


def _content(folder: Folder, name: str) -> bytes | None:
    with suppress(FileNotFoundError):
        return folder.read(name)
    return None


def _is_renewed(folder: Folder, name: str) -> bool:
    first = _content(folder, name)
    for _ in range(_MISSED_RENEWALS):
        time.sleep(RENEW_SECONDS)
        if _content(folder, name) != first:
            return True
    return False
