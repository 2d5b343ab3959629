"""Tells a reply's reasoning from its answer, and whether a prompt opens or ends reasoning.

Reasoning comes in a field, in a part, or inline as `<think>...</think>` before the answer.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tokenry.corpus.conversations.calls import parts_in
from tokenry.corpus.conversations.messages import REASONING, Message

OPENING, CLOSING = "<think>", "</think>"
ABOUT_REASONING = re.compile("think|thought|reason", re.IGNORECASE)
_LAST_TAG = re.compile(r"<(/?)([\w:]*think[\w:]*)>\s*\Z")
_FIELDS = (*REASONING, "thought", "think")


class Thought(NamedTuple):
    """A reply's reasoning, and the reply without it."""

    text: str
    answer: Message
    is_inline: bool = False
    # What stood before and after it, if it was inline.
    before: str = f"{OPENING}\n"
    after: str = f"\n{CLOSING}\n\n"


def is_reasoning(part: object) -> bool:
    """Whether a part of a reply's content is its reasoning."""
    return isinstance(part, Mapping) and isinstance(part.get("thinking"), str)


def quotes_closing(reply: Message) -> bool:
    """Whether a reply only speaks of the tag that ends reasoning."""
    content = reply.get("content")
    return isinstance(content, str) and CLOSING in content and not thought_in(reply).is_inline


def thought_in(reply: Message) -> Thought:
    """A reply taken apart. The text is empty if it has no reasoning."""
    answer = {key: "" if key in _FIELDS else value for key, value in reply.items()}
    parts, content = parts_in(reply), reply.get("content")
    if any(map(is_reasoning, parts)):
        text = "\n\n".join(part["thinking"] for part in parts if is_reasoning(part))
        return Thought(text, answer | {"content": [p for p in parts if not is_reasoning(p)] or ""})
    if isinstance(field := reply.get("reasoning_content"), str) and field.strip():
        return Thought(field, answer)
    if isinstance(content, str) and CLOSING in content:
        head, _, tail = content.partition(CLOSING)
        # Sampled text lacks the opening tag if the prompt had it. But a closing one that stands in
        # quotes, or as a word of a sentence, is only spoken of.
        is_quoted = tail[:1] not in ("\n", "") and head.endswith(tuple(" `'\"("))
        if head.lstrip().startswith(OPENING) or not (OPENING in head or is_quoted):
            text, rest = head.lstrip().removeprefix(OPENING).strip(), tail.lstrip()
            start = head.rindex(text) if text else len(head)
            before = head[:start] if OPENING in head else f"{OPENING}\n"
            after = content[start + len(text) : len(content) - len(rest)]
            return Thought(text, answer | {"content": rest}, True, before, after)
    return Thought("", reply)


def last_tag(prompt: str) -> tuple[str | None, bool]:
    """The tag to close the reasoning that a prompt leaves open, and whether it just closed any."""
    if not (match := _LAST_TAG.search(prompt[-100:])):
        return None, False
    return (None, True) if match[1] else (f"</{match[2]}>", False)
