"""Turns a caller's messages, tools and variables into the labelled values that a template sees.

Only copies made of JSON's types reach a template, so it can call no method of a caller's object.
"""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.sandbox.labels import CALL, CONTEXT, REPLY, plain, uniform
from tokenry.chat.sandbox.limits import ITEM

Message = dict[str, Any]

REASONING = ("reasoning_content", "thinking", "reasoning")
MADE_UP_ID = "a" * 9  # Some templates take no other length.

_REPLY_ROLES = frozenset({"assistant", "model", "chatbot"})
_RESULTS = ("tool_result", "tool_results", "tool_response", "tool_responses", "tool_outputs")
_SOURCES = {"tool_calls": CALL, "function_call": CALL, "name": CONTEXT, "id": CONTEXT}
# Keys of the formats themselves, which are too common to be worth labelling.
_KEYS = frozenset(
    "arguments content description enum function id items name parameters properties required "  # noqa: SIM905
    "role text tool_call_id tool_calls type".split()
)
# Templates build markers such as `<|user|>` out of a role, a type or an option.
_WORD = re.compile(r"[A-Za-z][\w-]{0,40}", re.ASCII)
_SHAPE = 'a list of messages such as {"role": "user", "content": "Hello"}'


class ToolResult(dict[str, Any]):
    """A tool's result that is kept inside a message of another role."""


def is_reply(message: Mapping[str, Any]) -> bool:
    role = message.get("role")
    return isinstance(role, str) and role.lower() in _REPLY_ROLES


def is_result(message: Message) -> bool:
    """Whether a message answers a tool call, under a role of its own or the user's."""
    content = message.get("content")
    if message["role"].lower() != "user":
        return message["role"].lower() in ("tool", "ipython", "function", "observation", *_RESULTS)
    if isinstance(content, str):
        return content.startswith("<tool_response>")
    return isinstance(content, list) and any(isinstance(part, ToolResult) for part in content)


def made_up_call(arguments: object) -> Message:
    """A reply that calls a tool, for finding out how a template writes one."""
    call = {"id": MADE_UP_ID, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": "", "reasoning": "", "tool_calls": [call]}


class Data:
    """Makes labelled copies, and records the weight and the source of each container by `id`."""

    def __init__(self, shared: "Data | None" = None) -> None:
        self.size: int = shared.size if shared else 0
        self.sizes: dict[int, int] = dict(shared.sizes) if shared else {}
        self.sources: dict[int, int] = dict(shared.sources) if shared else {}
        self._alive: list[object] = [shared]  # An `id` means nothing once its object is gone.

    def copy(self, value: Any, source: int = CONTEXT) -> Any:
        try:
            return self._copy(value, source)
        except RecursionError:
            raise InputError(
                "A message, tool or variable nests too deeply, or contains itself."
            ) from None

    def _copy(self, value: Any, source: int) -> Any:
        self.size += ITEM
        if isinstance(value, str):
            self.size += len(value)
            return uniform(plain(value), source)
        if value is None or type(value) in (int, float, bool):
            return value
        before = self.size
        result: Any
        if isinstance(value, list | tuple):
            result = [self._copy(item, source) for item in value]
            result = result if isinstance(value, list) else tuple(result)
        elif (fields := _fields(value)) is not None:
            kind = fields.get("type")
            if isinstance(kind, str) and kind in _RESULTS:
                result, source = ToolResult(), CONTEXT
            else:
                result = {}
            for key, item in fields.items():
                self._put(result, key, item, source)
        else:
            return _scalar(value)
        self._alive.append(result)
        self.sizes[id(result)], self.sources[id(result)] = self.size - before, source
        return result

    def _put(self, target: dict[Any, Any], key: Any, value: Any, source: int) -> None:
        if key in ("role", "type") and isinstance(value, str) and _WORD.fullmatch(value):
            value = plain(value)
            self.size += ITEM + len(value)
        elif key in _RESULTS and source == REPLY:
            value = self.copy(value, CONTEXT)
            if isinstance(value, list):
                value = [ToolResult(each) if isinstance(each, dict) else each for each in value]
        else:
            value = self.copy(value, source)
        self.size += ITEM
        target[key if type(key) is str and key in _KEYS else self.copy(key, source)] = value

    def variable(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and (name.endswith("_token") or _WORD.fullmatch(value)):
            return plain(value)
        return self.copy(value)

    def messages(self, messages: Any) -> list[Message]:
        messages = getattr(messages, "messages", messages)
        if isinstance(messages, Mapping) and "messages" in messages:
            raise InputTypeError(f'A conversation is {_SHAPE}. Pass this row\'s ["messages"].')
        copies = [
            self.message(m, i) for i, m in enumerate(listed("A conversation", messages, _SHAPE))
        ]
        if not copies:
            raise InputError(f"The conversation is empty. Pass {_SHAPE}.")
        return copies

    def message(self, message: Any, number: int = 0) -> Message:
        if (fields := _fields(message)) is None:
            hint = " For several conversations, call chat_batch." * isinstance(message, list)
            raise InputTypeError(
                f"Message {number} is of type {type(message).__name__}. "
                f"A conversation is {_SHAPE}.{hint}"
            )
        if not isinstance(fields.get("role"), str):
            raise InputError(
                f'Message {number} has no "role" that is a string; its keys are {list(fields)}. '
                f"A conversation is {_SHAPE}."
            )
        if isinstance(fields.get("content"), bytes):
            raise InputTypeError(f"The content of message {number} is bytes. Decode it first.")
        fields = {key: value for key, value in fields.items() if value is not None}
        reasoning = next((fields[key] for key in REASONING if key in fields), None)
        if reasoning is not None:
            fields = {"thinking": reasoning, **fields, "reasoning_content": reasoning}
        copy: Message = {}
        before, reply = self.size, is_reply(fields)
        for key, value in fields.items():
            self._put(copy, key, value, _SOURCES.get(key, REPLY) if reply else CONTEXT)
        self._alive.append(copy)
        self.sizes[id(copy)] = self.size - before
        return copy

    def schemas(self, name: str, items: Any) -> list[Any] | None:
        """The copy of `tools` or `documents`."""
        if items is None:
            return None
        items = listed(name, items, "a list of dicts")
        for number, item in enumerate(items):
            if name == "tools" and (inspect.isfunction(item) or inspect.ismethod(item)):
                items[number] = _schema_of(item)
            elif _fields(item) is None:
                raise InputTypeError(
                    f"{name}[{number}] is of type {type(item).__name__}. Pass a list of dicts."
                )
        copies: list[Any] = self.copy(items)
        return copies


def listed(name: str, items: Any, shape: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputTypeError(f"{name} must be {shape}, not {type(items).__name__}.")
    return list(items)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a Pydantic model."""
    if isinstance(value, dict | Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value.model_dump()) if callable(getattr(value, "model_dump", None)) else None


def _scalar(value: Any) -> Any:
    """A number without its class. Anything else, such as an image, becomes a placeholder."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return uniform(f"<{type(value).__name__}>", CONTEXT)


def _schema_of(function: Any) -> Any:
    try:
        return importlib.import_module("transformers.utils").get_json_schema(function)
    except Exception as error:  # Its errors share no base class.
        raise InputError(
            f"The tool {function.__name__} is a function, and transformers could not describe it "
            f"({error}). Pass its JSON schema instead."
        ) from error
