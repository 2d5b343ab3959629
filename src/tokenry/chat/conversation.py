"""Questions about messages in the usual shape, which `corpus/conversations` gives them."""

from collections.abc import Sequence
from typing import Any

from tokenry.chat.sandbox.origins import ASIDE, CALL, CONTEXT, joined
from tokenry.corpus.conversations.messages import REASONING, Message, call_of
from tokenry.corpus.conversations.roles import usual_role

# The author of each field of a reply, where that is not REPLY. The model does not write its name.
REPLY_FIELDS = {
    **dict.fromkeys(("tool_calls", "function_call"), CALL),
    **dict.fromkeys(("name", "id"), CONTEXT | ASIDE),
}
RESULT_OPENING = (
    "<tool_response>"  # Some data sets have a result as a user's message that opens so.
)
MADE_UP_ID = "a" * 9  # The ID of a made-up call. Some templates take no other length.
MADE_UP_TOOL = {
    "type": "function",
    "function": {
        "name": "f",
        "description": "Looks a key up",
        "parameters": {
            "type": "object",
            "properties": {"key": {"type": "string", "description": "The key"}},
            "required": ["key"],
        },
    },
}


class ToolResult(dict[str, Any]):
    """A tool's result that is kept inside a message of another role."""


def is_result(message: Message) -> bool:
    """Whether a message answers a tool call, under a role of its own or the user's."""
    role, content = usual_role(message["role"]), message.get("content")
    if role != "user":
        return role == "tool"
    if isinstance(content, str):
        return content.startswith(RESULT_OPENING)
    return isinstance(content, list) and any(isinstance(part, ToolResult) for part in content)


def instructions_in(messages: Sequence[Message]) -> int:
    """How many system messages open a conversation."""
    others = (at for at, each in enumerate(messages) if usual_role(each["role"]) != "system")
    return next(others, len(messages))


def made_up_call(arguments: object) -> Message:
    """A reply that calls a tool, for finding out how a template writes one."""
    call = call_of("f", arguments, MADE_UP_ID)
    return {"role": "assistant", "content": "", "reasoning": "", "tool_calls": [call]}


def made_up_result(content: object) -> Message:
    """The result of `made_up_call`."""
    return {"role": "tool", "name": "f", "tool_call_id": MADE_UP_ID, "content": content}


def is_message(item: object) -> bool:
    """Whether an item that a template loops over is a message, or a tool's result inside one."""
    return isinstance(item, dict) and ("role" in item or isinstance(item, ToolResult))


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
