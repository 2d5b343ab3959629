"""Keeps compiled plans in the user's cache folder, and reads them back.

A plan is keyed by its source's content and by the code that compiled it. It is read into the
process's own memory and checked there as a whole. So a stale, damaged or half-written one is only
ever a miss, and nothing that later happens to the file can reach a tokenizer in use. Plans hold
nothing from users' text.

A file is a seal, then each array's bytes, then JSON in which a note of its place stands for each
array. So loading parses a little JSON, and every array is a view of the one block that was read.
"""

import contextlib
import hashlib
import json
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base import drafts, files
from tokenry.formats.source import Source

FOLDER_LIMIT = 1 << 30
_MAGIC = b"tokenry plan 1\n\0"
_SEAL_BYTES = 64
_JSON_SIZE = slice(32, 40)  # Its place in the seal, after the magic and the digest.
_ARRAY = "\0array"  # The key of an array's note. The NUL keeps it apart from every real key.
_LINE = 64  # The processor's cache line, at whose start each array lies.
_OWN_NAME = re.compile(r"[0-9a-f]{64}(-hash)?\.plan")

# The folders whose code can decide a plan: this one, and all that it imports.
_DECIDING = ("base", "compile", "engine", "formats", "spec")


def folder() -> Path:
    """Where plans are stored."""
    return Path(
        os.environ.get("TOKENRY_CACHE_DIR") or platformdirs.user_cache_dir("tokenry"), "plans"
    )


def _code_version() -> tuple[str, dict[str, tuple[int, int]]]:
    """A hash of all the code that can decide a plan, and the stamp of each of its files."""
    package, stamps = str(Path(__file__).parents[1]), {}
    digest = hashlib.sha256(f"{_kernel.SOURCE_HASH} {unicodedata.unidata_version}".encode())
    for root, folders, names in chain(*(os.walk(f"{package}/{name}") for name in _DECIDING)):
        folders[:] = sorted(set(folders) - {"__pycache__"})  # The walk follows this order.
        for name in sorted(name for name in names if name.endswith((".py", ".pyc", ".jinja"))):
            with contextlib.suppress(OSError), open(os.path.join(root, name), "rb", 0) as file:
                stamps[file.name], code = _stamp(file.fileno()), file.read()
                digest.update(ascii((root.removeprefix(package), name, len(code))).encode() + code)
    return digest.hexdigest(), stamps


def _stamp(file: int | str) -> tuple[int, int]:
    """What changes whenever a file is written or replaced."""
    status = os.stat(file)
    return status.st_ctime_ns, status.st_size


_CODE_VERSION, _STAMPS = _code_version()  # Taken now, while they are those of the code in memory.


def key(source: Source) -> str:
    """The name of a source's plan: a hash of its files, its options and the code."""
    sizes = [(name, len(data)) for name, data in source.files.items()]
    digest = hashlib.sha256(json.dumps([_CODE_VERSION, sizes, dict(source.options)]).encode())
    for data in source.files.values():
        digest.update(data)
    return digest.hexdigest()


def _seal(key: str, body: Sequence[NDArray[np.uint8]], json_size: int) -> bytes:
    """What opens a file. The key is mixed in, so that a plan under another name is a miss."""
    digest = _kernel.digest(*body) ^ int(key[:32], 16)
    return (_MAGIC + digest.to_bytes(16) + json_size.to_bytes(8)).ljust(_SEAL_BYTES, b"\0")


def fetch(key: str) -> Any:
    """What `keep` stored, with lists for its tuples, or None if it is missing or damaged."""
    path = folder() / f"{key}.plan"
    try:
        data = _read(path)
    except OSError:
        return None
    seal, body = data[:_SEAL_BYTES].tobytes(), data[_SEAL_BYTES:]
    json_size = int.from_bytes(seal[_JSON_SIZE])
    if seal != _seal(key, [body], json_size) or not 0 < json_size <= len(body):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The least recently used plans go first.

    def revive(node: dict[str, Any]) -> Any:
        if _ARRAY not in node:
            return node
        start, size, dtype = node[_ARRAY]
        return body[start : start + size].view(dtype)

    try:
        return json.loads(body[-json_size:].tobytes(), object_hook=revive)
    except (ValueError, TypeError):
        return None


def _read(path: Path) -> NDArray[np.uint8]:
    """A private copy. A mapping would be quicker, but would change or vanish with the file."""
    with open(path, "rb") as file:
        size = min(os.fstat(file.fileno()).st_size, FOLDER_LIMIT)
        # NumPy does not align to a cache line, so the data starts at the first one within.
        room = np.empty(size + _LINE, np.uint8)
        start = -room.__array_interface__["data"][0] % _LINE
        data = room[start : start + file.readinto(room[start : start + size].data)]
    data.flags.writeable = False
    return data


def keep(key: str, value: object) -> None:
    """Store a plan, or any other JSON value with arrays in it, if the folder allows it."""
    chunks: list[Any] = []
    size = 0

    def set_aside(array: NDArray[Any]) -> dict[str, Any]:
        nonlocal size
        start, padding = size, -array.nbytes % _LINE
        chunks.extend([array.ravel().view(np.uint8), np.zeros(padding, np.uint8)])
        size += array.nbytes + padding
        return {_ARRAY: (start, array.nbytes, array.dtype.str)}

    text = json.dumps(value, default=set_aside).encode()
    chunks.append(np.frombuffer(text, np.uint8))
    with contextlib.suppress(OSError):
        # After an upgrade under a running process, the compiler may be a mixture of two versions.
        if any(_stamp(path) != stamp for path, stamp in _STAMPS.items()):
            return
        with files.replacing(folder() / f"{key}.plan", durable=False) as file:
            file.writelines([_seal(key, chunks, len(text)), *(chunk.data for chunk in chunks)])
        drafts.clear_abandoned(folder())
        for surplus in _over_the_limit(folder()):
            os.unlink(surplus)


def _over_the_limit(plans: Path) -> Iterator[str]:
    """The paths of the plans that no longer fit, once the more recently used have their room."""
    total = 0
    own = (entry for entry in os.scandir(plans) if _OWN_NAME.fullmatch(entry.name))
    for entry in sorted(own, key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > FOLDER_LIMIT:
            yield entry.path
