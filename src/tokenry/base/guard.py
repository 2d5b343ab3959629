"""Keeps an output from replacing an input, under any name for it.

A command, or a function that both reads and writes, runs inside `guarded`. Whatever finds a file
to read reports it with `reads`, and whatever is about to write one reports it with `writes`. If the
two are one file, the later report raises, so neither side needs to know of the other or to come
first. A file is known by its device and inode, which sees through links, `..` and letter case.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from tokenry.base.errors import StorageError
from tokenry.base.urls import as_url

Place = str | int
"""A path, a URL, or the descriptor of an open file."""

_Identity = tuple[int, int] | str


@dataclass
class _Ledger:
    """What one piece of work reads and writes. Each mapping gives the name to show."""

    inputs: dict[Place, str] = field(default_factory=dict)
    outputs: dict[_Identity, str] = field(default_factory=dict)
    # A corpus may have a million files, and most outputs are new. So an input is looked at only
    # once there is an output that exists.
    unseen: list[Place] = field(default_factory=list)
    seen: dict[_Identity, str] = field(default_factory=dict)

    def check(self, identities: Iterable[_Identity] = ()) -> None:
        """Raise if one of `identities`, or an input that is new, is both read and written."""
        if not self.outputs:
            return
        new = {found: self.inputs[place] for place in self.unseen if (found := _identity(place))}
        self.unseen.clear()
        self.seen |= new
        for identity in (*identities, *new):
            if identity in self.seen and identity in self.outputs:
                read, written = self.seen[identity], self.outputs[identity]
                alias = "" if read == written else f" ({read})"
                raise StorageError(
                    f"{written} is an input{alias}, and would be lost. Name another output."
                )


_ledger: ContextVar[_Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def guarded() -> Iterator[None]:
    """Within this block or function, no input may be written. An inner block joins the outer."""
    token = _ledger.set(_ledger.get() or _Ledger())
    try:
        yield
    finally:
        _ledger.reset(token)


def reads(place: Place, name: str | None = None) -> None:
    """Report an input. `name` is what the user called it."""
    if (ledger := _ledger.get()) and place not in ledger.inputs:
        ledger.inputs[place] = name or str(place)
        ledger.unseen.append(place)
        ledger.check()


def writes(place: Place, name: str | None = None) -> None:
    """Report a file that is about to be replaced or deleted."""
    if (ledger := _ledger.get()) and (identity := _identity(place)):
        ledger.outputs[identity] = name or str(place)
        ledger.check([identity])


def inputs() -> tuple[str, ...]:
    """The paths that have been reported as inputs, for a result that remembers its sources."""
    ledger = _ledger.get()
    return tuple(place for place in ledger.inputs if isinstance(place, str)) if ledger else ()


def _identity(place: Place) -> _Identity | None:
    """None for what holds nothing to lose: a missing file, a pipe or a terminal."""
    if isinstance(place, str) and (url := as_url(place)):
        if not url.startswith("file://"):
            return url.replace("s3a://", "s3://", 1)
        place = url.removeprefix("file://")
    try:
        status = os.stat(place)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
