"""Finds the neighbouring characters that a model never holds in one token.

Between those, a piece that nothing splits can be cut without changing its tokens.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.alphabet import ALPHABET
from tokenry.compile.charsets import CODE_POINTS, Codes, codes, paint
from tokenry.compile.models import Lowered
from tokenry.compile.plan import NONE, Node

# Classes of character. LONE ones are in no longer token, and OPAQUE ones are never cut from.
OPAQUE, SPACE, LONE, LETTER, DIGIT, SYMBOL, BREAK, MIXED = range(8)
_EMPTY_TRIE = 256 * 8


class AsciiRules(NamedTuple):
    """What rewrite rules of several characters do to ASCII."""

    bound: str  # Characters that a rule may take together with the one before.
    heads: str  # In pairs: the first character of a rule, and the first that it gives.


def _is_local(model: Node) -> bool:
    """Whether the tokens on one side of an unjoined pair are independent of the other side."""
    if model["op"] == "unigram":
        # Sums are followed by the kernel, or else must be exact so that their order is no matter.
        scaled = np.append(model["scores"], model["unknown_score"]) * 2.0**26
        return bool(
            model["running"] or (np.all(scaled == scaled.round()) and model["extreme"] < 64)
        )
    if model["op"] != "bpe" or model["affixed"] or model["trie"].size > _EMPTY_TRIE:
        return False
    if model["events"] is not None or model["supermerges"]:
        return False
    if model["bytes"]:
        return bool(model["late"] or NONE not in model["first_symbols"].view(np.uint32))
    return bool(model["late"] or model["unknown"] is not None or _spells_all(model))


def _spells_all(model: Node) -> bool:
    return len(model["fallback"]) > 0 and NONE not in model["fallback"]


def _neighbours(model: Lowered, frozen: list[Node]) -> tuple[Codes, Codes]:
    """Every two characters, or bytes, that stand side by side in a token that can be given."""
    node, tokens = model.node, model.tokens
    if node["op"] == "bpe":
        results = node["pairs"]["slots"].view(np.uint32)[3::4]
        tokens = tuple(map(tokens.__getitem__, results[results != NONE].tolist()))
    texts = [*filter(None, tokens), *(token[0] for step in frozen for token in step["tokens"])]
    if node.get("bytes"):
        blob, bounds = _kernel.flatten(tuple(texts), ALPHABET)
        flat, ends = blob.astype(np.uint32), bounds[1:]
    else:
        flat, ends = codes("".join(texts)), np.cumsum(np.fromiter(map(len, texts), np.int64))
    inner = np.ones(len(flat), np.bool_)
    inner[ends - 1] = False
    at = np.flatnonzero(inner)
    return flat[at], flat[at + 1]


def marker_parts(model: Lowered, frozen: list[Node], marker: int) -> bool:
    """Whether the model always starts a token at a marker that follows something else."""
    if not _is_local(model.node) or not (model.node.get("bytes") or chr(marker) in _known(model)):
        return False
    before, after = _neighbours(model, frozen)
    return not np.any((after == marker) & (before != marker))


def _known(model: Lowered) -> str:
    """The characters that are tokens in every call."""
    tokens = model.tokens[: model.node.get("token_count")]
    singles = {token for token in tokens if token and len(token) == 1}
    return "".join(singles - {tokens[id] for id in model.control_ids if id < len(tokens)})


def within_ascii(
    model: Lowered, frozen: list[Node], plain: Codes, rules: AsciiRules, tags: NDArray[np.uint8]
) -> list[int]:
    """Adds cuts between `plain` characters, which alone are not rewritten, to those before spaces.

    `tags` has 2 where a space may follow and 4 for a space. It gains a class each for letters,
    digits, symbols that no token joins to a letter, and other symbols. Returns the scanner's rows.
    """
    before, after = _neighbours(model, frozen)
    joined = np.zeros((0x80, 0x80), np.bool_)
    before, after = before[before < 0x80], after[before < 0x80]
    joined[before[after < 0x80], after[after < 0x80]] = True
    followers = {*after.tolist()}
    for raw, given in zip(*codes(rules.heads).reshape(-1, 2).T.tolist(), strict=True):
        if given in followers or given == 0:
            joined[before[after == given] if given else slice(None), raw] = True
    usable = {*map(chr, plain.tolist())} & {*_known(model)} - {*rules.bound, " "}
    letters, digits = ([ord(c) for c in usable if test(c)] for test in (str.isalpha, str.isdigit))
    symbols = {*map(ord, usable)} - {*letters, *digits}
    free = [c for c in symbols if not (joined[c, letters].any() or joined[letters, c].any())]
    classes = [letters, digits, free, list(symbols.difference(free))]
    rows = [0, 4, 0]
    for bit, own in enumerate(classes, 3):
        tags[own] = 1 << bit
        apart = (at for at, other in enumerate(classes, 3) if not joined[own][:, other].any())
        rows.append(4 | sum(1 << at for at in apart))
    return [*rows, 0]


def scanner(
    model: Lowered, frozen: list[Node], marker: int, chars: Codes, first: Codes, last: Codes
) -> Node | None:
    """Cuts between classes of `chars`, which the model sees as text from `first` to `last`."""
    node = model.node
    if not _is_local(node) or (node.get("bytes") and marker > 0x7F):
        return None
    before, after = _neighbours(model, frozen)
    classes = paint([(r"[\p{L}\p{M}]", LETTER), (r"\p{N}", DIGIT), (r"\s", BREAK)], SYMBOL)
    classes[marker] = SPACE
    if node.get("bytes"):
        classes[0x80:] = MIXED
    else:
        spelled = "".join(token[0] for step in frozen for token in step["tokens"])
        # Symbols that hold user-defined tokens together, as in [DOC_1], would spoil their class.
        if len(held := [c for c in set(codes(spelled).tolist()) if classes[c] == SYMBOL]) < 8:
            classes[held] = MIXED
        _refine(classes, before, after, marker)
        if node["op"] == "unigram" or not _spells_all(node):  # Unknown neighbours may be fused.
            known = np.zeros(CODE_POINTS, np.bool_)
            known[codes(_known(model))] = True
            classes[~known] = OPAQUE
    apart = ~_joined(classes, before, after)
    apart[OPAQUE, :] = apart[:, OPAQUE] = False
    if not apart.any():
        return None
    # A raw character that the steps treat unpredictably gets a tag with no cuts at all.
    tags = np.full(CODE_POINTS, 1 << OPAQUE, np.uint8)
    tags[chars] = 1 << np.where(classes[first] == classes[last], classes[first], OPAQUE)
    rows = np.packbits(apart, axis=1, bitorder="little").ravel().tolist()
    return {"op": "pairs", "tags": tags, "rows": rows}


def _joined(classes: NDArray[np.uint8], before: Codes, after: Codes) -> NDArray[np.bool_]:
    joined = np.zeros((8, 8), np.bool_)
    joined[classes[before], classes[after]] = True
    return joined


def _refine(classes: NDArray[np.uint8], before: Codes, after: Codes, marker: int) -> None:
    """Sets apart the characters that would otherwise spoil the cuts of their whole class."""
    rare_before, rare_after = ((side > 0x7F) & (side != marker) for side in (before, after))
    common = ~rare_before & ~rare_after
    spoils = ~_joined(classes, before[common], after[common])[classes[before], classes[after]]
    blame_after = rare_after & (~rare_before | (classes[after] != LETTER))
    classes[np.where(blame_after, after, before)[spoils]] = MIXED
    lone = np.ones(CODE_POINTS, np.bool_)
    lone[before] = lone[after] = lone[marker] = False
    classes[lone] = LONE
