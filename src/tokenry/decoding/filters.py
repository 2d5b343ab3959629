"""The steps on fused text, in a form that takes the text piece by piece.

Whatever the pieces, a filter's results join to what its step gives on the whole text. Each call
reads the new piece and a bounded amount of held text, so a long reply costs no more per token.
"""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

from tokenry.compile.decode_steps import Bytes, Regex, Step, Swap, Trim


class Filter(Protocol):
    def feed(self, text: str, final: bool) -> str: ...


def filter_for(step: Step, whole: Callable[[str], str]) -> Filter:
    """`whole` applies the step to a complete text."""
    if isinstance(step, Swap) and step.old:
        return _Swapper(step.old, step.content(first=True, last=True))
    if isinstance(step, Trim):
        return _Trimmer(step)
    if isinstance(step, Regex) and (visible := _visible_characters(step)):
        return _Windows(whole, visible)
    return _Waiter(whole, len("<0xNN>") if isinstance(step, Bytes) else None)


def undecided(text: str, needles: Iterable[str]) -> int:
    """Where the longest end of the text starts that more text could turn into a needle."""
    cut = len(text)
    for needle in needles:
        at = text.find(needle[0], max(0, len(text) - len(needle) + 1), cut)
        while at >= 0 and not needle.startswith(text[at:]):
            at = text.find(needle[0], at + 1, cut)
        if at >= 0:
            cut = at
    return cut


class _Swapper:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new, self._held = old, new, ""

    def feed(self, text: str, final: bool) -> str:
        *parts, rest = (self._held + text).split(self._old)
        cut = len(rest) if final else undecided(rest, [self._old])
        self._held = rest[cut:]
        return self._new.join([*parts, rest[:cut]])


class _Trimmer:
    def __init__(self, step: Trim) -> None:
        self._step, self._held = step, ""

    def feed(self, text: str, final: bool) -> str:
        step = self._step
        if step.start:
            count = step.leading(text)
            text = text[count:]
            self._step = step._replace(start=0 if text else step.start - count)
        if not step.stop:
            return text
        text = self._held + text
        cut = len(text) - step.trailing(text)
        self._held = text[cut:]
        return text[:cut]


# A pattern built only of literals, white space, anchors, groups and repetition.
_LITERAL_PATTERN = re.compile(r"(?:[^\\.\[(]|\\[nrtsAzZ\W]|\((?!\?)|\(\?(?:[:=!>]|<[=!]))*")
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def _visible_characters(step: Regex) -> str | None:
    """Every character that the pattern can match or look at, if that is known.

    To such a pattern all other characters are alike, and no match reaches across one.
    """
    other = "\U0010ffff"
    if _LITERAL_PATTERN.fullmatch(step.source) and step.each([other]) == [other]:
        return None if other in step.source else step.source + _WHITE_SPACE
    return None


class _Windows:
    """Replaces within windows that begin and end with a character that the pattern cannot see."""

    def __init__(self, whole: Callable[[str], str], visible: str) -> None:
        self._whole, self._visible = whole, visible
        self._context = ""  # The character that closed the window before, already emitted.
        self._held: list[str] = []

    def feed(self, text: str, final: bool) -> str:
        closed = text if final else text.rstrip(self._visible)
        if not closed and not final:
            self._held.append(text)
            return ""
        ready = self._whole("".join([self._context, *self._held, closed]))[len(self._context) :]
        self._context, self._held = closed[-1:], [text[len(closed) :]]
        return ready


class _Waiter:
    """Holds all text until the end, or until it is longer than any that the step changes."""

    def __init__(self, whole: Callable[[str], str], longest: int | None) -> None:
        self._whole, self._longest = whole, longest
        self._held: list[str] = []
        self._length = 0

    def feed(self, text: str, final: bool) -> str:
        self._held.append(text)
        self._length += len(text)
        passes = self._longest is not None and self._length > self._longest
        if not (passes or final):
            return ""
        text, self._held = "".join(self._held), []
        return text if passes else self._whole(text)
