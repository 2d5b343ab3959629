"""The names that each of the four roles goes by. Letter case and spaces around one do not count."""

from collections.abc import Mapping
from typing import Any

# What a tool's result is called: as a role, as the "type" of a part, or as a field of a reply.
RESULT_NAMES = ("tool_result", "tool_results", "tool_response", "tool_responses", "tool_outputs")

NAMES = {
    "system": ("system", "developer"),
    "user": ("user", "human", "prompter"),
    "assistant": ("assistant", "model", "chatbot", "gpt", "chatgpt", "ai", "bot"),
    "tool": ("tool", "ipython", "observation", "function", "function_response", *RESULT_NAMES),
}
_USUAL = {name: usual for usual, names in NAMES.items() for name in names}


def usual_role(role: str) -> str:
    """The usual name of a role, such as "user" for "Human". An unknown role stays as it is."""
    return _USUAL.get(role.strip().lower(), role)


def is_reply(message: Mapping[str, Any]) -> bool:
    """Whether the model wrote this message."""
    role = message.get("role")
    return isinstance(role, str) and usual_role(role) == "assistant"
