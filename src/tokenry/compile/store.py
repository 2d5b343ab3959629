"""Keeps compiled plans in the user's cache folder, and maps them back into memory.

A plan is keyed by its source's content and by the code that compiled it, and is checked as a whole
when it is opened. So a stale, damaged or half-written one is only ever a miss. Plans hold nothing
from users' text.
"""

import contextlib
import hashlib
import json
import mmap
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.compile.plan import Plan
from tokenry.source import Source

FOLDER_LIMIT = 1 << 30
_MAGIC = b"tokenry plan 1\n\0"
_BODY = 64  # The magic, a digest of the body, and the length of the JSON that ends the body.


def folder() -> Path:
    return Path(
        os.environ.get("TOKENRY_CACHE_DIR") or platformdirs.user_cache_dir("tokenry"), "plans"
    )


@cache
def _code_version() -> str:
    """Changes whenever a file that could change a plan does."""
    package = Path(__file__).parents[1]
    entries = [e for part in ("", "compile", "formats") for e in os.scandir(package / part)]
    stats = ((entry.name, entry.stat()) for entry in entries if entry.is_file())
    return repr(sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats))


def key(source: Source) -> str:
    sizes = [(name, len(data)) for name, data in source.files.items()]
    digest = hashlib.sha256(json.dumps([_code_version(), sizes, dict(source.options)]).encode())
    for data in source.files.values():
        digest.update(data)
    return digest.hexdigest()


def _seal(key: str, body: NDArray[np.uint8], json_size: int) -> bytes:
    digest = _kernel.digest(body) ^ int(key[:32], 16)
    return (_MAGIC + digest.to_bytes(16) + json_size.to_bytes(8)).ljust(_BODY, b"\0")


def fetch(key: str) -> Plan | None:
    path = folder() / f"{key}.plan"
    try:
        with open(path, "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    body, json_size = np.frombuffer(data, np.uint8)[_BODY:], int.from_bytes(data[32:40])
    if data[:_BODY] != _seal(key, body, json_size) or not 0 < json_size <= len(body):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The least recently used plans go first.

    def revive(node: dict[str, Any]) -> Any:
        if "\0array" not in node:
            return node
        start, size, dtype = node["\0array"]
        return body[start : start + size].view(dtype)

    try:
        return Plan(*json.loads(data[-json_size:], object_hook=revive))
    except (ValueError, TypeError):
        return None


def keep(key: str, plan: Plan) -> None:
    """Stores the plan if the folder allows it."""
    chunks: list[Any] = []
    size = 0

    def set_aside(array: NDArray[Any]) -> dict[str, Any]:
        nonlocal size
        start, padding = size, -array.nbytes % 64
        chunks.extend([array.ravel().view(np.uint8), np.zeros(padding, np.uint8)])
        size += array.nbytes + padding
        return {"\0array": (start, array.nbytes, array.dtype.str)}

    text = json.dumps(plan, default=set_aside).encode()
    body = np.concatenate([*chunks, np.frombuffer(text, np.uint8)])
    path = folder() / f"{key}.plan"
    unfinished = path.with_suffix(f".{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(unfinished, "wb") as file:
            file.writelines([_seal(key, body, len(text)), body.data])
        unfinished.replace(path)
        for surplus in _over_the_limit(path.parent):
            os.unlink(surplus)
    except OSError:
        with contextlib.suppress(OSError):
            unfinished.unlink()


def _over_the_limit(plans: Path) -> Iterator[str]:
    total = 0
    for entry in sorted(os.scandir(plans), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > FOLDER_LIMIT and entry.name.endswith((".plan", ".tmp")):
            yield entry.path
