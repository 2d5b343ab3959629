"""Gives a template each message in the roles and the form that it reads.

    {"role": "developer", "content": [{"type": "text", "text": "Hi"}]}    may become
    {"role": "system", "content": "Hi"}

A message is changed only where `probing.py` has found that the template would fail on it, lose it
or garble it. So a conversation that the template takes whole is rendered as it was given.
"""

import json
from collections.abc import Mapping
from typing import Any

from tokenry.base.errors import InputError
from tokenry.chat.conversation import MADE_UP_ID, instructions_in
from tokenry.chat.probing import Traits, text_part, with_reasoning
from tokenry.chat.reasoning import is_reasoning, quotes_closing
from tokenry.chat.result import Omission
from tokenry.corpus.conversations.calls import (
    has_blocks,
    in_order_of_calls,
    paired,
    parts_in,
    tool_calls,
    type_of,
    without_blocks,
    without_function_calls,
)
from tokenry.corpus.conversations.messages import Message, Numbered, function_of, name_and_arguments
from tokenry.corpus.conversations.roles import NAMES, usual_role

_LONG_ID = "call_" + MADE_UP_ID * 3
# A word in the type of a part that is a file of some kind. A result with none of these is data.
_ATTACHMENTS = ("image", "audio", "video", "file", "document")


def fitted(traits: Traits, messages: list[Numbered]) -> tuple[list[Numbered], list[Omission]]:
    """The messages as the template reads them, and the parts that it has no way to show."""
    if any(has_blocks(message) for _, message in messages) and not traits.reads_blocks:
        messages = without_blocks(messages)
    if any("function_call" in each.message for each in messages) and not traits.reads_function_call:
        messages = without_function_calls(messages)
    if any("tool_calls" in message for _, message in messages):
        messages = [Numbered(n, _with_calls(traits, m, n)) for n, m in _with_ids(traits, messages)]
        messages = in_order_of_calls(messages, traits.ties_results)
    lost: list[Omission] = []
    found = [Numbered(n, _with_role_and_content(traits, m, n, lost)) for n, m in messages]
    return _with_one_instruction(traits, found), lost


def text_of(part: object) -> str | None:
    """The text of a part of a message's content, if it is text."""
    text = (
        part.get("text") if isinstance(part, Mapping) and type_of(part) in ("text", None) else None
    )
    return text if isinstance(text, str) else None


def _with_ids(traits: Traits, messages: list[Numbered]) -> list[Numbered]:
    """The messages with the IDs and names that tie results to calls, where they are needed."""
    ids = [call.get("id") for _, message in messages for call in tool_calls(message)]
    results = [message for _, message in messages if usual_role(message["role"]) == "tool"]
    if not ids or not traits.takes_id(MADE_UP_ID):  # Then it is not the IDs that are at fault.
        return messages
    repeats = len(set(map(str, ids))) < len(ids) and all(ids)
    plain, unique = not traits.takes_id(_LONG_ID), repeats and traits.confuses_repeated_ids
    if (
        plain
        or unique
        or (all(ids) and not all("tool_call_id" in result for result in results))
        or (not all(ids) and not traits.takes_id(None))
        or not (all("name" in each for each in results) or traits.takes_id(MADE_UP_ID, named=False))
    ):
        return paired(messages, plain=plain, unique=unique)
    return messages


def _with_calls(traits: Traits, message: Message, number: int) -> Message:
    """The message with each call in its wrapper, and its arguments as a string or an object."""
    calls = []
    for call in tool_calls(message):
        function = name_and_arguments(call, number)
        arguments, form = function.get("arguments"), traits.arguments_form
        if isinstance(arguments, str) and form in ("object", "only object"):
            function["arguments"] = _parsed(arguments, number, strict=form == "only object")
        elif isinstance(arguments, dict) and form == "string":
            function["arguments"] = _json(arguments, number)
        if function_of(call) is not call:
            calls.append({**call, "function": function})
        elif traits.reads_bare_calls:
            calls.append(function)
        else:
            outer: Message = {key: function.pop(key) for key in ("id", "type") if key in function}
            calls.append({"type": "function", **outer, "function": function})
    if len(calls) < len(message.get("tool_calls") or ()):
        raise InputError(
            f"Message {number} has tool_calls that are no list of objects, or is not a reply."
        )
    return {**message, "tool_calls": calls} if calls else message


def _parsed(arguments: str, number: int, *, strict: bool) -> Any:
    """Arguments as an object. If they are none they stay a string, or with `strict` are refused."""
    try:
        parsed = json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, dict):
        return parsed
    if strict:
        raise InputError(
            f"The arguments of a tool call in message {number} are not a JSON object, which is "
            f"all that the template can show: {arguments[:80]!r}. Correct them."
        )
    return arguments


def _json(value: object, number: int) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=lambda each: each.tolist())
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(f"Message {number} has data that cannot be written as JSON.") from None


def _with_role_and_content(
    traits: Traits, message: Message, number: int, lost: list[Omission]
) -> Message:
    """The message under the template's name for its role, with content that the template reads."""
    role = usual_role(message["role"])
    message = {**message, "role": traits.name_for(role, message["role"]) if role in NAMES else role}
    if role == "assistant":
        message = _with_reasoning(traits, message)
    content = message.get("content")
    if type_of(content) == "text":
        content = message["content"] = [content]
    parts = parts_in(message)
    if role == "tool" and not (isinstance(content, str | None) or any(map(_is_part, parts))):
        if not traits.reads_data(content):
            message["content"] = _json(content, number)
    elif isinstance(content, list | tuple):
        message["content"] = _of_parts(traits, role, content, number, lost)
    if isinstance(text := message.get("content"), str) and not traits.reads_text(role):
        message["content"] = [text_part(text)] if traits.reads_parts(role, several=False) else text
    return message


def _is_part(item: object) -> bool:
    kind = type_of(item) or ""
    return kind == "text" or any(word in kind for word in _ATTACHMENTS)


def _of_parts(traits: Traits, role: str, parts: Any, number: int, lost: list[Omission]) -> Any:
    """A list of parts as it is, or as the string that their texts make, less what is `lost`."""
    if not (traits.reads_text(role) or traits.reads_parts(role, several=False)):
        return parts  # The template wants something of its own, which these may be.
    kept = []
    for part in parts:
        kind = type_of(part)
        is_text = text_of(part) is not None or is_reasoning(part)
        if not is_text and kind is None:
            raise InputError(
                f'A part of message {number} is {type(part).__name__} with no "type". Write text '
                'as {"type": "text", "text": "Hello"}.'
            )
        if is_text or traits.shows_part(role, part):
            kept.append(part)
        else:
            lost.append(Omission(number, str(kind), ""))
    texts = [text for part in kept if (text := text_of(part)) is not None]
    if len(texts) < len(kept) or traits.reads_parts(role, several=len(texts) > 1):
        return type(parts)(kept)
    return "".join(texts)


def _with_reasoning(traits: Traits, reply: Message) -> Message:
    """A reply with its reasoning where the template looks for it."""
    parts = parts_in(reply)
    if any(map(is_reasoning, parts)):
        if traits.reads_reasoning_parts:
            return reply
        joined = "\n\n".join(part["thinking"] for part in parts if is_reasoning(part))
        rest = [part for part in parts if not is_reasoning(part)]
        reply = with_reasoning({**reply, "content": rest or ""}, "thinking", joined)
    thought = reply.get("reasoning_content")
    if isinstance(thought, str) and thought and (form := traits.reasoning_form):
        return with_reasoning(reply, form, thought)
    # A template looks for reasoning in the content only if it has no field for it.
    if thought is None and (traits.needs_reasoning or quotes_closing(reply)):
        return with_reasoning(reply, "reasoning", "")
    return reply


def _with_one_instruction(traits: Traits, messages: list[Numbered]) -> list[Numbered]:
    """The messages with those that open them joined, for a template that has room for one."""
    count = instructions_in([message for _, message in messages])
    opening = [message for _, message in messages[:count]]
    if count < 2 or not all(isinstance(each.get("content"), str) for each in opening):
        return messages
    if not traits.loses_instruction(opening[0]["role"], opening[1]["role"], again=count > 2):
        return messages
    joined = {**opening[0], "content": "\n\n".join(each["content"] for each in opening)}
    return [Numbered(messages[0].number, joined), *messages[count:]]
