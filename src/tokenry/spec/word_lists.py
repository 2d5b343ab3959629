r"""Writes a list of words as a regex, and reads the words back out of one.

A regex engine tries branches one by one, so a flat `a|b|c` costs time for every word at every place
in a text. Here the words share their beginnings, as in a tree:

    statin, stat, stop  ->  (?:st(?:at(?:in|)|op))

Longer words come first, so the longest that fits is the match. Where many branches meet, as the
first characters of Chinese words do, a look-ahead picks the range of them to try.
"""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix

from tokenry.spec.patterns import escape

_MOST_BRANCHES = 32  # With more, a look-ahead first picks a range of them.
_MOST_WORK = 1 << 26  # Characters that `texts_of` may build before it gives up on a regex.
_DEEPEST = 24  # Below this, words are listed flat. Real ones have long since parted.

LITERAL = r"(?:\\[ -/:-@\[-`{-~]|[^\\^$.|?*+()\[\]{}])++"
"""A regex for the text that `escape` writes."""

_RANGE = r"\(\?=\[\\x\{[0-9A-F]+\}-\\x\{[0-9A-F]+\}\]\)"


def any_of(words: Iterable[str]) -> str:
    """A group that matches each word. A mapping gives, for each, a regex that must follow it."""
    tails = words if isinstance(words, Mapping) else dict.fromkeys(words, "")
    return f"(?:{_branches(sorted(tails.items()), 0, _DEEPEST)})"


def _branches(entries: list[tuple[str, str]], at: int, depth: int) -> str:
    """The alternatives for sorted entries, whose first `at` characters have been matched."""
    if len(entries) == 1 or not depth:
        longest_first = sorted(entries, key=lambda entry: -len(entry[0]))
        return "|".join(escape(word[at:]) + tail for word, tail in longest_first)
    branches: dict[str, str] = {}
    for first, group in groupby(entries, key=lambda entry: entry[0][at : at + 1]):
        alike = list(group)
        shared = commonprefix([alike[0][0], alike[-1][0]])  # noqa: RUF071 (they are no paths)
        rest = _branches(alike, len(shared), depth - 1)
        branches[first] = escape(shared[at:]) + (f"(?:{rest})" if alike[1:] else rest)
    ending = [branches.pop("")] if "" in branches else []
    if len(branches) <= _MOST_BRANCHES:
        return "|".join([*branches.values(), *ending])
    firsts, size = list(branches), math.isqrt(len(branches))
    ranges = []
    for own in (firsts[start : start + size] for start in range(0, len(firsts), size)):
        ahead = rf"(?=[\x{{{ord(own[0]):X}}}-\x{{{ord(own[-1]):X}}}])"
        ranges.append(f"{ahead}(?:{'|'.join(branches[first] for first in own)})")
    return "|".join([*ranges, *ending])


def unescape(literal: str) -> str:
    """The text that `patterns.escape` was given."""
    return re.sub(r"\\(.)", r"\1", literal, flags=re.DOTALL) if "\\" in literal else literal


@lru_cache(maxsize=8)  # Loading, compiling and checking each ask of the same long regex.
def texts_of(source: str, assertions: tuple[str, ...] = ()) -> tuple[str, ...] | None:
    r"""Every text that a regex can pass over, in the order of its branches, or None if unknown.

    It is known for a regex made only of literals, groups, look-arounds, anchors, `\K` and the given
    `assertions`, whose own text does not count. Only plain literals may be alternatives of
    the whole regex.
    """
    present = (re.escape(each) for each in assertions if each in source)  # Each is slow to compile.
    ignored = "|".join([*present, _RANGE, r"\\[KAz]", rf"\(\?<[=!]{LITERAL}\)"])
    parts = re.compile(rf"({ignored})|({LITERAL})|(\(\?[:=]|[|)])|(.)", re.DOTALL)
    is_flat = re.fullmatch(rf"{LITERAL}(?:\|{LITERAL})*+", source)
    # For each open group: how it opened, the texts before it, and those of its finished branches.
    groups: list[tuple[str, list[str], list[str]]] = [("", [""], [])]
    texts, room = [""], min(64 * len(source), _MOST_WORK)  # Groups in a row multiply.
    for part in parts.finditer(source):
        _, literal, sign, other = part.groups()
        if other or (sign in ("|", ")") and len(groups) == 1 and not is_flat):
            return None
        if literal:
            literal = unescape(literal)
            texts = [text + literal for text in texts]
            room -= sum(map(len, texts))
        elif sign == "|":
            groups[-1][2].extend(texts)
            texts = groups[-1][1]
        elif sign == ")":
            opening, before, done = groups.pop()
            texts = before if opening == "(?=" else done + texts
        elif sign:
            groups.append((sign, texts, []))
        room -= len(texts)
        if room < 0:
            return None
    return (*groups[0][2], *texts) if len(groups) == 1 else None
