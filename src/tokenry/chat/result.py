"""The Chat: one conversation, rendered and encoded.

Its mask costs further renderings and may not exist, so it is worked out on first use. The outcome
is kept even if it is an error, so that a Chat pickles without its template and tokenizer.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError

Mask = NDArray[np.bool_]


class Chat:
    """A conversation as the model reads it. `len(chat)` is its number of tokens.

    `text` is what the template wrote, and `dropped` has the places, among the messages given, of
    those that `max_tokens` removed.
    """

    def __init__(
        self,
        text: str,
        ids: NDArray[np.uint32],
        dropped: tuple[int, ...],
        mask: Callable[[], Mask] | Mask | InputError,
    ) -> None:
        self.text = text
        self.dropped = dropped
        self._ids = ids
        self._mask = mask  # Worked out on first use, as a prompt for generation needs none.

    @cached_property
    def ids(self) -> list[int]:
        ids: list[int] = self._ids.tolist()
        return ids

    @cached_property
    def assistant_mask(self) -> list[int]:
        """1 for each token of a reply, its tool calls and its end of turn, and 0 for the rest.

        It is never all zeros: reading it raises if no reply can be found.
        """
        mask = self._learned()
        if not mask.any():
            raise InputError(
                "The conversation has no reply, or none that yields a token, so there is no "
                'assistant mask. A reply is a message whose role is "assistant".'
            )
        flags: list[int] = mask.astype(np.uint8).tolist()
        return flags

    def _learned(self) -> Mask:
        """The mask, which is all false if there is no reply. It raises if the template has none."""
        if isinstance(mask := self._mask_or_error(), InputError):
            raise InputError(*mask.args)
        return mask

    def _mask_or_error(self) -> Mask | InputError:
        """The mask, or else the error that finding it gave, without the traceback's frames."""
        if callable(mask := self._mask):
            try:
                mask = mask()
            except InputError as error:
                mask = InputError(*error.args)
            self._mask = mask
        return mask

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"Chat(tokens={len(self)}, dropped={self.dropped})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Chat, (self.text, self._ids, self.dropped, self._mask_or_error())
