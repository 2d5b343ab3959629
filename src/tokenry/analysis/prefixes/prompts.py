"""Brings a text, a conversation or a row of IDs into one form: tokens beside their text.

A conversation also keeps its Request, so that it can be rendered again with one part changed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from tokenry.analysis.hosted.openai import Framing
from tokenry.analysis.prefixes.stand_in import stand_in
from tokenry.analysis.tokenized import Tokenized
from tokenry.base.errors import InputError
from tokenry.chat.request import Request as ChatRequest
from tokenry.chat.template import ChatTemplate
from tokenry.corpus import Conversation
from tokenry.corpus.conversations.messages import listed
from tokenry.corpus.conversations.rows import conversation_in, conversation_of
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

_SHAPES = 'a text, a list of IDs, a list of messages, or a request with "messages"'


@dataclass(frozen=True)
class Request:
    """All that decides how a conversation is rendered."""

    messages: list[Any]
    tools: Any
    variables: Mapping[str, Any]  # Its own.
    add_generation_prompt: bool
    options: ChatRequest  # Those that both prompts have.

    def is_estimated(self, tok: Tokenizer) -> bool:
        """Whether the model's own format is not published, so that a stand-in is used."""
        return self.options.template is None and Framing.of(engine_of(tok)) is not None

    def render(self, tok: Tokenizer) -> Tokenized:
        """The prompt that the model would get."""
        conversation = Conversation(self.messages, self.tools, variables=self.variables)
        if self.is_estimated(tok):
            return stand_in(tok, conversation, open_reply=self.add_generation_prompt)
        options = replace(self.options, add_generation_prompt=self.add_generation_prompt)
        return Tokenized.of(tok, options.chat(conversation).ids)

    def tomorrow(self, tok: Tokenizer) -> "Request | None":
        """The request with its template's clock a day on, or None if the template reads none."""
        if self.is_estimated(tok):
            return None
        if not ChatTemplate(
            engine_of(tok), self.options.template, self.tools, None, {}
        ).reads_clock:
            return None
        # Every field moves, so that a template that writes only the time of day changes too.
        then = datetime.now() + timedelta(days=1, hours=1, minutes=1, seconds=1)
        return replace(self, options=replace(self.options, now=then))


@dataclass(frozen=True)
class Prompt:
    """A prompt's tokens and text, with what is known of how they were made."""

    tokenized: Tokenized
    request: Request | None = None
    appended: int = 0  # How many of its last tokens the tokenizer inserted.
    as_ids: bool = False


@dataclass(frozen=True)
class PromptReader:
    """The options of `prefix`, which apply to both of its prompts."""

    tok: Tokenizer
    options: ChatRequest
    add_special_tokens: bool

    def read(self, given: Any) -> Prompt:
        """The Prompt for any of the shapes that `prefix` takes."""
        if isinstance(given, str):
            return self._text(given)
        if isinstance(given, Mapping | Conversation):
            found = given if isinstance(given, Conversation) else conversation_in(given)
            if found is None:
                raise InputError(f"A prompt is {_SHAPES}. This has the keys {list(given)}.")
            return self._chat(found)
        items = listed("A prompt", given.tolist() if hasattr(given, "tolist") else given, _SHAPES)
        if not items or isinstance(items[0], int | float | list | np.number):
            return Prompt(Tokenized.of(self.tok, items), as_ids=True)
        return self._chat(conversation_of(items))

    def _text(self, text: str) -> Prompt:
        """A text's tokens beside the text as it was written, which they may not spell."""
        ids, _, offsets, words = engine_of(self.tok).rows(
            [text],
            add_special_tokens=self.add_special_tokens,
            special=self.options.special,
            offsets="char",
            words=True,
        )
        assert offsets is not None and words is not None
        # Inserted tokens have no word, and the offsets (0, 0), which the running maximum skips.
        own = np.flatnonzero(words >= 0)
        appended = len(ids) - 1 - int(own[-1]) if len(own) else len(ids)
        ends = np.maximum.accumulate(np.concatenate([[0], offsets[:, 1]]))
        # A character that the next token has a part of is not yet whole.
        ends[:-1] = np.where(words >= 0, np.minimum(ends[:-1], offsets[:, 0]), ends[:-1])
        return Prompt(Tokenized(ids.tolist(), text, ends.tolist()), appended=appended)

    def _chat(self, conversation: Conversation) -> Prompt:
        tools, options = conversation.tools, self.options
        request = Request(
            conversation.messages,
            None if tools is None else listed("tools", tools, "a list of dicts"),
            conversation.variables or {},
            options.add_generation_prompt,
            options,
        )
        return Prompt(request.render(self.tok), request)
