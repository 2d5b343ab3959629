"""One run of a template, which follows the template's loops to know whose message it is at.

Filters and hooks find the run in a context variable, so threads can render at the same time.
"""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from itertools import cycle
from typing import TYPE_CHECKING, Any

from tokenry.chat.sandbox.limits import Meter
from tokenry.chat.sandbox.operations import Operations
from tokenry.chat.sandbox.origins import (
    APART,
    AUTHOR,
    NO_TURN,
    OTHER_TURN,
    REPLY_TURNS,
    Text,
    marked,
    origins_of,
    plain,
    stamped,
    with_origins,
)

if TYPE_CHECKING:
    from tokenry.chat.copying import CallerData

HOOKS = ("add", "close", "enter", "hold", "mark", "open", "tick", "tilde", "write")
"""The methods of a Rendering that rewrite.py calls."""

BOUNDARY = "\ufdd0"
"""The value of `token_boundary`, a noncharacter that `finish` turns into the flag APART."""


class Refusal(Exception):
    """The template's own objection to a conversation."""


class Rendering(Operations):
    """The state of one run. `data` describes the caller's values, which have so many `messages`."""

    def __init__(self, data: "CallerData", messages: int) -> None:
        super().__init__(Meter(data.size, messages, data.sizes), data.authors)
        self.data = data
        self._outer_turns: list[int] = []
        self._reply_turns = cycle(REPLY_TURNS)

    def start(self, variables: Mapping[str, Any]) -> Mapping[str, Any]:
        """The variables as the template is to see them."""
        return variables

    def finish(self, output: Any) -> Text:
        """The whole output, with each boundary that the template wrote as a flag."""
        if BOUNDARY not in output:
            return stamped(output, NO_TURN)
        text, origins = plain(output), bytearray(origins_of(output) + b"\0")
        found = (match.start() for match in re.finditer(BOUNDARY, text))
        places = [place for place in found if not origins[place] & AUTHOR]
        for place in places:
            origins[place + 1] |= APART
        kept = list(zip([0, *(place + 1 for place in places)], [*places, len(text)], strict=True))
        return with_origins(
            "".join(text[a:b] for a, b in kept), b"".join(origins[a:b] for a, b in kept)
        )

    def open(self, items: Any) -> Any:
        """Start a loop, and remember the turn that it is in."""
        self._outer_turns.append(self.turn)
        return items

    def enter(self, item: Any, *indexed: Any) -> None:
        """Start a loop's round on `item`, which may be a place in one of the lists `indexed`.

        Inside a turn, a look at another reply changes nothing, but a tool's result does.
        """
        self.meter.tick()
        self.turn = self._outer_turns[-1]
        for items in indexed:
            if type(item) is int and isinstance(items, list) and 0 <= item < len(items):
                item = items[item] if self.data.is_message(items[item]) else item
        if self.data.is_message(item):
            if not self.data.is_learned(item):
                self.turn = OTHER_TURN
            elif self.turn == NO_TURN:
                self.turn = next(self._reply_turns)

    def close(self, _: None) -> None:
        """End a loop, and return to the turn that it was in."""
        self.turn = self._outer_turns.pop()

    def write(self, value: Any) -> str:
        """A value as output, which belongs to the current turn."""
        if type(value) is not Text:
            value = self.text(value)
        return self.meter.hold(stamped(value, self.turn), len(value))

    def tilde(self, *values: Any) -> str:
        """The result of `a ~ b ~ ...`."""
        return self.concat([self.text(value) for value in values])

    def mark(self, text: str) -> Any:
        """The text of a `generation` block."""
        return self.hold(marked(text))

    def hold(self, value: Any) -> Any:
        return self.meter.hold(value)

    def tick(self, value: Any) -> Any:
        self.meter.tick()
        return value


current: ContextVar[Rendering] = ContextVar("rendering")
