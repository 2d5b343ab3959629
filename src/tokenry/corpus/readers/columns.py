"""Takes the text, or the conversation, and the wanted columns out of a parsed row.

Every format's rows come through here, so a column is found in the same way in all of them: by its
exact name, else in another letter case, else as a dotted path. Each of these rows gives "Hi":

    "Hi"
    {"text": "Hi"}
    {"Text": "Hi", "id": 7}
    {"post": {"body": "Hi"}}      with field="post.body"

A list of objects in the text's place is a conversation. Its row may be a logged request to a chat
API, whose system prompt and tools are then taken too.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tokenry.corpus.documents import Conversation, Document, Origin, Row, Unreadable

# Where data sets, batch files and logs of requests keep their messages.
_CONVERSATION_FIELDS = (
    "messages",
    "conversation",
    "conversations",
    "body.messages",
    "params.messages",
    "request.messages",
)
_SYSTEM_FIELDS = ("system", "instructions")  # Where requests keep what opens the conversation.
# Settings of a request that add to what the model reads, but are not part of the Conversation.
_UNREAD_FIELDS = ("response_format", "text.format", "output_config.format", "previous_response_id")
# The columns that a conversation may need, for a format that reads only those that are named.
BESIDE_MESSAGES = ("tools", "functions", *_SYSTEM_FIELDS, "response_format", "previous_response_id")
FIELD_OPTION = "--field (field=)"
_ABSENT: Any = object()  # A column that the row lacks, as opposed to one that is null.
_NO_SETTING = (_ABSENT, None, {"type": "text"})  # Values of _UNREAD_FIELDS that add nothing.


def same_name(name: object, wanted: str) -> bool:
    """Whether a column has the wanted name, apart from letter case and surrounding spaces."""
    return isinstance(name, str) and name.strip().casefold() == wanted.strip().casefold()


def no_column(field: str, names: Iterable[object], option: str) -> str:
    """The message for a missing column, which offers the `names` that there are."""
    shown = [repr(str(name)[:40]) for name in names]
    listed = ", ".join(shown[:20]) + (", ..." if len(shown) > 20 else "")
    choices = f" Name one of {listed} with {option}." if shown else ""
    return f"there is no column {field!r}.{choices}"


class _BadRowError(Exception):
    """Carries the reason why a row is bad up to `pick`, which returns it as an Unreadable."""


@dataclass(frozen=True)
class Columns:
    """The parts of each row that are wanted: the text's `field`, and `others` to keep beside it."""

    field: str | None = None
    others: tuple[str, ...] = ()
    whole_rows: bool = False
    conversations: bool = False
    option: str = FIELD_OPTION  # What messages call the option that names the field.
    as_bytes: bool = False  # A text may be given as valid UTF-8, where that is quicker.

    @property
    def text_field(self) -> str:
        return self.field or "text"

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns in which the document may be, best first."""
        return (self.field,) if self.field else ("text", *_CONVERSATION_FIELDS)

    def is_message(self, row: object) -> bool:
        """Whether the row is one turn of a conversation, and not a document."""
        return (
            isinstance(row, Mapping)
            and {"role", "content"} <= row.keys()
            and not any(same_name(key, self.text_field.partition(".")[0]) for key in row)
        )

    def plain_texts(self, rows: list[Any]) -> list[str] | None:
        """The rows' texts, if each row is a string or has one under the field's exact name.

        This is the usual case, and far quicker than `pick` on each row. Otherwise it is None.
        """
        if self.others or self.whole_rows:
            return None
        kinds, field = set(map(type, rows)), self.text_field
        if self.as_bytes and kinds == {bytes}:
            return rows
        if kinds == {dict}:
            rows = [row.get(field) for row in rows]
            kinds = set(map(type, rows))
        return rows if kinds == {str} else None

    def pick(self, row: Any, origin: Origin, line: int) -> Document | Unreadable:
        """The document in one row, or the reason why it has none."""
        if isinstance(row, Unreadable):
            return row
        if self.as_bytes and isinstance(row, bytes):
            row = row.decode()
        try:
            value, request = self._content(row)
            if isinstance(value, str):
                return Document(value, origin, line, self._kept(row))
            return Document("", origin, line, self._kept(row), self._conversation(value, request))
        except _BadRowError as error:
            return Unreadable(str(error))

    def _content(self, row: Any) -> tuple[Any, Row]:
        """The text, or the messages and the request that holds them."""
        if isinstance(row, str) or _is_objects(row):
            return row, {}
        if not isinstance(row, Mapping):
            raise _BadRowError(f"the row is {_kind(row)}, where text or an object should be.")
        for field in self.fields:
            value = _look_up(row, field)
            if _is_objects(value):
                parent = _look_up(row, field.rpartition(".")[0])
                request = parent if isinstance(parent, Mapping) else row
                return _with_system(value, request), request
            if value is not _ABSENT and field == self.text_field:
                if isinstance(value, str):
                    return value, {}
                raise _BadRowError(f"{field!r} is {_kind(value)}, where text should be.")
        raise _BadRowError(no_column(self.text_field, row, self.option))

    def _conversation(self, messages: list[Any], request: Row) -> Conversation:
        """The messages with the request's tools. Older requests list those as "functions"."""
        if not self.conversations:
            raise _BadRowError("the row is a conversation, and only plain text can be used here.")
        tools, older = _look_up(request, "tools"), _look_up(request, "functions")
        if (tools is _ABSENT or not tools) and _is_objects(older):
            tools = [{"type": "function", "function": function} for function in older]
        if isinstance(tools, str):  # Tables keep tools as JSON, because their shapes differ.
            try:
                tools = json.loads(tools or "null")
            except (ValueError, RecursionError):
                raise _BadRowError("'tools' is text that is not valid JSON.") from None
        unread = tuple(
            name for name in _UNREAD_FIELDS if _look_up(request, name) not in _NO_SETTING
        )
        return Conversation(messages, None if tools is _ABSENT else tools, unread)

    def _kept(self, row: Any) -> Row | None:
        """The columns that go into the document's `row`, or None if none was asked for."""
        if not (self.others or self.whole_rows):
            return None
        row = row if isinstance(row, Mapping) else {}
        cells = row.items() if self.whole_rows else ()
        kept = {name: value for name, value in cells if not isinstance(value, Unreadable)}
        for name in self.others:
            if (value := _look_up(row, name)) is _ABSENT:
                raise _BadRowError(no_column(name, row, "the option"))
            kept[name] = value
        return kept


def _is_objects(value: object) -> bool:
    """Whether the value is a list of objects, as messages are. Only the first is looked at."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _with_system(messages: list[Any], request: Row) -> list[Any]:
    """The messages, opened by the system prompt if the request keeps one apart from them."""
    for name in _SYSTEM_FIELDS:
        content = _look_up(request, name)
        opening = {"role": "system", "content": content}
        # Some data sets have it both in a column and as the first message.
        repeated = content in (messages[0].get("content"), messages[0].get("value"))
        if isinstance(content, str | list) and content and not repeated:
            return [opening, *messages]
    return messages


def _look_up(row: Row, name: str) -> Any:
    """The value under the name as it is, else in another letter case, else as a dotted path."""
    if name in row:
        return _readable(row[name], name)
    keys = [key for key in row if same_name(key, name)]
    if len(keys) > 1:
        raise _BadRowError(f"both {keys[0]!r} and {keys[1]!r} could be {name!r}. Name one exactly.")
    if keys:
        return _readable(row[keys[0]], name)
    head, dot, rest = name.partition(".")
    if dot and isinstance(inner := _look_up(row, head), Mapping):
        return _look_up(inner, rest)
    return _ABSENT


def _readable(value: Any, name: str) -> Any:
    """The cell's value. One that could not be read spoils its row only here, when it is needed."""
    if isinstance(value, Unreadable):
        raise _BadRowError(f"{name!r} {value.reason}")
    return value


def _kind(value: object) -> str:
    """A value's type in JSON's words, for a message."""
    kinds = {type(None): "null", int: "a number", float: "a number", dict: "an object"}
    return kinds.get(type(value), f"of type {type(value).__name__}")
