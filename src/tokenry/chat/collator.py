"""Pads encoded conversations into a batch for training.

    input_ids         [   5,    6,  7,  2,    0]
    attention_mask    [   1,    1,  1,  1,    0]
    labels            [-100, -100,  7,  2, -100]

A token's label is its own ID if it is part of a reply, and otherwise -100. The model shifts the
labels itself. Rows may come from a stored data set, so all in them is checked.

Where examples share a row, the batch has no attention mask, which would let one attend to another.
It has what attention kernels take in its place, under the names that transformers gives them:

    position_ids      [0, 1, 2, 0, 1]
    cu_seq_lens_q     [0, 3, 5]
    max_length_q      3
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.checks import check_choice
from tokenry.base.errors import InputError, InputTypeError, warn
from tokenry.chat.result import Chat, Mask
from tokenry.engine import engine_of
from tokenry.inputs.padding import Padding, Tensors, as_tensor, spread
from tokenry.spans import IGNORE

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

# Where a row may have its mask. The second is transformers' name.
_MASK_KEYS = ("assistant_mask", "assistant_masks", "labels")


class ChatBatch(dict[str, Any]):
    """A model's keyword arguments, with a report that is not among them.

    `unlearned` lists the rows that have nothing to learn. For each row, `dropped` has the messages
    that it goes without, and `conversations` the number of the conversation that it came from.
    """

    conversations: tuple[int, ...] = ()
    unlearned: tuple[int, ...] = ()
    dropped: tuple[tuple[int, ...], ...] = ()


class ChatCollator:
    """Turns rows encoded earlier into padded `input_ids`, `attention_mask` and `labels`.

    A row is a Chat, or a mapping with `input_ids` and either `assistant_mask` or `labels`. With
    `padding_free` all are joined into one. Then, and for rows that have `position_ids` as a pack's
    windows do, the batch keeps attention within each example. The collator keeps no tokenizer, so
    it costs nothing to send to a loader's workers.
    """

    def __init__(
        self,
        tokenizer: "Tokenizer",
        *,
        pad_token: int | str | None = None,
        padding_side: Literal["left", "right"] | None = None,
        pad_to_multiple_of: int | None = None,
        return_tensors: Tensors = "np",
        padding_free: bool = False,
    ) -> None:
        check_choice("return_tensors", return_tensors, ("np", "pt"))
        self._tensors, self._padding_free = return_tensors, padding_free
        # Joined rows need no padding token, unless their length is to be rounded up.
        self._padding = Padding.of(
            engine_of(tokenizer),
            pad_token=0 if padding_free and not pad_to_multiple_of else pad_token,
            padding_side=padding_side,
            pad_to_multiple_of=pad_to_multiple_of,
        )

    def __call__(self, rows: Iterable[Chat | Mapping[str, Any]]) -> ChatBatch:
        if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
            raise InputTypeError(f"The collator takes a list of rows, not {type(rows).__name__}.")
        return self._collate(list(rows), warns=True)

    def _collate(self, rows: Sequence[Chat | Mapping[str, Any]], *, warns: bool) -> ChatBatch:
        """The batch of these rows. If `warns`, a row with nothing to learn draws a warning."""
        read = [_read(row, number) for number, row in enumerate(rows)]
        # The empty arrays give a batch of no rows its types.
        ids = np.concatenate([np.empty(0, np.int64), *(row.ids for row in read)])
        learned = np.concatenate([np.empty(0, np.bool_), *(row.learned for row in read)])
        lengths = np.array([len(row.ids) for row in read], dtype=np.int64)
        real = self._padding.mask(lengths.sum(keepdims=True) if self._padding_free else lengths)
        batch = ChatBatch(
            input_ids=spread(ids, real, self._padding.id),
            attention_mask=real.astype(np.int64),
            labels=spread(np.where(learned, ids, IGNORE), real, IGNORE),
        )
        if self._padding_free or any(row.starts is not None for row in read):
            _keep_apart(batch, read)
        if self._tensors == "pt":
            batch.update({k: as_tensor(v) for k, v in batch.items() if isinstance(v, np.ndarray)})
        batch.dropped = tuple(row.dropped if isinstance(row, Chat) else () for row in rows)
        # No loss falls on a row's first token, as nothing comes before it.
        batch.unlearned = tuple(i for i, row in enumerate(read) if not row.learned[1:].any())
        if batch.unlearned and warns:
            more = ", ..." if len(batch.unlearned) > 10 else ""
            shown = ", ".join(map(str, batch.unlearned[:10])) + more
            warn(
                f"Nothing to learn in {len(batch.unlearned)} of {len(rows)} rows (row {shown}): "
                f"they have no reply, so all their labels are {IGNORE}. Leave them out."
            )
        return batch


class _Row(NamedTuple):
    """A row's IDs without padding, which of them are learned, and which start an example."""

    ids: NDArray[np.int64]
    learned: Mask
    starts: Mask | None = None  # None for a row that is one example.


def _keep_apart(batch: ChatBatch, rows: Sequence[_Row]) -> None:
    """Put into a batch, in place of its attention mask, where each of its examples starts."""
    real = batch.pop("attention_mask").astype(np.bool_)
    own = [np.arange(len(row.ids)) == 0 if row.starts is None else row.starts for row in rows]
    starts = spread(np.concatenate([np.empty(0, np.int64), *own]), real, 0).astype(np.bool_)
    # Padding is a sequence of its own, and none runs on from one row to the next.
    starts[:, :1] = True
    starts[:, 1:] |= real[:, 1:] != real[:, :-1]
    edges = np.append(np.flatnonzero(starts), starts.size)
    lengths = np.diff(edges)
    positions = np.arange(starts.size) - np.repeat(edges[:-1], lengths)
    batch["labels"][starts] = IGNORE
    batch["position_ids"] = positions.reshape(starts.shape)
    batch["cu_seq_lens_q"], batch["cu_seq_lens_k"] = edges.astype(np.int32), edges.astype(np.int32)
    batch["max_length_q"] = batch["max_length_k"] = int(lengths.max(initial=0))
    # With a cache, transformers' models pass over the position IDs and attend across examples.
    batch["use_cache"] = False


def _read(row: Chat | Mapping[str, Any], number: int) -> _Row:
    """Row `number`, checked."""
    if isinstance(row, Chat):
        return _Row(row._ids.astype(np.int64), row._learned())
    keys = list(row) if isinstance(row, Mapping) else []
    key = next((key for key in _MASK_KEYS if key in keys), None)
    if key is None or "input_ids" not in keys:
        has = f"has the keys {keys}" if keys else f"is of type {type(row).__name__}"
        raise InputError(
            f'Row {number} {has}. A row is a Chat, or has "input_ids" and "assistant_mask". '
            "If a Trainer has removed the mask's column, set remove_unused_columns=False."
        )
    ids = _numbers(row, "input_ids", number)
    if (ids < 0).any():
        raise InputError(f"Row {number} has the negative ID {ids.min()} in its input_ids.")
    flags = _numbers(row, key, number, len(ids))
    mask = flags != (IGNORE if key == "labels" else 0)
    if (flags != (ids if key == "labels" else 1))[mask].any():
        allowed = f"its own ID or {IGNORE}" if key == "labels" else "0 or 1"
        raise InputError(f"Row {number} must have {allowed} for each token in its {key}.")
    starts = None
    if "position_ids" in keys:
        starts = np.diff(_numbers(row, "position_ids", number, len(ids)), prepend=-2) != 1
    if "attention_mask" in keys:  # The row may have been padded before.
        real = _numbers(row, "attention_mask", number, len(ids)) != 0
        return _Row(ids[real], mask[real], None if starts is None else starts[real])
    return _Row(ids, mask, starts)


def _numbers(
    row: Mapping[str, Any], key: str, number: int, length: int | None = None
) -> NDArray[np.int64]:
    """A row's value as a flat array of integers, checked to have `length` if that is given."""
    try:
        values = np.asarray(row[key])
    except ValueError:
        # Nested lists of different lengths. The next check refuses this too.
        values = np.asarray(None)
    if values.ndim != 1 or (values.size and values.dtype.kind not in "biu"):
        raise InputTypeError(f"The {key} of row {number} must be a flat list of whole numbers.")
    if length is not None and len(values) != length:
        raise InputError(
            f"Row {number} has {length} input_ids but {len(values)} values in its {key}."
        )
    return values.astype(np.int64)
