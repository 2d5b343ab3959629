"""Keeps users' text from driving a terminal, and says whether a terminal takes colour.

A document may hold escape codes that move the cursor or rewrite the screen. So whatever is printed
passes through `printable`, which spells them out.
"""

import os
import re
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console

# Controls, line separators, the marks that reorder text, and halves of characters.
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep: str = "") -> str:
    """`text` with each control character that is not in `keep` spelled out, as in `\\x1b`."""
    return UNSAFE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def has_colour(stream: TextIO) -> bool:
    """Whether to colour what goes to `stream`. NO_COLOR wins over FORCE_COLOR."""
    if os.environ.get("NO_COLOR"):
        return False
    forced = bool(os.environ.get("FORCE_COLOR"))
    return forced or (stream.isatty() and os.environ.get("TERM") != "dumb")


def console(*, stderr: bool = False) -> "Console":
    """A rich console that reads no markup into strings. Pass users' text through `printable`."""
    from rich.console import Console

    colour = has_colour(sys.stderr if stderr else sys.stdout)
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system="auto" if colour else None,
    )
