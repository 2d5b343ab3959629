"""Refuses a Spec that contradicts itself, before any table is built from it.

The messages start in lower case, because the Engine puts the tokenizer's name before them.
"""

from collections.abc import Iterable

import numpy as np

from tokenry import spec as s
from tokenry.base.errors import FormatError

MOST_STEPS = 200  # The kernel runs steps depth first, so their number bounds its stack.


def check(spec: s.Spec) -> None:
    """Raise a FormatError for the first fault. Merges are checked as their tables are built."""
    model, size = spec.model, len(spec.model.tokens)
    if size > s.MAX_ID + 1:
        raise FormatError(f"the vocabulary has {size:,} entries; the limit is {s.MAX_ID + 1:,}.")
    if len(spec.steps) > MOST_STEPS:
        raise FormatError(f"it has more than {MOST_STEPS} normalizers and pre-tokenizers.")
    _check_ids(model, "unk_id", () if model.unk_id is None else (model.unk_id,))
    _check_ids(model, "frozen", model.frozen)
    if isinstance(model, s.BPE):
        _check_ids(model, "unused", model.unused)
        _check_ids(model, "residues", model.residues)
    if model.scores is not None and (len(model.scores) != size or np.isnan(model.scores).any()):
        raise FormatError(f"the model needs one numeric score for each of its {size:,} tokens.")
    for id in (*(t.id for t in spec.added_tokens), *spec.template.ids, *spec.roles.values()):
        if not 0 <= id <= s.MAX_ID:
            raise FormatError(f"the ID {id:,} is outside the range of 0 to {s.MAX_ID:,}.")
    if [slot.content for slot in spec.template.single if isinstance(slot.content, str)] != ["A"]:
        raise FormatError("the template for a single text must hold that text exactly once.")


def _check_ids(model: s.Model, field: str, ids: Iterable[int]) -> None:
    for id in ids:
        if not 0 <= id < len(model.tokens) or model.tokens[id] is None:
            raise FormatError(f"the model's {field} names ID {id}, which it does not have.")


def missing_token(model: s.BPE, index: int, *, is_supermerge: bool = False) -> FormatError:
    """The error for the merge at `index`, whose parts or result the vocabulary lacks."""
    kind = "supermerge" if is_supermerge else "merge"
    left, right = (model.supermerges if is_supermerge else model.merges or ())[index]
    needed = (left, right, left + right[len(model.prefix) :])
    missing = next((token for token in needed if token not in model.tokens), right)
    return FormatError(
        f"{kind} {index} ({left!r} + {right!r}) needs the token {missing!r}, which is not in "
        f"the vocabulary. Add the token or remove the {kind}."
    )
