"""Proves that a cut is safe beside white space, where the first split drops white space.

No piece then reaches across white space, whatever the model. If the second split isolates
punctuation, the same goes for that. The scanner sees raw text, so a character is classed by what
the steps before the split turn it into.

With BERT's steps, "Hi, you" is cut into "Hi", ",", " " and "you". In "a中b" the cuts fall on both
sides of "中", because the normalizer puts spaces around it.
"""

import numpy as np

from tokenry import _kernel
from tokenry.compile import nodes
from tokenry.compile.charsets import CODE_POINTS, SEAMS, Codes, Mask, codes, in_class, pair_scanner
from tokenry.compile.proofs.rewrites import Rewrites, has_space
from tokenry.compile.steps import WORD_RUNS, has, is_first_only, is_split

# The classes of character.
_OTHER = 1
_SPACE = 2  # White space that stays white space.
_PUNCTUATION = 4  # It is split off from both neighbours.
_PADDED = 8  # Something else that comes to start and end in white space.
_ASCII = 16  # Printable ASCII, told apart only if the steps do not go character by character.
_GLUED = 32  # It forms one grapheme with what follows, so nothing is cut beside it.

# The characters whose fate is looked up: white space, punctuation, ASCII and the common ideographs.
_CANDIDATES = r"[\s\p{P}\x21-\x7e\u4e00-\u9fff]"


def find(
    rewrites: Rewrites, later: list[nodes.Step], held: Mask | None = None
) -> nodes.PairScanner | None:
    """The scanner, if the claim holds. `later` are the steps from the first split on.

    It does not cut beside punctuation that becomes one of `held`.
    """
    if not later:
        return None
    drops = is_split(later[0], "whitespace", "set", "removed")
    keeps_runs = is_split(later[0], WORD_RUNS, "fancy", "removed", invert=True)
    if not (drops or keeps_runs) or not _keeps_white_space(rewrites):
        return None

    tags = np.full(CODE_POINTS, _OTHER, np.uint8)
    if rewrites.by_char:
        chars = np.flatnonzero(in_class(_CANDIDATES)).astype(np.uint32)
    else:
        chars = codes(" \t\r\n")
        tags[ord("!") : ord("~") + 1] = _ASCII
        if has(rewrites.steps, "graphemes"):
            tags[in_class(r"\p{gcb=Prepend}")] = _GLUED
    first, last = rewrites.ends(chars)
    blank = chars[_both_in("whitespace", first, last)]
    tags[blank] = np.where(_kernel.members("whitespace", blank), _SPACE, _PADDED)
    isolates = len(later) > 1 and is_split(later[1], "punctuation", "set", "isolated")
    if rewrites.by_char and drops and isolates:
        apart = _both_in("punctuation", first, last)
        if held is not None:
            apart &= ~(held[first] | held[last])
        tags[chars[apart]] = _PUNCTUATION
    # Runs of white space and of punctuation repeat well, so they stay whole.
    cuts = {
        _OTHER: _SPACE | _PUNCTUATION | _PADDED,
        _SPACE: _OTHER | _PUNCTUATION | _PADDED if rewrites.by_char else _ASCII,
        _PUNCTUATION: _OTHER | _SPACE | _PADDED,
        _PADDED: _OTHER | _SPACE | _PUNCTUATION | _PADDED,
        _ASCII: _SPACE,
    }
    return pair_scanner(tags, cuts)


def around_added_words(
    early: list[nodes.Step], later: list[nodes.Step]
) -> nodes.PairScanner | None:
    """The same cuts, where plain added words are matched between the rewrites and the split.

    A cut must then neither fall within such a word, nor hide from it what its neighbours are.
    """
    if len(early) < 2 or (added := early[-1])["op"] != "added" or added["longest_first"]:
        return None
    rewrites, tokens = Rewrites(early[:-1]), added["tokens"]
    if not rewrites.by_char or any(map(is_first_only, later)):
        return None
    if any(token.special or token.lstrip or token.rstrip for token in tokens):
        return None
    spelled = "".join(token.content for token in tokens)
    if has_space(spelled) or not set(SEAMS).isdisjoint(spelled):
        return None
    held = in_class(r"\w")  # A whole word's neighbour,
    held[codes(spelled)] = True  # or a part of a word.
    return find(rewrites, later, held)


def _keeps_white_space(rewrites: Rewrites) -> bool:
    """Whether white space still parts its two sides once the steps have run."""
    steps = rewrites.steps
    # A table may change what is white space, and so how far a strip reaches into the text.
    if has(steps, "prepend", "spacing") or (has(steps, "strip") and has(steps, "table")):
        return False
    replaces = [step for step in steps if step["op"] == "replace"]
    touches_spaces = any(has_space(step["pattern"]) for step in replaces)
    if touches_spaces and not all(step["content"].isspace() for step in replaces):
        return False
    return rewrites.before_space(" ") is not None


def _both_in(name: str, first: Codes, last: Codes) -> Mask:
    return _kernel.members(name, first) & _kernel.members(name, last)
