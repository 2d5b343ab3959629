"""Takes each conversation of a call through the steps: copy, render, encode, fit and mask."""

from typing import TYPE_CHECKING, Any

from tokenry.base.checks import check_choice, whole_number
from tokenry.base.errors import InputError, TokenryError
from tokenry.chat import budget
from tokenry.chat.conversation import Message, listed
from tokenry.chat.copying import CallerData
from tokenry.chat.mask import Replies, token_mask
from tokenry.chat.result import Chat, Mask
from tokenry.chat.sandbox.origins import plain
from tokenry.chat.template import ChatTemplate
from tokenry.engine import Special

if TYPE_CHECKING:
    from tokenry.chat.collator import ChatBatch, ChatCollator


class Request:
    """The checked options of a call of `chat` or `chat_batch`, to apply to conversations."""

    def __init__(
        self,
        template: ChatTemplate,
        add_generation_prompt: bool,
        continue_final_message: bool | str,
        max_tokens: int | None,
        special: Special,
    ) -> None:
        check_choice("special", special, ("text", "parse", "error"))
        if add_generation_prompt and continue_final_message:
            raise InputError(
                "add_generation_prompt starts a new reply, and continue_final_message carries on "
                "the last one. Pass only one of them."
            )
        self._template, self._special = template, special
        self._prompt = add_generation_prompt
        self._open_field = continue_final_message
        self._budget = (
            None if max_tokens is None else whole_number("max_tokens", max_tokens, least=1)
        )

    def chat(self, conversation: Any, *, mask: bool = True) -> Chat:
        """Encode one conversation. Without `mask`, none of its tokens is to be learned."""
        data = CallerData(self._template.data)
        messages = data.messages(conversation)
        self._template.warn_of_unread(messages)
        self._template.fit_arguments(messages, data)

        def without(dropped: range) -> Chat:
            kept = [*messages[: dropped.start], *messages[dropped.stop :]]
            return self._encode(kept, data, tuple(dropped), mask)

        whole = without(range(0))
        return whole if self._budget is None else budget.fit(messages, whole, self._budget, without)

    def batch(self, conversations: Any, collator: "ChatCollator", *, labels: bool) -> "ChatBatch":
        """Encode and pad several conversations. An error says which one it is about."""
        chats = []
        for row, messages in enumerate(listed("conversations", conversations, "a list of lists")):
            try:
                chats.append(self.chat(messages, mask=labels))
                chats[-1]._learned()  # The mask is lazy, and finding it can fail too.
            except TokenryError as error:
                raise type(error)(f"Conversation {row}: {error}") from error.__cause__
        batch = collator._collate(chats, warns=labels and not self._prompt)
        if not labels:
            del batch["labels"]
            batch.unlearned = ()
        return batch

    def _encode(
        self, messages: list[Message], data: CallerData, dropped: tuple[int, ...], mask: bool
    ) -> Chat:
        """The Chat of the copied `messages`, which are what is left without those `dropped`."""
        template = self._template
        if field := self._open_field:
            text = template.render_open(
                messages, data, field if isinstance(field, str) else "content"
            )
        else:
            text = template.render(messages, data, prompt=self._prompt)
        tokens = template.encoder.encode(text, template.source, self._special)

        def find_mask() -> Mask:
            ranges = Replies(template, messages, data, text).ranges() if mask else []
            return token_mask(text, tokens, ranges)

        return Chat(plain(text), tokens.ids, dropped, find_mask)
