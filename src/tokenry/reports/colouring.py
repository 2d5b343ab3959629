"""Draws text with each token set apart: by colour in a terminal, and by bars elsewhere."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle
from typing import Literal, NamedTuple

from tokenry.base.terminal import printable

# Dark text on pale backgrounds reads the same in light and dark terminals.
_COLOURS = [f"38;5;16;48;5;{background}" for background in (153, 223, 157, 183, 229)]
_STYLES = {"unknown": "1;38;5;231;48;5;160", "special": "38;5;231;48;5;240"}
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SPACES = str.maketrans({"\n": "↵\n", "\t": "→"})

Kind = Literal["token", "unknown", "special", "dropped"]


class Piece(NamedTuple):
    text: str
    kind: Kind = "token"
    tokens: int = 1  # More where tokens share a character.
    learned: bool = False  # Part of an assistant's reply.


def pieces_of_text(
    text: str, spans: Sequence[tuple[int, int]], kinds: Sequence[Kind], tokens: Sequence[str]
) -> list[Piece]:
    """The text as it was written, cut at its tokens' spans. An empty span shows the token."""
    pieces: list[Piece] = []
    done = after_text = 0
    for (start, end), kind, token in zip(spans, kinds, tokens, strict=True):
        if start >= done and token and not token.strip("▁Ġ"):
            start, end = _own_spaces(text, done, start, end, token)
        if start == end:
            pieces.append(Piece(token, kind))
            continue
        if start < done:
            last = pieces[after_text - 1]
            worst = kind if kind == "unknown" else last.kind
            pieces[after_text - 1] = Piece(last.text + text[done:end], worst, last.tokens + 1)
        else:
            pieces += [Piece(text[done:start], "dropped", 0)] * (done < start)
            pieces.append(Piece(text[start:end], kind))
            after_text = len(pieces)
        done = max(done, end)
    if done < len(text):
        pieces.insert(after_text, Piece(text[done:], "dropped", 0))
    return pieces


def _own_spaces(text: str, done: int, start: int, end: int, token: str) -> tuple[int, int]:
    """Where to draw a token of space markers, whose span may be empty, or the next word's."""
    own = text[start:end]
    if own.strip() == token or own.replace("▁", " ").isspace():
        return start, end
    return (done, min(done + len(token), start)) if text[done:start].isspace() else (start, start)


def pieces_of_bytes(
    contents: Iterable[bytes], kinds: Iterable[Kind], learned: Iterable[object]
) -> Iterator[Piece]:
    """What each token stands for, with those that share a character joined."""
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
    text, count = "", 0
    for content, kind, is_learned in zip(contents, kinds, learned, strict=True):
        text, count = text + decoder.decode(content), count + 1
        if not decoder.getstate()[0]:
            yield Piece(text, kind, count, bool(is_learned))
            text, count = "", 0
    if count:
        yield Piece(text + decoder.decode(b"", True), "token", count)


def draw(pieces: Iterable[Piece], *, colour: bool) -> str:
    colours, drawn = cycle(_COLOURS), []
    after_token = False
    for piece in pieces:
        text = printable(piece.text, keep="\n\t").translate(_SPACES)
        if piece.tokens > 1:
            text += str(piece.tokens).translate(_RAISED)
        if piece.kind == "unknown":
            text = f"⟦{text}⟧"
        if piece.kind == "dropped":
            drawn.append(text)
        elif colour:
            style = _STYLES.get(piece.kind) or next(colours)
            style += ";4" * piece.learned
            # A colour that is on at a line's end would fill the next line.
            drawn.append(re.sub("[^\n]+", f"\x1b[{style}m\\g<0>\x1b[0m", text))
        else:
            drawn.append(("│" if after_token and not drawn[-1].endswith("\n") else "") + text)
        after_token = after_token or piece.kind != "dropped"
    return "".join(drawn).removesuffix("\n")
