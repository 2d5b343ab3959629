"""Runs functions on an existing Ray cluster. Ray schedules the tasks, and retries lost ones.

`pack`, `stats` and `train` share this module, and nothing else imports Ray. Results come back in
the order of their inputs, so that a cluster gives what one machine gives. Ray's errors leave
`connect` as tokenry's own.
"""

import hashlib
import logging
import pickle
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tokenry.base.errors import InputError, MissingExtraError, StorageError, TokenryError
from tokenry.base.extras import require

_RETRIES = 10  # Of a task whose worker or machine is lost.
_START = "Start one with `ray start --head`, and give the address that it prints."

_unpickled: dict[str, Any] = {}  # In a worker: the functions that it was sent, by their hash.


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """The cluster at `address`, or the one that this process has joined already."""
    ray = require("ray", extra="ray", purpose="Running on a cluster")
    joined = ray.is_initialized()
    if not joined:
        _check_reachable(address)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise StorageError(
                f"Cannot join the Ray cluster at {address} ({error}). "
                "Run the command on one of the cluster's machines."
            ) from error
    try:
        yield Cluster(ray)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        if isinstance(cause, TokenryError):  # A task raised it, and Ray wrapped it.
            raise cause from None
        if isinstance(cause, ImportError):
            raise MissingExtraError(
                f"A worker cannot run the task ({cause}). Install tokenry on every machine."
            ) from error
        raise StorageError(f"The Ray cluster could not finish a task: {error}") from error
    finally:
        if not joined:
            ray.shutdown()


def _check_reachable(address: str) -> None:
    """Refuse an address at which nothing listens. Ray itself would try for many minutes."""
    if address == "auto":
        return
    host, _, port = str(address).rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 1 << 16:
        raise InputError(f'A Ray address is HOST:PORT or "auto", not {address!r}. {_START}')
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise StorageError(f"No Ray cluster answers at {address} ({error}). {_START}") from error


class Cluster:
    """A Ray cluster that has been joined. `get` waits for a task and gives its result."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self.get: Callable[[Any], Any] = ray.get

    @property
    def cores(self) -> int:
        """The number of cores. It is asked anew each time, since machines come and go."""
        return max(int(self._ray.cluster_resources().get("CPU", 1)), 1)

    def is_done(self, task: Any) -> bool:
        return bool(self._ray.wait([task], timeout=0)[0])

    def remote(self, function: Callable[..., Any], *, yields: bool = False) -> Callable[..., Any]:
        """A function that starts `function` as a task on one core, and gives Ray's handle.

        `function` is sent once, and each worker unpickles it once, so a tokenizer in it keeps its
        cache from task to task.
        """
        pickled = self._ray.cloudpickle.dumps(function)
        key, stored = hashlib.sha256(pickled).hexdigest(), self._ray.put(pickled)
        task = self._ray.remote(num_cpus=1, max_retries=_RETRIES)(_stream if yields else _call)
        return lambda *arguments: task.remote(key, stored, *arguments)

    def in_order(self, start: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """The handle of each item's task, in order. `start` begins the task of one item.

        Two tasks for each core are under way ahead of the caller. That keeps the cores busy, and
        bounds the results that wait in memory. If the caller stops early, they are cancelled.
        """
        started: deque[Any] = deque()
        room = 2 * self.cores
        try:
            for index, item in enumerate(items, 1):
                started.append(start(item))
                # The cluster may grow or shrink, but asking is too slow to do for every task.
                room = room if index % 16 else 2 * self.cores
                while len(started) > room:
                    yield started.popleft()
            while started:
                yield started.popleft()
        finally:
            for task in started if self._ray.is_initialized() else ():
                self._ray.cancel(task)

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Like the built-in `map`, with each call made as a task."""
        return map(self.get, self.in_order(self.remote(function), items))


def _call(key: str, pickled: bytes, *arguments: Any) -> Any:
    """Call a pickled function in a worker, which unpickles it only the first time."""
    if key not in _unpickled:
        if len(_unpickled) > 3:  # A worker outlives its jobs, and each may hold a tokenizer.
            _unpickled.clear()
        _unpickled[key] = pickle.loads(pickled)
    return _unpickled[key](*arguments)


def _stream(key: str, pickled: bytes, *arguments: Any) -> Iterator[Any]:
    """`_call` for a generator. Ray streams results only from a function that itself yields."""
    yield from _call(key, pickled, *arguments)
