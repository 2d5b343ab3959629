"""What every edit needs of a Spec: to read its vocabulary, to grow it and to renumber it.

An ID is named in many places: the model, the added tokens, the template, the roles and the stop
IDs. `named_ids` and `renumbered` know them all, so that no edit leaves one pointing at the wrong
token. An ID map gives each old ID's new one, with -1 for a token that goes:

    tokens a, b, c, d    id_map [0, -1, 1, 2]    new tokens a, c, d
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.base.errors import InputError
from tokenry.engine import Engine, Rows

Ids = NDArray[np.int64]


def token_ids(model: s.Model) -> dict[str, int]:
    """The ID of each of the model's tokens. If a token repeats, the last ID wins."""
    return {token: id for id, token in enumerate(model.tokens) if token is not None}


def merged(model: s.Model, left: str, right: str) -> str:
    """The token that two neighbours make. With the prefix "##", "hu" and "##g" make "hug"."""
    return left + right[len(model.prefix) :]


def refuse_unless_subword(engine: Engine, verb: str) -> None:
    """Refuse a tokenizer whose vocabulary cannot be extended or pruned, as `verb` says."""
    match model := engine.spec.model:
        case s.WordLevel():
            reason = "it has whole words only. Train a new one."
        case s.BPE() if model.residues:
            reason = "its residues are removed. Edit the original, and remove residues last."
        case s.BPE() | s.Unigram() if model.unlisted:
            reason = "some of its pieces have no ID. Use add_tokens, or train a new one."
        case s.BPE() if not model.is_plain:
            reason = (
                "it has supermerges or deletions, whose order an edit would break. Train a new one."
            )
        case s.BPE() | s.WordPiece() | s.Unigram():
            return
        case _:
            assert_never(model)
    raise InputError(f"Cannot {verb} {engine.name}: {reason}")


def lists(rows: Rows) -> list[list[int]]:
    """The IDs of each row, as a list."""
    ids, bounds = rows.ids.tolist(), rows.bounds.tolist()
    return [ids[start:stop] for start, stop in pairwise(bounds)]


def appended(
    model: s.Model, first_id: int, tokens: Sequence[str], scores: Sequence[float] | None = None
) -> s.Model:
    """`model` with `tokens` from `first_id` on. Without `scores`, they get its lowest, if it has
    any.
    """
    if first_id + len(tokens) > s.MAX_ID + 1:
        raise InputError(f"A vocabulary may have {s.MAX_ID + 1:,} tokens. Add fewer.")
    if not tokens:
        return model
    # Added tokens may have IDs past the model's last, for which it has no entries.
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
    """The same for a model alone. A merge stays only if its parts and its result all do."""

    def moved(ids: frozenset[int]) -> frozenset[int]:
        return frozenset(id_map[list(ids)].tolist()) - {-1}

    kept = np.flatnonzero(id_map[: len(model.tokens)] >= 0).tolist()
    changes: dict[str, Any] = {
        "tokens": tuple(model.tokens[id] for id in kept),
        "unk_id": None if model.unk_id is None else int(id_map[model.unk_id]),
        "hidden": moved(model.hidden),
        "frozen": moved(model.frozen),
    }
    if (scores := model.scores) is not None:
        changes["scores"] = tuple(scores[id] for id in kept)
    match model:
        case s.BPE():
            left, cut = set(changes["tokens"]), len(model.prefix)
            merges = model.merges and tuple(
                (a, b) for a, b in model.merges if a + b[cut:] in left and a in left and b in left
            )
            return replace(model, **changes, merges=merges, unused=moved(model.unused))
        case s.WordPiece() | s.WordLevel() | s.Unigram():
            return replace(model, **changes)
        case _:
            assert_never(model)


def named_ids(spec: s.Spec) -> set[int]:
    """The IDs with a status of their own, which no edit removes."""
    model = spec.model
    return {
        *(token.id for token in spec.added_tokens),
        *spec.template.ids,
        *spec.roles.values(),
        *spec.stop_ids,
        *model.hidden,
        *model.frozen,
        *(() if model.unk_id is None else (model.unk_id,)),
        *s.byte_token_ids(model),
    }
