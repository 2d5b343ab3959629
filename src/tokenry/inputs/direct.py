"""A short cut for calls on texts that are not pairs and need no truncation.

The engine's rows, with the template's tokens in them, are then the result, so no Grid is built. On
short texts a Grid costs several times what encoding does. The result is always what the Grid would
give.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.engine import Rows
from tokenry.inputs.call import Call, Cells
from tokenry.inputs.encoding import Encoding
from tokenry.inputs.padding import spread

# What the short cut can give beside `input_ids`.
_KEYS = frozenset({"token_type_ids", "attention_mask"})


def arrays(call: Call, keys: Collection[str]) -> dict[str, NDArray[Any]] | None:
    """`input_ids` and the arrays named in `keys`, as rectangles; None if a Grid is needed."""
    texts, cut, pad = call.texts[0].items, call.truncation, call.padding
    if not (_KEYS.issuperset(keys) and (len(texts) == 1 or (pad and texts))):
        return None
    limit = cut.max_length if cut else pad.length if pad else None
    try:  # Only a guess, which spares long texts from being encoded twice.
        if limit is not None and max(map(len, texts)) > 2 * limit:
            return None
    except TypeError:  # Something is no text. The general path says which.
        return None
    if (rows := _rows(call, with_offsets=False)) is None:
        return None
    lengths = rows.bounds[1:] - rows.bounds[:-1]
    if limit is not None and lengths.max() > limit:
        return None
    if pad:
        mask = pad.mask(lengths)
        found = {"input_ids": spread(rows.ids, mask, pad.id)}
    else:
        mask = np.ones((1, len(rows.ids)), dtype=np.bool_)
        found = {"input_ids": rows.ids.astype(np.int64)[None]}
    if "token_type_ids" in keys:
        found["token_type_ids"] = np.zeros(mask.shape, dtype=np.int64)
    if "attention_mask" in keys:
        found["attention_mask"] = mask.astype(np.int64)
    return found


def encoding(call: Call) -> Encoding:
    """The Encoding of a call on one text or pair, with neither truncation nor padding."""
    if (rows := _rows(call, with_offsets=True)) is None:
        return call.encoding(0)
    assert rows.offsets is not None and rows.words is not None
    kinds = np.minimum(rows.words, 0)  # An inserted token's word is -1, and so is its kind.
    type_ids = np.zeros(len(kinds), dtype=np.int64)
    return call.encoding_of(Cells(rows.ids, rows.offsets, rows.words, kinds, type_ids), 0)


def _rows(call: Call, *, with_offsets: bool) -> Rows | None:
    """The engine's rows; None for pairs, split text, or a template that gives type IDs."""
    if len(call.texts) > 1 or call.texts[0].word_bounds is not None:
        return None
    if any(slot.type_id for slot in call.engine.template.single):
        return None
    return call.engine.rows(
        call.texts[0].items,
        add_special_tokens=call.add_special_tokens,
        special=call.special,
        offsets=call.unit if with_offsets else None,
        words=with_offsets,
        threads=call.threads,
    )
