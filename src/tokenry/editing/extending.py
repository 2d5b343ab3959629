"""`extend`: goes on training from the tokens that a tokenizer already gives.

Words are encoded with the old model, and the commonest neighbours are joined as in BPE. So a new
token is always made of tokens that really meet, and none is stranded.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tokenry import spec as s
from tokenry.base import guard
from tokenry.base.errors import InputError, warn
from tokenry.corpus import CorpusSource, reader_of
from tokenry.editing import scoring, trees, vocabulary
from tokenry.editing.result import Edit
from tokenry.engine.parts import model_rows
from tokenry.spec.whole_words import JOINER, MARK
from tokenry.tokenizer import Tokenizer
from tokenry.training.merging import BOUNDARY, Merging, Sequences, learn_merges
from tokenry.training.words import Words, count_words

_LONGEST_PIECE = 16  # SentencePiece's default.
_ONE_SCRIPT = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "IDEOGRAPHIC": "CJK"}


class _New(NamedTuple):
    token: str
    uses: int
    saving: int
    pair: tuple[str, str] | None  # None for a character.


@guard.guarded()
def extend(
    tokenizer: Tokenizer,
    corpus: CorpusSource,
    *,
    new_tokens: int,
    min_frequency: int = 2,
    field: str | None = None,
    lines: bool = False,
    threads: int | None = None,
) -> Edit:
    """Learn `new_tokens` more tokens from a corpus. They take the IDs after the old ones.

    >>> gpt2 = tokenry.load("openai-community/gpt2")
    >>> tokenry.extend(gpt2, ["a statin, the statin"], new_tokens=1).report.added
    {50257: 'Ġstatin'}
    """
    vocabulary.refuse_unless_subword(tokenizer, "extend")
    wanted = vocabulary.whole_number("new_tokens", new_tokens)
    least = vocabulary.whole_number("min_frequency", min_frequency)
    spec, size = tokenizer.spec, tokenizer.vocab_size
    documents = reader_of(corpus, field=field, lines=lines, parts=True)
    words = count_words(spec, documents, threads=threads)
    if not len(words):
        raise InputError("The corpus has no text to learn from. Check the files and the field.")

    found, total = _candidates(spec, size, words, wanted, least)
    if isinstance(spec.model, s.BPE) and spec.model.merges is None:
        # Ranks also merge pairs that training passed over, which can cut a later token off.
        grown = _grown(spec.model, size, found, total)
        assert isinstance(grown, s.BPE)
        formed = trees.reachable(grown, [new.token for new in found])
        chosen = [new for new, is_formed in zip(found, formed, strict=True) if is_formed][:wanted]
    else:
        chosen = found[:wanted]
    if len(chosen) < wanted:
        warn(
            f"Only {len(chosen):,} of the {wanted:,} new tokens were found, since nothing else "
            f"occurs {least:,} times. Give more text, or lower min_frequency."
        )
    parts, notes = _parts(spec.model, found), []
    characters = sum(new.pair is None for new in chosen)
    if characters and not spec.model.byte_fallback:
        notes.append(
            f"Characters that were unknown and now have a token: {characters:,}. A stretch of "
            "unknown text could be one token, so the count may rise while less text is lost."
        )
    return Edit(
        tokenizer,
        replace(spec, model=_grown(spec.model, size, chosen, total)),
        parts={id: parts[new.token] for id, new in enumerate(chosen, size)},
        notes=notes,
    )


def _candidates(
    spec: s.Spec, size: int, words: Words, wanted: int, least: int
) -> tuple[list[_New], int]:
    """New characters and merges, the most useful first, and the corpus's number of tokens."""
    model, counts = spec.model, words.counts
    taken = {*model.tokens, *(token.content for token in spec.added_tokens)}
    missing = [] if spec.is_byte_level else _characters(model, words, taken)
    missing = [new for new in missing if new.uses >= least]
    model = vocabulary.appended(model, size, [new.token for new in missing])
    rows = model_rows(model, words.texts(), spell=spec.ends_in_bytes)

    symbols = np.arange(max(size, len(model.tokens)), dtype=np.uint32)
    apart = vocabulary.named_ids(replace(spec, roles={}, stop_ids=(), template=s.Template()))
    symbols[list(apart)] = BOUNDARY
    space = None if spec.is_byte_level else spec.space_marker
    prefix = model.prefix if isinstance(model, s.BPE | s.WordPiece) else ""
    is_piece = _piece_rule(model, space) if space else None

    def allow(left: str, right: str) -> bool:
        token = left + right[len(prefix) :]
        is_text = MARK not in token and JOINER not in token
        return token not in taken and is_text and (not is_piece or is_piece(token))

    sequences = Sequences(symbols[rows.ids], rows.bounds, counts)
    merging = Merging(sequences, model.tokens, min_frequency=least, prefix=prefix, allow=allow)
    spare = wanted // 20 + 16  # To replace any that turn out to be unreachable.
    learned = learn_merges(merging, len(model.tokens) + wanted + spare, show=False)
    merged: dict[str, _New] = {}
    for (left, right), count in zip(learned.merges, learned.counts, strict=True):
        token = left + right[len(prefix) :]
        merged.setdefault(token, _New(token, int(count), int(count), (left, right)))
    # The sort is stable and a character is as common as any merge of it, so parts come first.
    found = sorted([*missing, *merged.values()], key=lambda new: -new.saving)
    return found, int(np.diff(rows.bounds) @ counts.astype(np.int64))


def _characters(model: s.Model, words: Words, taken: set[str | None]) -> list[_New]:
    """The characters that are unknown, or that fall back to several bytes."""
    if isinstance(model, s.BPE) and (model.prefix or model.suffix):
        return []
    first, later = words.characters()
    marks_later = isinstance(model, s.WordPiece) and model.prefix
    groups = {"": first, marks_later: later} if marks_later else {"": first + later}
    falls_back = model.byte_fallback
    found = []
    for prefix, uses in groups.items():
        for code in np.flatnonzero(uses).tolist():
            each = len(chr(code).encode()) - 1 if falls_back else 1
            if each and chr(code) not in (MARK, JOINER, "\0") and prefix + chr(code) not in taken:
                found.append(
                    _New(prefix + chr(code), int(uses[code]), int(uses[code]) * each, None)
                )
    return found


def _piece_rule(model: s.Model, space: str) -> Callable[[str], bool]:
    """SentencePiece's rules: one script, a space marker only first, and digits as the model has."""
    joins_digits = any(token[1:] and token.isdecimal() for token in model.tokens if token)

    def is_piece(token: str) -> bool:
        body = token.removeprefix(space)
        if space in body or len(token) > _LONGEST_PIECE:
            return False
        scripts = set(map(_script, body)) - {"mark"}
        return len(scripts) <= 1 and (joins_digits or "digit" not in scripts)

    return is_piece


@cache
def _script(char: str) -> str:
    if (category := unicodedata.category(char))[0] != "L":
        return "mark" if category[0] == "M" else "digit" if category == "Nd" else "other"
    name = unicodedata.name(char, "").replace("-", " ").partition(" ")[0]
    return _ONE_SCRIPT.get(name, name)


def _grown(model: s.Model, size: int, new: list[_New], total: int) -> s.Model:
    tokens, scores = [each.token for each in new], None
    if isinstance(model, s.Unigram):
        scores = scoring.unigram_scores(model, {each.token: each.uses / total for each in new})
    elif isinstance(model, s.BPE) and model.merges is not None:
        model = replace(model, merges=(*model.merges, *(each.pair for each in new if each.pair)))
    elif isinstance(model, s.BPE) and model.scores is not None:
        scores = scoring.ranks_after(model.scores, len(new))
    return vocabulary.appended(model, size, tokens, scores)


def _parts(model: s.Model, found: list[_New]) -> dict[str, list[int]]:
    """The old IDs that each new token replaces."""
    ids = {token: id for id, token in enumerate(model.tokens)}
    parts: dict[str, list[int]] = {}
    for new in found:
        if new.pair:
            sides = (parts[side] if side in parts else [ids[side]] for side in new.pair)
            parts[new.token] = [id for side in sides for id in side]
        elif model.byte_fallback:
            names = (f"<0x{byte:02X}>" for byte in new.token.encode())
            parts[new.token] = [ids[name] for name in names if name in ids]
        else:
            parts[new.token] = [] if model.unk_id is None else [model.unk_id]
    return parts
