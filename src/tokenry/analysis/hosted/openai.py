"""The tokens that OpenAI's chat models put around messages and tools.

The figures are those of "How to count tokens with tiktoken" in the OpenAI Cookbook, which gives
them for GPT-3.5 Turbo, GPT-4 and GPT-4o, and for tools whose parameters are flat.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from tokenry.analysis.hosted.chat_logs import Notes
from tokenry.base.errors import InputError
from tokenry.corpus import Conversation
from tokenry.corpus.conversations.messages import function_of
from tokenry.engine import Engine

# The tokens that open a tool's definition, for each encoding that has chat models.
_PER_TOOL: dict[object, int] = {"cl100k_base": 10, "o200k_base": 7}
_PER_MESSAGE = _REPLY_OPENING = _PER_ITEM = 3
_PER_NAME = 1
_AFTER_TOOLS = 12
# How deep a tool's parameters may nest, so that a bad row cannot exhaust the stack.
_DEEPEST = 50

# What is known of a model that its encoding does not tell. The first pattern that matches the
# whole name decides, and a model that matches none is taken to be framed as GPT-4o is.
_MODELS: dict[str, Literal["published", "estimated", "none"]] = {
    r"(ft:)?text-embedding-.*": "none",  # These take no conversations.
    r".*-0301.*": "estimated",  # The first GPT-3.5 Turbo had other figures.
    r"(ft:)?((chat)?gpt-4o?|gpt-3\.?5)([-:].*)?": "published",
    r"\w+_base": "published",  # An encoding stands for the models that the figures are for.
}

CountOrText = int | str  # So many tokens, or a text to count.


@dataclass(frozen=True)
class Framing:
    """What one of OpenAI's chat models adds to the texts of a request."""

    model: str
    per_tool: int
    is_published: bool

    @classmethod
    def of(cls, engine: Engine) -> Self | None:
        """The framing, if the engine was loaded as one of these models or as their encoding."""
        encoding = engine.source and engine.source.options.get("encoding")
        if encoding not in _PER_TOOL:
            return None
        listed = (kind for models, kind in _MODELS.items() if re.fullmatch(models, engine.name))
        kind = next(listed, "estimated")
        return (
            None if kind == "none" else cls(engine.name, _PER_TOOL[encoding], kind == "published")
        )

    def around(self, conversation: Conversation, notes: Notes) -> Iterator[CountOrText]:
        """All of a request but what its messages say, as counts and as texts to be counted."""
        if self.is_published:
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


def _properties(schema: Any, depth: int) -> Iterator[CountOrText]:
    """What the JSON Schema of a tool's parameters costs. Nested ones count as flat ones do."""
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
    """The description of a tool or a parameter, which is counted without its full stop."""
    return str(item.get("description") or "").removesuffix(".")
