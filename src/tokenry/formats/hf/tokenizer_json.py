"""Reads tokenizer.json, as the tokenizers library does.

This module reads the model and the added tokens, and `components` reads the steps. A vocabulary can
have hundreds of thousands of entries, so the kernel reads it and the merges where they are plainly
right. Otherwise each table is checked as a whole with built-ins, and walked in Python only to name
a bad entry.

Stored truncation and padding go into `Spec.stored`, where they never apply by themselves.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, count
from operator import itemgetter
from typing import Any, NamedTuple, cast

from tokenry import _kernel
from tokenry.formats.fields import Fields, parse, plain, show
from tokenry.formats.hf import components
from tokenry.formats.hf.added import AddedTokens, added_token
from tokenry.formats.vocabulary import TEXT_BYTES, Merges, Tokens, by_id, split_merges
from tokenry.spec import (
    BPE,
    MAX_ID,
    Model,
    Spec,
    Unigram,
    WordLevel,
    WordPiece,
    byte_token_ids,
)
from tokenry.spec.numbered_merges import NumberedMerges


class Tables(NamedTuple):
    """The tables that the kernel has taken out of a file."""

    tokens: Tokens
    merges: Merges
    literals: tuple[bytes, ...]  # Of a Unigram's scores.


def parsed(data: bytes, name: str) -> tuple[Fields, Tables | None]:
    """Any JSON object, with its tables apart if it is a usual tokenizer.json."""
    if found := _kernel.json_tables(data, MAX_ID):
        rest, tokens, ids, literals = found
        root = parse(rest, name)
        model = root.child("model")
        # A vocabulary of the wrong kind is left in the file, so that the error can show it.
        if bool(literals) == ((model.values.get("type") or _untyped(model)) == "Unigram"):
            merges = cast(Merges, NumberedMerges(tokens, ids.reshape(-1, 3)))
            return root, Tables(tokens, merges, literals)
    return parse(data, name), None


def from_fields(root: Fields, tables: Tables | None = None) -> Spec:
    """The Spec of a parsed tokenizer.json."""
    root.choice("version", {"1.0": None}, "1.0")
    normalizers = components.normalizers(root)
    pre_tokenizers = components.pre_tokenizers(root)
    fields = root.child("model")
    model = fields.choice("type", _MODELS, _untyped(fields))(fields, tables)
    spec = Spec(model=model, normalizers=normalizers, pre_tokenizers=pre_tokenizers)
    if isinstance(model, BPE):
        _check_unknown(fields, model, spec.is_byte_level)

    stored = {key: plain(root.get(key, dict)) for key in ("truncation", "padding") if root.has(key)}
    padding, truncation = stored.get("padding", {}), stored.get("truncation", {})
    pad = padding.get("pad_token")
    entries = root.children("added_tokens") if root.has("added_tokens") else []
    wanted = {str(pad), *(entry.get("content", str) for entry in entries)}  # No other is asked for.
    ids = {model.tokens[id]: id for id in compress(count(), map(wanted.__contains__, model.tokens))}
    added = AddedTokens(model, ids=ids)
    for entry in entries:
        token = added_token(entry, entry.number("id", most=2**32 - 1))
        if token.content and added.add(token, entry) != token.id:
            # The file states another ID than the token gets. That is kept, so it can be reported.
            stored.setdefault("declared_ids", {})[token.content] = token.id

    roles = {} if model.unk_id is None else {"unk": model.unk_id}
    if isinstance(pad, str) and (pad_id := added.id_of(pad)) is not None:
        roles["pad"] = pad_id
    return replace(
        spec,
        added_tokens=added.tokens(),
        template=components.template(root),
        decoders=components.decoders(root),
        roles=roles,
        padding_side="left" if padding.get("direction") == "Left" else "right",
        truncation_side="left" if truncation.get("direction") == "Left" else "right",
        stored=stored,
    )


def _untyped(model: Fields) -> str:
    """The type of a model in an old file: the first whose fields it has."""
    if model.has("merges"):
        return "BPE"
    if isinstance(model.values.get("vocab"), list):
        return "Unigram"
    wordpiece = model.has("continuing_subword_prefix") and model.has("max_input_chars_per_word")
    return "WordPiece" if wordpiece else "WordLevel"


def _vocabulary(model: Fields, tables: Tables | None) -> tuple[Tokens, int | None]:
    """The tokens, and the ID of the unknown token."""
    vocab = model.get("vocab", dict)
    where, unknown = f"{model.file}: model.vocab", model.optional("unk_token", str)
    tokens = tables.tokens if tables else by_id(vocab, list(vocab.values()), where)
    return tokens, tokens.index(unknown) if unknown is not None and unknown in tokens else None


def _are_pairs(entries: list[Any]) -> bool:
    """Whether every entry is a list of two. `list.__len__` refuses a string, as `len` would not."""
    try:
        return set(map(list.__len__, entries)) <= {2}
    except TypeError:
        return False


def _merges(model: Fields, tables: Tables | None) -> Merges:
    """The merges, which older files write as "a b" and newer ones as ["a", "b"]."""
    entries = model.get("merges", list)
    if tables:
        return tables.merges
    if entries and isinstance(entries[0], str):
        lines = entries if set(map(type, entries)) == {str} else model.items("merges", str)
        return split_merges(lines, f"{model.file}: model.merges: entry", first=0)
    if _are_pairs(entries):
        pairs = tuple(map(tuple, entries))
        with suppress(TypeError):
            deque(map("".join, pairs), maxlen=0)  # Only strings join.
            return pairs
    n = next(n for n, e in enumerate(entries) if _kinds(e) != [str, str])
    raise model.error(f"merges[{n}]", f"is {show(entries[n])}, but must be a pair of tokens")


def _kinds(entry: object) -> list[type]:
    """The types of the items of an entry, or none if it is not a list."""
    return list(map(type, entry)) if isinstance(entry, list) else []


def _bpe(model: Fields, tables: Tables | None) -> BPE:
    dropout = plain(model.values.get("dropout"))
    if dropout is not None and not (type(dropout) in (int, float) and 0 <= dropout <= 1):
        raise model.error("dropout", f"is {show(dropout)}, but must be from 0 to 1")
    tokens, unk_id = _vocabulary(model, tables)
    return BPE(
        tokens=tokens,
        unk_id=unk_id,
        merges=_merges(model, tables),
        ignore_merges=model.get("ignore_merges", bool, False),
        fuse_unk=model.get("fuse_unk", bool, False),
        byte_fallback=model.get("byte_fallback", bool, False),
        prefix=model.get("continuing_subword_prefix", str, ""),
        suffix=model.get("end_of_word_suffix", str, ""),
        dropout=dropout,
    )


def _check_unknown(fields: Fields, model: BPE, byte_level: bool) -> None:
    """Refuses a missing unknown token if some text needs it, since that text would be dropped."""
    if model.unk_id is not None or not fields.has("unk_token"):
        return
    if byte_level and set(TEXT_BYTES).issubset(model.tokens):
        return
    if len(byte_token_ids(model)) == 256:
        return
    raise fields.error(
        "unk_token",
        f"is {show(fields.get('unk_token', str))}, which is not in the vocabulary",
        "Add it to model.vocab, or set it to null to have unknown characters dropped.",
    )


def _wordpiece(model: Fields, tables: Tables | None) -> WordPiece:
    tokens, unk_id = _vocabulary(model, tables)
    return WordPiece(
        tokens=tokens,
        unk_id=unk_id,
        prefix=model.get("continuing_subword_prefix", str),
        max_chars=min(model.number("max_input_chars_per_word", most=2**64), 2**31 - 1),
    )


def _wordlevel(model: Fields, tables: Tables | None) -> WordLevel:
    tokens, unk_id = _vocabulary(model, tables)
    return WordLevel(tokens=tokens, unk_id=unk_id)


def _scored(model: Fields) -> tuple[Tokens, Sequence[bytes]]:
    """A Unigram's tokens, and the literals of their scores."""
    entries = model.get("vocab", list)
    if not 0 < len(entries) <= MAX_ID + 1:
        raise model.error("vocab", f"must have from 1 to {MAX_ID + 1:,} entries")
    # The stand-in fails the check below, which then finds the bad entry.
    pairs = entries if _are_pairs(entries) else [(None, None)]
    tokens, literals = tuple(map(itemgetter(0), pairs)), list(map(itemgetter(1), pairs))
    kinds = set(map(type, literals))
    if set(map(type, tokens)) != {str} or not kinds <= {bytes, int}:
        n = next(n for n, e in enumerate(entries) if _kinds(e) not in ([str, bytes], [str, int]))
        raise model.error(f"vocab[{n}]", f"is {show(entries[n])}, but must be a token and a score")
    if int in kinds:
        literals = [b"%d" % score if type(score) is int else score for score in literals]
    return tokens, literals


def _unigram(model: Fields, tables: Tables | None) -> Unigram:
    from tokenry.formats.hf.scores import scores_of

    tokens, literals = tables[::2] if tables and tables.literals else _scored(model)
    scores = scores_of(literals)
    if any(map(math.isinf, scores)):
        n = list(map(math.isinf, scores)).index(True)
        entry = show([tokens[n], literals[n]])
        raise model.error(f"vocab[{n}]", f"is {entry}, whose score is too large")
    return Unigram(
        tokens=tokens,
        scores=scores,
        unk_id=model.number("unk_id", most=len(tokens) - 1) if model.has("unk_id") else None,
        byte_fallback=model.get("byte_fallback", bool, False),
    )


_MODELS: Mapping[str, Callable[[Fields, Tables | None], Model]] = {
    "BPE": _bpe,
    "Unigram": _unigram,
    "WordLevel": _wordlevel,
    "WordPiece": _wordpiece,
}
