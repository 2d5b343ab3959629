"""Finds the tokens that a vocabulary holds but that encoding never seems to give.

If a vocabulary has "abc" but its merges stop at "ab" and "c", the model never sees that token. Each
token's own text is encoded, alone and then in various surroundings, until the token turns up. This
is a search and no proof: a token may need surroundings that are not tried.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import MARKER, unspell
from tokenry.base.errors import InputError
from tokenry.decoding.decoder import Decoder
from tokenry.engine import Engine

# What stands before and after a token's text. Each lets some tokens be a piece of their own: a rare
# letter is the start of a word that a token may go on with, and takes the space marker away.
_SURROUNDINGS = [
    *(("", ""), ("\n", ""), ("", "\n"), ("", " a"), ("", "a"), ("", "0"), ("a", ""), ("0", "")),
    *((lead, "") for lead in ("ж", "ω", "ð", "q", "z", "ŋ", "ש", "あ", "中", "(", ".", "§")),
    *((lead, tail) for lead in ("", "a", "ж", "ω", "\n") for tail in ("ж", "ω", "q", ".", "§")),
]


def plain_ids(engine: Engine, text: str) -> list[int] | None:
    """The IDs of a text alone, or None if the tokenizer refuses it."""
    try:
        return engine.encode(text, add_special_tokens=False, special="text")
    except InputError:
        return None


def ordinary_tokens(engine: Engine) -> dict[int, str]:
    """The text of each learned token, by ID.

    That leaves out added and hidden tokens, those with a role, those of byte fallback, and those
    that hold only a part of a character.
    """
    spec, model = engine.spec, engine.spec.model
    apart = {token.id for token in spec.added_tokens} | {model.unk_id, *spec.roles.values()}
    apart |= engine.special_ids | model.hidden | s.byte_token_ids(model)
    texts, is_byte_level = {}, spec.is_byte_level
    for id, token in enumerate(model.tokens):
        if token and id not in apart:
            data = unspell(token) if is_byte_level else None
            with suppress(UnicodeDecodeError):
                texts[id] = (data or engine.companion(Decoder).token_bytes(id)).decode()
    return texts


def unreachable_ids(engine: Engine, ids: Iterable[int]) -> list[int]:
    """Those of `ids` that their own text does not give, alone or in any of the surroundings."""
    texts = _texts_of(engine.spec, ids)
    left = np.array(list(texts), dtype=np.int64)
    seen = np.zeros(engine.vocab_size, dtype=np.bool_)
    for before, after in _SURROUNDINGS:
        batch = [before + texts[id] + after for id in left.tolist()]
        try:
            seen[engine.rows(batch, add_special_tokens=False, special="text").ids] = True
        except InputError:  # One refused text fails its whole batch.
            for text in batch:
                seen[plain_ids(engine, text) or []] = True
        left = left[~seen[left]]
    return list(left.tolist())


def _texts_of(spec: s.Spec, ids: Iterable[int]) -> dict[int, str]:
    """Each token's text, read from the vocabulary: a decoder may be missing, or may tidy it."""
    model, is_byte_level, marker = spec.model, spec.is_byte_level, spec.space_marker or MARKER
    texts = {}
    for id in ids:
        token = model.tokens[id] or ""
        token = token.removesuffix(model.suffix) or token
        token = token.removeprefix(model.prefix) or token
        data = unspell(token) if is_byte_level else None
        texts[id] = token.replace(marker, " ") if data is None else data.decode(errors="ignore")
    return texts
