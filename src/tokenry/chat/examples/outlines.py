"""Makes the rows of a conversation without rendering it, if an earlier one had the same shape.

A shape is a conversation less its texts, such as "user, assistant, user, assistant". The second
time that one comes, its rows are made with blanks for the texts (sandbox/blanks.py). That gives an
outline, and the conditions on the texts under which the template does just the same:

    <|im_start|>user↵___<|im_end|>↵<|im_start|>assistant↵___<|im_end|>    if no text has "</think>"

A conversation that meets them only has its texts filled in. Any other is rendered.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from tokenry.base.errors import TokenryError
from tokenry.chat.conversation import RESULT_OPENING
from tokenry.chat.examples.joining import Row
from tokenry.chat.examples.labels import Labeller, Landmarks
from tokenry.chat.reasoning import CLOSING
from tokenry.chat.result import Chat, Omission
from tokenry.chat.sandbox.blanks import SLOT, Blanks, Strip, Untraceable
from tokenry.chat.sandbox.origins import APART, Range, origins_of, plain, with_origins
from tokenry.corpus.conversations.messages import REASONING
from tokenry.engine import Engine, Special

_TEXTS = frozenset({"content", "value", *REASONING})
_PLAIN = frozenset({str, int, float, bool, type(None)})
_MOST_MESSAGES = 64
_MOST_SHAPES = 512
_MOST_COPIES = (
    64  # Of one text in one row. The sandbox's limits must see a template that makes more.
)
_OURS = frozenset({CLOSING, RESULT_OPENING})  # What this package itself looks for in a text.

MakeRows = Callable[[Sequence[Any], Blanks | None], list[Row]]


class Settings(NamedTuple):
    """All but the messages that decides their rows. `key` is equal only if all of that is."""

    key: Hashable
    template: str  # Its source.
    special: Special
    make: MakeRows  # It renders the rows.


class _Line(NamedTuple):
    """The outline of one row, whose text is in parts."""

    row: Row  # With blanks in its text, and the places of parts as the edges of its replies.
    parts: list[str]
    slots: list[tuple[int, int]]  # The place of each part that is a blank, and its text's number.
    origins: list[bytes]  # Of each part. For a blank, of one character.
    cuts: list[Range]  # The runs of parts that the template wants encoded apart.
    landmarks: Landmarks | None


class _Outline:
    """The rows of one shape, and the conditions under which they hold."""

    def __init__(self, rows: list[Row], blanks: Blanks, labeller: Labeller, template: str) -> None:
        self._labeller, self._meaning = labeller, blanks.meaning
        self._conditions: list[tuple[Any, ...]] = [
            (tuple(absent | _OURS), tuple(not_first), *(sorted(forms, key=repr) or [()]))
            for absent, not_first, forms in zip(
                blanks.absent, blanks.not_first, blanks.forms, strict=True
            )
        ]
        self._lines = [self._line(row, labeller.landmarks(row, template)) for row in rows]

    def _line(self, row: Row, landmarks: Landmarks | None) -> _Line:
        text, origins = plain(row.text), origins_of(row.text)
        blanks = [match.start() for match in SLOT.finditer(text)]
        if len(blanks) > _MOST_COPIES * len(self._conditions):
            raise Untraceable
        apart = [at for at, origin in enumerate(origins) if origin & APART]
        edges = sorted(
            {0, len(text), *apart, *blanks, *(at + 1 for at in blanks)}.union(*row.replies)
        )
        place = {edge: place for place, edge in enumerate(edges)}
        return _Line(
            Row(text, [(place[a], place[b]) for a, b in row.replies], row.omitted, row.dropped),
            [text[start:end] for start, end in pairwise(edges)],
            [(place[at], self._meaning(text[at])[0]) for at in blanks],
            [origins[start:end] for start, end in pairwise(edges)],
            list(pairwise(place[at] for at in sorted({0, *apart, len(text)}))),
            landmarks,
        )

    def filled(self, texts: list[str], settings: Settings) -> list[Chat] | None:
        """The examples for these texts, or None if one of them does not meet its conditions."""
        values = []
        for text, (absent, not_first, form, *others) in zip(texts, self._conditions, strict=True):
            for part in absent:
                if part in text:
                    return None
            value = _trimmed(text, form) if form else text
            if not_first and value.startswith(not_first):
                return None
            # Whether examples join was decided as if every form of a text were the same.
            if others and any(_trimmed(text, other) != value for other in others):
                return None
            values.append(value)
        return [chat for line in self._lines for chat in self._chats(line, values, texts, settings)]

    def _chats(
        self, line: _Line, values: list[str], texts: list[str], settings: Settings
    ) -> list[Chat]:
        parts = line.parts.copy()
        for place, number in line.slots:
            parts[place] = values[number]
        omitted = line.row.omitted and tuple(
            Omission(number, name, SLOT.sub(lambda m: texts[self._meaning(m[0])[0]], text).strip())
            for number, name, text in line.row.omitted
        )
        row = Row("".join(parts), [], omitted, line.row.dropped)
        if line.landmarks:
            runs = ["".join(parts[start:stop]) for start, stop in line.cuts]
            if (chat := self._labeller.by_landmarks(row, runs, line.landmarks)) is not None:
                return [chat]
        origins = line.origins.copy()
        for place, _ in line.slots:
            origins[place] += bytes((origins[place][0] & ~APART,)) * (len(parts[place]) - 1)
        edges = list(accumulate(map(len, parts), initial=0))
        row.text = with_origins(row.text, b"".join(origins))
        row.replies = [(edges[start], edges[end]) for start, end in line.row.replies]
        return self._labeller.chats(row, settings.template, settings.special)


def _trimmed(text: str, strips: tuple[Strip, ...]) -> str:
    for method, characters in strips:
        text = getattr(text, method)(characters)
    return text


class Outlines:
    """The outlines of the shapes that one tokenizer has met."""

    def __init__(self, engine: Engine) -> None:
        self._labeller = engine.companion(Labeller)
        # None for a shape that has none, and True for one that has come only once.
        self._known: dict[Hashable, _Outline | bool | None] = {}

    def examples(self, messages: Sequence[Any], settings: Settings) -> list[Chat]:
        """The examples of a conversation, from an outline if there is one that fits."""
        texts: list[str] = []
        shape = _shape(messages, texts)
        known = shape and self._known.get((settings.key, shape), False)
        if isinstance(known, _Outline) and (chats := known.filled(texts, settings)) is not None:
            return chats
        rows = settings.make(messages, None)
        if shape and isinstance(known, bool):
            if len(self._known) >= _MOST_SHAPES:
                self._known = {}
            found = self._traced(shape, len(texts), settings) if known else True
            self._known[settings.key, shape] = found
        labeller = self._labeller
        return [c for row in rows for c in labeller.chats(row, settings.template, settings.special)]

    def _traced(self, shape: tuple[Any, ...], count: int, settings: Settings) -> _Outline | None:
        """The outline of a shape, or None if the template looks too closely at its texts."""
        blanks, characters = Blanks(count), map(Blanks.character, range(count))
        messages: list[dict[Any, Any]] = [{}]
        for item in shape:
            if item is None:
                messages.append({})
            elif isinstance(item, str):
                messages[-1][item] = next(characters)
            else:
                messages[-1][item[0]] = item[1]
        try:
            rows = settings.make(messages[:-1], blanks)
            return _Outline(rows, blanks, self._labeller, settings.template)
        except (Untraceable, TokenryError):
            return None


def _shape(messages: Sequence[Any], texts: list[str]) -> tuple[Any, ...] | None:
    """The fields of the messages, or None if they have more than plain values.

    A text is added to `texts`, and only its key is kept. None follows each message.
    """
    if len(messages) > _MOST_MESSAGES:
        return None
    shape: list[Any] = []
    for message in messages:
        if type(message) is not dict:
            return None
        for key, value in message.items():
            kind = type(value)
            if key in _TEXTS and kind is str and value and not value.isspace():
                texts.append(value)
                shape.append(key)
            elif kind in _PLAIN:  # The type tells 1 from True, which a template writes differently.
                shape.append((key, value, kind))
            else:
                return None
        shape.append(None)
    return tuple(shape)
