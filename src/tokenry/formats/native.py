"""tokenry's own format: any Spec, without loss. docs/formats.md specifies it.

Writing and reading follow the fields and annotations of the Spec's dataclasses. A file can name
only a class that the annotation at that place allows, so reading one runs no code.

A file is `MAGIC`, the version in 4 bytes, and gzipped JSON in which each dataclass is an object:

    Prepend("▁")   <->   {"type": "Prepend", "prefix": "▁"}

So a new model or step needs no code here. But the names of classes and fields are part of the
format, and a new field needs a default, for the files that lack it.
"""

import base64
import binascii
import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import chain
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from tokenry.base.errors import ConversionError, FormatError
from tokenry.formats.fields import show
from tokenry.formats.limits import MAX_FILE_BYTES
from tokenry.spec import Spec

MAGIC = b"\x89TOKENRY"
VERSION = 1

_HEADER = len(MAGIC) + 4
_MAX_RATIO = 50  # Real tokenizers pack to about a quarter.
_HOLES_BYTES = 32 << 20  # Unassigned IDs pack to almost nothing.
# What stands in the file for each type that JSON lacks.
_JSON_TYPES: dict[object, type] = {bytes: str, tuple: list, frozenset: list, Mapping: dict}
_NEWER = "If a newer tokenry wrote the file, upgrade."


def write(spec: Spec) -> bytes:
    """The file's content. Equal Specs give equal JSON."""
    text = json.dumps(spec, default=_plain, separators=(",", ":"))
    body = gzip.compress(text.encode("ascii"), compresslevel=4, mtime=0)
    return MAGIC + VERSION.to_bytes(4, "little") + body


def read(data: bytes, name: str) -> Spec:
    """The Spec in `data`. `name` is the file's, for messages."""
    try:
        spec: Spec = _build(Spec, json.loads(_unpack(data)), "spec")
    except _Invalid as error:
        raise FormatError(f"{name}: {error}") from None
    except (ValueError, OverflowError, RecursionError, zlib.error) as error:
        raise FormatError(f"{name} is damaged ({error}). Copy or save it again.") from None
    return spec


class _Invalid(Exception):
    """What is wrong with a file, without the file's name."""


def _plain(value: object) -> object:
    """What to store for a value that JSON cannot hold as it is."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode("ascii")
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    if not is_dataclass(value):
        raise ConversionError(f"A Spec holds a {type(value).__name__}, which cannot be stored.")
    content = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Spec):
        del content["origins"]  # Whoever reads this file has it all from this file.
        content["stored"] = {key: item for key, item in value.stored.items() if key != "overruled"}
    return {"type": type(value).__name__} | content


def _unpack(data: bytes) -> bytes:
    """The JSON of a file. A small file cannot make it fill the memory."""
    if not data.startswith(MAGIC):
        raise _Invalid("not a tokenry file.")
    version = int.from_bytes(data[len(MAGIC) : _HEADER], "little")
    if len(data) >= _HEADER and version != VERSION:
        raise _Invalid(f"format version {version}, but this release reads {VERSION}. {_NEWER}")
    # 31 asks for gzip's framing, whose checksum finds damage.
    stream = zlib.decompressobj(wbits=31)
    limit = min(_HOLES_BYTES + _MAX_RATIO * len(data), MAX_FILE_BYTES)
    text = stream.decompress(data[_HEADER:], limit + 1)
    if len(text) > limit:
        raise _Invalid(f"it unpacks to over {limit >> 20} MB, the limit for a file of its size.")
    if not stream.eof:
        raise _Invalid("the file is truncated. Copy or save it again.")
    if stream.unused_data:
        raise _Invalid("other data follows the tokenizer. Copy or save it again.")
    return text


@cache
def _choices(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or else the one type itself."""
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


@cache
def _hints(cls: type) -> dict[str, Any]:
    """The type of each field of a dataclass."""
    return get_type_hints(cls)


def _fits(hint: Any, value: Any) -> bool:
    """Whether the outermost level of a JSON value is what `hint` is stored as."""
    if isinstance(hint, type) and is_dataclass(hint):
        return isinstance(value, dict) and value.get("type") == hint.__name__
    kind = get_origin(hint) or hint
    if kind is Literal:
        return value in get_args(hint)
    if kind is float:
        return type(value) in (int, float)
    if kind is int:
        return type(value) is int and 0 <= value < 1 << 31
    return kind is object or type(value) is _JSON_TYPES.get(kind, kind)


def _build(hint: Any, value: Any, place: str) -> Any:
    """The value of type `hint` that the JSON `value` stands for. `place` is for messages."""
    chosen = next((choice for choice in _choices(hint) if _fits(choice, value)), None)
    if chosen is None:
        found = value.get("type", value) if isinstance(value, dict) else value
        raise _Invalid(f"{place} cannot be {show(found)}. {_NEWER}")
    if isinstance(chosen, type) and is_dataclass(chosen):
        return _instance(chosen, value, place)
    kind, inner = get_origin(chosen) or chosen, get_args(chosen)
    if kind is Mapping:
        return {key: _build(inner[1], item, f"{place}[{key!r}]") for key, item in value.items()}
    if kind is frozenset or (kind is tuple and inner[-1] is ...):
        return kind(_items(inner[0], value, place))
    if kind is tuple:
        if len(value) != len(inner):
            raise _Invalid(f"{place} must have {len(inner)} items, not {len(value)}.")
        return tuple(_build(inner[n], item, f"{place}[{n}]") for n, item in enumerate(value))
    if kind is bytes:
        try:
            return base64.b64decode(value, validate=True)
        except binascii.Error:
            raise _Invalid(f"{place} is not base64.") from None
    return float(value) if kind is float else value


def _items(hint: Any, values: list[Any], place: str) -> Any:
    """The items of a list, each of type `hint`.

    Vocabularies, scores and merges are long, so they are checked in bulk. Building item by item
    serves all other lists, and names a bad item.
    """
    found = set(map(type, values))
    if found <= set(_choices(hint)) & {str, int, float, NoneType}:
        return values
    if (
        hint == tuple[str, str]
        and found == {list}
        and set(map(len, values)) == {2}
        and set(map(type, chain.from_iterable(values))) == {str}
    ):
        return map(tuple, values)
    return [_build(hint, item, f"{place}[{n}]") for n, item in enumerate(values)]


def _instance(cls: Any, value: dict[str, Any], place: str) -> Any:
    """The dataclass that a JSON object stands for.

    An unknown field is refused, because ignoring it could change the IDs.
    """
    hints = _hints(cls)
    if unknown := sorted(value.keys() - hints.keys() - {"type"}):
        raise _Invalid(f"{place} has the unknown field {unknown[0]!r}. {_NEWER}")
    for field in fields(cls):
        if field.name not in value and field.default is field.default_factory is MISSING:
            raise _Invalid(f"{place} lacks the field {field.name!r}.")
    given = hints.keys() & value.keys()
    return cls(**{key: _build(hints[key], value[key], f"{place}.{key}") for key in sorted(given)})
