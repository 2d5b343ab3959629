"""Finds a tokenizer's files and reads them into a Spec.

`locate` runs on every load and parses nothing. `read` runs only when no compiled plan is cached,
so the readers are imported there.
"""

from typing import TYPE_CHECKING

from tokenry.formats.locating import locate as locate
from tokenry.formats.source import Source

if TYPE_CHECKING:
    from tokenry.spec import Spec


def read(source: Source) -> "Spec":
    """The Spec that a source describes. Only its files and options decide the result."""
    from tokenry.formats import dispatch

    return dispatch.read(source)
