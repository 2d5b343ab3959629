"""Pads rows of different lengths into rectangles.

Padding is known by position alone, never by ID, so a real token may share the padding token's ID.
That matters because many models have no padding token, and pad with the one that ends a text.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tokenry.base.checks import check_choice, whole_number
from tokenry.base.errors import InputError
from tokenry.base.extras import require
from tokenry.engine import Engine

MAX_CELLS = 1 << 28
"""The most tokens in one batch, padding included. An array of them takes 2 GiB."""

Tensors = Literal["np", "pt"]


def check_size(cells: float) -> None:
    """Refuse a batch of so many cells that a mistaken option is likelier than a need."""
    if cells > MAX_CELLS:
        raise InputError(
            f"This batch would hold {cells:,.0f} tokens, past the limit of {MAX_CELLS:,}. "
            "Pass fewer texts in each call, or a smaller max_length or stride."
        )


def _padding_id(engine: Engine, pad_token: int | str | None) -> int:
    """The ID to pad with: the caller's token or ID, or else the tokenizer's own."""
    if isinstance(pad_token, str):
        if (found := engine.token_to_id(pad_token)) is None:
            raise InputError(
                f"pad_token={pad_token!r} is not a token of {engine.name}. Name one that is, or "
                f"add it: tokenry.add_tokens(tok, [{pad_token!r}], special=True).tokenizer"
            )
        return found
    if pad_token is not None:
        if (given := whole_number("pad_token", pad_token, least=0)) >= engine.vocab_size:
            raise InputError(
                f"pad_token={given} is not an ID of {engine.name}, whose highest is "
                f"{engine.vocab_size - 1}."
            )
        return given
    if "pad" not in engine.roles:
        reuse = "tok.eos_id" if "eos" in engine.roles else "0"
        raise InputError(
            f"{engine.name} has no padding token. Pad with a token that it has: pass "
            f"pad_token={reuse} (any ID or token will do, as masks and labels go by position). "
            "Or add one with tokenry.add_tokens(tok, ['[PAD]'], special=True), resize the model's "
            "embeddings, and pass pad_token='[PAD]'."
        )
    return engine.roles["pad"]


@dataclass(frozen=True)
class Padding:
    """How to pad: with `id`, to `length` or else the longest row, rounded up to `multiple`."""

    id: int
    side: str = "right"
    length: int | None = None
    multiple: int | None = None

    @classmethod
    def of(
        cls,
        engine: Engine,
        *,
        pad_token: int | str | None = None,
        padding_side: str | None = None,
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> "Padding":
        """A caller's options, checked, with the tokenizer's own settings for those left out."""
        side = engine.padding_side if padding_side is None else padding_side
        check_choice("padding_side", side, ("right", "left"))
        if pad_to_multiple_of is not None:
            pad_to_multiple_of = whole_number("pad_to_multiple_of", pad_to_multiple_of, least=1)
        return cls(_padding_id(engine, pad_token), side, length, pad_to_multiple_of)

    def width(self, lengths: NDArray[np.int64], *, ragged: bool = False) -> int:
        """The length that these rows are padded to. Only if `ragged` may a row be longer."""
        longest = int(lengths.max(initial=0))
        width = longest if self.length is None else self.length
        width += -width % (self.multiple or 1)
        if longest > width and not ragged:
            raise InputError(
                f"Row {lengths.argmax()} has {longest} tokens, more than the {width} that rows are "
                "padded to. Truncate it, or pad to the longest row."
            )
        check_size(max(len(lengths), 1) * width)
        return width

    def mask(self, lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For rows of these lengths, the cells that hold a real token."""
        width = self.width(lengths)
        # Number the columns from the side where the text is, so that real tokens come first.
        ends = (width - 1, -1, -1) if self.side == "left" else (0, width, 1)
        columns = np.arange(*ends, dtype=np.int32)
        return columns < lengths.astype(np.int32)[:, None]


def spread(values: NDArray[Any], mask: NDArray[np.bool_], fill: int) -> NDArray[np.int64]:
    """Put `values`, in order, into the true cells of `mask`, and `fill` into the others."""
    cells = np.empty(mask.shape, dtype=np.int64)
    cells.fill(fill)
    cells[mask] = values
    return cells


def as_tensor(array: NDArray[Any]) -> Any:
    """A PyTorch tensor that shares the array's memory."""
    return require("torch", extra="torch", purpose='return_tensors="pt"').from_numpy(array)
