"""The tokens that OpenAI's chat models put around messages and tools.

The figures are those of "How to count tokens with tiktoken" in the OpenAI Cookbook, which gives
them for GPT-3.5 Turbo, GPT-4 and GPT-4o, and for tools whose parameters are flat.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from tokenry.analysis.hosted.chat_logs import Notes, function_of
from tokenry.base.errors import InputError
from tokenry.corpus import Conversation
from tokenry.engine import engine_of
from tokenry.formats.ranks.openai import encoding_name

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

_PER_TOOL = {"cl100k_base": 10, "o200k_base": 7}
_PER_MESSAGE = _REPLY_OPENING = _PER_ITEM = 3
_PER_NAME = 1
_AFTER_TOOLS = 12
_DEEPEST = 50
_PUBLISHED = re.compile(r"\w+_base|(ft:)?((chat)?gpt-4o?|gpt-3\.?5)(?!.*-0301)([-:].*)?")

Piece = int | str  # So many tokens, or a text to count.


@dataclass(frozen=True)
class Framing:
    model: str
    per_tool: int

    @classmethod
    def of(cls, tok: "Tokenizer") -> Self | None:
        """None unless `tok` was loaded by the name of one of these models, or of its encoding."""
        name = engine_of(tok).name
        per_tool = _PER_TOOL.get(encoding_name(name) or "")
        is_chat = per_tool and not engine_of(tok).chat_templates and "embedding" not in name
        return cls(name, per_tool) if per_tool and is_chat else None

    def around(self, conversation: Conversation, notes: Notes) -> Iterator[Piece]:
        """All of a request but what its messages say."""
        if _PUBLISHED.fullmatch(self.model):
            notes["Included: OpenAI's published framing, 3 tokens a message and 3 a request"] += 1
        else:
            notes[f"Estimated: the framing, which is GPT-4o's and not {self.model}'s own"] += 1
        yield _REPLY_OPENING
        for message in conversation.messages:
            yield from (_PER_MESSAGE, message["role"])
            if name := message.get("name"):
                yield from (_PER_NAME, str(name))
        for tool in map(function_of, conversation.tools or ()):
            if "name" not in tool:
                notes["Left out: built-in tools"] += 1
                continue
            notes["Estimated: tool definitions, by OpenAI's published recipe"] += 1
            yield from (self.per_tool, f"{tool['name']}:{_description(tool)}")
            yield from _properties(tool.get("parameters") or tool.get("input_schema"), 0)
        if any("name" in function_of(tool) for tool in conversation.tools or ()):
            yield _AFTER_TOOLS


def _properties(schema: Any, depth: int) -> Iterator[Piece]:
    if not isinstance(schema, Mapping):
        return
    if depth > _DEEPEST:
        raise InputError(f"a tool's parameters nest more than {_DEEPEST} deep.")
    yield from _properties(schema.get("items"), depth + 1)
    if not (isinstance(properties := schema.get("properties"), Mapping) and properties):
        return
    yield _PER_ITEM
    for name, value in properties.items():
        value = value if isinstance(value, Mapping) else {}
        yield from (_PER_ITEM, f"{name}:{value.get('type', '')}:{_description(value)}")
        if isinstance(choices := value.get("enum"), list) and choices:
            yield _PER_ITEM * (len(choices) - 1)
            yield from map(str, choices)
        yield from _properties(value, depth + 1)


def _description(item: Mapping[str, Any]) -> str:
    return str(item.get("description") or "").removesuffix(".")
