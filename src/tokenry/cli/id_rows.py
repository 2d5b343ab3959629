"""Reads rows of token IDs as people write them: bare numbers, lists, or JSON objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tokenry.corpus import Document
from tokenry.errors import InputError

_SEPARATORS = str.maketrans('[],;"', "     ")
_BETWEEN_LISTS = re.compile(r"\][\s,]*+\[")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_ID = re.compile("-?[0-9]{1,20}")


class IdRow(NamedTuple):
    start: Document  # The line on which it begins.
    ids: list[int]
    gap: int  # Empty lines before it, which among bare numbers are empty documents.


def id_rows(lines: Iterable[Document]) -> Iterator[IdRow]:
    """The rows in a corpus that is read by lines. Brackets may hold a row together over several."""
    held: list[Document] = []
    depth, last = 0, None
    for line in lines:
        if held and line.origin != held[0].origin:
            break
        held.append(line)
        bare = _STRING.sub("", line.text)
        depth += sum(map(bare.count, "[{")) - sum(map(bare.count, "]}"))
        if depth > 0:
            continue
        start = held[0]
        source = " ".join(each.text for each in held)
        gap = start.line - 1 - (last.line if last and last.origin == start.origin else 0)
        if "[" in source or "{" in source:  # Here an empty document would be `[]`.
            gap = 0
        try:
            rows = _parse(source) if source.strip(' \t,;"') else []
        except InputError as error:
            raise InputError(f"{start.where}: {error}") from None
        yield from (IdRow(start, ids, 0 if at else max(gap, 0)) for at, ids in enumerate(rows))
        held, depth, last = [], 0, line
    if held:
        raise InputError(f"{held[0].where}: what opens here has no closing bracket.")


def _parse(source: str) -> list[list[int]]:
    if "{" not in source:
        return list(map(_numbers, _BETWEEN_LISTS.split(source)))
    try:
        found = json.loads(source)
    except (ValueError, RecursionError):
        raise InputError("this is not one whole JSON value. Put each on its own line.") from None
    return [ids for row in (found if isinstance(found, list) else [found]) for ids in _field(row)]


def _numbers(source: str) -> list[int]:
    words = source.translate(_SEPARATORS).split()
    for word in words:
        if not _ID.fullmatch(word):
            raise InputError(f"{word[:40]!r} is not an ID. Give whole numbers.")
    return list(map(int, words))


def _field(row: Any) -> list[list[int]]:
    fields = {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
    if not isinstance(ids := fields.get("ids", fields.get("input_ids")), list):
        raise InputError('the row has no list called "ids" or "input_ids".')
    rows = ids if set(map(type, ids)) == {list} else [ids]
    for value in (value for row in rows for value in row if type(value) is not int):
        raise InputError(f"{json.dumps(value)[:40]} is not an ID. Give whole numbers.")
    return rows
