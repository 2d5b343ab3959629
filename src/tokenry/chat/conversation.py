"""The shapes that a conversation may have: its roles, fields, parts and tool calls.

There is no standard. The usual shape is this one, and the tables below name the variants:

    {"role": "user", "content": "Is it raining?"}
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {}}}]}
    {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "No"}]}

The second is a reply, which is any message that the model wrote, and the third is a result. Fields
that are not known here pass to the template untouched.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.sandbox.origins import CALL, CONTEXT, joined

Message = dict[str, Any]

# Roles, which are compared in lower case.
USUAL_ROLES = ("system", "developer", "user", "assistant", "tool")
INSTRUCTION_ROLES = ("system", "developer")  # At the start, these stay whatever the budget.
_REPLY_ROLES = frozenset({"assistant", "model", "chatbot"})
# What a tool's result is called: as a role, as the "type" of a part, or as a field of a reply.
RESULT_NAMES = ("tool_result", "tool_results", "tool_response", "tool_responses", "tool_outputs")
_RESULT_ROLES = ("tool", "ipython", "function", "observation", *RESULT_NAMES)

# Fields.
REASONING = ("reasoning_content", "thinking", "reasoning")
# The author of each field of a reply, where that is not REPLY. The model does not write its name.
REPLY_FIELDS = {"tool_calls": CALL, "function_call": CALL, "name": CONTEXT, "id": CONTEXT}
NOT_CONTENT = ("role", "name", "id", "tool_call_id", *REASONING)  # Strings, but no message's text.

MADE_UP_ID = "a" * 9  # The ID of a made-up call. Some templates take no other length.
_SHAPE = 'a list of messages such as {"role": "user", "content": "Hello"}'


class ToolResult(dict[str, Any]):
    """A tool's result that is kept inside a message of another role."""


def is_reply(message: Mapping[str, Any]) -> bool:
    """Whether the model wrote this message."""
    role = message.get("role")
    return isinstance(role, str) and role.lower() in _REPLY_ROLES


def is_result(message: Message) -> bool:
    """Whether a message answers a tool call, under a role of its own or the user's."""
    content = message.get("content")
    if message["role"].lower() != "user":
        return message["role"].lower() in _RESULT_ROLES
    if isinstance(content, str):
        return content.startswith("<tool_response>")
    return isinstance(content, list) and any(isinstance(part, ToolResult) for part in content)


def made_up_call(arguments: object) -> Message:
    """A reply that calls a tool, for finding out how a template writes one."""
    call = {"id": MADE_UP_ID, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": "", "reasoning": "", "tool_calls": [call]}


def is_message(item: object) -> bool:
    """Whether an item that a template loops over is a message, or a tool's result inside one."""
    return isinstance(item, dict) and ("role" in item or isinstance(item, ToolResult))


def has_content(message: Message) -> bool:
    """Whether a message has any parts, or any text other than white space."""
    content = message.get("content")
    return bool(content.strip() if isinstance(content, str) else content)


def tool_calls(message: Message) -> list[dict[str, Any]]:
    """The calls that a reply makes. They are the message's own dicts, so they can be edited."""
    calls = message.get("tool_calls")
    if not (is_reply(message) and isinstance(calls, list | tuple)):
        return []
    return [call for call in calls if isinstance(call, dict)]


def function_of(call: dict[str, Any]) -> dict[str, Any]:
    """The dict that has a call's name and arguments: its "function", or else the call itself."""
    function = call.get("function", call)
    return function if isinstance(function, dict) else {}


def extended(message: Message, field: str, ending: str) -> tuple[Message, str | None]:
    """A copy of a message with `ending` after the text of a field, and that text if there is any.

    In a list of parts, the text is that of the last part that has one.
    """
    copy, value = dict(message), message.get(field)
    if isinstance(value, list | tuple):
        parts = copy[field] = list(value)
        texts = [i for i, part in enumerate(parts) if isinstance(part, dict) and "text" in part]
        if texts and isinstance(value := parts[texts[-1]]["text"], str):
            parts[texts[-1]] = {**parts[texts[-1]], "text": joined([value, ending])}
    elif isinstance(value, str):
        for name in REASONING if field in REASONING else [field]:
            if copy.get(name) == value:
                copy[name] = joined([value, ending])
    return copy, value if isinstance(value, str) else None


def messages_in(conversation: Any) -> list[Any]:
    """The messages of a conversation, which is a list or an object that has `.messages`."""
    messages = getattr(conversation, "messages", conversation)
    if isinstance(messages, Mapping) and "messages" in messages:
        raise InputTypeError(f'A conversation is {_SHAPE}. Pass this row\'s ["messages"].')
    if not (found := listed("A conversation", messages, _SHAPE)):
        raise InputError(f"The conversation is empty. Pass {_SHAPE}.")
    return found


def message_fields(message: Any, number: int) -> Mapping[Any, Any]:
    """The checked fields of a caller's message, as templates expect them.

    A field that is None is left out, since templates ask whether it is defined. Reasoning is put
    under both of the names by which templates read it.
    """
    if (fields := fields_of(message)) is None:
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
    return fields


def listed(name: str, items: Any, shape: str) -> list[Any]:
    """The items of the argument `name`. `shape` tells the user what it should have been."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputTypeError(f"{name} must be {shape}, not {type(items).__name__}.")
    return list(items)


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a mapping, a dataclass or a Pydantic model; None for anything else."""
    if isinstance(value, dict | Mapping):
        return value
    if isinstance(value, type):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value.model_dump()) if callable(getattr(value, "model_dump", None)) else None
