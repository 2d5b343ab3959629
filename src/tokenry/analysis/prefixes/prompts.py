"""Brings a text, a conversation or a row of IDs into one form: tokens beside their text.

A conversation also keeps its Request, so that it can be rendered again with one part changed.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from tokenry.analysis.hosted.openai import Framing
from tokenry.analysis.prefixes.documents import prompt_of
from tokenry.analysis.prefixes.stand_in import stand_in
from tokenry.analysis.tokenized import Tokenized
from tokenry.base.errors import InputError
from tokenry.chat.conversation import listed
from tokenry.chat.template import ChatTemplate
from tokenry.corpus import Conversation
from tokenry.corpus.documents import Document, Origin
from tokenry.corpus.readers.columns import Columns
from tokenry.engine import Special, engine_of
from tokenry.tokenizer import Tokenizer

# A template's call for the current time. The second group is its format.
_CLOCK = re.compile(r"""strftime_now\(\s*(?:format\s*=\s*)?(['"])(.*?)\1\s*\)""")
_SHAPES = 'a text, a list of IDs, a list of messages, or a request with "messages"'


@dataclass(frozen=True)
class Request:
    """All that decides how a conversation is rendered."""

    messages: list[Any]
    tools: Any
    variables: Mapping[str, Any]
    template: str | None
    add_generation_prompt: bool
    special: Special

    def is_estimated(self, tok: Tokenizer) -> bool:
        """Whether the model's own format is not published, so that a stand-in is used."""
        return self.template is None and Framing.of(engine_of(tok)) is not None

    def render(self, tok: Tokenizer) -> Tokenized:
        """The prompt that the model would get."""
        if self.is_estimated(tok):
            conversation = Conversation(self.messages, self.tools)
            return stand_in(tok, conversation, open_reply=self.add_generation_prompt)
        chat = tok.chat(
            self.messages,
            tools=self.tools,
            template=self.template,
            add_generation_prompt=self.add_generation_prompt,
            special=self.special,
            **self.variables,
        )
        return Tokenized.of(tok, chat.ids)

    def tomorrow(self, tok: Tokenizer) -> "Request | None":
        """The request with its template's clock a day on, or None if the template reads none."""
        if self.is_estimated(tok):
            return None
        source = ChatTemplate(engine_of(tok), self.template, self.tools, None, {}).source
        # Every field moves, so that a template that writes only the time of day changes too.
        then = datetime.now() + timedelta(days=1, hours=1, minutes=1, seconds=1)
        later, count = _CLOCK.subn(lambda call: json.dumps(then.strftime(call[2])), source)
        return replace(self, template=later) if count else None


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
    template: str | None
    add_generation_prompt: bool
    add_special_tokens: bool
    special: Special

    def read(self, given: Any) -> Prompt:
        """The Prompt for any of the shapes that `prefix` takes."""
        if isinstance(given, str):
            return self._text(given)
        if isinstance(given, Mapping):
            # A request is read as a row of a corpus is, so that its "system" counts too.
            row = Columns(conversations=True).pick(given, Origin("the prompt"), 0)
            if isinstance(row, Document) and row.conversation:
                given = prompt_of(row._replace(row=given))
            if "messages" not in given:
                raise InputError(f"A prompt is {_SHAPES}. This has the keys {list(given)}.")
            return self._chat(
                given["messages"], given.get("tools"), given.get("chat_template_kwargs")
            )
        items = listed("A prompt", given.tolist() if hasattr(given, "tolist") else given, _SHAPES)
        if not items or isinstance(items[0], int | float | list | np.number):
            return Prompt(Tokenized.of(self.tok, items), as_ids=True)
        return self._chat(items, None, None)

    def _text(self, text: str) -> Prompt:
        """A text's tokens beside the text as it was written, which they may not spell."""
        ids, _, offsets, words = engine_of(self.tok).rows(
            [text],
            add_special_tokens=self.add_special_tokens,
            special=self.special,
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

    def _chat(self, messages: Any, tools: Any, variables: Any) -> Prompt:
        variables = {} if variables is None else variables
        # The variables are passed to `Tokenizer.chat` as keywords, beside these.
        taken = {"tools", "template", "add_generation_prompt", "special", "self", "messages"}
        if not isinstance(variables, Mapping) or taken & variables.keys():
            raise InputError('"chat_template_kwargs" must be an object of template variables.')
        request = Request(
            listed("messages", messages, "a list of messages"),
            None if tools is None else listed("tools", tools, "a list of dicts"),
            variables,
            self.template,
            self.add_generation_prompt,
            self.special,
        )
        return Prompt(request.render(self.tok), request)
