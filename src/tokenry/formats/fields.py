"""Parses text and JSON, and reads fields so that every error names its file and place.

A reader never indexes parsed JSON itself. It asks a `Fields` for a value of a type, and a file that
has something else gives a message that a user can act on:

    root.child("model").get("fuse_unk", bool, False)
    FormatError: tokenizer.json: model.fuse_unk is 'yes', but must be true or false. ...
"""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from tokenry.base.errors import FormatError
from tokenry.base.records import Record

T = TypeVar("T")

RESTORE = "Download or export the file again."

# The default of a field that has none.
_REQUIRED: Any = object()
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_UNCLOSED_STRING = r'(?s)"(?:[^"\\]|\\.)*+\\?'
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def show(value: object) -> str:
    """A value from a file, cut short and with its control characters escaped."""
    # This is the literal of a fraction: see `Fields`.
    if isinstance(value, bytes):
        return value[:60].decode()
    if isinstance(value, dict) or (isinstance(value, list) and len(value) > 4):
        return _KINDS[type(value)]
    if isinstance(value, list):
        return "[" + ", ".join("…" if isinstance(v, list) else show(v) for v in value) + "]"
    if isinstance(value, str):
        return repr(value[:60]) + "…" * (len(value) > 60)
    return json.dumps(value)[:60]


def text_of(data: bytes, name: str) -> str:
    """A file's text, without any byte-order mark."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(
            f"{name}: line {line} is not UTF-8, so the file is cut short, damaged or in another "
            "encoding. Download it again, or save it as UTF-8."
        ) from None


def plain(value: Any) -> Any:
    """A parsed value with its fractions, which `parse` leaves as bytes, turned into floats."""
    return json.loads(json.dumps(value, default=float))


class Fields(Record):
    """A JSON object and its place in a file. A null field counts as absent.

    A number with a fraction or an exponent is kept as the bytes of its literal, because the
    reference rounds such numbers in its own way.
    """

    values: Mapping[str, Any]
    file: str
    path: str = ""

    def error(self, key: str, problem: str, remedy: str = RESTORE) -> FormatError:
        """The error for a field. `problem` follows its place, as in "is missing"."""
        return FormatError(f"{self.file}: {self._place(key)} {problem}. {remedy}")

    def check_version(self, latest: int = 1) -> None:
        """Refuses an object that `save` wrote in a later version than this release reads."""
        if not 1 <= self.get("version", int) <= latest:
            known = " or ".join(map(str, range(1, latest + 1)))
            raise self.error("version", f"is not {known}", "Upgrade tokenry to read this file.")

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def get(self, key: str, kind: type[T], default: T = _REQUIRED) -> T:
        """A field's value, which must be of exactly this type. With no default it is required."""
        value = self.optional(key, kind)
        if value is not None:
            return value
        if default is _REQUIRED:
            raise self.error(key, "is missing")
        return default

    def optional(self, key: str, kind: type[T]) -> T | None:
        """A field's value, or None if it is absent."""
        value = self.values.get(key)
        return None if value is None else self._checked(key, value, kind)

    def items(self, key: str, kind: type[T]) -> list[T]:
        """The entries of a list, each of one kind."""
        return [self._checked(f"{key}[{n}]", v, kind) for n, v in enumerate(self.get(key, list))]

    def number(self, key: str, default: int = _REQUIRED, *, most: int = 2**31 - 1) -> int:
        """A whole number from 0 to `most`."""
        value = self.get(key, int, default)
        if not 0 <= value <= most:
            raise self.error(key, f"is {show(value)}, but must be from 0 to {most:,}")
        return value

    def character(self, key: str) -> str:
        value = self.get(key, str)
        if len(value) != 1:
            raise self.error(key, f"is {show(value)}, but must be one character")
        return value

    def choice(self, key: str, choices: Mapping[str, T], default: str = _REQUIRED) -> T:
        """What `choices` has for the string in a field."""
        value = self.get(key, str, default)
        if value not in choices:
            remedy = f"The known values are {', '.join(choices)}."
            raise self.error(key, f"is {show(value)}, which tokenry does not know", remedy)
        return choices[value]

    def child(self, key: str) -> "Fields":
        """The object in a field."""
        return Fields(self.get(key, dict), self.file, self._place(key))

    def children(self, key: str) -> list["Fields"]:
        """The objects in a field that is a list."""
        place, entries = self._place(key), self.items(key, dict)
        return [Fields(entry, self.file, f"{place}[{n}]") for n, entry in enumerate(entries)]

    def _checked(self, key: str, value: object, kind: type[T]) -> T:
        if type(value) is not kind:
            raise self.error(key, f"is {show(value)}, but must be {_KINDS[kind]}")
        return value

    def _place(self, key: str) -> str:
        """The path to a field, such as `model.vocab`. A key may be any token, so it is tamed."""
        key = key if key.isprintable() and len(key) < 80 else show(key)
        return ".".join(filter(None, [self.path, key]))


def parse(data: bytes, name: str) -> Fields:
    """The JSON object that `data` holds."""
    try:
        value = json.loads(text_of(data, name), parse_float=str.encode)
        # JSON can spell half a character, which no token may hold. Encoding finds one.
        if _SURROGATE_ESCAPE.search(data):
            json.dumps(value, ensure_ascii=False, default=float).encode()
    except FormatError:
        raise
    except json.JSONDecodeError as error:
        # The parser stops at the end of a cut file, or at the opening of its last string.
        rest = error.doc[error.pos :]
        ended = not rest.strip() or re.fullmatch(_UNCLOSED_STRING, rest)
        problem = "is cut short" if ended else "is not valid"
        raise FormatError(
            f"{name}: the JSON {problem} at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}). {RESTORE}"
        ) from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise FormatError(f"{name}: a string holds the lone surrogate {half}. {RESTORE}") from None
    except RecursionError:
        raise FormatError(f"{name}: the JSON is nested too deeply. {RESTORE}") from None
    except ValueError:
        raise FormatError(f"{name}: the JSON holds a number that is too long. {RESTORE}") from None
    if not isinstance(value, dict):
        raise FormatError(f"{name}: the JSON is {show(value)}, but must be an object. {RESTORE}")
    return Fields(value, name)
