"""Lowers a chain of decoders to a table of bytes for each ID, and the steps that remain.

The table holds what each token gives in the middle of a text. It is the whole of decoding up to the
point where tokens are fused, provided that no step looks at a token's neighbours ("tabular").
The vocabulary is handled as one string, because a loop over its tokens would dominate a first load.

For Llama 2, the steps turn "▁" into a space and "<0x0A>" into a line feed, so the table does both.
One step remains for the fused text: to drop the space that opens it.
"""

from collections.abc import Iterator, Sequence
from typing import assert_never, cast

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel, spec as s
from tokenry.base.alphabet import ALPHABET, MARKER, unspell
from tokenry.base.errors import FormatError
from tokenry.compile import nodes
from tokenry.compile.decode_steps import (
    ESCAPE,
    SPECIAL,
    UNASSIGNED,
    Bytes,
    Drop,
    Regex,
    Space,
    Step,
    Swap,
    Trim,
    Unmark,
    Unspell,
    dump,
    form,
)
from tokenry.spec import whole_words

MAX_STEPS = 200
MAX_GROWTH = 100
_SHORT_ADDITION = 16  # Characters. So few, added once to a token, do not count as growth.

# Stands before every token. No token holds a lone surrogate, and this one is written as the byte
# FF, which UTF-8 never uses.
_EDGE = "\udcff"
_EDGE_BYTE = 0xFF
_EDGE_CODE, _FOREIGN_CODE = 256, 257  # Beside the 256 bytes, while the alphabet is undone.

# What `cleanup` means in tokenizers, in its order: English punctuation loses the space before it.
_CLEANUP = [
    *(Swap(f" {mark}", mark) for mark in ".?!,"),
    Swap(" ' ", "'"),
    *(Swap(f" {ending}", ending) for ending in ("n't", "'m")),
    Swap(" do not", " don't"),
    *(Swap(f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
]

_Table = tuple[NDArray[np.uint8], NDArray[np.int64]]  # The bytes, and the bounds of each token.


def lower(spec: s.Spec, tokens: Sequence[str | None]) -> tuple[nodes.Decoding, nodes.DecodeArrays]:
    """The plan's part for decoding. `tokens` is indexed by ID and includes the added tokens."""
    steps, after = _reduce(spec, tokens)
    _check_growth([*steps, *after])
    tabular = _is_tabular(steps)
    flags = np.zeros(len(tokens), np.uint8)
    flags[[token.id for token in spec.added_tokens if token.special]] = SPECIAL
    names = cast(Sequence[str], tokens)
    try:
        joined = _join(names)
    except TypeError:  # Some IDs have no token. Trying is quicker than looking for them first.
        filled = np.fromiter(tokens, object, len(tokens))
        holes = np.equal(filled, np.array(None))
        filled[holes], flags[holes] = "", UNASSIGNED
        names = filled.tolist()
        joined = _join(names)
    blob, bounds = _table(steps if tabular else [], names, joined)

    meta: nodes.Decoding = {
        "steps": dump(steps),
        "after": dump(after),
        "tabular": tabular,
        "denormalizer": _denormalizer(spec),
    }
    narrow = bounds.astype(np.uint32)
    return meta, {
        "decode_blob": blob,
        "decode_bounds": narrow,
        "decode_flags": flags,
        "decode_slots": _kernel.build_slots(blob, narrow, flags),
    }


def _denormalizer(spec: s.Spec) -> nodes.Denormalizing | None:
    """The denormalizer of the last SentencePiece decoder, if it has one."""
    found = [d.denormalizer for d in spec.decoders or () if isinstance(d, s.SentencePieceDecoder)]
    if not found or (last := found[-1]) is None:
        return None
    return {
        "charsmap": last.charsmap.hex(),
        "prefix": last.add_dummy_prefix,
        "squeeze": last.remove_extra_whitespaces,
        "space": MARKER if last.escape_whitespaces else " ",
    }


def _reduce(spec: s.Spec, tokens: Sequence[str | None]) -> tuple[list[Step], list[Step]]:
    """The steps that act on each token, and those that act on the text once it is fused."""
    if spec.decoders is None:
        return [Space(None)], []
    steps: list[Step] = []
    after: list[Step] = []
    current = steps
    for decoder in spec.decoders:
        current.extend(_steps(decoder, spec, tokens))
        if isinstance(decoder, s.Fuse | s.ByteLevelDecoder | s.SentencePieceDecoder):
            current = after
    # Fused text is one token, which these steps leave alone.
    return steps, [step for step in after if not isinstance(step, Space | Drop)]


def _steps(decoder: s.Decoder, spec: s.Spec, tokens: Sequence[str | None]) -> Iterator[Step]:
    match decoder:
        case s.ByteLevelDecoder():
            yield Unspell(dict.fromkeys(_never_spelled(spec, tokens)))
        case s.Fuse():
            pass  # It only ends the steps on single tokens, which `_reduce` sees to.
        case s.ByteFallback():
            yield Bytes()
        case s.StripDecoder(content, start, stop):
            yield Trim(content, start, stop)
        case s.Replace(pattern, content) if pattern.dialect == "literal":
            # Where empty text matches is left to the regex engine, as in the reference.
            yield (
                Swap(pattern.source, content) if pattern.source else Regex("", "oniguruma", content)
            )
        case s.Replace(pattern, content):
            yield Regex(pattern.source, pattern.dialect, content)
        case s.Metaspace(replacement, scheme):
            yield Swap(replacement, " ", in_first=None if scheme == "never" else "")
        case s.SuffixDecoder(suffix):
            yield Swap(suffix, " ", in_last="")
        case s.WordPieceDecoder(prefix, cleanup):
            yield Space(prefix)
            yield from _CLEANUP if cleanup else ()
        case s.CTCDecoder(pad_token, delimiter, cleanup):
            yield from (Drop(repeats=True), Swap(pad_token, ""))
            yield from (*_CLEANUP, Swap(delimiter, " ")) if cleanup else ()
            yield Drop(repeats=False)
        case s.SentencePieceDecoder(prefix, squeeze, surface):
            id = spec.model.unk_id
            # An unknown token that is also an added one is shown by its name.
            named = any(token.id == id for token in spec.added_tokens)
            unknown = None if id is None or named else tokens[id]
            yield Unmark(unknown, surface, strip=prefix or squeeze, repeat=squeeze)
            if spec.model.byte_fallback:
                yield Bytes()
        case _:
            assert_never(decoder)


def _never_spelled(spec: s.Spec, tokens: Sequence[str | None]) -> list[str]:
    """The added tokens that stand for their own text, where the alphabet would read them otherwise.

    One that the model can also produce keeps the model's meaning: `é` alone is the byte E9.
    """
    own = spec.model.tokens
    mapped = s.ByteMap() in spec.normalizers
    found = []
    for added in spec.added_tokens:
        token = tokens[added.id]
        if token is None or unspell(token) in (None, token.encode()):
            continue
        if mapped and token != added.content:
            continue  # A normalizer has spelled it.
        in_model = added.id < len(own) and own[added.id] == token
        if not in_model or (added.special and len(token) > 1):
            found.append(token)
    return found


def _check_growth(steps: list[Step]) -> None:
    """Refuse a chain that could fill memory, in the table or on some later text."""
    growth = 1.0
    for step in steps:
        match step:
            case Swap():
                growth *= max(len(step.new) / max(len(step.old), 1), 1)
            case Regex():  # It may match between any two characters.
                growth *= 1 if _matches_once(step) else 1 + len(step.new)
            case Space():
                growth *= 2
            case Trim() | Unmark() | Bytes() | Unspell() | Drop():
                pass
            case _:
                assert_never(step)
    if len(steps) > MAX_STEPS:
        raise FormatError(f"its decoder has more than {MAX_STEPS} steps, which is the limit.")
    if growth > MAX_GROWTH:
        raise FormatError(
            f"its decoder could make a text more than {MAX_GROWTH} times as long, which is the "
            "limit. Check its Replace steps."
        )


def _matches_once(step: Regex) -> bool:
    """Whether the step adds a few characters at most, to a token that is one of a list."""
    is_anchored = step.source.startswith(r"\A") and len(step.new) <= _SHORT_ADDITION
    return is_anchored and whole_words.texts_of(step.source) is not None


def _is_tabular(steps: list[Step]) -> bool:
    """Whether a token's bytes depend only on the token, and on its being first or last.

    Dropping looks at the token before. A step after Bytes sees a whole run of byte tokens. And the
    decoder asks only the first step whether the next token counts as first too.
    """
    return not (
        any(isinstance(step, Drop) for step in steps)
        or any(isinstance(step, Bytes) for step in steps[:-1])
        or any(isinstance(step, Unmark) for step in steps[1:])
    )


def _join(tokens: Sequence[str]) -> str:
    return _EDGE + _EDGE.join(tokens) if tokens else ""


def _table(steps: list[Step], tokens: Sequence[str], joined: str) -> _Table:
    """Rewrite all tokens at once, then redo one by one the few for which that is not enough."""
    redo: list[int] = []
    for step in steps:
        if not isinstance(step, Bytes | Unspell):
            joined = _rewrite(step, joined)
        if isinstance(step, Unmark) and step.unknown is not None:
            redo.append(tokens.index(step.unknown))
    final = steps[-1] if steps else None
    if isinstance(final, Unspell):
        (blob, bounds), foreign = _unspell(joined)
        redo += foreign
        if final.verbatim:
            verbatim = final.verbatim
            redo += [id for id, token in enumerate(joined.split(_EDGE)[1:]) if token in verbatim]
    else:
        data = np.frombuffer(joined.encode("utf-8", ESCAPE), np.uint8)
        blob, bounds = _cut(data, data == _EDGE_BYTE)
    if isinstance(final, Bytes):  # Only a token of six bytes that starts with "<" can name one.
        six = np.flatnonzero(np.diff(bounds) == len("<0xNN>"))
        redo += six[blob[bounds[six]] == ord("<")].tolist()
    return _patch((blob, bounds), {id: form(steps, tokens[id]) for id in sorted(redo)})


def _rewrite(step: Step, joined: str) -> str:
    """The step applied to all the joined tokens, each as if in the middle of a text."""
    match step:
        case Swap(old, new) if old:
            return joined.replace(old, new)
        case Unmark():
            return joined.replace(MARKER, " ")
        case Space(prefix):
            joined = joined.replace(_EDGE, _EDGE + " ")
            return joined if prefix is None else joined.replace(f"{_EDGE} {prefix}", _EDGE)
        case Regex():
            return _join(step.each(joined.split(_EDGE)[1:]))
    return _join([step(token, False, False) for token in joined.split(_EDGE)[1:]])


def _unspell(joined: str) -> tuple[_Table, list[int]]:
    """The table of a byte-level vocabulary, and the IDs that hold a character foreign to it."""
    lookup = np.full(ord(_EDGE) + 2, _FOREIGN_CODE, np.uint16)
    lookup[list(map(ord, ALPHABET))] = np.arange(256)
    lookup[ord(_EDGE)] = _EDGE_CODE
    # NumPy holds a string as 32-bit code points, surrogates too. Higher ones clip to foreign.
    codes = lookup.take(np.array([joined]).view(np.uint32)[: len(joined)], mode="clip")
    blob, bounds = _cut(codes.astype(np.uint8), codes == _EDGE_CODE)
    foreign = np.flatnonzero(codes == _FOREIGN_CODE)
    if len(foreign):  # With the edges counted back in, the bounds are places in `joined`.
        foreign = np.searchsorted(bounds + np.arange(len(bounds)), foreign) - 1
    return (blob, bounds), list(set(foreign.tolist()))


def _cut(data: NDArray[np.uint8], is_edge: NDArray[np.bool_]) -> _Table:
    """The table of joined tokens: their bytes less the edges, and where those stood."""
    edges = np.append(np.flatnonzero(is_edge), len(data))
    return data[~is_edge], edges - np.arange(len(edges))


def _patch(table: _Table, forms: dict[int, bytes]) -> _Table:
    """The table with other bytes for some IDs, which are given in ascending order."""
    if not forms:
        return table
    blob, bounds = table
    lengths = np.diff(bounds, prepend=0)
    parts, done = [], 0
    for id, data in forms.items():
        parts += [blob[done : bounds[id]], np.frombuffer(data, np.uint8)]
        done, lengths[id + 1] = bounds[id + 1], len(data)
    return np.concatenate([*parts, blob[done:]]), np.cumsum(lengths)
