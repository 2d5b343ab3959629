"""Proves that a cut is safe before a space, where spaces become a marker such as "▁".

It holds if a token always starts at the marker: because the first split cuts there, or because no
token has the marker after another character. A run of spaces stays whole, since it may be a token.

With a split at the marker, "to  be" is cut into "to" and "  be". With no split at all, `joins` also
finds the cuts between other characters.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.compile import nodes
from tokenry.compile.charsets import CODE_POINTS, Codes, codes, in_class, pair_scanner
from tokenry.compile.models import Lowered
from tokenry.compile.proofs import joins
from tokenry.compile.proofs.rewrites import AsciiRules, Rewrites
from tokenry.compile.steps import has, is_split

# The classes of character.
_UNSAFE = 1  # Nothing is cut beside it.
_SOLID = 2  # A space may be cut off after it.
_SPACE = 4  # It becomes the marker.
# Solid characters of ASCII. A free symbol is one that no token joins to a letter.
_LETTER, _DIGIT, _FREE_SYMBOL, _OTHER_SYMBOL = 8, 16, 32, 64

_PLANE = 0x10000  # Code points beyond the first plane or two are too rare to be worth looking up.
_ASCII_END = 0x80
# NFD may reorder these with their neighbours: marks, those that newer versions of Unicode may make
# marks, and two half-width signs that decompose into marks.
_REORDERED = r"[\p{M}\p{Cn}\uff9e\uff9f]"


def find(
    rewrites: Rewrites, later: list[nodes.Step], frozen: Sequence[nodes.Added], model: Lowered
) -> nodes.PairScanner | None:
    """The scanner, if the claim holds. `later` are the steps from the first split on."""
    (marker,), (marker_end,) = rewrites.ends(codes(" "))
    if marker == 0 or marker != marker_end:
        return None
    if later and not is_split(later[0], chr(marker), "literal", "merged_with_next"):
        return None
    if (terms := rewrites.before_space(chr(marker))) is None:
        return None

    unsafe = terms.unsafe
    if not rewrites.by_char:
        unsafe |= ~in_class(r"[ \p{L}\p{M}\p{N}\p{P}\p{S}]")
    elif has(rewrites.steps, "form"):
        unsafe |= in_class(_REORDERED)
    chars = np.arange(2 * _PLANE if rewrites.by_char else _PLANE, dtype=np.uint32)
    first, last = rewrites.ends(chars)
    usable = (first != 0) & ~unsafe[chars]  # One that is deleted would bare its neighbour.
    if rewrites.by_char and not later:
        return joins.scanner(model, frozen, marker, chars[usable], first[usable], last[usable])
    if not later and not joins.starts_tokens(model, frozen, marker):
        return None

    ends_blank = _kernel.members("whitespace", last) | (last == marker)
    usable &= ~ends_blank | (chars == ord(" "))
    tags = np.full(CODE_POINTS, _UNSAFE, np.uint8)
    tags[chars[usable]] = _SOLID
    tags[[code for code in b" \t\r\n" if first[code] == last[code] == marker]] = _SPACE
    cuts = {_SOLID: _SPACE}
    if not later and terms.ascii_rules:
        unchanged = chars[usable & (first == chars) & (last == chars) & (chars <= ord("~"))]
        cuts |= _within_ascii(model, frozen, unchanged, terms.ascii_rules, tags)
    return pair_scanner(tags, cuts)


def _within_ascii(
    model: Lowered,
    frozen: Sequence[nodes.Added],
    unchanged: Codes,
    rules: AsciiRules,
    tags: NDArray[np.uint8],
) -> dict[int, int]:
    """The cuts between ASCII characters that no token joins. It writes their classes into `tags`.

    `unchanged` are the characters that the charsmap leaves alone when they stand by themselves.
    """
    before, after = joins.neighbours(model, frozen)
    before, after = before[before < _ASCII_END], after[before < _ASCII_END]
    joined = np.zeros((_ASCII_END, _ASCII_END), np.bool_)
    joined[before[after < _ASCII_END], after[after < _ASCII_END]] = True
    # A raw character may start a rule, as "e" does before an accent. It is then joined to whatever
    # the rule's result is joined to, and to anything at all if the rule gives nothing.
    followers = set(after.tolist())
    for raw, given in codes(rules.heads).reshape(-1, 2).tolist():
        if given == 0:
            joined[:, raw] = True
        elif given in followers:
            joined[before[after == given], raw] = True

    usable = {*map(chr, unchanged.tolist())} & {*joins.known_chars(model)} - {*rules.bound, " "}
    letters = [ord(char) for char in usable if char.isalpha()]
    digits = [ord(char) for char in usable if char.isdigit()]
    symbols = {*map(ord, usable)} - {*letters, *digits}
    free = [c for c in symbols if not (joined[c, letters].any() or joined[letters, c].any())]
    bound = list(symbols.difference(free))
    classes = {_LETTER: letters, _DIGIT: digits, _FREE_SYMBOL: free, _OTHER_SYMBOL: bound}
    cuts = {}
    for tag, own in classes.items():
        tags[own] = tag
        apart = (other for other, theirs in classes.items() if not joined[own][:, theirs].any())
        cuts[tag] = _SPACE | sum(apart)
    return cuts
