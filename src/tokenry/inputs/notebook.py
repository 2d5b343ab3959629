"""Draws tokens as coloured text, for a notebook to show an Encoding.

What is drawn is the user's own text, cut at the tokens' offsets, since a vocabulary's spellings
such as `Ġthe` are hard to read. Those, and the IDs, appear on hovering. All text from the user or
the vocabulary is escaped.
"""

from collections.abc import Callable, Sequence
from html import escape
from typing import NamedTuple

MOST_TOKENS = 2000

# Translucent, so that the notebook's own text colour stays legible in a light or a dark theme.
_COLOURS = ["#4c9be859", "#f2a03d59", "#4fbf7b59", "#d96bc259", "#e8d44c59"]
_NAMED = "border:1px solid #8888;opacity:.75;font-size:85%;margin:0 2px;padding:0 2px"


Source = tuple[int, int]
"""Names the text that a token's offsets point into. Only the caller knows what the numbers mean."""
TextAt = Callable[[Source, int, int], str]


class Token(NamedTuple):
    """A token to draw. One that the tokenizer inserted, or padding, has no `source`."""

    id: int
    spelling: str
    start: int
    end: int
    source: Source | None


def html(tokens: Sequence[Token], count: int, text_at: TextAt) -> str:
    """The HTML for `tokens`, the first of `count`. `text_at` gives the text between two offsets."""
    parts = []
    groups = _groups(tokens)
    for number, group in enumerate(groups):
        first, end = group[0], max(token.end for token in group)
        if number:
            parts.append(escape(_gap(groups[number - 1][-1], first, text_at)))
        title = ", ".join(f"{token.spelling} = {token.id}" for token in group)
        if first.source and first.start < end:
            style = f"background:{_COLOURS[number % len(_COLOURS)]}"
            body = escape(text_at(first.source, first.start, end)).replace("\n", "↵\n")
        else:  # It covers no text, so it is shown by name.
            style, body = _NAMED, escape(first.spelling)
        if len(group) > 1:
            body += f'<sub style="opacity:.7">×{len(group)}</sub>'
        parts.append(
            f'<span title="{escape(title)}" style="border-radius:3px;{style}">{body}</span>'
        )
    note = f"{count:,} token{'s' * (count != 1)}"
    if count > len(tokens):
        note += f", of which the first {len(tokens):,} are shown"
    # The classes keep MathJax from reading dollar signs as formulas.
    page = (
        '<div class="tex2jax_ignore mathjax_ignore" style="font-family:monospace;line-height:1.9;'
        f'white-space:pre-wrap;overflow-wrap:anywhere">{"".join(parts)}'
        f'<div style="opacity:.7;font-size:85%">{note}</div></div>'
    )
    return page.encode(errors="replace").decode()  # A lone surrogate could not be sent.


def _groups(tokens: Sequence[Token]) -> list[list[Token]]:
    """The tokens in groups. Those that hold bytes of the same character are drawn as one."""
    groups: list[list[Token]] = []
    for place, token in enumerate(tokens):
        before = tokens[place - 1]
        if place and token.source and token.source == before.source and token.start < before.end:
            groups[-1].append(token)
        else:
            groups.append([token])
    return groups


def _gap(before: Token, token: Token, text_at: TextAt) -> str:
    """What stands between two tokens: white space as it is, and anything else as one space."""
    if before.source is None or token.source is None:
        return ""
    gap = text_at(token.source, before.end, token.start) if before.source == token.source else " "
    return " " if gap.strip() else gap
