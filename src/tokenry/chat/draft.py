"""A Draft is one conversation, made ready for one template, and the judge of what that may lose.

    lost from the rendering                    outcome
    what a user, system or tool said           an error
    a tool call, a tool or a document          an error
    part of a reply that is to be learned      an error
    part of any other reply                    listed in `Chat.omitted`

With `allow_loss`, each of them is only listed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tokenry.base.errors import InputError
from tokenry.chat import arrival
from tokenry.chat.arrival import Said
from tokenry.chat.conversation import instructions_in
from tokenry.chat.copying import CallerData
from tokenry.chat.fitting import fitted
from tokenry.chat.probing import traits_of
from tokenry.chat.result import Omission
from tokenry.chat.sandbox.blanks import Blanks
from tokenry.chat.sandbox.origins import plain
from tokenry.chat.template import ChatTemplate
from tokenry.corpus.conversations.calls import usual_tool
from tokenry.corpus.conversations.messages import Message, function_of, is_learned, read_messages
from tokenry.corpus.conversations.roles import is_reply

ACCEPT = "To accept the loss, use --allow-loss (allow_loss=True)."


class LossError(InputError):
    """The template leaves out something that must be there. `lost` lists all such things."""

    lost: Sequence[Omission] = ()


class Draft:
    """The messages of a conversation in the form that the template reads.

    These lists run in step: `sources` has the messages, `numbers` their places among those given,
    and `learned` whether each is a reply to learn. A place is an index into them.
    """

    def __init__(
        self,
        template: ChatTemplate,
        messages: Iterable[Any],
        *,
        allow_loss: bool,
        blanks: Blanks | None = None,
        first: int = 0,
    ) -> None:
        """The messages are numbered from `first`, which is below 0 if made-up ones lead."""
        self.traits, self.allow_loss = traits_of(template), allow_loss
        tools = template.tools or ()
        if any("name" in tool for tool in tools) and not self.traits.reads_bare_tools:
            template = template.but(tools=[usual_tool(tool, wrap=True) for tool in tools])
        self.template, self.data = template, CallerData(template.data, blanks=blanks)
        given = list(messages)
        found, self._unshown = fitted(self.traits, read_messages(given, first))
        self.sources = [message for _, message in found]
        self.numbers = [number for number, _ in found]
        self._count = len(given)

    @cached_property
    def learned(self) -> list[bool]:
        return list(map(is_learned, self.sources, self.numbers))

    @cached_property
    def copies(self) -> list[Message]:
        """Copies of the messages for the template, in which replies of weight 0 are set aside."""
        copy = self.data.message
        return [copy(each, learned=on) for each, on in zip(self.sources, self.learned, strict=True)]

    @cached_property
    def history(self) -> list[Message]:
        """Copies in which every reply is set aside, to stand before one that is learned."""
        return [self.data.message(each, learned=False) for each in self.sources]

    @cached_property
    def _said(self) -> list[list[Said]]:
        copies = vars(self).get("copies") or self.history  # Whichever have been made.
        return list(map(arrival.said_in, copies, self.numbers))

    def numbers_in(self, places: range) -> tuple[int, ...]:
        """The places, among the messages given, of all that these were made from."""
        if not places:
            return ()
        numbers = [*self.numbers, self._count]
        own = numbers[places.start : places.stop]  # Results may have changed places.
        return tuple(range(min(own), max(numbers[places.stop], max(own) + 1)))

    def check(self, text: str, places: Sequence[int]) -> tuple[Omission, ...]:
        """What a rendering of the messages at these places omits, if that may be omitted."""
        said = [each for place in places for each in self._said[place]]
        numbers = {self.numbers[place] for place in places}
        lost = [each for each in self._unshown if each.message in numbers]
        lost += self.omissions(text, said)
        lost += self._settings_lost(plain(text))
        if lost:
            replies = {self.numbers[place] for place in places if is_reply(self.sources[place])}
            # A call is what makes sense of its result, so it must stay even in an earlier reply.
            self.refuse([o for o in lost if o.message not in replies or o.part.startswith("tool")])
        return tuple(lost)

    def omissions(self, text: str, said: Sequence[Said]) -> list[Omission]:
        """Those of the strings that are not in a text."""
        absent = arrival.missing(text, said, self.template.source)
        return [Omission(each.number, each.part, each.text) for each in absent]

    def unshown_in(self, place: int) -> list[Omission]:
        """The parts of a message, such as images, that the template has no way to show."""
        return [each for each in self._unshown if each.message == self.numbers[place]]

    def _settings_lost(self, text: str) -> Iterator[Omission]:
        """The tools and documents that a text lacks. A message may have described the tools."""
        for tool in self.template.tools or ():
            # The name may stand in the text only because a reply calls the tool.
            if isinstance(name := function_of(tool).get("name"), str) and not (
                name in text and (self.traits.shows_tools or self._describes(plain(name)))
            ):
                yield Omission(None, "tool", plain(name))
        for document in self.template.documents or ():
            texts = [value for value in document.values() if isinstance(value, str)]
            if not arrival.has_gist(text, longest := max(texts, key=len, default="")):
                yield Omission(None, "document", plain(longest))

    def _describes(self, name: str) -> bool:
        """Whether a message other than a reply describes a tool, and does not just use its word."""
        name = re.escape(name)
        as_code = re.compile(rf"""[`'"]{name}[`'"]|\b{name}\(""")
        # "get_weather" is no ordinary word, so in instructions it needs no quotes.
        as_order = as_code if name.isalpha() and name.islower() else re.compile(rf"\b{name}\b")
        opening = instructions_in(self.sources)
        return any(
            (as_order if place < opening else as_code).search(each.text)
            for place, said in enumerate(self._said)
            if not is_reply(self.sources[place])
            for each in said
        )

    def refuse(self, lost: Sequence[Omission], remedy: str = "") -> None:
        """Raise for these losses, if there are any and they are not allowed."""
        if not lost or self.allow_loss:
            return
        number, part, text = lost[0]
        what = f"the {part}" if number is None else f"the {part} of message {number}"
        shown = f" ({text[:60]!r}{'...' * (len(text) > 60)})" if text else ""
        remedy = remedy or "Change the conversation, or pass a template that shows it as template=."
        error = LossError(
            f"{self.template.name} leaves out or garbles {what}{shown}. {remedy} {ACCEPT}"
        )
        error.lost = lost
        raise error
