"""Names the hidden files and folders in which results are written, and clears abandoned ones.

A draft's name says which process on which machine is writing it. So a later writer can tell one
that a killed process left from one that is in use, even on a disk that several machines share.
"""

import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

_NAME = re.compile(
    r"\.tokenry-(?:(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{16}\.partial"
)
_ABANDONED_SECONDS = 7 * 24 * 3600  # For a draft whose writer cannot be asked after.


def draft_in(folder: Path) -> Path:
    """A path in `folder` that nothing has."""
    return folder / f".tokenry-{_machine()}-{os.getpid()}-{os.urandom(8).hex()}.partial"


def is_draft(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def clear_abandoned(folder: Path) -> None:
    """Delete the drafts in `folder` whose writers have ended. One that resists is left."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if (found := _NAME.fullmatch(name)) and _is_abandoned(folder / name, found):
                if (folder / name).is_dir():
                    shutil.rmtree(folder / name, ignore_errors=True)
                else:
                    (folder / name).unlink(missing_ok=True)


def _is_abandoned(draft: Path, name: re.Match[str]) -> bool:
    # On Windows, asking after a process in this way would end it.
    if name["machine"] == _machine() and os.name == "posix":
        try:
            os.kill(int(name["pid"]), 0)
        except ProcessLookupError:
            return True
        except PermissionError:  # It runs, as another user.
            pass
    return time.time() - draft.lstat().st_mtime > _ABANDONED_SECONDS


@cache
def _machine() -> str:
    """A tag that processes share only if they see each other's numbers, as containers do not."""
    import platform

    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(ascii((platform.node(), namespace)).encode()):08x}"
