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
from tokenry.chat.reasoning import CLOSING
from tokenry.chat.result import Omission
from tokenry.chat.sandbox.blanks import SLOT, Blanks, Strip, Untraceable
from tokenry.chat.sandbox.origins import APART, origins_of, plain, with_origins
from tokenry.corpus.conversations.messages import REASONING
from tokenry.engine import Engine

_TEXTS = frozenset({"content", "value", *REASONING})
_MOST_MESSAGES = 64
_MOST_SHAPES = 512
_MOST_COPIES = (
    64  # Of one text in one row. The sandbox's limits must see a template that makes more.
)
_OURS = frozenset({CLOSING, RESULT_OPENING})  # What this package itself looks for in a text.

MakeRows = Callable[[Sequence[Any], Blanks | None], list[Row]]


class _Line(NamedTuple):
    """The outline of one row. A part is a string, or the number of a text."""

    row: Row  # With blanks in its text, and the places of parts as the edges of its replies.
    parts: list[str | int]
    origins: list[bytes]  # Of each part. For a text, of one character.


class _Outline:
    """The rows of one shape, and the conditions under which they hold."""

    def __init__(self, rows: list[Row], blanks: Blanks) -> None:
        self._absent = [tuple(each | _OURS) for each in blanks.absent]
        self._not_first = [tuple(each) for each in blanks.not_first]
        self._forms = [sorted(each, key=repr) or [()] for each in blanks.forms]
        self._lines = [self._line(row, blanks) for row in rows]
        self._meaning = blanks.meaning

    def _line(self, row: Row, blanks: Blanks) -> _Line:
        text, origins = plain(row.text), origins_of(row.text)
        slots = [match.start() for match in SLOT.finditer(text)]
        if len(slots) > _MOST_COPIES * len(self._forms):
            raise Untraceable
        cuts = {0, len(text), *slots, *(slot + 1 for slot in slots)}
        edges = sorted(cuts.union(*row.replies))
        parts = [text[start:end] for start, end in pairwise(edges)]
        replies = [(edges.index(start), edges.index(end)) for start, end in row.replies]
        return _Line(
            Row(text, replies, row.omitted, row.dropped),
            [blanks.meaning(part)[0] if SLOT.match(part) else part for part in parts],
            [origins[start:end] for start, end in pairwise(edges)],
        )

    def filled(self, texts: list[str]) -> list[Row] | None:
        """The rows for these texts, or None if one of them does not meet its conditions."""
        values = []
        for text, absent, not_first, forms in zip(
            texts, self._absent, self._not_first, self._forms, strict=True
        ):
            for part in absent:
                if part in text:
                    return None
            value = _trimmed(text, forms[0])
            # Whether examples join was decided as if every form of a text were the same.
            if value.startswith(not_first) or any(_trimmed(text, f) != value for f in forms[1:]):
                return None
            values.append(value)
        return [self._row(line, values, texts) for line in self._lines]

    def _row(self, line: _Line, values: list[str], texts: list[str]) -> Row:
        strings, origins = [], []
        for part, origin in zip(line.parts, line.origins, strict=True):
            if isinstance(part, int):
                part = values[part]
                origin += bytes((origin[0] & ~APART,)) * (len(part) - 1)
            strings.append(part)
            origins.append(origin)
        edges = list(accumulate(map(len, strings), initial=0))
        omitted = tuple(
            Omission(number, name, SLOT.sub(lambda m: texts[self._meaning(m[0])[0]], text).strip())
            for number, name, text in line.row.omitted
        )
        return Row(
            with_origins("".join(strings), b"".join(origins)),
            [(edges[start], edges[end]) for start, end in line.row.replies],
            omitted,
            line.row.dropped,
        )


def _trimmed(text: str, strips: tuple[Strip, ...]) -> str:
    for method, characters in strips:
        text = getattr(text, method)(characters)
    return text


class Outlines:
    """The outlines of the shapes that one tokenizer has met."""

    def __init__(self, _: Engine) -> None:
        # None for a shape that has none, and True for one that has come only once.
        self._known: dict[Hashable, _Outline | bool | None] = {}

    def rows(self, settings: Hashable, messages: Sequence[Any], make: MakeRows) -> list[Row]:
        """What `make` gives for the messages. `settings` stands for all else that it depends on."""
        texts: list[str] = []
        try:
            key = settings, _shape(messages, texts)
            known = self._known.get(key, False)
        except TypeError:  # There is more than plain values in the messages.
            return make(messages, None)
        if isinstance(known, _Outline) and (rows := known.filled(texts)) is not None:
            return rows
        rows = make(messages, None)
        if isinstance(known, bool):
            if len(self._known) >= _MOST_SHAPES:
                self._known = {}
            self._known[key] = _traced(key[1], len(texts), make) if known else True
        return rows


def _shape(messages: Sequence[Any], texts: list[str]) -> tuple[Any, ...]:
    """The fields of each message, with `...` for each text. Those are added to `texts`."""
    if len(messages) > _MOST_MESSAGES:
        raise TypeError
    shape = []
    for message in messages:
        if type(message) is not dict:
            raise TypeError
        fields = []
        for key, value in message.items():
            if key in _TEXTS and type(value) is str and value and not value.isspace():
                texts.append(value)
                value = ...
            elif type(value) not in (str, int, float, bool) and value is not None:
                raise TypeError
            # The type tells 1 from True, which a template writes differently.
            fields.append((key, value, type(value)))
        shape.append(tuple(fields))
    return tuple(shape)


def _traced(shape: tuple[Any, ...], count: int, make: MakeRows) -> _Outline | None:
    """The outline of a shape, or None if the template looks too closely at its texts."""
    blanks, characters = Blanks(count), map(Blanks.character, range(count))
    messages = [
        {key: next(characters) if value is ... else value for key, value, _ in fields}
        for fields in shape
    ]
    try:
        return _Outline(make(messages, blanks), blanks)
    except (Untraceable, TokenryError):
        return None
