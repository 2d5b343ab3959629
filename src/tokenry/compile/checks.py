"""Refuses a Spec that contradicts itself, before any table is built from it."""

import numpy as np

from tokenry import spec as s
from tokenry.base.errors import FormatError

MOST_STEPS = 200


def check(spec: s.Spec) -> None:
    model, size = spec.model, len(spec.model.tokens)
    if size > s.MAX_ID + 1:
        raise FormatError(f"the vocabulary has {size:,} entries; the limit is {s.MAX_ID + 1:,}.")
    if len(spec.normalizers) + len(spec.pre_tokenizers) > MOST_STEPS:
        raise FormatError(f"it has more than {MOST_STEPS} normalizers and pre-tokenizers.")
    named = {"unk_id": () if model.unk_id is None else (model.unk_id,), "frozen": model.frozen}
    named |= {field: getattr(model, field, ()) for field in ("unused", "residues")}
    for field, ids in named.items():
        for id in ids:
            if not 0 <= id < size or model.tokens[id] is None:
                raise FormatError(f"the model's {field} names ID {id}, which it does not have.")
    scores = model.scores
    if scores is not None and (len(scores) != size or np.isnan(scores).any()):
        raise FormatError(f"the model needs one numeric score for each of its {size:,} tokens.")
    inserted = [
        id
        for slot in (*spec.template.single, *spec.template.pair)
        if not isinstance(slot.content, str)
        for id in slot.content
    ]
    for id in (*(token.id for token in spec.added_tokens), *inserted, *spec.roles.values()):
        if not 0 <= id <= s.MAX_ID:
            raise FormatError(f"the ID {id:,} is outside the range of 0 to {s.MAX_ID:,}.")
    if [slot.content for slot in spec.template.single if isinstance(slot.content, str)] != ["A"]:
        raise FormatError("the template for a single text must hold that text exactly once.")
