"""Finds the earliest safe cut: where encoding two sides apart equals encoding them together.

The steps before it are the head, which runs over all text. The rest are the tail, which runs only
for a word that the cache lacks. There are three proofs: the pattern itself is a grammar; white
space is dropped anyway (`_at_separators`); or the model never joins the two sides (`_at_markers`).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import joins
from tokenry.compile.charsets import CODE_POINTS, codes, in_class
from tokenry.compile.models import Lowered
from tokenry.compile.plan import Node
from tokenry.compile.steps import WORD_RUNS, keeps_start, marks_words, splits

_SEAMS = " \n。、，"
_SPACE_RUNS = (" {2,}", " +", r"\s+", r"\s{2,}")
_FOLLOW_PIECES = ("running", "resumes")
_GLUED_GRAPHEMES = r"[\p{gcb=Extend}\p{gcb=SpacingMark}\p{gcb=Prepend}\p{gcb=ZWJ}]"


class Layout(NamedTuple):
    head: list[Node]
    scanner: Node | None
    tail: list[Node]


def find(steps: list[Node], frozen: list[Node], model: Lowered) -> Layout:
    """`frozen` is the step that belongs to the model, if it has one."""
    for at in range(len(steps) + 1):
        head, rest = steps[:at], steps[at:]
        rewritten = not all(map(keeps_start, head))
        if rewritten and any(step.get("only_first") for step in rest):
            continue  # Several words might stem from the text's first character.
        if rest and rest[0]["op"] == "grammar" and rest[0]["family"] != "sparse":
            return Layout(head, rest[0], rest[1:] + frozen)
        if any(map(splits, head)):
            continue
        count = next((index for index, step in enumerate(rest) if splits(step)), len(rest))
        rewrites, later = _Rewrites(rest[:count]), rest[count:]
        if any(step["op"] == "added" for step in rest):
            scanner = _around_words(rest[:count], later)
        else:
            scanner = _at_separators(rewrites, later) or _at_markers(rewrites, later, frozen, model)
        if scanner:
            return Layout(head, scanner, rest + frozen)
    cutting = [at + 1 for at, step in enumerate(steps) if splits(step) or step["op"] == "added"]
    end = max(cutting, default=0)
    return Layout(steps[:end], None, steps[end:] + frozen)


class _Rewrites:
    """What is known of a series of normalizing steps."""

    def __init__(self, steps: list[Node]) -> None:
        self.steps = steps
        self.ops = {step["op"] for step in steps}
        # Each character is rewritten on its own, or else only spaces are known to part them.
        self.by_char = all(map(self._is_by_char, steps))
        self.has_edges = bool(self.ops & {"prepend", "strip", "spacing"})
        self.ascii_rules: joins.AsciiRules | None = None  # Known once the rules have been read.

    def _is_by_char(self, step: Node) -> bool:
        match step["op"]:
            case "form":
                return step["form"] in ("NFD", "NFKD") and "table" not in self.ops
            case "replace":
                return step["dialect"] == "literal" and len(step["pattern"]) == 1
            case "spacing":
                plain = not (step["charsmap"].size or step["collapse"])
                return plain and not step["suffix"]
        return step["op"] in ("each", "table", "prepend")

    def unsafe_before_space(self, marker: str) -> NDArray[np.bool_] | None:
        """The characters that may not be cut from a space after them. None if that is all."""
        unsafe = np.zeros(CODE_POINTS, np.bool_)
        spaces = {*" \t\r\n", marker}
        for at, step in enumerate(self.steps):
            if self._is_by_char(step) or step["op"] in ("form", "strip"):
                continue
            if step["op"] == "replace" and step["dialect"] == "literal":
                touched = step["pattern"] + step["content"]
                if not (step["pattern"] and step["content"]) or _has_space(touched, marker):
                    return None
            elif step["op"] == "replace":
                if step["pattern"] not in _SPACE_RUNS or step["content"] not in (" ", marker):
                    return None
            elif step["op"] in ("graphemes", "spacing"):
                leads, follows, blanks, heads = _kernel.charsmap_contexts(step["charsmap"], marker)
                verbatim = "".join(text for text in step.get("verbatim", ()) if text[1:])
                # What is known of the rules is about raw text, so they must come first.
                if (
                    at > 0
                    or step.get("suffix")
                    or spaces & {*leads, *follows, *verbatim} - {marker}
                ):
                    return None
                unsafe[codes(blanks)] = True
                if len(self.steps) == 1 and step["op"] == "spacing":
                    self.ascii_rules = joins.AsciiRules(follows + verbatim, heads)
                if step["op"] == "graphemes":
                    unsafe |= in_class(_GLUED_GRAPHEMES)
            else:
                return None
        return unsafe

    def ends(self, chars: NDArray[np.uint32]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """The first and last character that each becomes, away from any edge. 0 is none."""
        first, last = _kernel.Steps(self.steps).ends(chars).reshape(-1, 2).T
        return np.ascontiguousarray(first), np.ascontiguousarray(last)


def _has_space(text: str, marker: str) -> bool:
    return marker in text or any(map(str.isspace, text))


def _is_split(step: Node, pattern: str, behavior: str, *, invert: bool = False) -> bool:
    found = (step.get("pattern"), step.get("behavior"), step.get("invert"))
    return step["op"] == "split" and found == (pattern, behavior, invert)


def _around_words(early: list[Node], later: list[Node]) -> Node | None:
    """The same cuts, where plain added words are matched between the rewrites and the split."""
    if len(early) < 2 or early[-1]["op"] != "added" or early[-1]["longest_first"]:
        return None
    rewrites, tokens = _Rewrites(early[:-1]), early[-1]["tokens"]
    if not rewrites.by_char or any(step.get("only_first") for step in later):
        return None
    spelled = "".join(token[0] for token in tokens)
    if any(special or left or right for _, _, special, _, left, right in tokens):
        return None
    if _has_space(spelled, " ") or not set(_SEAMS).isdisjoint(spelled):
        return None
    held = in_class(r"\w").copy()  # A whole word's neighbour, or a part of a word.
    held[codes(spelled)] = True
    return _at_separators(rewrites, later, held)


def _at_separators(
    rewrites: _Rewrites, later: list[Node], held: NDArray[np.bool_] | None = None
) -> Node | None:
    """Cuts beside characters that become white space, which the first split drops.

    It does not cut beside punctuation that becomes one of `held`.
    """
    if not later or later[0].get("dialect") not in ("set", "fancy"):
        return None
    drops = _is_split(later[0], "whitespace", "removed") and later[0]["dialect"] == "set"
    if not drops and not _is_split(later[0], WORD_RUNS, "removed", invert=True):
        return None
    if rewrites.ops & {"prepend", "spacing"} or (rewrites.has_edges and "table" in rewrites.ops):
        return None
    replaces = [step for step in rewrites.steps if step["op"] == "replace"]
    touches_spaces = any(_has_space(step["pattern"], " ") for step in replaces)
    if touches_spaces and not all(step["content"].isspace() for step in replaces):
        return None
    if rewrites.unsafe_before_space(" ") is None:
        return None

    rest, space, punctuation, padded, plain, glued = (1 << bit for bit in range(6))
    tags = np.full(CODE_POINTS, rest, np.uint8)
    if rewrites.by_char:
        chars = np.flatnonzero(in_class(r"[\s\p{P}\x21-\x7e\u4e00-\u9fff]")).astype(np.uint32)
    else:
        chars = codes(" \t\r\n")
        tags[0x21:0x7F] = plain
        if "graphemes" in rewrites.ops:
            tags[in_class(r"\p{gcb=Prepend}")] = glued
    ends = rewrites.ends(chars)
    is_space = np.logical_and(*(_kernel.members("whitespace", end) for end in ends))
    tags[chars[is_space]] = np.where(_kernel.members("whitespace", chars[is_space]), space, padded)
    isolates = len(later) > 1 and _is_split(later[1], "punctuation", "isolated")
    if rewrites.by_char and drops and isolates and later[1]["dialect"] == "set":
        apart = np.logical_and(*(_kernel.members("punctuation", end) for end in ends))
        if held is not None:
            apart &= ~(held[ends[0]] | held[ends[1]])
        tags[chars[apart]] = punctuation
    # Runs of white space and of punctuation repeat well, so they stay whole.
    rows = {
        rest: space | punctuation | padded,
        space: rest | punctuation | padded if rewrites.by_char else plain,
        punctuation: rest | space | padded,
        padded: rest | space | punctuation | padded,
        plain: space,
    }
    return {"op": "pairs", "tags": tags, "rows": [rows.get(1 << bit, 0) for bit in range(8)]}


def _at_markers(
    rewrites: _Rewrites, later: list[Node], frozen: list[Node], model: Lowered
) -> Node | None:
    """Cuts before the space marker and, if nothing splits the text, wherever no token spans."""
    (space,), (space_end,) = rewrites.ends(codes(" "))
    marker = chr(space)
    if space == 0 or space != space_end:
        return None
    if later:
        at_marker = _is_split(later[0], marker, "merged_with_next")
        if not at_marker or later[0]["dialect"] != "literal":
            return None
    unsafe = rewrites.unsafe_before_space(marker)
    if unsafe is None:
        return None

    # What each character becomes at its two ends, where that is known and is something.
    chars = np.arange(0x20000 if rewrites.by_char else 0x10000, dtype=np.uint32)
    if not rewrites.by_char:
        unsafe |= ~in_class(r"[ \p{L}\p{M}\p{N}\p{P}\p{S}]")
    if "form" in rewrites.ops and rewrites.by_char:
        unsafe |= in_class(r"[\p{M}\p{Cn}\uff9e\uff9f]")
    first, last = rewrites.ends(chars)
    usable = (first != 0) & ~unsafe[chars]
    if later or not rewrites.by_char:
        blank = _kernel.members("whitespace", last) | (last == space)
        usable &= ~blank | (chars == ord(" "))
        if not later and not joins.marker_parts(model, frozen, space):
            return None
        tags = np.ones(CODE_POINTS, np.uint8)
        tags[chars[usable]] = 2
        tags[[code for code in b" \t\r\n" if first[code] == last[code] == space]] = 4
        rows = [0, 4, 0, 0, 0, 0, 0, 0]
        if not later and rewrites.ascii_rules:
            plain = chars[usable & (first == chars) & (last == chars) & (chars < 0x7F)]
            rows = joins.within_ascii(model, frozen, plain, rewrites.ascii_rules, tags)
        return {"op": "pairs", "tags": tags, "rows": rows}
    return joins.scanner(model, frozen, space, chars[usable], first[usable], last[usable])


def seams(layout: Layout, model: Node, supermerges: Sequence[tuple[str, str]]) -> str:
    """The characters before which threads may share a text, after a letter or digit."""
    head, scanner, tail = layout
    ops = {step["op"] for step in head if not marks_words(step)}
    fuses_pieces = model.get("resumes") or (model["op"] == "wordlevel" and model["fuse"])
    if not scanner or model.get("running") or fuses_pieces or ops - {"added", "form", "prepend"}:
        return ""
    if "form" in ops and scanner["op"] != "grammar":
        return ""
    allowed = set(" " if "form" in ops else _SEAMS)
    if supermerges and (tail or not model["bytes"]):
        return ""
    allowed -= {c for c in allowed if any(r[0] == ALPHABET[c.encode()[0]] for _, r in supermerges)}
    allowed -= {c for step in filter(marks_words, head) for c in allowed if c in step["pattern"]}
    # A token beside a seam would hide from the other side that a segment starts or ends there.
    edges_matter = "prepend" in ops or tells_edges(tail, model)
    for step in head:
        for content, _, _, single_word, lstrip, rstrip in step.get("tokens", ()):
            if not allowed.isdisjoint(content):
                allowed -= {after for before, after in pairwise(content) if not before.isspace()}
            if single_word or edges_matter:
                allowed.discard(content[0])
            if (rstrip or edges_matter) and (content[-1].isalnum() or not content[-1].isascii()):
                return ""
            if edges_matter and lstrip:
                allowed -= set(" \n")
    return "".join(sorted(allowed))


def tells_edges(tail: list[Node], model: Node) -> bool:
    """Whether a word is encoded differently for being first or last in its segment."""
    count = next((index for index, step in enumerate(tail) if splits(step)), len(tail))
    first_only = any(step.get("only_first") for step in tail)
    return _Rewrites(tail[:count]).has_edges or first_only or any(map(model.get, _FOLLOW_PIECES))
