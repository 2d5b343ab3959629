"""Runs a template on blanks in place of texts, to learn what it writes for nearly any text.

A Blank is not a string, so nothing can look inside it unseen. It answers only what holds for every
text that is more than white space and has none of some substrings, and it notes those substrings:

    "</think>" in content      False     the text must not have "</think>"
    content | trim             a blank   which is to be filled with the text, trimmed
    content[:10]                         raises Untraceable

So the run goes the same way for any texts that meet the notes, and filling its blanks gives just
what the template would write. Each blank is one private-use character of an ordinary Text.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from tokenry.chat.sandbox.origins import Text, origins_of, plain, with_origins
from tokenry.chat.sandbox.rendering import Rendering

if TYPE_CHECKING:
    from tokenry.chat.copying import CallerData

_FIRST = 0x100000
SLOT = re.compile("[\U00100000-\U0010fffd]")

Strip = tuple[str, str | None]  # The method "lstrip" or "rstrip", and its argument.

# What these methods give for a text that does not have their first argument.
_IF_ABSENT: dict[str, Callable[["Blank"], Any]] = {
    **dict.fromkeys(("startswith", "endswith"), lambda blank: False),
    **dict.fromkeys(("find", "rfind"), lambda blank: -1),
    **dict.fromkeys(("split", "rsplit"), lambda blank: [blank]),
    **dict.fromkeys(("replace", "removeprefix", "removesuffix"), lambda blank: blank),
    "count": lambda blank: 0,
}


class Untraceable(BaseException):
    """The template asks what depends on the text. Jinja swallows some Exceptions, so it is none."""


class Blanks:
    """The notes on `count` texts, which are numbered from 0.

    `absent` has the substrings that each must lack, and `not_first` the characters that it must not
    start with. `forms` has the ways in which each was trimmed before it was written.
    """

    def __init__(self, count: int) -> None:
        self.absent: list[set[str]] = [set() for _ in range(count)]
        self.not_first: list[set[str]] = [set() for _ in range(count)]
        self.forms: list[set[tuple[Strip, ...]]] = [set() for _ in range(count)]
        # What each character stands for: a text, and how it has been trimmed.
        self._meanings: list[tuple[int, tuple[Strip, ...]]] = [(n, ()) for n in range(count)]

    @staticmethod
    def character(number: int) -> str:
        """The character that stands for a text, in messages and in what is rendered."""
        return chr(_FIRST + number)

    def meaning(self, character: str) -> tuple[int, tuple[Strip, ...]]:
        if (index := ord(character) - _FIRST) >= len(self._meanings):
            raise Untraceable  # It is the template's own.
        return self._meanings[index]

    def trimmed(self, character: str, strip: Strip) -> str:
        """The character for the same text, trimmed once more."""
        number, strips = self.meaning(character)
        if (meaning := (number, (*strips, strip))) not in self._meanings:
            self._meanings.append(meaning)
        return self.character(self._meanings.index(meaning))

    def written(self, match: re.Match[str]) -> str:
        """Note the form in which a text reached the output, and give the text's own character."""
        number, strips = self.meaning(match[0])
        self.forms[number].add(strips)
        return self.character(number)

    def note_unequal(self, one: str, other: str) -> None:
        """Note that two renderings were found to part at these characters."""
        for ours, theirs in ((one, other), (other, one)):
            if SLOT.match(ours):
                if SLOT.match(theirs):
                    raise Untraceable
                self.not_first[self.meaning(ours)[0]].add(theirs)


def _refuse(*_: object) -> NoReturn:
    raise Untraceable


class Blank:
    """A string with blanks in it. A leading `_` hides each of its attributes from templates."""

    __slots__ = ("_blanks", "_text")
    __str__ = __repr__ = __format__ = __len__ = __hash__ = __reversed__ = _refuse

    def __init__(self, text: str, blanks: Blanks) -> None:
        self._text, self._blanks = text, blanks

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        """An iterator that cannot be used. A string is iterable, and templates test for that."""
        return map(_refuse, [None])

    def __getitem__(self, key: object) -> NoReturn:
        raise TypeError if isinstance(key, str) else Untraceable

    def __contains__(self, part: object) -> bool:
        self._lacks(part)
        return False

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Blank):
            return str.__eq__(self._text, other._text) or _refuse()
        if isinstance(other, str) and other.strip():
            self._lacks(other)
        return False

    def __getattr__(self, name: str) -> Any:
        if name in ("strip", "lstrip", "rstrip"):
            return partial(self._strip, name)
        if name in _IF_ABSENT:
            return lambda part=None, *_: _IF_ABSENT[name](self._lacks(part))
        raise Untraceable if hasattr(str, name) and name[0] != "_" else AttributeError(name)

    def _lacks(self, part: object) -> "Blank":
        """Note that the text must not have `part`. Beside other text, it could have half of it."""
        if len(self._text) > 1 or not (isinstance(part, str) and part):
            raise Untraceable
        self._blanks.absent[self._blanks.meaning(self._text)[0]].add(plain(part))
        return self

    def _strip(self, method: str, characters: object = None) -> "Blank":
        """The text without white space at an end. That never empties a blank, so it stops there."""
        if not (characters is None or (isinstance(characters, str) and characters.isspace())):
            raise Untraceable
        text, blanks = self._text, self._blanks
        if method != "rstrip":
            text = text[len(text) - len(text.lstrip(characters)) :]
            if SLOT.match(text):
                first = blanks.trimmed(text[0], ("lstrip", characters))
                text = with_origins(first + plain(text)[1:], origins_of(text))
        if method != "lstrip":
            text = text[: len(text.rstrip(characters))]
            if SLOT.match(text[-1]):
                last = blanks.trimmed(text[-1], ("rstrip", characters))
                text = with_origins(plain(text)[:-1] + last, origins_of(text))
        return Blank(text, blanks)


class Length:
    """The length of a Blank. All that is known of it is that it is 1 or more."""

    __slots__ = ()
    __str__ = __repr__ = __format__ = __hash__ = __int__ = __float__ = _refuse

    def __gt__(self, other: object) -> bool:
        return (type(other) is int and other < 1) or _refuse()

    def __ge__(self, other: object) -> bool:
        return (type(other) is int and other <= 1) or _refuse()

    def __lt__(self, other: object) -> bool:
        return not self >= other

    def __le__(self, other: object) -> bool:
        return not self > other

    def __eq__(self, other: object) -> bool:
        return not self > other


class Tracing(Rendering):
    """A Rendering in which every string that has a blank is a Blank, until it is written."""

    def __init__(self, data: "CallerData", messages: int) -> None:
        super().__init__(data, messages)
        assert data.blanks is not None
        self._blanks = data.blanks

    def start(self, variables: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**variables, "messages": self._hidden(variables["messages"])}

    def finish(self, output: Any) -> Text:
        text = super().finish(_shown(output))
        return with_origins(SLOT.sub(self._blanks.written, plain(text)), origins_of(text))

    def _hidden(self, value: Any) -> Any:
        """The value, with a Blank for each string in it that has a blank."""
        if isinstance(value, str):
            return Blank(value, self._blanks) if SLOT.search(value) else value
        if isinstance(value, list):
            return list(map(self._hidden, value))
        if isinstance(value, dict):
            return self.data.like(value, {key: self._hidden(item) for key, item in value.items()})
        return value

    def text(self, value: Any) -> Any:
        return value if isinstance(value, Blank) else super().text(value)

    def concat(self, parts: list[str]) -> Any:
        return self._hidden(super().concat(list(map(_shown, parts))))

    def add(self, *operands: Any) -> Any:
        if all(type(each) in (str, Text, Blank) for each in operands):
            return self.concat(list(operands))
        return super().add(*operands)

    def write(self, value: Any) -> str:
        """The output as a string. Jinja gives it only to `concat`, which hides it again."""
        return super().write(_shown(value))

    def mark(self, text: str) -> Any:
        return self._hidden(super().mark(_shown(text)))

    def replace(self, text: Any, old: str, new: str, count: int = -1) -> Any:
        if isinstance(text, Blank):
            return text.replace(old)
        return super().replace(text, old, new, count)

    def apply(
        self, name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        if not isinstance(subject := args[0], Blank | Length):
            return super().apply(name, function, args, kwargs)
        if isinstance(subject, Blank) and name in ("string", "trim") and not kwargs:
            return subject if name == "string" else subject.strip(*args[1:])
        raise Untraceable


def _shown(value: Any) -> Any:
    return value._text if isinstance(value, Blank) else value
