"""The options for rows that hold a conversation, and its layout by the chat template."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tokenry.base.errors import warn
from tokenry.cli.options import Specials
from tokenry.corpus import Batch, Conversation, Reader

if TYPE_CHECKING:
    from tokenry.chat.result import Chat
    from tokenry.tokenizer import Tokenizer


@dataclass(frozen=True)
class Chats:
    template: Annotated[
        str | None,
        Option(metavar="NAME", help="For conversations: a chat template's name, or its file."),
    ] = None
    generation_prompt: Annotated[
        bool,
        Option("--generation-prompt", help="End each conversation with the opening of a reply."),
    ] = False

    def lay_out(self, tok: "Tokenizer", conversation: Conversation, specials: Specials) -> "Chat":
        return tok.chat(
            conversation.messages,
            tools=conversation.tools,
            add_generation_prompt=self.generation_prompt,
            template=self._template,
            special=specials.special,
        )

    def warn_if_unused(self, conversations: Iterable[Conversation | None]) -> None:
        if (self.template or self.generation_prompt) and not any(conversations):
            warn(
                "--template and --generation-prompt are for conversations, and this input is read "
                "as plain text. If it holds messages, use --input-format json."
            )

    def ids_in(
        self, tok: "Tokenizer", batch: Batch, specials: Specials
    ) -> Iterator[tuple[int, list[int]]]:
        """The index and IDs of each of the batch's conversations."""
        if any(batch.conversations):
            for index, conversation in enumerate(batch.conversations):
                if conversation:
                    yield index, list(self.lay_out(tok, conversation, specials).ids)

    @cached_property
    def _template(self) -> str | None:
        if self.template is None or not os.path.isfile(self.template):
            return self.template
        [document] = Reader(Path(self.template), format="text")
        return document.text
