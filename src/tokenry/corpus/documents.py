"""The types that carry a corpus from its files to a feature.

A parser yields Blocks of rows, as the file has them. The Reader takes a Document out of each row,
and gathers those into Batches. A row that gives none is an Unreadable inside its block, and becomes
a BadRow when it is reported. All of them keep the row's place, so that any later error can name the
file and the line.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Row = Mapping[str, Any]


class Origin(NamedTuple):
    """A file or an iterable, and the word for its units: "line", "row" or "item"."""

    name: str
    unit: str = "line"

    def at(self, line: int) -> str:
        """A place as messages give it, such as "a.jsonl, line 3". Line 0 is the whole file."""
        return f"{self.name}, {self.unit} {line}" if line else self.name


class Conversation(NamedTuple):
    """A row that holds chat messages in place of a text."""

    messages: list[Any]  # In the shape that they came in.
    tools: list[Any] | None = None
    unread: tuple[str, ...] = ()  # The request's settings that add to what a model reads.
    variables: Row | None = None  # For the chat template.
    settings: Row | None = None  # Those that a hosted model's count depends on, such as "thinking".
    is_completion: bool = False  # It is a plain prompt and its completion, which need no template.


class Document(NamedTuple):
    """One text or conversation, and where it came from."""

    text: str  # Empty for a conversation.
    origin: Origin
    line: int  # Where its row starts, from 1; 0 for a whole file.
    row: Row | None = None  # The columns that were asked for.
    conversation: Conversation | None = None

    @property
    def where(self) -> str:
        return self.origin.at(self.line)


class BadRow(NamedTuple):
    """A row that gives no document, with its place and a reason that ends in a full stop."""

    origin: Origin
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.origin.at(self.line)}: {self.reason}"


@dataclass(slots=True)
class Batch:
    """Documents as parallel lists, so that `texts` goes to the kernel as it is."""

    texts: list[str] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    rows: list[Row | None] = field(default_factory=list)
    conversations: list[Conversation | None] = field(default_factory=list)

    @classmethod
    def of_texts(cls, texts: list[str], origin: Origin, lines: list[int]) -> "Batch":
        """A batch of plain texts from one origin, with no other columns."""
        count = len(texts)
        return cls(texts, [origin] * count, lines, [None] * count, [None] * count)

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Document]:
        return map(Document, *self._lists())

    def append(self, document: Document) -> None:
        for values, value in zip(self._lists(), document, strict=True):
            values.append(value)

    def extend(self, other: "Batch", start: int, stop: int) -> None:
        """Append the documents `start:stop` of another batch."""
        for values, more in zip(self._lists(), other._lists(), strict=True):
            values += more[start:stop]

    def _lists(self) -> tuple[list[Any], ...]:
        """The lists, in the order of Document's fields."""
        return self.texts, self.origins, self.lines, self.rows, self.conversations


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in for a row that could not be parsed, or for one such cell of a row."""

    reason: str


class Undecodable(Unreadable):
    """An unreadable row whose bytes are not text in the encoding that was expected."""

    @classmethod
    def of(cls, error: UnicodeError, encoding: str = "UTF-8") -> "Undecodable":
        detail = ""
        if isinstance(error, UnicodeDecodeError):
            detail = f" (byte 0x{error.object[error.start]:02x})"
        return cls(
            f"the bytes are not {encoding} text{detail}. If the file has another encoding, "
            "name it with --encoding (encoding=), such as cp1252 or utf-16."
        )


class Block(NamedTuple):
    """What a format's parser yields: some rows, in order, and the line that each starts on."""

    origin: Origin
    lines: list[int]
    rows: list[Any]
    # The last line read, even an empty one. Only formats with a row on each line give it.
    last_line: int = 0
