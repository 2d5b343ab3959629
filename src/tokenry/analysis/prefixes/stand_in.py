"""Renders a conversation for OpenAI's chat models, whose own format is not published.

Each message takes the published number of tokens around its text, in a plain spelling of ours. Two
requests then part in the same message as they do in the service, and after about as many tokens.
"""

import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tokenry.analysis.hosted import chat_logs
from tokenry.analysis.tokenized import Tokenized
from tokenry.corpus import Conversation
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

ESTIMATE = (
    "The counts are estimates, since OpenAI does not publish how it lays out a conversation. "
    "Tools are taken to come first, and an image or a file counts as a few tokens."
)


def stand_in(tok: Tokenizer, conversation: Conversation, *, open_reply: bool) -> Tokenized:
    """The conversation as lines of `role: text`, after a line for each tool.

    The texts are encoded apart, so that each separator stays exactly one token.
    """
    conversation = chat_logs.checked(conversation)
    texts = [_json(tool) + "\n" for tool in conversation.tools or ()]
    for message in conversation.messages:
        name = ["=", str(message["name"])] if message.get("name") else []
        texts += [message["role"], *name, ":", " ", *_texts_of(message), "\n"]
    texts += ["assistant", ":", " "] * open_reply
    return Tokenized.of(
        tok, engine_of(tok).rows(texts, add_special_tokens=False, special="text").ids
    )


def _texts_of(message: Mapping[str, Any]) -> Iterator[str]:
    """What a message says, with a placeholder for each part that is not text."""
    for part in chat_logs.parts_of(message.get("content")):
        left_out: chat_logs.Notes = Counter()
        yield from chat_logs.texts_in({"content": part}, left_out)
        if left_out:  # Two images must still differ.
            yield f"[attachment {zlib.crc32(_json(part).encode()) % 10**7}]"
    yield from chat_logs.texts_in({**message, "content": None}, Counter())


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=str)
