"""Lowers a chain of decoders to a table of bytes for each ID, and the steps that remain.

The table holds what each token gives in the middle of a text. It is the whole of decoding up to the
point where tokens are fused, provided that no step looks at a token's neighbours ("tabular").
The vocabulary is handled as one string, because a loop over its tokens would dominate a first load.
"""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET, unspell
from tokenry.base.errors import FormatError
from tokenry.compile.decode_steps import (
    ESCAPE,
    MARKER,
    SPECIAL,
    UNASSIGNED,
    Bytes,
    Drop,
    Piece,
    Regex,
    Space,
    Step,
    Swap,
    Trim,
    Unspell,
    dump,
    form,
)
from tokenry.spec import whole_words

MAX_STEPS = 200
MAX_GROWTH = 100
_SHORT_ADDITION = 16

# Stands before every token. No token holds a lone surrogate, and this one is written as the byte
# FF, which UTF-8 never uses.
_EDGE = "\udcff"
_EDGE_CODE, _FOREIGN_CODE = 256, 257

_CLEANUP = [
    *(Swap(f" {mark}", mark) for mark in ".?!,"),
    Swap(" ' ", "'"),
    *(Swap(f" {ending}", ending) for ending in ("n't", "'m")),
    Swap(" do not", " don't"),
    *(Swap(f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
]

_Table = tuple[NDArray[np.uint8], NDArray[np.int64]]  # The bytes, and the bounds of each token.


def lower(
    spec: s.Spec, tokens: Sequence[str | None]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The plan's part for decoding. `tokens` is indexed by ID and includes the added tokens."""
    steps, after = _reduce(spec, tokens)
    _check_growth([*steps, *after])
    tabular = _is_tabular(steps)
    flags = np.zeros(len(tokens), np.uint8)
    flags[[token.id for token in spec.added_tokens if token.special]] = SPECIAL
    names = cast(Sequence[str], tokens)
    try:
        joined = _join(names)
    except TypeError:
        filled = np.fromiter(tokens, object, len(tokens))
        holes = np.equal(filled, np.array(None))
        filled[holes], flags[holes] = "", UNASSIGNED
        names = filled.tolist()
        joined = _join(names)
    blob, bounds = _table(steps if tabular else [], names, joined)

    denormalizer = None
    for decoder in spec.decoders or ():
        if isinstance(decoder, s.SentencePieceDecoder):
            denormalizer = decoder.denormalizer
    meta = {
        "steps": dump(steps),
        "after": dump(after),
        "tabular": tabular,
        "denormalizer": denormalizer
        and {
            "charsmap": denormalizer.charsmap.hex(),
            "prefix": denormalizer.add_dummy_prefix,
            "squeeze": denormalizer.remove_extra_whitespaces,
            "space": MARKER if denormalizer.escape_whitespaces else " ",
        },
    }
    narrow = bounds.astype(np.uint32)
    return meta, {
        "decode_blob": blob,
        "decode_bounds": narrow,
        "decode_flags": flags,
        "decode_slots": _kernel.build_slots(blob, narrow, flags),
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
    return steps, [step for step in after if not isinstance(step, Space | Drop)]


def _steps(decoder: s.Decoder, spec: s.Spec, tokens: Sequence[str | None]) -> Iterator[Step]:
    match decoder:
        case s.ByteLevelDecoder():
            yield Unspell(dict.fromkeys(_never_spelled(spec, tokens)))
        case s.ByteFallback():
            yield Bytes()
        case s.StripDecoder(content, start, stop):
            yield Trim(content, start, stop)
        case s.Replace(s.Pattern(source, "literal"), content):
            yield Swap(source, content) if source else Regex("", "oniguruma", content)
        case s.Replace(s.Pattern(source, dialect), content):
            yield Regex(source, dialect, content)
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
            named = any(token.id == id for token in spec.added_tokens)
            unknown = None if id is None or named else tokens[id]
            yield Piece(unknown, surface, strip=prefix or squeeze, repeat=squeeze)
            if spec.model.byte_fallback:
                yield Bytes()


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
            continue
        in_model = added.id < len(own) and own[added.id] == token
        if not in_model or (added.special and len(token) > 1):
            found.append(token)
    return found


def _check_growth(steps: list[Step]) -> None:
    """Refuse a chain that could fill memory, in the table or on some later text."""
    growth = 1.0
    for step in steps:
        if isinstance(step, Swap):
            growth *= max(len(step.new) / max(len(step.old), 1), 1)
        elif isinstance(step, Regex) and not _matches_once(step):
            growth *= 1 + len(step.new)  # It may match between any two characters.
        elif isinstance(step, Space):
            growth *= 2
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
    return not (
        any(isinstance(step, Drop) for step in steps)
        or any(isinstance(step, Bytes) for step in steps[:-1])
        or any(isinstance(step, Piece) for step in steps[1:])
    )


def _join(tokens: Sequence[str]) -> str:
    return _EDGE + _EDGE.join(tokens) if tokens else ""


def _table(steps: list[Step], tokens: Sequence[str], joined: str) -> _Table:
    """Rewrite all tokens at once, then redo one by one the few for which that is not enough."""
    odd: list[int] = []
    for step in steps:
        if not isinstance(step, Bytes | Unspell):
            joined = _rewrite(step, joined)
        if isinstance(step, Piece) and step.unknown is not None:
            odd.append(tokens.index(step.unknown))
    final = steps[-1] if steps else None
    if isinstance(final, Unspell):
        (blob, bounds), foreign = _unspell(joined)
        odd += foreign
        if final.verbatim:
            verbatim = final.verbatim
            odd += [id for id, token in enumerate(joined.split(_EDGE)[1:]) if token in verbatim]
    else:
        data = np.frombuffer(joined.encode("utf-8", ESCAPE), np.uint8)
        blob, bounds = _cut(data, data == 0xFF)
    if isinstance(final, Bytes):
        six = np.flatnonzero(np.diff(bounds) == len("<0xNN>"))
        odd += six[blob[bounds[six]] == ord("<")].tolist()
    return _patch((blob, bounds), {id: form(steps, tokens[id]) for id in sorted(odd)})


def _rewrite(step: Step, joined: str) -> str:
    match step:
        case Swap(old, new) if old:
            return joined.replace(old, new)
        case Piece():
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
    codes = lookup.take(np.array([joined]).view(np.uint32)[: len(joined)], mode="clip")
    blob, bounds = _cut(codes.astype(np.uint8), codes == _EDGE_CODE)
    foreign = np.flatnonzero(codes == _FOREIGN_CODE)
    if len(foreign):
        foreign = np.searchsorted(bounds + np.arange(len(bounds)), foreign) - 1
    return (blob, bounds), list(set(foreign.tolist()))


def _cut(data: NDArray[np.uint8], is_edge: NDArray[np.bool_]) -> _Table:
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
