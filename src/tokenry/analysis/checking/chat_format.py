"""Learns a chat template's markers, and the order they come in, by giving it conversations.

A marker is a string that structures a prompt, such as `<|im_start|>` or `[INST]`. A template is a
program, so its format cannot be read off it. Instead, made-up conversations of every common shape
are rendered, and the markers are found in the results. For ChatML that gives:

    START          is followed by  <|im_start|>
    <|im_start|>   is followed by  <|im_end|>, or END where a reply is opened
    <|im_end|>     is followed by  <|im_start|> or END

The lints of prompts hold a user's prompt against this table.
"""

import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

from tokenry.analysis.tokenized import common_length
from tokenry.base.errors import FormatError, InputError, TokenryError
from tokenry.chat.conversation import MADE_UP_TOOL, made_up_call, made_up_result
from tokenry.chat.result import Chat
from tokenry.chat.template import ChatTemplate
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

START, END = "", "\0"  # The ends of a prompt, in the order of its markers.

# What is meant as a marker, whether or not it is a token.
MARKER_SHAPE = r"<[|｜][^\s<>]{1,40}[|｜]>|<\w+_of_\w+>"
_TEXT_MARKERS = r"\[/?INST\]"
_ROLE = re.compile("system|developer|user|assistant|model|tool|ipython")

QUESTION, REPLY, FOLLOW_UP = "Is seven even?", "No it is odd.", "And is eight?"
_SYSTEM = {"role": "system", "content": "Answer in brief."}
_TURNS = [
    {"role": role, "content": content}
    for role, content in [
        *(("user", QUESTION), ("assistant", REPLY)),
        *(("user", FOLLOW_UP), ("assistant", "Yes it is.")),
    ]
]
_CALL, _RESULT = made_up_call({"key": "seven"}), made_up_result("odd")

Messages = list[dict[str, Any]]


def conversations() -> Iterator[tuple[Messages, dict[str, Any]]]:
    """Conversations of each common shape, shortest first, with the options to render them."""
    # Plain turns, with and without a system message.
    for system in ([], [_SYSTEM]):
        for turns in range(1, 5):
            for prompt in (True, False):
                yield [*system, *_TURNS[:turns]], {"add_generation_prompt": prompt}
    for system in ([], [_SYSTEM]):
        # A call of a tool with its result, cut off after each message.
        used = [*system, _TURNS[0], _CALL, _RESULT, *_TURNS[1:]]
        for stop in range(len(system) + 1, len(used) + 1):
            asks = used[stop - 1]["role"] != "assistant"
            yield used[:stop], {"tools": [MADE_UP_TOOL], "add_generation_prompt": asks}
    # Two calls in one reply.
    both = {**_CALL, "tool_calls": _CALL["tool_calls"] * 2}
    yield (
        [_TURNS[0], both, _RESULT, _RESULT],
        {"tools": [MADE_UP_TOOL], "add_generation_prompt": True},
    )
    # Turns that do not alternate: two of the user, two replies, and a late system message.
    for twice in (
        [_TURNS[0], _TURNS[2]],
        [*_TURNS[:2], _TURNS[3]],
        [*_TURNS[:2], _SYSTEM, _TURNS[2]],
    ):
        yield twice, {"add_generation_prompt": True}


def rendered(tok: Tokenizer, messages: Messages, **options: Any) -> Chat | TokenryError:
    """A made-up conversation as the template renders it, or the error that refuses it."""
    try:
        return tok.chat(messages, allow_loss=True, **options)  # It is not the user's to mend.
    except (InputError, FormatError) as error:
        return error


class ChatFormat:
    """What one chat template writes around the messages."""

    def __init__(self, tok: Tokenizer, template: str) -> None:
        self._tok, self.template = tok, template
        ChatTemplate(engine_of(tok), template, None, None, {})  # Refuses a name that is not known.
        self.failure: TokenryError | None = None  # The first, on the simplest conversation.

    def chat(self, messages: Messages, **options: Any) -> Chat | None:
        """The rendered conversation, or None if the template refuses it."""
        if isinstance(
            result := rendered(self._tok, messages, template=self.template, **options), Chat
        ):
            return result
        self.failure = self.failure or result
        return None

    def turns(self, count: int, *, prompt: bool = False) -> Chat | None:
        """A plain conversation of so many turns. Some templates cannot do without tools."""
        options = {"add_generation_prompt": prompt}
        return self.chat(_TURNS[:count], **options) or self.chat(
            _TURNS[:count], tools=[MADE_UP_TOOL], **options
        )

    @cached_property
    def samples(self) -> list[Chat]:
        """Every made-up conversation that the template accepts, rendered."""
        return [chat for turns, options in conversations() if (chat := self.chat(turns, **options))]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """A regex for markers: those that the template writes, and every other special token."""
        written = "".join(chat.text for chat in self.samples)
        names = set(re.findall(f"{MARKER_SHAPE}|{_TEXT_MARKERS}", written))
        names |= {
            t.content for t in engine_of(self._tok).added_tokens if t.special and t.content.strip()
        }
        # The longest comes first, so that it wins. With no markers, "(?!)" matches nothing.
        ordered = sorted(names, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, ordered)) or "(?!)")

    @cached_property
    def follows(self) -> dict[str, dict[str, bool]]:
        """For each marker, those that can come next, and whether they can with no text between."""
        table: dict[str, dict[str, bool]] = {}
        for chat in self.samples:
            for (first, _, end), (second, start, _) in pairwise(self.markers_in(chat.text)):
                after = table.setdefault(first, {})
                after[second] = after.get(second, False) or not chat.text[end:start].strip()
        return table

    def markers_in(self, text: str) -> list[tuple[str, int, int]]:
        """Each marker with its start and end in the text, between START and END."""
        found = [(match[0], *match.span()) for match in self.pattern.finditer(text)]
        return [(START, 0, 0), *found, (END, len(text), len(text))]

    def between(self, first: str, second: str) -> list[str] | None:
        """The fewest markers that the template writes on the way from one to the other.

        It is a breadth-first search of `follows`. None means that there is no way.
        """
        paths, seen = deque([(first, list[str]())]), set()
        while paths:
            last, path = paths.popleft()
            if second in self.follows.get(last, ()):
                return path
            for marker in self.follows.get(last, ()):
                if marker not in seen:
                    seen.add(marker)
                    paths.append((marker, [*path, marker]))
        return None

    @cached_property
    def role_openers(self) -> set[str]:
        """The markers that the name of a role always follows."""
        named: dict[str, bool] = {}
        for chat in self.samples:
            for match in self.pattern.finditer(chat.text):
                role = _ROLE.match(chat.text, match.end())
                named[match[0]] = named.get(match[0], True) and bool(role)
        return {marker for marker, always in named.items() if always}

    @cached_property
    def turn_openers(self) -> tuple[str, str] | None:
        """What opens a user's turn and what opens a reply, if the template tells them apart."""
        # The messages' texts are known, so what lies between them is the template's own.
        chats = self.turns(1), self.turns(1, prompt=True), self.turns(2), self.turns(3)
        asked, prompted, answered, again = (chat.text if chat else "" for chat in chats)
        if not (QUESTION in asked and REPLY in answered and REPLY in again and FOLLOW_UP in again):
            return None
        # A reply is opened by what the generation prompt and a past reply both begin with, less
        # what closes the user's turn.
        closed = asked.partition(QUESTION)[2]
        past = again.partition(QUESTION)[2].partition(REPLY)[0]
        reply = past[: common_length(prompted.partition(QUESTION)[2], past)]
        reply = reply[len(closed) :] if reply.startswith(closed) else ""
        # A user's turn is opened by what lies between a reply and the next question, less what
        # closes the reply.
        user = again.partition(REPLY)[2].partition(FOLLOW_UP)[0]
        ended = answered.partition(REPLY)[2]
        user = user.removeprefix(ended).strip()
        return (user, reply.strip()) if user and reply.strip() else None
