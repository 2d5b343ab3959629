"""What a tokenizer is made of, what its vocabulary holds, and what it does to one text.

Each function returns plain JSON data.
"""

from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any, assert_never

from tokenry import spec as s
from tokenry.analysis.inspecting.merge_trace import MergedPiece, MergeTracer
from tokenry.base.errors import InputError
from tokenry.engine import Special, engine_of
from tokenry.engine.parts import stage_by_stage
from tokenry.formats.hf.weighing import overruled
from tokenry.spec.patterns import CL100K_PORTABLE, PATTERNS
from tokenry.tokenizer import Tokenizer

Json = dict[str, Any]

# Replaying merges takes quadratic time, and a longer trace could not be read anyway.
_LONGEST_TEXT = 2000  # Characters.

# The short name of each well-known split pattern, by its regex.
_PATTERN_NAMES = {source: name for name, source in PATTERNS.items()} | {CL100K_PORTABLE: "cl100k"}


def describe(tok: Tokenizer) -> Json:
    """The pipeline stage by stage, the sizes, the special tokens, and the file of each fact."""
    spec = tok.spec
    assigned = {id for id, token in enumerate(spec.model.tokens) if token is not None}
    added = sorted(spec.added_tokens, key=lambda token: token.id)
    return {
        "name": engine_of(tok).name,
        "format": spec.stored.get("format"),
        "fingerprint": tok.fingerprint,
        "sizes": {
            "vocab_size": tok.vocab_size,
            "model": len(assigned),
            "added": len(added),
            "special": sum(token.special for token in added),
            "unassigned": tok.vocab_size - len(assigned | {token.id for token in added}),
        },
        "normalizers": [_component(step) for step in spec.normalizers],
        "pre_tokenizers": [_component(step) for step in spec.pre_tokenizers],
        "model": _component(spec.model),
        "template": {
            "single": _slots(tok, spec.template.single),
            "pair": _slots(tok, spec.template.pair),
            "trim_offsets": spec.template.trim_offsets,
        },
        "decoders": None if spec.decoders is None else [_component(step) for step in spec.decoders],
        "added_tokens": [asdict(token) for token in added],
        "added_matching": spec.added_matching,
        "roles": {role: _token(tok, id) for role, id in spec.roles.items()},
        "stop_ids": list(spec.stop_ids),
        "max_length": spec.max_length,
        "padding_side": spec.padding_side,
        "truncation_side": spec.truncation_side,
        "chat_templates": dict(spec.chat_templates),
        "not_applied": {k: spec.stored[k] for k in ("truncation", "padding") if spec.stored.get(k)},
        "overruled": overruled(spec),
        "origins": dict(spec.origins),
    }


def _component(step: Any) -> Json:
    """The type and the fields of a step or a model, with a count in place of each table."""
    described: Json = {"type": type(step).__name__}
    for field in fields(step):
        value = getattr(step, field.name)
        if isinstance(value, s.Pattern):
            described |= {"pattern": value.source, "dialect": value.dialect}
            if name := _PATTERN_NAMES.get(value.source):
                described["pattern_name"] = name
        elif isinstance(value, bytes):
            described[f"{field.name}_bytes"] = len(value)
        elif isinstance(value, tuple | frozenset):
            described[field.name] = len(value)
        else:
            described[field.name] = _component(value) if is_dataclass(value) else value
    return described


def _slots(tok: Tokenizer, slots: tuple[s.Slot, ...]) -> list[Json]:
    """A template as a flat list, with an entry for each text and each inserted token."""
    described = []
    for slot in slots:
        if isinstance(slot.content, str):
            described.append({"text": slot.content, "type_id": slot.type_id})
        else:
            described += (_token(tok, id) | {"type_id": slot.type_id} for id in slot.content)
    return described


def _token(tok: Tokenizer, id: int) -> Json:
    return {"id": id, "token": engine_of(tok).id_to_token(id)}


def search(tok: Tokenizer, query: str) -> list[Json]:
    """The tokens whose name or text contains `query` in any letter case, closest first.

    A number also finds the token with that ID.
    """
    wanted = query.casefold()
    found = []
    for id, token in enumerate(engine_of(tok).tokens):
        if token is None:
            continue
        text = tok.token_bytes(id).decode(errors="backslashreplace")
        if wanted in token.casefold() or wanted in text.casefold() or query == str(id):
            exact = query in (token, text, str(id))
            order = not exact, text.strip().casefold() != wanted, len(text), id
            found.append((order, {"id": id, "token": token, "text": text}))
    return [entry for _, entry in sorted(found, key=lambda pair: pair[0])]


def trace(
    tok: Tokenizer, text: str, *, add_special_tokens: bool = True, special: Special = "text"
) -> Json:
    """The pieces after each step, each merge of a BPE model with its rank, and the tokens."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(
            f"A trace takes at most {_LONGEST_TEXT:,} characters, and this text has {len(text):,}. "
            "Give the part of it that matters."
        )
    ids = tok.encode(text, add_special_tokens=add_special_tokens, special=special)
    engine, spec, model = engine_of(tok), tok.spec, tok.spec.model
    # Unless special tokens are parsed, their names are plain text to every step and to the model.
    excluded: frozenset[int] = frozenset() if special == "parse" else engine.special_ids
    spec = replace(spec, added_tokens=tuple(t for t in spec.added_tokens if t.id not in excluded))
    stages = list(stage_by_stage(spec, text))
    steps = [{"step": name, "pieces": [piece for piece, _ in left]} for name, left in stages]
    left = stages[-1][1] if stages else [(text, None)]
    tokens = [_token(tok, id) for id in ids]
    pieces, not_replayed = [], []
    match model:
        case s.BPE():
            extras = {
                "deletions": model.deletions,
                "supermerges": model.supermerges,
                "residues": model.residues,
            }
            not_replayed = [name for name, present in extras.items() if present]
            tracer = MergeTracer(model, excluded)
            pieces = [
                tracer.trace(piece)
                if id is None
                else MergedPiece(piece, True, [], [engine.id_to_token(id) or piece])
                for piece, id in ([] if model.deletions else left)  # They reorder the merges.
            ]
        case s.Unigram(scores=scores):
            # An added token may lie beyond the model's own, and then has no score.
            tokens = [
                t | {"score": scores[t["id"]]} if t["id"] < len(scores) else t for t in tokens
            ]
        case s.WordPiece() | s.WordLevel():
            pass  # The steps and the tokens tell all.
        case _:
            assert_never(model)
    return {
        "text": text,
        "steps": steps,
        "pieces": list(map(asdict, pieces)),
        "untraced": not_replayed,
        "tokens": tokens,
    }
