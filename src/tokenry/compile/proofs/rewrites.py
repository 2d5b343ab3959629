"""Proves that normalizing steps give the same for a text as for its two sides, one after the other.

That holds at any cut if each step rewrites one character at a time. Otherwise it can still hold
before a space, if no step looks across one.

Lower-casing is of the first kind. NFC is of the second: it joins "e" to an accent after it, but
nothing to a space. Replacing "a b" is of neither, since a cut before the space would hide a match.

What a step does at the very start or end of a segment is left to `edges`.
"""

from typing import NamedTuple, assert_never

import numpy as np

from tokenry import _kernel
from tokenry.compile import nodes
from tokenry.compile.charsets import CODE_POINTS, Codes, Mask, codes, in_class
from tokenry.compile.steps import has, runner

_SPACE_RUNS = (" {2,}", " +", r"\s+", r"\s{2,}")
# These can form one grapheme with a neighbouring space.
_GLUED_GRAPHEMES = r"[\p{gcb=Extend}\p{gcb=SpacingMark}\p{gcb=Prepend}\p{gcb=ZWJ}]"


class AsciiRules(NamedTuple):
    """What a charsmap's rules for several characters do to ASCII."""

    bound: str  # Characters that a rule may take together with the one before.
    heads: str  # In pairs: the first character of a rule, and the first that it gives, or NUL.


class BeforeSpace(NamedTuple):
    """The terms on which a cut before a space is safe."""

    unsafe: Mask  # The characters that may not be cut from a space after them.
    ascii_rules: AsciiRules | None  # Known if a SentencePiece normalizer is the only step.


class Rewrites:
    """What is known of a series of steps, none of which splits."""

    def __init__(self, steps: list[nodes.Step]) -> None:
        self.steps = steps
        self.by_char = all(map(self._is_by_char, steps))

    def _is_by_char(self, step: nodes.Step) -> bool:
        """Whether the step rewrites each character on its own."""
        match step["op"]:
            case "each" | "table" | "prepend":
                return True
            case "form":
                # Decomposing also reorders marks, so the callers do not cut beside those. A table
                # could turn any other character into one.
                return step["form"] in ("NFD", "NFKD") and not has(self.steps, "table")
            case "replace":
                return step["dialect"] == "literal" and len(step["pattern"]) == 1
            case "spacing":
                return not (step["charsmap"].size or step["collapse"] or step["suffix"])
            case "strip" | "spell" | "graphemes" | "added":
                return False
            case "split" | "grammar" | "machine" | "scripts" | "every":
                return False
            case _:
                assert_never(step)

    def before_space(self, marker: str) -> BeforeSpace | None:
        """When a cut before a space is safe, or None if it never is. A space becomes `marker`."""
        unsafe, ascii_rules = np.zeros(CODE_POINTS, np.bool_), None
        for at, step in enumerate(self.steps):
            if self._is_by_char(step) or has([step], "form", "strip"):
                continue
            if step["op"] == "replace" and _respects_spaces(step, marker):
                continue
            # What is known of a charsmap's rules is about raw text, so it must come first.
            if at > 0 or (step["op"] != "graphemes" and step["op"] != "spacing"):
                return None
            # Of the rules for several characters: those that stand before another, those that stand
            # after another, and the last ones of rules whose result is empty or ends in a space.
            leads, follows, blanks, heads = _kernel.charsmap_contexts(step["charsmap"], marker)
            unsafe[codes(blanks)] = True
            if step["op"] == "graphemes":
                unsafe |= in_class(_GLUED_GRAPHEMES)
            elif step["suffix"]:
                return None
            else:
                follows += "".join(text for text in step["verbatim"] if len(text) > 1)
                ascii_rules = AsciiRules(follows, heads) if len(self.steps) == 1 else None
            if any(space in leads + follows for space in " \t\r\n" if space != marker):
                return None
        return BeforeSpace(unsafe, ascii_rules)

    def ends(self, chars: Codes) -> tuple[Codes, Codes]:
        """The first and last character that each becomes, away from any edge. 0 is none."""
        first, last = runner(self.steps).ends(chars).reshape(-1, 2).T
        return np.ascontiguousarray(first), np.ascontiguousarray(last)


def keeps_word_ends(step: nodes.Step) -> bool:
    """Whether the step acts alike on the two sides of a letter or digit and a space after it.

    The left side then still ends in something other than white space, and the right starts with a
    space.
    """
    if step["op"] == "replace":
        is_regex = step["dialect"] != "literal"
        return is_regex and step["pattern"] in _SPACE_RUNS and step["content"] == " "
    return step["op"] == "form" or (step["op"] == "each" and step["action"] == "lower")


def _respects_spaces(step: nodes.Replace, marker: str) -> bool:
    """Whether a replacement has nothing to do with spaces, or only turns a run of them into one."""
    pattern, content = step["pattern"], step["content"]
    if step["dialect"] == "literal":
        return bool(pattern and content) and not has_space(pattern + content, marker)
    return pattern in _SPACE_RUNS and content in (" ", marker)


def has_space(text: str, marker: str = " ") -> bool:
    """Whether the text holds white space or the marker."""
    return marker in text or any(map(str.isspace, text))
