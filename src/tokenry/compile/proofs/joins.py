"""Proves that a cut is safe between two characters that the model never holds in one token.

A token must end between them whatever the model does. So if its choices on one side do not depend
on the other, even a piece that nothing splits can be cut there without changing its tokens. The
scanner knows only eight classes, so a cut is made where no token joins any two of those classes.

If the only tokens of several characters are "ab", "▁a" and "12", then "ab12 ab" is cut into "ab",
"12" and " ab".
"""

from collections.abc import Sequence
from itertools import compress
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import nodes
from tokenry.compile.charsets import CLASS_COUNT, CODE_POINTS, Codes, Mask, codes, paint
from tokenry.compile.models import Lowered, byte_symbols, is_on_bytes
from tokenry.compile.plan import NONE

# The classes of character, by number. Nothing is cut beside an OPAQUE one, a LONE one is in no
# longer token, and MIXED ones are set apart so that they do not spoil the cuts of their own class.
_OPAQUE, _MARKER, _LONE, _LETTER, _DIGIT, _SYMBOL, _BLANK, _MIXED = range(CLASS_COUNT)

_EMPTY_TRIE_BYTES = 256 * 8  # A trie with no token still has a slot of 8 bytes for each byte.
_FEW_SYMBOLS = 8
# Scores that are multiples of 2**-26 and below 2**6 have 32 bits, so a float64 adds them exactly.
_EXACT_SCALE, _EXACT_LIMIT = 2.0**26, 64


def _is_local(model: nodes.Model) -> bool:
    """Whether the tokens on one side of an unjoined pair are independent of the other side."""
    match model["op"]:
        case "unigram":
            # Sums are followed by the kernel, or must be exact so that their order is no matter.
            scaled = np.append(model["scores"], model["unknown_score"]) * _EXACT_SCALE
            is_exact = np.all(scaled == scaled.round()) and model["extreme"] < _EXACT_LIMIT
            return bool(model["running"] or is_exact)
        case "bpe":
            # Affixes, the lookup of whole pieces and supermerges all depend on where a piece ends.
            if model["affixed"] or model["trie"].size > _EMPTY_TRIE_BYTES:
                return False
            if model["events"] is not None or model["supermerges"]:
                return False
            # A character that is dropped would let its two neighbours meet.
            if model["bytes"]:
                return model["late"] or NONE not in byte_symbols(model)
            return model["late"] or model["unknown"] is not None or _has_all_byte_tokens(model)
        case "wordpiece" | "wordlevel":
            return False  # One unknown character makes the whole piece unknown.
        case _:
            assert_never(model)


def _has_all_byte_tokens(model: nodes.Model) -> bool:
    return len(model["fallback"]) > 0 and NONE not in model["fallback"]


def neighbours(model: Lowered, frozen: Sequence[nodes.Added]) -> tuple[Codes, Codes]:
    """Every two characters, or bytes, that stand side by side in a token that can be given."""
    node, tokens = model.node, model.tokens
    if node["op"] == "bpe":
        results = node["pairs"]["slots"].view(np.uint32)[3::4]  # The last of each row's four.
        is_made = np.zeros(len(tokens), np.bool_)
        is_made[results[results != NONE]] = True
        tokens = tuple(compress(tokens, is_made.tobytes()))
    texts = [*filter(None, tokens), *_contents(frozen)]
    if is_on_bytes(node):
        blob, bounds = _kernel.flatten(tuple(texts), ALPHABET)
        flat, ends = blob.astype(np.uint32), bounds[1:]
    else:
        flat, ends = codes("".join(texts)), np.cumsum(np.fromiter(map(len, texts), np.int64))
    has_next = np.ones(len(flat), np.bool_)
    has_next[ends - 1] = False
    at = np.flatnonzero(has_next)
    return flat[at], flat[at + 1]


def _contents(frozen: Sequence[nodes.Added]) -> list[str]:
    return [token.content for step in frozen for token in step["tokens"]]


def known_chars(model: Lowered) -> str:
    """The characters that are tokens in every call, which special ones are not."""
    node = model.node
    tokens = model.tokens[: node["token_count"]] if node["op"] == "bpe" else model.tokens
    singles = {token for token in tokens if token and len(token) == 1}
    return "".join(singles - {tokens[id] for id in model.special_ids if id < len(tokens)})


def starts_tokens(model: Lowered, frozen: Sequence[nodes.Added], marker: int) -> bool:
    """Whether the model always starts a token at a marker that follows something else."""
    node = model.node
    if not _is_local(node) or not (is_on_bytes(node) or chr(marker) in known_chars(model)):
        return False
    before, after = neighbours(model, frozen)
    return not np.any((after == marker) & (before != marker))


def scanner(
    model: Lowered,
    frozen: Sequence[nodes.Added],
    marker: int,
    chars: Codes,
    first: Codes,
    last: Codes,
) -> nodes.PairScanner | None:
    """Cuts between classes of `chars`, which the model sees as text from `first` to `last`."""
    node = model.node
    if not _is_local(node) or (is_on_bytes(node) and marker > 0x7F):
        return None
    before, after = neighbours(model, frozen)
    classes = paint([(r"[\p{L}\p{M}]", _LETTER), (r"\p{N}", _DIGIT), (r"\s", _BLANK)], _SYMBOL)
    classes[marker] = _MARKER
    if is_on_bytes(node):
        classes[0x80:] = _MIXED  # Beyond ASCII, a byte does not tell its character's class.
    else:
        # Symbols that hold frozen tokens together, as in [DOC_1], would spoil their class.
        held = [c for c in set(map(ord, "".join(_contents(frozen)))) if classes[c] == _SYMBOL]
        if len(held) < _FEW_SYMBOLS:
            classes[held] = _MIXED
        _refine(classes, before, after, marker)
        if node["op"] == "unigram" or not _has_all_byte_tokens(node):
            known = np.zeros(CODE_POINTS, np.bool_)
            known[codes(known_chars(model))] = True
            classes[~known] = _OPAQUE  # Unknown neighbours may be fused into one token.
    apart = ~_joined(classes, before, after)
    apart[_OPAQUE, :] = apart[:, _OPAQUE] = False
    if not apart.any():
        return None
    # A raw character has a class only if what it becomes starts and ends in the same one.
    tags = np.full(CODE_POINTS, 1 << _OPAQUE, np.uint8)
    tags[chars] = 1 << np.where(classes[first] == classes[last], classes[first], _OPAQUE)
    rows = np.packbits(apart, axis=1, bitorder="little").ravel().tolist()
    return {"op": "pairs", "tags": tags, "rows": rows}


def _joined(classes: NDArray[np.uint8], before: Codes, after: Codes) -> Mask:
    """For each two classes, whether a token has a character of the second after the first."""
    joined = np.zeros((CLASS_COUNT, CLASS_COUNT), np.bool_)
    joined[classes[before], classes[after]] = True
    return joined


def _refine(classes: NDArray[np.uint8], before: Codes, after: Codes, marker: int) -> None:
    """Set apart the characters that would otherwise spoil the cuts of their whole class.

    Any classes are safe, since the cuts are worked out from them afterwards. These give more cuts.
    """
    rare_before, rare_after = ((side > 0x7F) & (side != marker) for side in (before, after))
    common = ~rare_before & ~rare_after
    # A pair spoils if it joins two classes that no pair of common characters joins.
    spoils = ~_joined(classes, before[common], after[common])[classes[before], classes[after]]
    # Its rare character is moved. If both are rare, a letter in second place stays.
    moves_after = rare_after & (~rare_before | (classes[after] != _LETTER))
    classes[np.where(moves_after, after, before)[spoils]] = _MIXED
    lone = np.ones(CODE_POINTS, np.bool_)
    lone[before] = lone[after] = lone[marker] = False
    classes[lone] = _LONE
