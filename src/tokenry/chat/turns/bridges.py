"""Finds the *bridge*: what a template writes from the end of a reply through the next prompt.

Most templates write the same bridge whatever came before the reply, which is found by probing. For
those it is rendered after a short made-up past, and mostly just filled into an outline. For any
other, such as one that numbers its turns, the whole past is rendered.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tokenry.base.errors import InputError, TokenryError
from tokenry.chat import arrival
from tokenry.chat.conversation import MADE_UP_ID
from tokenry.chat.draft import Draft
from tokenry.chat.examples.joining import Row
from tokenry.chat.examples.reply import LAST_MARKUP, example
from tokenry.chat.mask import MARKER
from tokenry.chat.probing import QUESTION, WORD
from tokenry.chat.sandbox.blanks import Blanks
from tokenry.chat.sandbox.origins import AUTHOR, CONTEXT, TURN, origins_of, plain
from tokenry.chat.template import ChatTemplate
from tokenry.corpus.conversations.messages import Message, call_of

END = "Zq0end"  # The last word of a stand-in. No template writes it by itself.
ANSWER: Message = {"role": "assistant", "content": END}
_NEXT_MARKER = re.compile(rf"\s*({MARKER})")


def calling(calls: Sequence[tuple[str, str]]) -> Message:
    """A stand-in for a reply that makes calls of these names and IDs."""
    made = [
        call_of(name, {"key": END if at == len(calls) else "v"}, id)
        for at, (name, id) in enumerate(calls, 1)
    ]
    return {"role": "assistant", "content": "", "tool_calls": made}


def step(name: str = "f", id: str = MADE_UP_ID) -> list[Message]:
    """A made-up call and its result."""
    return [calling([(name, id)]), {"role": "tool", "content": WORD, "tool_call_id": id}]


class Closing(NamedTuple):
    """How a template ends one kind of reply, before one kind of message."""

    before: str  # What the model writes between its own words and `own`.
    own: str  # The marker with which the model stops.
    marker: str  # What stands in its place once the reply is history. It may be nothing.
    is_header: bool  # Whether that marker is also how the next message starts.
    # The bridge starts after so many of `anchor` that follow the reply's last word.
    anchor: str
    anchors: int


class Bridges:
    """The bridges of one template, after these messages that open a conversation."""

    def __init__(self, template: ChatTemplate, opening: Sequence[Message]) -> None:
        self.template, self.past = template, [*opening, QUESTION]
        self._closings: dict[tuple[bool, str], Closing] = {}

    def closing(self, has_calls: bool, role: str) -> Closing:
        """How a reply ends when a message in this role follows it."""
        if (has_calls, role) not in self._closings:
            reply, result = step()
            following = result if role == "tool" else {"role": role, "content": WORD}
            draft = self._draft([*self.past, reply if has_calls else ANSWER, following])
            self._closings[has_calls, role] = self._closing(draft)
        return self._closings[has_calls, role]

    def _closing(self, draft: Draft) -> Closing:
        place = len(draft.sources) - 2
        written = plain(example(draft, range(place), place).text)
        text = draft.template.render(draft.copies, draft.data, prompt=True)
        if END not in written or END not in text:
            raise self._unsound("does not show a reply, or its calls, once a message follows")
        tail, start = written.rpartition(END)[2], text.rindex(END) + len(END)
        stops = (stop for stop in self.template.encoder.stops if tail.endswith(stop))
        own = next(stops, "") or (found[1] if (found := LAST_MARKUP.search(tail)) else "")
        before, after = tail[: tail.rindex(own)], plain(text)[start:]
        origins = origins_of(text)
        turn = origins[start - 1] & TURN
        shared = _shared_units(before, after)
        found = _NEXT_MARKER.match(after, shared)
        if after[shared:].lstrip().startswith(own):
            marker, cut = own, after.index(own, shared) + len(own)
        elif found and origins[start + found.start(1)] & TURN == turn:
            marker, cut = found[1], found.end()
        else:
            marker, cut = "", shared
        if WORD in after[:cut]:
            raise self._unsound("writes the next message before it ends a reply")
        anchor = marker or after[max(cut - 1, 0) : cut]
        is_header = bool(marker) and origins[start + cut - 1] & TURN != turn
        count = after[:cut].count(anchor) if anchor else 0
        return Closing(before, own, marker, is_header, anchor, count)

    def rows(
        self,
        before: Sequence[Message],
        new: Sequence[Any],
        closing: Closing,
        *,
        allow_loss: bool,
        blanks: Blanks | None = None,
    ) -> list[Row]:
        """One row: the closing marker of the stand-in that ends `before`, and then the bridge."""
        draft = self._draft([*before, *new], allow_loss, blanks, first=-len(before))
        text = draft.template.render(draft.history, draft.data, prompt=True)
        # A new message may quote the stand-in's word, and earlier stand-ins have it too.
        origins, at = origins_of(text), len(text)
        while (at := text.rfind(END, 0, at)) >= 0 and origins[at] & AUTHOR == CONTEXT:
            pass
        start = at + len(END)
        for _ in range(closing.anchors):
            at = min(at, found := text.find(closing.anchor, start))
            start = found + len(closing.anchor)
        if at < 0:
            raise self._unsound("ends a reply in another way before these messages")
        bridge = text[start - len(closing.marker) :]
        places = [place for place, number in enumerate(draft.numbers) if number >= 0]
        lost = [each for place in places for each in draft.unshown_in(place)]
        said = (arrival.said_in(draft.history[place], draft.numbers[place]) for place in places)
        lost += draft.omissions(bridge, [each for own in said for each in own])
        draft.refuse(lost, "It has no place for it after a reply. Use tok.chat on all messages.")
        return [Row(bridge, [], tuple(lost))]

    def _draft(
        self,
        messages: Sequence[Any],
        allow_loss: bool = True,
        blanks: Blanks | None = None,
        first: int = 0,
    ) -> Draft:
        return Draft(self.template, messages, allow_loss=allow_loss, blanks=blanks, first=first)

    def _unsound(self, reason: str) -> InputError:
        return InputError(
            f"{self.template.name} {reason}, so the sampled IDs cannot be carried on from. Render "
            "the whole conversation with tok.chat, or pass another template as template=."
        )

    # What a bridge depends on

    def _trial(self, past: Sequence[Message], *last: Message) -> str | None:
        """The bridge after a made-up reply to a made-up message, or None if there is none."""
        reply, following = last
        try:
            closing = self.closing("tool_calls" in reply, following["role"])
            return plain(self.rows([*past, reply], [following], closing, allow_loss=True)[0].text)
        except TokenryError:
            return None

    @cached_property
    def needs_past(self) -> bool:
        """Whether a bridge depends on the turns before the reply."""
        calls = self._trial(self.past, *step()) is not None
        steps = step("g", "b" * len(MADE_UP_ID)) * calls
        pasts = [*self.past, *steps, ANSWER, QUESTION], [*self.past, *steps]
        lasts = [(ANSWER, QUESTION), *[step()] * calls]
        return any(
            self._trial(past, *last) != self._trial(self.past, *last)
            for last in lasts
            for past in pasts
        )

    @cached_property
    def shows_names(self) -> bool:
        """Whether a result is written with the name of the tool that was called."""
        return self._trial(self.past, *step()) != self._trial(self.past, *step("g"))

    @cached_property
    def shows_ids(self) -> bool:
        other = step(id="b" * len(MADE_UP_ID))
        return self._trial(self.past, *step()) != self._trial(self.past, *other)


def _shared_units(one: str, other: str) -> int:
    """How much of `other` is the start of `one`, if white space is no matter."""
    at = 0
    for character in "".join(one.split()):
        if (found := len(other) - len(other[at:].lstrip())) == len(other):
            break
        if other[found] != character:
            break
        at = found + 1
    return at
