"""The Chat: one conversation, rendered and encoded.

Its mask costs further renderings and may not exist, so it is worked out on first use. The outcome
is kept even if it is an error, so that a Chat pickles without its template and tokenizer.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError
from tokenry.spans import IGNORE

if TYPE_CHECKING:
    from tokenry.chat.replies.parser import Parser
    from tokenry.chat.turns.rollout import Rollout
    from tokenry.decoding.ids import Ids

Mask = NDArray[np.bool_]

NOTHING_TO_LEARN = (
    "The conversation has no reply to learn, so there is no assistant mask. A reply is a message "
    'whose role is "assistant", and it is learned unless its weight is 0.'
)


class Omission(NamedTuple):
    """Something that was given, and that the template left out.

    `message` is its message's place among those given, or None for tools and documents. `part` is
    "content", "reasoning", "tool call", "tool", "document" or a part's type, such as "image".
    """

    message: int | None
    part: str
    text: str


class Chat:
    """A conversation as the model reads it. `len(chat)` is its number of tokens.

    `text` is what the template wrote, and `dropped` has the places, among the messages given, of
    those that `max_tokens` removed. `omitted` lists what the template left out: parts of the
    model's earlier replies, and anything else only with `allow_loss`.
    """

    def __init__(
        self,
        text: str,
        ids: NDArray[np.uint32],
        dropped: tuple[int, ...],
        mask: Callable[[], Mask] | Mask | InputError,
        omitted: tuple[Omission, ...] = (),
        rollout: "Rollout | None" = None,
    ) -> None:
        self._rollout = rollout  # Only a prompt that waits for a reply has one.
        self.text = text
        self.dropped = dropped
        self.omitted = omitted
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
        flags: list[int] = self._some_learned().view(np.uint8).tolist()
        return flags

    @cached_property
    def labels(self) -> list[int]:
        """The IDs, with -100 wherever the mask is 0. Trainers take them as they are."""
        labels: list[int] = np.where(self._some_learned(), self._ids, np.int64(IGNORE)).tolist()
        return labels

    def extend(self, sampled_ids: "Ids", new_messages: Iterable[Any] = ()) -> "Chat":
        """This prompt, the IDs that the model sampled, the new messages, and the next prompt.

        No ID is changed. A reply that was cut off is closed, and the mask has exactly the sampled
        tokens of every turn. With no new messages the result ends after the reply, to train on.
        """
        return self._waiting().extend(self, sampled_ids, new_messages)

    def parse(self, sampled_ids: "Ids") -> dict[str, Any]:
        """The message in a reply to this prompt, with "reasoning_content" and "tool_calls" or None.

        Arguments have the types of the tool's schema. What cannot be read stays in "content", and
        "malformed" then says why.
        """
        parser = self.parser()
        parser.push(sampled_ids)
        parser.flush()
        return parser.message

    def parser(self) -> "Parser":
        """A parser that gives what `parse` does, piece by piece, while the IDs are sampled."""
        return self._waiting().parser(self)

    def _waiting(self) -> "Rollout":
        if self._rollout is None:
            raise InputError(
                "This Chat is no prompt that waits for a reply, or it has been pickled and has no "
                "tokenizer. Make one with tok.chat(messages, add_generation_prompt=True)."
            )
        return self._rollout

    def _some_learned(self) -> Mask:
        """The mask, which is not all false."""
        if not (mask := self._learned()).any():
            raise InputError(NOTHING_TO_LEARN)
        return mask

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
        return Chat, (self.text, self._ids, self.dropped, self._mask_or_error(), self.omitted)
