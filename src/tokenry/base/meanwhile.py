"""Runs one call on a thread of its own, while the caller does something else.

`concurrent.futures` does the same, but takes longer to import than a first load would gain.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

Result = TypeVar("Result")


@contextmanager
def meanwhile(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """A function that waits for the result of `work`, which must change nothing.

    If the work fails, or no thread can be had, that function does it itself. So an error is raised
    where it would be without the thread.
    """
    results: list[Result] = []

    def run() -> None:
        with suppress(Exception):
            results.append(work())

    def result() -> Result:
        if thread.is_alive():
            thread.join()
        return results[0] if results else work()

    thread = threading.Thread(target=run)
    with suppress(RuntimeError):
        thread.start()
    try:
        yield result
    finally:
        if thread.is_alive():
            thread.join()
