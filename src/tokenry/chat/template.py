"""Chooses a chat template, and fits a conversation to what that template can take.

Templates differ in what they expect, and fail silently: one that is given a field that it does not
know just leaves it out. So this file warns of what a template will not read, and finds out by a
trial whether it wants the arguments of a tool call as an object or as a JSON string.
"""

import json
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

from tokenry.base.errors import InputError, InputTypeError, TokenryError, warn
from tokenry.chat.conversation import (
    MADE_UP_ID,
    NOT_CONTENT,
    USUAL_ROLES,
    Message,
    extended,
    function_of,
    made_up_call,
    tool_calls,
)
from tokenry.chat.copying import CallerData
from tokenry.chat.encoder import ChatEncoder
from tokenry.chat.sandbox import environment
from tokenry.chat.sandbox.origins import CALL, Text, origins_of, plain, with_origins
from tokenry.engine import Engine

# Keywords that would pass unnoticed as template variables, and what to use in their place.
_OPTIONS = ("add_generation_prompt", "continue_final_message", "documents", "max_tokens", "tools")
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

Form = Literal["either", "object", "only object", "string"]
"""How a template takes a call's arguments. With "object", it can show a string too, if badly."""

# By a template's source and whether it has no tools. The next call makes a new ChatTemplate.
_FORMS: dict[tuple[str, bool], Form] = {}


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


class ChatTemplate:
    """A template with all that it is given but the messages: tools, documents and variables.

    `source` is its Jinja text, and `name` is what errors call it.
    """

    def __init__(
        self,
        engine: Engine,
        template: str | None,
        tools: Any,
        documents: Any,
        variables: Mapping[str, Any],
    ) -> None:
        self.encoder = engine.companion(ChatEncoder)
        self.source, self.name = _choose(engine, template, tools is not None)
        for name in variables:
            if name == "messages" or name not in self.source:
                _check_variable(name)
        self.data = data = CallerData()
        self._variables = {
            **self.encoder.named,
            **{name: data.variable(name, value) for name, value in variables.items()},
            "tools": data.schemas("tools", tools),
            "documents": data.schemas("documents", documents),
        }
        for name in ("tools", "documents"):
            if self._variables[name] and name not in self.source:
                warn(
                    f"{self.name} does not read {name}, so the model will not see them. Describe "
                    "them in a message, or pass a template that has them as template=."
                )

    def render(
        self, messages: Sequence[Message], data: CallerData, *, prompt: bool = False
    ) -> Text:
        """Render `messages`. Absent content counts as empty if the template cannot do without."""
        variables = {**self._variables, "messages": list(messages), "add_generation_prompt": prompt}
        try:
            return environment.render(self.source, self.name, variables, data)
        except InputError:
            if all("content" in message for message in messages):
                raise
        variables["messages"] = [{**m, "content": m.get("content", "")} for m in messages]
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

    def warn_of_unread(self, messages: Sequence[Message]) -> None:
        """Warn of the first message whose role or text the template would pass over silently."""
        for number, message in enumerate(messages):
            role = message["role"]
            usual = role.strip().lower()
            if role != usual and usual in USUAL_ROLES and not self._quotes(role):
                problem = f"has the role {plain(role)!r}, which templates do not take for {usual!r}"
            elif "content" in message or not (key := self._unread_text(message)):
                continue
            else:
                problem = f'has no "content", and the template does not read its {key[:80]!r}'
            warn(f"Message {number} {problem}. Rename it.")
            return

    def _quotes(self, word: str) -> bool:
        """Whether the template's source has this word as a string."""
        return f"'{word}'" in self.source or f'"{word}"' in self.source

    def _unread_text(self, message: Message) -> str | None:
        """The first field that has text in it and that the template never names."""
        for key, value in message.items():
            is_text = isinstance(key, str) and isinstance(value, str) and key not in NOT_CONTENT
            if is_text and value and not (self._quotes(key) or f".{key}" in self.source):
                return plain(key)
        return None

    def fit_arguments(self, messages: Sequence[Message], data: CallerData) -> None:
        """Put the arguments of each tool call into the form, string or object, that it needs."""
        for number, message in enumerate(messages):
            for call in map(function_of, tool_calls(message)):
                arguments = call.get("arguments")
                if isinstance(arguments, str) and self._form in ("object", "only object"):
                    call["arguments"] = data.copy(self._parsed(arguments, number), CALL)
                elif isinstance(arguments, dict) and self._form == "string":
                    text = json.dumps(arguments, ensure_ascii=False)
                    call["arguments"] = data.copy(text, CALL)

    def _parsed(self, arguments: str, number: int) -> Any:
        """Arguments as an object, or still as a string if they are none and that can be shown."""
        try:
            parsed = json.loads(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            parsed = None
        if isinstance(parsed, dict):
            return parsed
        if self._form == "only object":
            raise InputError(
                f"The arguments of a tool call in message {number} are not a JSON object, which is "
                f"all that the template can show: {arguments[:80]!r}. Correct them."
            )
        return arguments

    @cached_property
    def _form(self) -> Form:
        """Which form the template writes properly, found by giving it one call in both."""
        key = self.source, self._variables["tools"] is None
        if key not in _FORMS:
            # "Zq" is text that no template writes by itself.
            as_object, as_string = self._try_call({"key": "Zq"}), self._try_call('{"key": "Zq"}')
            if as_object is None and as_string is None:
                # It may be this call's tools or variables that fail, so nothing is remembered.
                return "either"
            # As many as the sandbox keeps compiled.
            if len(_FORMS) >= 128:
                _FORMS.clear()
            if as_object and as_object != as_string:
                _FORMS[key] = "object" if as_string else "only object"
            else:
                _FORMS[key] = "string" if as_string and not as_object else "either"
        return _FORMS[key]

    def _try_call(self, arguments: object) -> str | None:
        """The text of a made-up call: empty if its arguments are not shown, None if it fails."""
        data = CallerData(self.data)
        reply = made_up_call(arguments)
        result = {"role": "tool", "name": "f", "tool_call_id": MADE_UP_ID, "content": "r"}
        messages = data.messages([{"role": "user", "content": "u"}, reply, result])
        text = self.try_render(messages, data)
        return text if text is None or "Zq" in text else ""


def _check_variable(name: str) -> None:
    """Refuse a keyword that the template does not read, if it looks like a mistaken option."""
    advice = _MISTAKES.get(name)
    if close := get_close_matches(name, [*_OPTIONS, "special", "template"], n=1, cutoff=0.85):
        advice = advice or f"Did you mean {close[0]}?"
    if advice:
        raise InputTypeError(
            f"{name} is neither an option nor a variable of the template. {advice}"
        )
