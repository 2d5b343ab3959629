"""Makes one example: the prompt that serving gives for a reply, and what the model writes after it.

Mostly the template's rendering of the reply just extends the prompt. Where it does not, the reply's
own text is taken out of that rendering and put after the prompt, and made to fit it:

    the prompt                 the reply          what the model writes
    opens the reasoning        has none           the end of the reasoning, and the answer
    opens it, or leaves it     has some           the reasoning, even if the template drops it
    closes it                  has some           nothing that it could: an error

It ends with a token that stops the model, even where the template leaves that to the next message.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokenry.base.errors import InputError, TokenryError
from tokenry.chat import arrival
from tokenry.chat.conversation import made_up_call, made_up_result
from tokenry.chat.copying import CallerData
from tokenry.chat.draft import Draft
from tokenry.chat.examples.headers import header_in
from tokenry.chat.mask import LEARNED, MARKER, UNIT, Replies, after_data, shared_length
from tokenry.chat.probing import WORD, with_reasoning
from tokenry.chat.reasoning import (
    ABOUT_REASONING,
    CLOSING,
    OPENING,
    Thought,
    last_tag,
    thought_in,
)
from tokenry.chat.result import Omission
from tokenry.chat.sandbox.origins import (
    ASIDE,
    AUTHOR,
    CONTEXT,
    REPLY,
    Text,
    joined,
    origins_of,
    plain,
    table,
    uniform,
)
from tokenry.corpus.conversations.calls import tool_calls
from tokenry.corpus.conversations.messages import WEIGHTS, Message, function_of
from tokenry.corpus.conversations.roles import RESULT_NAMES

_ASKED = table(lambda origin: origin & (AUTHOR | ASIDE) == CONTEXT)
_LAST_MARKER = re.compile(rf"({MARKER})\s*\Z")
_EMPTY_BLOCK = re.compile(rf"\s*{OPENING}\n?(?=\s*{CLOSING})")
# Whatever ends a text and looks like markup, for a marker of an unusual shape.
LAST_MARKUP = re.compile(rf"({MARKER}|[^\w\s]\w[^\w\s]+)\s*\Z")


class Example(NamedTuple):
    """A prompt and its reply, which begins at `start` and runs to the end of the text."""

    text: str
    start: int
    omitted: tuple[Omission, ...]
    whole: str | None  # The template's own rendering of them, if it could make one.


class _Written(NamedTuple):
    """A reply as the template writes it, from after its header through its end."""

    text: str
    left_over: str  # What the prompt has after the header, and the rendering lacks.
    whole: Text
    extends: bool  # Whether the whole rendering begins with the prompt.


def starts_with(draft: Draft, text: str, start: str) -> bool:
    """Whether one rendering begins with another. With blanks, the answer holds for any filling."""
    if text.startswith(start):
        return True
    if draft.data.blanks and (at := shared_length(text, start)) < len(text):
        draft.data.blanks.note_unequal(text[at], start[at])
    return False


def example(draft: Draft, before: Sequence[int], place: int) -> Example:
    """The example for the reply at `place`, after the messages at the places `before`."""
    writer = _Writer(draft, [draft.history[each] for each in before], place)
    omitted = draft.check(writer.prompt, before)
    text, whole, lost = writer.reply()
    return Example(joined([writer.prompt, text]), len(writer.prompt), (*omitted, *lost), whole)


class _Writer:
    """Works out the text of the reply at `place`, which follows the copied messages `history`."""

    def __init__(self, draft: Draft, history: list[Message], place: int) -> None:
        self._draft, self._history, self._place = draft, history, place
        self._template, self._data = draft.template, draft.data
        self._source = draft.sources[place]
        if history:
            self.prompt = self._template.render(history, self._data, prompt=True)
        else:  # No server is asked for a reply to nothing, so the header stands for the prompt.
            messages = [self._data.message(self._source)]
            whole = self._template.render(messages, self._data)
            start = Replies(self._template, messages, self._data, whole).start_of_last()
            self.prompt = whole[:start]  # type: ignore[assignment]
        self._prompt_end = after_data(self.prompt)
        self._closing_tag, self._is_closed = last_tag(self._prompt_end)

    def reply(self) -> tuple[str, Text, list[Omission]]:
        """What the model writes, the template's own rendering, and what the first lacks."""
        if any(key in RESULT_NAMES for key in self._source):
            raise InputError(
                f"Message {self._draft.numbers[self._place]} is a reply with a tool's result "
                "inside it, which the model does not write. Give the result a message of its own."
            )
        if not self._source.keys() - {"role", "name", "id", *WEIGHTS}:
            raise InputError(
                f"Message {self._draft.numbers[self._place]} is a reply with no content, which "
                'would teach the model to say nothing. If that is meant, give it the content "".'
            )
        thought = thought_in(self._source)
        first = self._written(self._source)
        text = first.text
        if thought.text:
            is_sound = self._is_sound(first, thought)
            if not is_sound or self._is_misplaced(first, thought):
                text = self._with_reasoning(thought) or (
                    text if is_sound else self._answer(thought)
                )
        elif thought.is_inline and (self._closing_tag or self._is_closed or first.left_over):
            # The reply has an empty block of reasoning, of which the prompt has written some.
            text = self._answer(thought)
        elif not first.extends:
            text = self._without_reasoning(first, self._source)
        lost = self._lacking(text, self._source) + self._draft.unshown_in(self._place)
        remedy = self._way_to_reason() if lost and lost[0].part == "reasoning" else ""
        self._draft.refuse(lost, remedy)
        if 1 in origins_of(text).translate(_ASKED):
            raise InputError(
                f"{self._template.name} writes another message in the middle of a reply, so the "
                "reply cannot be learned by itself. Pass another template as template=."
            )
        return text, first.whole, lost

    def _answer(self, thought: Thought) -> str:
        """The text of a reply without its reasoning."""
        return self._without_reasoning(self._written(thought.answer), thought.answer)

    def _lacking(self, text: str, reply: Message) -> list[Omission]:
        """What a text lacks of a reply."""
        number = self._draft.numbers[self._place]
        return self._draft.omissions(text, arrival.said_in(self._data.message(reply), number))

    def _is_sound(self, written: _Written, thought: Thought) -> bool:
        """Whether a reply with reasoning is whole as it was written, and suits the prompt."""
        if not self._has_room(written) or ABOUT_REASONING.search(written.left_over):
            return False
        if thought.is_inline and self._closing_tag:  # Its opening tag would come twice.
            return False
        return not self._lacking(written.text, self._source)

    def _is_misplaced(self, written: _Written, thought: Thought) -> bool:
        """Whether inline reasoning went into the answer, though the template has a place for it."""
        if not thought.is_inline:
            return False
        opening = written.text[: max(origins_of(written.text).translate(LEARNED).find(1), 0)]
        if not written.text.startswith(thought.before.strip(), len(opening)):
            return False  # The template has taken the tags for its own.
        has_other_tags = self._draft.traits.reasoning_form and CLOSING not in self._template.source
        return bool(has_other_tags or ABOUT_REASONING.search(opening))

    def _has_room(self, written: _Written) -> bool:
        """Whether the prompt has not yet ended the reasoning that this text starts with."""
        if self._is_closed or not written.left_over:
            return not self._is_closed
        last = _LAST_MARKER.search(written.left_over)
        return last is None or last[1] not in written.text

    def _without_reasoning(self, written: _Written, answer: Message) -> str:
        """The text of a reply that has no reasoning, after a prompt that may have opened some."""
        tag = self._closing_tag
        is_ended = tag is not None and written.text.lstrip().startswith(tag)
        if not written.left_over and (is_ended or not tag):
            return written.text
        # The template shows how reasoning ends, if it is given some.
        trial = self._try(self._thinking(answer, WORD))
        shows = trial and trial.text.count(WORD) > written.text.count(WORD)
        if trial and shows and self._has_room(trial) and trial.text.lstrip().startswith(WORD):
            return trial.text[trial.text.index(WORD) + len(WORD) :]
        return joined([f"\n{tag}\n\n", written.text]) if tag and not is_ended else written.text

    def _with_reasoning(self, thought: Thought) -> str | None:
        """The text of a reply with its reasoning, or None if the prompt leaves no way for it."""
        if self._is_closed:
            return None
        trial = self._try(self._thinking(thought.answer, thought.text))
        if trial and self._has_room(trial):
            lost = self._lacking(trial.text, self._source)
            if not any(each.part == "reasoning" for each in lost):
                return trial.text
        return self._put_in(thought, self._written(thought.answer))

    def _put_in(self, thought: Thought, answer: _Written) -> str | None:
        """The answer with the reasoning that the template drops, if its markers can be found."""
        said = uniform(thought.text, REPLY)
        if self._closing_tag:
            rest = answer.text
            if rest.lstrip().startswith(self._closing_tag):
                return joined([said, rest])
            return joined([said, thought.after.replace(CLOSING, self._closing_tag), rest])
        # Some templates show reasoning only before a call, which still tells how they mark it.
        call = made_up_call("{}" if self._draft.traits.arguments_form == "string" else {})
        bare, trial = self._try(call), self._try(self._thinking(call, WORD))
        if bare and trial and self._has_room(trial) and WORD in trial.text:
            kept = shared_length(plain(bare.text)[::-1], plain(trial.text)[::-1])
            replaced, marked = (plain(each.text)[: len(each.text) - kept] for each in (bare, trial))
            if starts_with(self._draft, answer.text, replaced):
                before, _, after = marked.partition(WORD)
                return joined([before, said, after, answer.text[len(replaced) :]])
        if ABOUT_REASONING.search(answer.left_over):
            return None
        if empty := _EMPTY_BLOCK.match(answer.text):
            return joined([answer.text[: empty.end()], said, answer.text[empty.end() :]])
        if thought.is_inline or CLOSING in self._template.source:
            # Any space that the template puts before a reply stays first.
            own = origins_of(answer.text).translate(LEARNED).find(1)
            space = min(len(answer.text) - len(answer.text.lstrip()), max(own, 0))
            head, rest = answer.text[:space], answer.text[space:]
            return joined([head, thought.before, said, thought.after, rest])
        return None

    def _thinking(self, answer: Message, thought: str) -> Message:
        return with_reasoning(answer, self._draft.traits.reasoning_form or "thinking", thought)

    def _way_to_reason(self) -> str:
        """Advice for reasoning that cannot be learned, with the variable that would allow it."""
        for name in filter(ABOUT_REASONING.search, self._template.variables):
            for value in (True, "high"):
                other = self._template.but(**{name: value})
                prompt = other.try_render(self._history, CallerData(self._data), prompt=True)
                end = self._prompt_end if prompt is None else after_data(prompt)
                if end != self._prompt_end and not last_tag(end)[1]:
                    return (
                        "Its prompt tells the model not to reason. To teach reasoning, set the "
                        f"variable {name}={value!r} (--variable {name}={str(value).lower()})."
                    )
        return "Put it into the content, as the model is to write it."

    def _try(self, reply: Message) -> _Written | None:
        try:
            return self._written(reply)
        except TokenryError:
            return None

    def _written(self, reply: Message) -> _Written:
        messages = [*self._history, self._data.message(reply)]
        whole = self._template.render(messages, self._data)
        if extends := starts_with(self._draft, whole, self.prompt):
            start, left_over = len(self.prompt), ""
        else:
            # A template may quote the reply earlier too, as when it looks a call up by its ID.
            learned = origins_of(whole).translate(LEARNED)
            asked = origins_of(whole).translate(_ASKED).rfind(1, 0, max(learned.rfind(1), 0))
            first = learned.find(1, asked + 1) if 1 in learned else len(whole)
            opening = after_data(whole[:first])
            length, left_over = header_in(opening, self._prompt_end)
            start = first - len(opening) + length
        end = Replies(self._template, messages, self._data, whole).end_of_last(start)
        return _Written(self._ended(whole[start:end], messages), left_over, whole, extends)

    def _ended(self, text: str, messages: list[Message]) -> str:
        """A reply's text with a marker that stops the model, if it has none."""
        encoder, closing = self._template.encoder, after_data(text)
        if closing.endswith(tuple(encoder.stops)):
            return text
        question = self._draft.traits.question
        # The next message may bring it: a result after a call, and otherwise a question.
        following: list[Message] = [
            made_up_result("r")
            | {"name": function_of(call).get("name"), "tool_call_id": call.get("id")}
            for call in tool_calls(messages[-1])
        ] or [question]
        later = self._closing_before(messages, following)
        last = [unit[0] for unit in UNIT.finditer(closing)][-1:]
        if not last:
            text = joined([text, later.removeprefix(closing)]) if later.strip() else text
        elif last[0] in later and (more := later.rpartition(last[0])[2]).strip():
            text = joined([text, more])
        marker = _LAST_MARKER.search(after_data(text))
        if marker and encoder.ends_turn(marker[1]):
            return text
        # Failing that, what ends an answer will do.
        answer = [question, {"role": messages[-1]["role"], "content": "a", "reasoning": ""}]
        usual = self._closing_before([self._data.message(each) for each in answer], [question])
        if (end := LAST_MARKUP.search(usual)) and (not marker or encoder.ends_turn(end[1])):
            return text if text.endswith(end[1]) else joined([text, end[1]])
        if marker:
            return text
        if not encoder.stops:
            raise InputError(
                f"{self._template.name} ends a reply with no marker, and the tokenizer has no EOS, "
                "so the model could not learn to stop. Pass a template that ends its replies."
            )
        return joined([text, encoder.stops[0]])

    def _closing_before(self, messages: list[Message], following: Sequence[Message]) -> str:
        """What ends the last of these copied messages, a reply, when others follow it."""
        messages = [*messages, *(self._data.message(each) for each in following)]
        text = self._template.try_render(messages, self._data)
        if text is None or (last := origins_of(text).translate(LEARNED).rfind(1)) < 0:
            return ""
        end = Replies(self._template, messages, self._data, text).end_of_last(last)
        return plain(text)[last + 1 : end]
