"""Reads rows of token IDs as people write them: bare numbers, lists, or JSON objects.

Each of these lines is the same row:

    15496 995
    [15496, 995]
    {"ids": [15496, 995]}

A list of lists is several rows. Whatever is not an ID is an error that names its line.
"""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tokenry.base.errors import InputError
from tokenry.corpus.documents import Document
from tokenry.corpus.reader import Reader

_SEPARATORS = str.maketrans('[],;"', "     ")
_BETWEEN_LISTS = re.compile(r"\][\s,]*+\[")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_ID = re.compile("-?[0-9]{1,20}")


class IdRow(NamedTuple):
    """One document's IDs, and where they were written."""

    start: Document  # The line on which it begins.
    ids: list[int]


def every_line(corpus: Reader) -> Iterator[Document]:
    """The lines of a corpus that is read by lines, with the empty ones that it passes over."""
    seen, current = 0, None
    for origin, numbers, texts, last in corpus.rows():
        if origin != current or 0 < last <= seen:  # Another file, or the same one named again.
            seen, current = 0, origin
        found = dict(zip(numbers, texts, strict=True))
        for number in range(seen + 1, last + 1) if last else numbers:
            if not isinstance(text := found.get(number, ""), str):
                raise InputError(f"{origin.at(number)}: {text.reason}")
            yield Document(text, origin, number)
        seen = last
        if corpus.on_progress:
            corpus.on_progress(corpus.bytes_read, corpus.total_bytes)


def id_rows(lines: Iterable[Document]) -> Iterator[IdRow]:
    """The rows in a corpus that is read by lines. Brackets may hold a row together over several.

    Among bare numbers an empty line is an empty row. Among lists that would be `[]`.
    """
    for _, of_one_file in groupby(lines, lambda line: line.origin):
        yield from _rows(of_one_file)


def _rows(lines: Iterable[Document]) -> Iterator[IdRow]:
    """The rows of one file."""
    held: list[Document] = []  # The lines of a row whose brackets are still open.
    # Empty lines wait in `empty` until the next row shows whether the numbers are bare.
    depth, empty, is_bare = 0, 0, True
    for line in lines:
        if not line.text and not held:
            empty += 1
            continue
        held.append(line)
        unquoted = _STRING.sub("", line.text)  # A bracket within a JSON string opens nothing.
        depth += sum(map(unquoted.count, "[{")) - sum(map(unquoted.count, "]}"))
        if depth > 0:
            continue
        start = held[0]
        source = " ".join(each.text for each in held)
        try:
            rows = _parse(source) if source.strip(' \t,;"') else []
        except InputError as error:
            raise InputError(f"{start.where}: {error}") from None
        if rows:
            is_bare = "[" not in source and "{" not in source
            yield from (IdRow(start, []) for _ in range(empty * is_bare))
            yield from (IdRow(start, ids) for ids in rows)
            empty = 0
        held, depth = [], 0
    if held:
        raise InputError(f"{held[0].where}: what opens here has no closing bracket.")
    yield from (IdRow(line, []) for _ in range(empty * is_bare))


def _parse(source: str) -> list[list[int]]:
    """The rows in some text whose brackets are all closed."""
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
    """The rows in a JSON object: one, or several if it holds a batch."""
    fields = {key.lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
    if not isinstance(ids := fields.get("ids", fields.get("input_ids")), list):
        raise InputError('the row has no list called "ids" or "input_ids".')
    rows = ids if set(map(type, ids)) == {list} else [ids]
    for value in (value for row in rows for value in row if type(value) is not int):
        raise InputError(f"{json.dumps(value)[:40]} is not an ID. Give whole numbers.")
    return rows
