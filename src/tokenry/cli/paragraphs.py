"""Prints labelled paragraphs, wrapped to the terminal."""

import re
import shutil
import sys
import textwrap

from tokenry.cli import output

_WIDEST = 100
# Quoted text, and the ID after it, stay on one line: the spaces in it matter.
_QUOTED = re.compile(r"""(?<!\w)b?('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\.\.\.)?(?: \(\d+\))?""")


def print_paragraph(text: str, label: str = "", *, indent: int = 2) -> None:
    """Each line of `text` stands clear of the label."""
    margin = " " * (indent + len(label))
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDEST
    room = max(min(width, _WIDEST) - len(margin), 20)
    lines = []
    for line in output.printable(text, keep="\n").split("\n"):
        held = _QUOTED.sub(lambda quote: quote[0].replace(" ", "\0"), line)
        lines += textwrap.wrap(held, room, break_long_words=False, break_on_hyphens=False)
    print(" " * indent + (label and output.styled(label, "2", sys.stdout)), end="")
    print(f"\n{margin}".join(lines).replace("\0", " "))
