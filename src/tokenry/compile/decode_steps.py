"""The few steps to which every chain of decoders is reduced.

Calling a step maps one token, given whether it is the first and the last. A byte that is not part
of a whole character travels inside a string as a lone surrogate, by "surrogateescape".

Metaspace's decoder, for one, is `Swap("▁", " ", in_first="")`: it makes "to" and " be" of "▁to" and
"▁be". Steps are tuples of JSON values, so a stored plan can hold them. Every load imports this
module, so it must not import `tokenry.spec`.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from tokenry import _kernel
from tokenry.base.alphabet import MARKER, unspell

ESCAPE = "surrogateescape"
UNASSIGNED, SPECIAL = 1, 2  # The flags of an ID.

# tokenizers reads the two digits as a number, which may have a plus sign.
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f+][0-9A-Fa-f])>")
_ESCAPED = re.compile("([\udc80-\udcff]+)")


class Swap(NamedTuple):
    """Replaces literal text, with other text in the first or last token if that is given."""

    old: str
    new: str
    in_first: str | None = None
    in_last: str | None = None

    def content(self, first: bool, last: bool) -> str:
        """What replaces `old` in a token at this place."""
        if first and self.in_first is not None:
            return self.in_first
        return self.in_last if last and self.in_last is not None else self.new

    def __call__(self, token: str, first: bool, last: bool) -> str:
        return token.replace(self.old, self.content(first, last))


class Regex(NamedTuple):
    """Replaces each match of a pattern by literal text."""

    source: str
    dialect: str
    new: str

    def each(self, tokens: list[str]) -> list[str]:
        """The step applied to many tokens, none of which holds a stray byte."""
        return _kernel.replace(self.source, self.dialect, self.new, tokens)

    def __call__(self, token: str, first: bool, last: bool) -> str:
        # The kernel takes only valid text, so the stretches between stray bytes go one by one.
        parts = _ESCAPED.split(token)
        parts[::2] = self.each(parts[::2])
        return "".join(parts)


class Trim(NamedTuple):
    """Removes up to `start` copies of a character at the start, and up to `stop` at the end."""

    char: str
    start: int
    stop: int

    def leading(self, text: str) -> int:
        """How many characters go from the start."""
        edge = text[: self.start]
        return len(edge) - len(edge.lstrip(self.char))

    def trailing(self, text: str) -> int:
        """How many characters go from the end."""
        edge = text[-self.stop :] if self.stop else ""
        return len(edge) - len(edge.rstrip(self.char))

    def __call__(self, token: str, first: bool, last: bool) -> str:
        return token[self.leading(token) : len(token) - self.trailing(token)]


class Space(NamedTuple):
    """Puts a space before each token but the first, unless `prefix` marks it as a continuation."""

    prefix: str | None

    def __call__(self, token: str, first: bool, last: bool) -> str:
        if first:
            return token
        if self.prefix is not None and token.startswith(self.prefix):
            return token[len(self.prefix) :]
        return " " + token


class Unmark(NamedTuple):
    """Turns markers into spaces, less the one that opens the text, and shows the unknown token."""

    unknown: str | None
    surface: str  # What the unknown token is shown as.
    strip: bool  # The first token loses a marker.
    repeat: bool  # A marker is stripped from every token until one of them leaves some text.

    def stays_first(self, token: str) -> bool:
        """Whether the token after this first one counts as first too."""
        return (self.repeat or token == self.unknown) and not self(token, True, False)

    def __call__(self, token: str, first: bool, last: bool) -> str:
        if token == self.unknown:
            return self.surface
        return (token.removeprefix(MARKER) if first and self.strip else token).replace(MARKER, " ")


class Bytes(NamedTuple):
    """Turns `<0xNN>` into its byte. Later steps see a run of such tokens as one token."""

    def byte(self, token: str) -> bytes | None:
        """The byte that a token names, if it names one."""
        match = _BYTE_TOKEN.fullmatch(token)
        return bytes([int(match[1], 16)]) if match else None

    def __call__(self, token: str, first: bool, last: bool) -> str:
        byte = self.byte(token)
        return token if byte is None else byte.decode("utf-8", ESCAPE)


class Unspell(NamedTuple):
    """Undoes the byte-level alphabet, except in the tokens that were never spelled in it."""

    verbatim: Collection[str]  # The keys of a dict, since JSON has no sets.

    def __call__(self, token: str, first: bool, last: bool) -> str:
        data = None if token in self.verbatim else unspell(token)
        return token if data is None else data.decode("utf-8", ESCAPE)


class Drop(NamedTuple):
    """Drops each token that repeats the one before it or, without `repeats`, each empty one.

    One token alone cannot tell, so the work is done in `decoding.token_chain`.
    """

    repeats: bool

    def __call__(self, token: str, first: bool, last: bool) -> str:
        return token


Step = Swap | Regex | Trim | Space | Unmark | Bytes | Unspell | Drop

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in Step.__args__}


def dump(steps: Iterable[Step]) -> list[list[Any]]:
    """The steps as JSON values: each is its class's name, and then its fields."""
    return [[type(step).__name__, *step] for step in steps]


def restore(rows: Iterable[Sequence[Any]]) -> list[Step]:
    """The steps that `dump` wrote."""
    return [_KINDS[name](*fields) for name, *fields in rows]


def form(steps: Iterable[Step], token: str, *, first: bool = False, last: bool = False) -> bytes:
    """The bytes that the steps make of one token."""
    for step in steps:
        token = step(token, first, last)
    return token.encode("utf-8", ESCAPE)
