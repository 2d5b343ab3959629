"""Draws an Encoding as coloured tokens. All text from the user or the vocabulary is escaped."""

from collections.abc import Iterator
from html import escape

from tokenry.inputs.encoding import Encoding

MOST_TOKENS = 2000

# Translucent, so that the notebook's own text colour stays legible in a light or a dark theme.
_COLOURS = ["#4c9be859", "#f2a03d59", "#4fbf7b59", "#d96bc259", "#e8d44c59"]
_NAMED = "border:1px solid #8888;opacity:.75;font-size:85%;margin:0 2px;padding:0 2px"


def html(encoding: Encoding) -> str:
    parts = []
    previous = None
    for number, group in enumerate(_groups(encoding)):
        first = group[0]
        start = encoding.offsets[first][0]
        end = max(encoding.offsets[token][1] for token in group)
        if previous is not None and encoding.sequence_ids[first] is not None:
            parts.append(escape(_gap(encoding, previous, first)))
        previous = group[-1]
        title = ", ".join(f"{encoding.tokens[token]} = {encoding.ids[token]}" for token in group)
        if start < end:
            style = f"background:{_COLOURS[number % len(_COLOURS)]}"
            body = escape(_slice(encoding, first, start, end)).replace("\n", "↵\n")
        else:
            style, body = _NAMED, escape(encoding.tokens[first])
        if len(group) > 1:
            body += f'<sub style="opacity:.7">×{len(group)}</sub>'
        parts.append(
            f'<span title="{escape(title)}" style="border-radius:3px;{style}">{body}</span>'
        )
    note = f"{len(encoding):,} token{'s' * (len(encoding) != 1)}"
    if len(encoding) > MOST_TOKENS:
        note += f", of which the first {MOST_TOKENS:,} are shown"
    # The classes keep MathJax from reading dollar signs as formulas.
    page = (
        '<div class="tex2jax_ignore mathjax_ignore" style="font-family:monospace;line-height:1.9;'
        f'white-space:pre-wrap;overflow-wrap:anywhere">{"".join(parts)}'
        f'<div style="opacity:.7;font-size:85%">{note}</div></div>'
    )
    return page.encode(errors="replace").decode()


def _groups(encoding: Encoding) -> Iterator[list[int]]:
    """The tokens to show, with those that share a character together."""
    group: list[int] = []
    for token in range(min(len(encoding), MOST_TOKENS)):
        if group and not (
            _same_text(encoding, group[-1], token)
            and encoding.offsets[token][0] < encoding.offsets[group[-1]][1]
        ):
            yield group
            group = []
        group.append(token)
    if group:
        yield group


def _same_text(encoding: Encoding, one: int, other: int) -> bool:
    sequence = encoding.sequence_ids[one]
    if sequence is None or sequence != encoding.sequence_ids[other]:
        return False
    split = isinstance(encoding._texts[sequence], list)
    return not split or encoding.word_ids[one] == encoding.word_ids[other]


def _gap(encoding: Encoding, before: int, token: int) -> str:
    """What stands between two tokens: white space as it is, and anything else as one space."""
    if not _same_text(encoding, before, token):
        return " " * (encoding.sequence_ids[before] is not None)
    gap = _slice(encoding, token, encoding.offsets[before][1], encoding.offsets[token][0])
    return " " if gap.strip() else gap


def _slice(encoding: Encoding, token: int, start: int, end: int) -> str:
    source = encoding._texts[encoding.sequence_ids[token] or 0]
    text = source[encoding.word_ids[token] or 0] if isinstance(source, list) else source
    if encoding._in_bytes:
        data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
        return data[start:end].decode(errors="replace")
    return (text if isinstance(text, str) else text.decode(errors="replace"))[start:end]
