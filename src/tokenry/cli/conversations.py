"""The options for rows that hold a conversation, which a chat template turns into tokens."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tokenry.base.errors import warn
from tokenry.cli.options import Specials, read_text
from tokenry.corpus import Conversation
from tokenry.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenry.chat.result import Chat


ChatTemplate = Annotated[
    str | None,
    Option(metavar="NAME", help="For conversations: a chat template's name, or its file."),
]


@dataclass(frozen=True)
class Chats:
    """The options that say how a conversation is rendered."""

    template: ChatTemplate = None
    generation_prompt: Annotated[
        bool,
        Option("--generation-prompt", help="End each conversation with the opening of a reply."),
    ] = False

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """These options as the keywords of `chat` and its like. A template's file is read once."""
        return {
            "template": template_of(self.template),
            "add_generation_prompt": self.generation_prompt,
        }

    def render(self, tok: Tokenizer, conversation: Conversation, specials: Specials) -> "Chat":
        return tok.chat(
            conversation.messages,
            tools=conversation.tools,
            special=specials.special,
            **self.keywords,
        )

    def warn_if_unused(self, conversations: Iterable[Conversation | None]) -> None:
        """Warn if these options were given for plain text, which may be messages read wrongly."""
        if (self.template or self.generation_prompt) and not any(conversations):
            warn(
                "--template and --generation-prompt are for conversations, and this input is read "
                "as plain text. If it holds messages, use --input-format json."
            )


def template_of(given: str | None) -> str | None:
    """The value of `--template`: the content of the file that it names, or else itself."""
    return read_text(Path(given)) if given and os.path.isfile(given) else given
