"""The Tokenizer's methods for conversations. Jinja is imported on first use."""

from collections.abc import Iterable
from typing import Any, Literal

from tokenry.base.errors import TokenryError
from tokenry.chat.collator import ChatBatch, ChatCollator
from tokenry.chat.result import Chat
from tokenry.engine import Engine, Special
from tokenry.inputs.padding import Tensors


class ChatMethods:
    _engine: Engine

    def chat(
        self,
        messages: Iterable[Any],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Any] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        max_tokens: int | None = None,
        special: Special = "text",
        **variables: Any,
    ) -> Chat:
        """Lay out a conversation with the model's chat template, and encode it.

        `template` is a template's name or source, and other keywords are its variables. Control
        tokens inside messages, tools and documents stay text unless `special` is "parse" or
        "error". `max_tokens` drops the oldest turns until the result fits.
        """
        from tokenry.chat.request import Request
        from tokenry.chat.template import Layout

        layout = Layout(self._engine, template, tools, documents, variables)
        request = Request(
            layout, add_generation_prompt, continue_final_message, max_tokens, special
        )
        return request.chat(messages)

    def chat_batch(
        self,
        conversations: Iterable[Iterable[Any]],
        *,
        tools: Iterable[Any] | None = None,
        documents: Iterable[Any] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        template: str | None = None,
        max_tokens: int | None = None,
        special: Special = "text",
        labels: bool = True,
        pad_token: int | str | None = None,
        padding_side: Literal["left", "right"] | None = None,
        pad_to_multiple_of: int | None = None,
        return_tensors: Tensors = "np",
        **variables: Any,
    ) -> ChatBatch:
        """Encode conversations as `chat` does, into padded `input_ids`, `attention_mask`, `labels`.

        Only replies have labels. Rows with none are listed in the result's `unlearned`, and draw a
        warning unless they are prompts. `labels=False` leaves the labels out, for generation.
        """
        from tokenry.chat.conversation import listed
        from tokenry.chat.request import Request
        from tokenry.chat.template import Layout

        layout = Layout(self._engine, template, tools, documents, variables)
        request = Request(
            layout, add_generation_prompt, continue_final_message, max_tokens, special
        )
        collator = ChatCollator(
            self,
            pad_token=pad_token,
            padding_side=padding_side,
            pad_to_multiple_of=pad_to_multiple_of,
            return_tensors=return_tensors,
        )
        chats = []
        for row, messages in enumerate(listed("conversations", conversations, "a list of lists")):
            try:
                chats.append(request.chat(messages, mask=labels))
                chats[-1]._learned()
            except TokenryError as error:
                raise type(error)(f"Conversation {row}: {error}") from error.__cause__
        batch = collator._collate(chats, warns=labels and not add_generation_prompt)
        if not labels:
            del batch["labels"]
            batch.unlearned = ()
        return batch
