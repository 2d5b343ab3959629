"""What every edit needs of a Spec: to read its vocabulary, to grow it and to renumber it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.base.errors import InputError, InputTypeError
from tokenry.engine import Rows, engine_of
from tokenry.spec import byte_token_ids
from tokenry.tokenizer import Tokenizer

Ids = NDArray[np.int64]


def spec_of(tokenizer: Tokenizer) -> s.Spec:
    if not isinstance(tokenizer, Tokenizer):
        raise InputTypeError(
            f"An edit takes a Tokenizer from tokenry.load(...), not {type(tokenizer).__name__}."
        )
    return tokenizer.spec


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise InputTypeError(f"{name} must be an integer, not {type(value).__name__}.")
    if not least <= value <= s.MAX_ID:
        raise InputError(f"{name} must be from {least} to {s.MAX_ID:,}, not {value}.")
    return int(value)


def has_own_encoder(model: s.Model) -> bool:
    """Whether more than its merges decides what a BPE model gives."""
    return isinstance(model, s.BPE) and bool(model.residues or model.deletions or model.supermerges)


def refuse_unless_subword(tokenizer: Tokenizer, verb: str) -> None:
    model, name = spec_of(tokenizer).model, engine_of(tokenizer).name
    if isinstance(model, s.WordLevel):
        raise InputError(f"Cannot {verb} {name}: it has whole words only. Train a new one.")
    if isinstance(model, s.BPE) and model.residues:
        raise InputError(
            f"Cannot {verb} {name}: its residues are removed. Edit the original, and remove "
            "residues last."
        )
    if has_own_encoder(model):
        raise InputError(
            f"Cannot {verb} {name}: it has supermerges or deletions, whose order an edit would "
            "break. Train a new one."
        )


def lists(rows: Rows) -> list[list[int]]:
    ids, bounds = rows.ids.tolist(), rows.bounds.tolist()
    return [ids[start:stop] for start, stop in pairwise(bounds)]


def appended(
    model: s.Model, first_id: int, tokens: Sequence[str], scores: Sequence[float] | None = None
) -> s.Model:
    """`model` with `tokens` from `first_id` on. Their score, if it has scores, is the lowest."""
    if first_id + len(tokens) > s.MAX_ID + 1:
        raise InputError(f"A vocabulary may have {s.MAX_ID + 1:,} tokens. Add fewer.")
    if not tokens:
        return model
    gap = first_id - len(model.tokens)
    changes: dict[str, Any] = {"tokens": (*model.tokens[:first_id], *[None] * gap, *tokens)}
    if (old := model.scores) is not None:
        lowest = min(old)
        new = [lowest] * len(tokens) if scores is None else scores
        changes["scores"] = (*old[:first_id], *[lowest] * gap, *new)
    return replace(model, **changes)


def renumbered(spec: s.Spec, id_map: Ids) -> s.Spec:
    """`spec` without the tokens that `id_map` takes to -1. The map keeps the order of the rest."""
    new: list[int] = id_map.tolist()
    return replace(
        spec,
        model=renumbered_model(spec.model, id_map),
        added_tokens=tuple(replace(token, id=new[token.id]) for token in spec.added_tokens),
        template=spec.template.renumbered(new),
        roles={role: new[id] for role, id in spec.roles.items()},
        stop_ids=tuple(new[id] for id in spec.stop_ids),
    )


def renumbered_model(model: s.Model, id_map: Ids) -> s.Model:
    kept = np.flatnonzero(id_map[: len(model.tokens)] >= 0).tolist()
    changes: dict[str, Any] = {"tokens": tuple(model.tokens[id] for id in kept)}
    if model.unk_id is not None:
        changes["unk_id"] = int(id_map[model.unk_id])
    for name in ("hidden", "frozen", "unused"):
        if ids := getattr(model, name, None):
            changes[name] = frozenset(id_map[list(ids)].tolist()) - {-1}
    if (scores := model.scores) is not None:
        changes["scores"] = tuple(scores[id] for id in kept)
    if isinstance(model, s.BPE) and model.merges is not None:
        left, cut = set(changes["tokens"]), len(model.prefix)
        changes["merges"] = tuple(
            (a, b) for a, b in model.merges if a + b[cut:] in left and a in left and b in left
        )
    return replace(model, **changes)


def named_ids(spec: s.Spec) -> set[int]:
    """The IDs with a status of their own, which no edit removes."""
    model, template = spec.model, spec.template
    inserted = [slot.content for slot in (*template.single, *template.pair)]
    return {
        *(token.id for token in spec.added_tokens),
        *(id for ids in inserted if not isinstance(ids, str) for id in ids),
        *spec.roles.values(),
        *spec.stop_ids,
        *model.hidden,
        *model.frozen,
        *(() if model.unk_id is None else (model.unk_id,)),
        *byte_token_ids(model),
    }
