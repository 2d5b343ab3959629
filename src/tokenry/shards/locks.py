"""Lets one job at a time write a folder, and lets the next one in after a kill.

On a disk that is the system's file lock. An object store has none, so there a job holds a lease: a
numbered file that it keeps rewriting. Whoever first creates the next number, after seeing the last
one stand still, takes over.

    job A   creates .lease-0, rewrites it every 5 seconds, and is killed
    job B   sees no change for 30 seconds, creates .lease-1, and deletes .lease-0

A job that was only stalled may wake after that. So it checks its lease before it records a shard.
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
_MISSED_RENEWALS = 6  # After this many, the holder is taken for dead.
_LEASE = re.compile(r"\.lease-(\d+)")
# A lease holds its owner's random name, and after a renewal a random ending, so that it changes.
_OWNER = re.compile(rb"[0-9a-f]{32,48}")

LockCheck = Callable[[], None]


def locked(folder: Folder) -> AbstractContextManager[LockCheck]:
    """Hold the folder for a block, which gets a function that raises if the hold is lost."""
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
        yield lambda: None  # A file lock cannot be lost while its process lives.
    finally:
        lock.release()


@contextmanager
def _lease(folder: Folder) -> Iterator[LockCheck]:
    """Take the next lease, and renew it on a thread until the block ends."""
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
            # The store refuses this if the file exists, so only one of two rivals succeeds.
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
    """Whether the lease's holder is alive. To find that it is not takes the whole waiting time."""
    first = _content(folder, name)
    for _ in range(_MISSED_RENEWALS):
        time.sleep(RENEW_SECONDS)
        if _content(folder, name) != first:
            return True
    return False
