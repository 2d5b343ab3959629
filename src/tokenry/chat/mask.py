"""Finds the tokens of a rendered conversation that the model itself would write.

    <|im_start|>assistant↵Hello!<|im_end|>↵
    header                learned         neither

Few templates mark their replies with `{% generation %}`, so the rest is worked out from the origins
of the characters. A reply's turn is what the template writes while its loop is at that message. The
header is the part of it that a generation prompt holds too, so the model never has to write it.
What is learned runs from there through the token that ends the turn.

The header and the end are found by rendering a few short conversations, whose number does not grow
with the turns. Where replies cannot be found the result is an error, never a mask of all zeros.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import takewhile

import numpy as np

from tokenry.base.errors import InputError
from tokenry.chat.conversation import is_result, made_up_call
from tokenry.chat.copying import CallerData
from tokenry.chat.encoder import EncodedText
from tokenry.chat.result import Mask
from tokenry.chat.sandbox.origins import (
    ASIDE,
    AUTHOR,
    AUTHORS,
    CALL,
    CONTEXT,
    MARKED,
    REPLY,
    REPLY_TURNS,
    TEMPLATE,
    TURN,
    Range,
    origins_of,
    plain,
    table,
)
from tokenry.chat.template import ChatTemplate
from tokenry.corpus.conversations.messages import Message
from tokenry.corpus.conversations.roles import is_reply

# The shapes of markers, as a template may be used with a tokenizer that has no token for them.
MARKER = r"<[^<>\s]{1,60}>|\[/?[A-Z_]{2,40}\]"
# Headers are compared in these units: a marker, a word or a sign.
UNIT = re.compile(rf"{MARKER}|\w+|\S")
_LONGEST_HEADER = 400  # Characters.


# Each table turns a text's origins into 1 for the characters in question, and 0 for the rest.
DATA = table(lambda origin: origin & AUTHOR != TEMPLATE)
_SAID = table(lambda origin: origin & (AUTHOR | ASIDE) == REPLY)
_CALLED = table(lambda origin: origin & (AUTHOR | ASIDE) == CALL)
LEARNED = table(lambda origin: origin & (AUTHOR | ASIDE) in (REPLY, CALL))
_SET_ASIDE = table(lambda origin: origin & ASIDE != 0 and origin & AUTHOR != CONTEXT)
_MARKED = table(lambda origin: origin & MARKED != 0 and origin & AUTHOR != CONTEXT)
_UNPLACED = table(lambda origin: _SAID[origin] and origin & TURN not in REPLY_TURNS)
# This one gives each character's turn, and no turn to context, such as a speaker's name.
_REPLIES = table(lambda origin: 0 if origin & AUTHOR == CONTEXT else origin & TURN)
_REPLY_RUN = re.compile(b"|".join(re.escape(bytes([turn])) + b"+" for turn in REPLY_TURNS))
_RUN = re.compile(b"\1+")


def _runs(origins: bytes, where: bytes) -> list[Range]:
    """The ranges of the characters that the table `where` picks."""
    return [match.span() for match in _RUN.finditer(origins.translate(where))]


class Replies:
    """Finds the replies in `rendered`, which the template made of these messages."""

    def __init__(
        self, template: ChatTemplate, messages: Sequence[Message], data: CallerData, rendered: str
    ) -> None:
        self._template, self._messages, self._data = template, messages, data
        self._has_prompt = "add_generation_prompt" in template.source
        self._stops = template.encoder.stops
        markers = "|".join([*map(re.escape, self._stops), MARKER])
        self._next_marker = re.compile(rf"\s*({markers})")
        self._text, self._origins = plain(rendered), origins_of(rendered)
        self._is_data = self._origins.translate(DATA)

    def ranges(self) -> list[Range]:
        """The ranges of characters to learn, in no order. There are none without a reply."""
        replies = [message for message in self._messages if self._data.is_learned(message)]
        if not replies:
            return []
        origins = self._origins
        has_content = any(str(each.get("content") or "").strip() for each in replies)
        if has_content and 1 not in origins.translate(LEARNED):
            raise self._impossible("does not show the replies")
        marked = origins.translate(_MARKED)
        ranges = _runs(origins, _MARKED)
        for match in _REPLY_RUN.finditer(origins.translate(_REPLIES)):
            start, end = match.span()
            # The template's own mark says where the reply starts, but may leave out its end.
            if (first_marked := marked.find(1, start, end)) >= 0:
                ranges.append((first_marked, self._end(start, first_marked, end)))
            elif self._is_data.find(1, start, end) >= 0 or not self._continues(start, end):
                first = self._start(start, end)
                ranges.append((first, self._end(start, first, end)))
        # A template that reaches a reply with no loop over messages shows only its own words.
        unplaced = [each for each in _runs(origins, _UNPLACED) if not marked[each[0]]]
        ranges += [(start, self._end(start, start, end)) for start, end in unplaced]
        aside, called = origins.translate(_SET_ASIDE), origins.translate(_CALLED)
        ranges = [(a, b) for a, b in ranges if a < b and aside.find(1, a, b) < 0]
        if 1 in called and not any(called.find(1, start, end) >= 0 for start, end in ranges):
            raise self._impossible("writes tool calls apart from the replies that make them")
        return ranges

    def start_of_last(self) -> int:
        """Where the last reply starts, after its header. It is for a reply that has no prompt."""
        ranges = self.ranges()
        if not ranges:
            raise self._impossible("does not show the replies")
        return max(ranges)[0]

    def end_of_last(self, start: int) -> int:
        """Where the end-of-turn token of the last reply stops. The reply begins at `start`."""
        last = max(self._origins.translate(LEARNED).rfind(1), start)
        turns = self._origins.translate(_REPLIES)
        if turn := _REPLY_RUN.match(turns, last):
            return self._end(start, start, turn.end())
        return self._end(start, start, max(start, self._origins.translate(LEARNED).rfind(1) + 1))

    def _impossible(self, reason: str) -> InputError:
        """The error for a template in which the replies cannot be found."""
        return InputError(
            f"{self._template.name} {reason}, so there is no assistant mask. Pass template= a copy "
            "that writes each reply between {% generation %} and {% endgeneration %}."
        )

    def _continues(self, start: int, end: int) -> bool:
        """Whether the turn goes on with text that is not the reply's, such as a speaker's name."""
        return end < len(self._origins) and self._origins[end] & TURN == self._origins[start] & TURN

    def _start(self, start: int, end: int) -> int:
        """Where the header stops, in the turn `start:end`."""
        first = self._is_data.find(1, start, end)
        if first == start:
            return start
        if first < 0:  # An empty reply still has the marker that ends it.
            closer = [unit.start() for unit in UNIT.finditer(self._text, start, end)][-1:]
            first = closer[0] if closer and not self._ends_late else end
        opening = self._text[start : min(first, start + _LONGEST_HEADER)]
        return start + max(_header_length(opening, prompt) for prompt in self._prompts)

    def _end(self, start: int, first: int, end: int) -> int:
        """Where the end-of-turn token stops, for a turn whose reply begins at `first`."""
        text = self._text
        last = max(self._is_data.rfind(1, first, end) + 1, first)
        closing = text[last:end]
        if found := [at + len(stop) for stop in self._stops if (at := closing.find(stop)) >= 0]:
            return last + min(found)
        # The turn has no stop token, so a marker just after it may be what ends it.
        following = self._next_marker.match(text, end)
        if following and 1 not in self._is_data[end : following.end()]:
            marker = following[1]
            if marker in self._stops or (
                (not closing.strip() or self._ends_late)
                and not self._opens_replies(marker, text[start:first])
            ):
                return following.end()
        return last + len(closing.rstrip() or closing)

    def _opens_replies(self, marker: str, header: str) -> bool:
        """Whether a marker belongs to the next reply's header, and so ends nothing."""
        prompts = self._prompts if self._has_prompt else []
        return marker == header.strip() or any(each.rstrip().endswith(marker) for each in prompts)

    @cached_property
    def _prompts(self) -> list[str]:
        """What stands before the model's words, after a question and after a tool's result."""
        # The first reply to a question (False), and the first to a result (True).
        places: dict[bool, int] = {}
        for place, message in enumerate(self._messages):
            if place and is_reply(message) and not is_reply(before := self._messages[place - 1]):
                places.setdefault(is_result(before), place)
        pasts = [self._messages[:place] for place in places.values()] or [self._past]
        prompts = [prompt for past in pasts if (prompt := self._prompt(past)) is not None]
        if not prompts:
            raise self._impossible("cannot render the prompt for a reply")
        return prompts

    def _prompt(self, past: Sequence[Message]) -> str | None:
        """The header of a reply to `past`, or None if the template cannot render one."""
        if self._has_prompt:
            text = self._try(past, prompt=True)
            return None if text is None else after_data(text)[-_LONGEST_HEADER:]
        # With no generation prompt, the header is what replies of every kind begin with.
        replies = self._made_up_reply, self._data.message(made_up_call({}))
        texts = [text for reply in replies if (text := self._try([*past, reply])) is not None]
        ends = [origins_of(text).translate(_SAID).rfind(1) for text in texts]
        if not texts or ends[0] < 0:
            return None
        header = after_data(texts[0][: ends[0]])[-_LONGEST_HEADER:]
        shared = shared_length(texts[0][: ends[0]], texts[-1]) - (ends[0] - len(header))
        return header[:shared] if shared >= 0 else header

    @cached_property
    def _past(self) -> Sequence[Message]:
        """The conversation before its first reply."""
        place = next(i for i, message in enumerate(self._messages) if is_reply(message))
        return self._messages[:place] or [self._data.message({"role": "user", "content": "x"})]

    @cached_property
    def _ends_late(self) -> bool:
        """Whether the template leaves the end of a reply to the message after it."""
        past = self._past
        text = self._try([*past, self._made_up_reply, past[-1]])
        if text is None or (last := origins_of(text).translate(_SAID).rfind(1)) < 0:
            return False
        turn = _REPLY_RUN.match(origins_of(text).translate(_REPLIES), last)
        return turn is None or not text[last + 1 : turn.end()].strip()

    @cached_property
    def _made_up_reply(self) -> Message:
        """A reply in the form of the first one, with content that does not matter."""
        first = next(filter(is_reply, self._messages))
        has_parts = isinstance(first.get("content"), list)
        content = [{"type": "text", "text": "x"}] if has_parts else "x"
        return self._data.message({"role": first["role"], "content": content})

    def _try(self, messages: Sequence[Message], *, prompt: bool = False) -> str | None:
        """The rendering of other messages, or None if the template refuses them."""
        return self._template.try_render(messages, self._data, prompt=prompt)


def after_data(text: str) -> str:
    """What the template wrote after the last of the caller's text."""
    return plain(text)[origins_of(text).translate(DATA).rfind(1) + 1 :]


def shared_length(one: str, other: str) -> int:
    """The length of what two strings both start with."""
    pairs = zip(plain(one), plain(other), strict=False)
    return next((i for i, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))


@lru_cache(maxsize=1024)
def _header_length(opening: str, prompt: str) -> int:
    """How much of the text that opens a turn is in the generation prompt too.

    They are compared marker by marker and word by word, as white space often differs. The prompt
    may go on, with a marker that opens the model's reasoning, say, which past turns have lost.
    """
    ours, theirs = list(UNIT.finditer(opening)), list(UNIT.finditer(prompt))
    best, our_end, their_end = 0, 0, len(prompt.rstrip())
    # The prompt starts with the end of the turn before, so the header may begin at any unit.
    for first in range(len(theirs)):
        pairs = zip(ours, theirs[first:], strict=False)
        same = list(takewhile(lambda pair: pair[0][0] == pair[1][0], pairs))
        # Single characters from the prompt's middle, such as a colon, prove nothing.
        by_chance = 0 < first < len(theirs) - len(same) and all(len(a[0]) == 1 for a, _ in same)
        if same and len(same) >= best and not by_chance:
            best, our_end, their_end = len(same), same[-1][0].end(), same[-1][1].end()
    # Of the white space after the last unit, the header has what the prompt has too.
    rest = opening[our_end:]
    return our_end + min(shared_length(rest, prompt[their_end:]), len(rest) - len(rest.lstrip()))


def token_mask(text: str, tokens: EncodedText, ranges: Sequence[Range]) -> Mask:
    """Which tokens overlap one of `ranges`, and hold nothing of a question or a result."""
    # These two become running counts, so that a token's share is a difference of two entries.
    in_replies = np.zeros(len(text) + 2, dtype=np.int32)
    for start, end in ranges:
        in_replies[start + 1 : end + 1] = 1
    in_context = np.zeros_like(in_replies)
    in_context[1:-1] = np.frombuffer(origins_of(text).translate(AUTHORS), np.uint8) == CONTEXT
    in_replies, in_context = in_replies.cumsum(), in_context.cumsum()
    starts, ends = tokens.offsets.T
    # A token with empty offsets is spaces that were trimmed from it, which no earlier token holds,
    # or else a space that the tokenizer put before the next character. It goes by that neighbour.
    empty = starts == ends
    trimmed = starts > np.concatenate([[0], ends[:-1]])
    starts, ends = starts - (empty & trimmed), ends + (empty & ~trimmed)
    mask: Mask = (in_replies[ends] > in_replies[starts]) & (in_context[ends] == in_context[starts])
    return mask
