"""Chooses a chat template, gives it its tools and variables, and renders messages with it."""

import copy
import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn, Self

import jinja2

from tokenry.base.errors import InputError, InputTypeError, TokenryError
from tokenry.chat.conversation import extended
from tokenry.chat.copying import CallerData
from tokenry.chat.encoder import ChatEncoder
from tokenry.chat.sandbox import environment
from tokenry.chat.sandbox.origins import Text, origins_of, with_origins
from tokenry.corpus.conversations.messages import Message
from tokenry.engine import Engine

# Keywords that would pass unnoticed as template variables, and what to use in their place.
_OPTIONS = (
    *("add_generation_prompt", "allow_loss", "continue_final_message", "documents", "learn"),
    *("max_tokens", "special", "template", "tools"),
)
_MISTAKES = {
    "add_special_tokens": "The template alone decides which tokens are added.",
    "chat_template": "Use template=.",
    "max_length": "Use max_tokens=.",
    "messages": "The conversation is the first argument.",
    "padding": "chat_batch pads.",
    "return_assistant_tokens_mask": "The result of chat has .assistant_mask.",
    "return_dict": "The result of chat has .ids, and chat_batch returns a dict.",
    "return_tensors": "chat_batch takes it.",
    "tokenize": "The result of chat has both .text and .ids.",
    "truncation": "Use max_tokens=.",
}
# Put after the text to continue, to find its end in the rendering. The final space shows whether
# the template trims.
_TAG = "CONTINUE_FINAL_MESSAGE_TAG "
# The variables that come from the call itself, and that no other may replace.
_OWN = ("messages", "add_generation_prompt", "tools", "documents")


def _choose(engine: Engine, template: str | None, has_tools: bool) -> tuple[str, str]:
    """The source of the template to use, and what to call it in errors."""
    known = engine.chat_templates
    if template is None:
        if not known:
            raise InputError(
                f"{engine.name} has no chat template. Load the tokenizer of a chat model, or pass "
                "the source of a Jinja template as template=."
            )
        template = "tool_use" if has_tools and "tool_use" in known else "default"
    if not isinstance(template, str):
        raise InputTypeError(
            f"template must be a name or a template's source, not {type(template).__name__}."
        )
    if template in known:
        which = "" if template == "default" else f" {template!r}"
        return known[template], f"The chat template{which} of {engine.name}"
    if "{{" in template or "{%" in template:
        return template, "The chat template"
    names = f"Its templates are {', '.join(map(repr, sorted(known)))}" if known else "It has none"
    raise InputError(
        f"{engine.name} has no chat template named {template[:80]!r}. {names}. "
        "Pass template= a name, or the source of a Jinja template."
    )


class _Unnamed(jinja2.Undefined):
    """A token that the tokenizer has no role for. A template may ask for it, but not write it."""

    __slots__ = ()

    def __str__(self) -> NoReturn:
        raise InputError(self._undefined_hint)

    def __add__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(self._undefined_hint)

    __radd__ = __add__


class ChatTemplate:
    """A template with all that it is given but the messages: tools, documents and variables.

    `source` is its Jinja text, and `name` is what errors call it. `row_variables` are those of a
    row of data, which win over the caller's. `now` is the time that it sees, if not the present.
    """

    def __init__(
        self,
        engine: Engine,
        template: str | None,
        tools: Any,
        documents: Any,
        variables: Mapping[str, Any],
        row_variables: Mapping[str, Any] | None = None,
        now: datetime | None = None,
    ) -> None:
        self.encoder = engine.companion(ChatEncoder)
        self.source, self.name = _choose(engine, template, tools is not None)
        self.data = data = CallerData(now=now)
        self.given: dict[str, Any] = {}  # The copies of the variables.
        for each, trusted in ((variables, True), (row_variables or {}, False)):
            for name, value in each.items():
                self._check_variable(name)
                self.given[name] = data.variable(name, value, trusted=trusted)
        self.tools = data.schemas("tools", tools)
        self.documents = data.schemas("documents", documents)

    def _check_variable(self, name: str) -> None:
        """Refuse a variable that the template does not read, if it looks like a slip."""
        if not isinstance(name, str) or (name in _OWN and name not in _MISTAKES):
            raise InputTypeError(f"{name!r:.80} cannot be a variable of a template.")
        if name != "messages" and re.search(rf"\b{re.escape(name)}\b", self.source):
            return
        # Variables that differ only in a token's role are no slips of one another.
        read = [each for each in self.variables if not each.endswith("_token")]
        advice = _MISTAKES.get(name)
        for names, cutoff in ((_OPTIONS, 0.85), (read, 0.8)):
            if close := get_close_matches(name.lower(), names, n=1, cutoff=cutoff):
                advice = advice or f"Did you mean {close[0]}?"
        if advice:
            raise InputTypeError(
                f"{name[:80]} is neither an option nor a variable of the template. {advice}"
            )

    @property
    def variables(self) -> list[str]:
        """The names of the variables that the template reads, apart from the conversation."""
        return sorted(environment.variables_of(self.source).difference(_OWN))

    @property
    def reads_clock(self) -> bool:
        return "strftime_now" in self.source

    @cached_property
    def settings(self) -> Hashable:
        """A value that is equal for two templates that render all messages alike."""
        clock = self.data.now.replace(microsecond=0) if self.reads_clock else None
        return self.source, repr((self.given, self.tools, self.documents)), clock

    def but(self, *, tools: Any = ..., **variables: Any) -> Self:
        """The same template with other tools or variables, for trials."""
        other = copy.copy(self)
        for name in ("_values", "settings"):
            vars(other).pop(name, None)
        other.data = CallerData(self.data)
        other.given = self.given | variables
        other.tools = self.tools if tools is ... else other.data.schemas("tools", tools)
        return other

    @cached_property
    def _values(self) -> dict[str, Any]:
        """All that the template is given but the messages."""
        unnamed = {
            name: _Unnamed(f"{self.name} writes {name}, {advice}")
            for name, advice in self.encoder.unnamed.items()
        }
        own = {"tools": self.tools, "documents": self.documents}
        return unnamed | self.encoder.named | self.given | own

    def render(
        self, messages: Sequence[Message], data: CallerData, *, prompt: bool = False
    ) -> Text:
        """Render `messages`. Absent content counts as empty if the template cannot do without."""
        variables = {**self._values, "messages": list(messages), "add_generation_prompt": prompt}
        try:
            return environment.render(self.source, self.name, variables, data)
        except InputError:
            if all("content" in message for message in messages):
                raise
        variables["messages"] = [
            data.like(each, {**each, "content": each.get("content", "")}) for each in messages
        ]
        return environment.render(self.source, self.name, variables, data)

    def try_render(
        self, messages: Sequence[Message], data: CallerData, *, prompt: bool = False
    ) -> Text | None:
        """As `render`, but None if it fails. It is for conversations made up to ask a question."""
        try:
            return self.render(messages, data, prompt=prompt)
        except TokenryError:
            return None

    def render_open(self, messages: Sequence[Message], data: CallerData, field: str) -> Text:
        """Render up to the end of a field of the last message, for the model to carry on from."""
        last, value = extended(messages[-1], field, _TAG)
        if value is None:
            raise InputError(
                f"continue_final_message needs text in the {field!r} of the last message. "
                "To have the model start a new reply, pass add_generation_prompt=True instead."
            )
        text = self.render([*messages[:-1], last], data)
        end = text.rfind(_TAG.strip())
        if end < 0 or value.strip() not in text:
            raise InputError(
                f"{self.name} leaves out or alters the {field!r} of the last message, so "
                "continue_final_message has no place to continue from."
            )
        if not text.startswith(_TAG, end):  # The template trims, and so would have trimmed this.
            end = len(text[:end].rstrip())
        return with_origins(text[:end], origins_of(text)[:end])
