"""Draws text with each token set apart: by colour in a terminal, and by bars elsewhere.

    [CLS]│Pay │123│45│⟦😀⟧│[SEP]

Unknown text stands in brackets, and a raised number counts the tokens that share a character.
"""

import re
from collections.abc import Iterable
from itertools import cycle

from tokenry.base.terminal import printable
from tokenry.reports.stretches import Stretch

# ANSI styles: "38;5;N" colours the text, and "48;5;N" its background, from a palette of 256.
# Dark text on pale backgrounds reads the same in light and dark terminals.
_COLOURS = [f"38;5;16;48;5;{background}" for background in (153, 223, 157, 183, 229)]
# White on red, and white on grey.
_STYLES = {"unknown": "1;38;5;231;48;5;160", "special": "38;5;231;48;5;240"}
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SPACES = str.maketrans({"\n": "↵\n", "\t": "→"})


def draw(stretches: Iterable[Stretch], *, colour: bool) -> str:
    """The stretches as one string to print. Dropped text gets no colour and no bar."""
    colours, drawn = cycle(_COLOURS), []
    after_token = False
    for stretch in stretches:
        text = printable(stretch.text, keep="\n\t").translate(_SPACES)
        if stretch.tokens > 1:
            text += str(stretch.tokens).translate(_RAISED)
        if stretch.kind == "unknown":
            text = f"⟦{text}⟧"
        if stretch.kind == "dropped":
            drawn.append(text)
        elif colour:
            style = _STYLES.get(stretch.kind) or next(colours)
            style += ";4" if stretch.learned else ""  # Underlined.
            # A colour that is on at a line's end would fill the next line.
            drawn.append(re.sub("[^\n]+", f"\x1b[{style}m\\g<0>\x1b[0m", text))
        else:
            drawn.append(("│" if after_token and not drawn[-1].endswith("\n") else "") + text)
        after_token = after_token or stretch.kind != "dropped"
    return "".join(drawn).removesuffix("\n")
