"""Checks that all that was said in a conversation is in what the template made of it.

Each string of each message is looked for among the characters that its author wrote, and a
character serves only once. So "Yes" is not found in the template's own words, nor in another
message that says it too.

A template may lay a text out, and it has still arrived. It may change white space, escape quotes
and the like, and take out a marker that it reads itself, such as `</think>` or `/no_think`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, NamedTuple

from tokenry.chat.fitting import text_of
from tokenry.chat.reasoning import CLOSING, is_reasoning, thought_in
from tokenry.chat.sandbox.origins import (
    ASIDE,
    AUTHOR,
    CONTEXT,
    REPLY,
    Range,
    Text,
    origins_of,
    plain,
    table,
    uniform,
)
from tokenry.corpus.conversations.calls import parts_in, tool_calls, type_of
from tokenry.corpus.conversations.messages import REASONING, WEIGHTS, Message, function_of
from tokenry.corpus.conversations.roles import RESULT_NAMES, is_reply

# Fields that may be strings, but are no message's text.
_NOT_SAID = (
    "role",
    "name",
    "id",
    "tool_call_id",
    "type",
    "status",
    "malformed",
    *REASONING,
    *WEIGHTS,
)
_SPEAKERS = table(lambda o: 0 if o & (AUTHOR | ASIDE) == CONTEXT | ASIDE else o & AUTHOR)
_RUN = re.compile(b"\1+|\2+|\3+")
_MARKER = re.compile(r"(<[^<>\s]{1,60}>|\[/?[A-Z_ ]{2,40}\]|/[a-z_]{4,20}\b)")
# A stretch that no usual way of escaping or laying out a text changes.
_STEADY = re.compile(r"""[^\s"'\\<>&\x00-\x1f\x7f]+""")
_PYTHON = re.compile("'|None|True|False")
_LONGEST_ESCAPE = 12  # Characters, as in `\\ud83d\\ude00` or `&quot;` escaped again.
_MOST_INDENT = 64


class Said(NamedTuple):
    """One string of a message, with the names by which an Omission tells of it."""

    number: int
    part: str
    text: str
    author: int  # As its origin has it. With 0, `text` is what must NOT be in the rendering.


def said_in(message: Message, number: int) -> list[Said]:
    """All that a copied message says."""
    content, parts = message.get("content"), parts_in(message)
    values: list[tuple[str, Any]] = [] if parts else [("content", content)]
    if (
        is_reply(message)
        and isinstance(content, str)
        and (thought := thought_in(message)).is_inline
    ):
        pair = ("reasoning", thought.text), ("content", thought.answer["content"])
        values = [(part, uniform(text, REPLY)) for part, text in pair]
    for part in parts:
        if is_reasoning(part):
            values.append(("reasoning", part["thinking"]))
        elif (text := text_of(part)) is not None:
            values.append(("content", text))
        elif type_of(part) is None:  # Whether a typed part is shown is found by probing.
            values.append(("content", part))
    if not any(map(is_reasoning, parts)):
        values.append(("reasoning", message.get("reasoning_content")))
    calls = [*map(function_of, tool_calls(message)), message.get("function_call")]
    for call in calls:
        if isinstance(call, dict):
            values += [("tool call", call.get("name")), ("tool call", call.get("arguments"))]
    for key, value in message.items():
        if key in RESULT_NAMES:
            values.append(("tool result", _without_names(value)))
        elif not (content or any(calls)) and key not in (*_NOT_SAID, "content", "tool_calls"):
            values.append((str(key), _without_names(value)))  # The text, under another name.
    found = [
        Said(number, part, plain(text).strip(), origins_of(text)[0] & AUTHOR)
        for part, value in values
        for text in _strings(value)
    ]
    # Python's spelling of a list of numbers is JSON too. Any other has quotes or a capital.
    if isinstance(content, dict | list) and _PYTHON.search(repr(content)):
        found.append(Said(number, "content", repr(content), 0))
    return found


def _without_names(results: Any) -> Any:
    """The values of some results, without the keys and the tools' names around them."""
    if not isinstance(results, list):
        return results
    each = (result if isinstance(result, dict) else {"": result} for result in results)
    return [value for result in each for key, value in result.items() if key not in _NOT_SAID]


def _strings(value: Any) -> Iterator[str]:
    """The strings and keys in a copied value that are not blank, and whose origins are followed."""
    if isinstance(value, Text):
        if value.strip():
            yield value
    elif isinstance(value, dict | list | tuple):
        for item in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
            yield from _strings(item)


def missing(rendered: str, said: Sequence[Said], template: str) -> list[Said]:
    """Those of the strings that have not arrived in what the source `template` rendered."""
    text, speakers = plain(rendered), origins_of(rendered).translate(_SPEAKERS)
    runs: defaultdict[tuple[int, str], list[Range]] = defaultdict(list)
    for match in _RUN.finditer(speakers):
        start, end = match.span()
        runs[speakers[start], text[start:end].strip()].append((start, end))
    # Most strings are a run of their own. Of two that are alike, a template is likelier to leave
    # out reasoning, and else the earlier.
    rest = []
    for each in sorted(said, key=lambda each: each.part != "reasoning")[::-1]:
        if places := runs.get((each.author, each.text)):
            places.pop()
        else:
            rest.append(each)
    if not rest:
        return []
    rest.reverse()
    rest.sort(key=lambda each: each.number)
    left = sorted(place for places in runs.values() for place in places)
    absent = [each for each in rest if not each.author and _is_printed(each.text, text, said)]
    for author in {each.author for each in rest} - {0}:
        own = [each for each in left if speakers[each[0]] == author]
        wanted = [each for each in rest if each.author == author]
        lost = _Pool(text, own, template).lacking(wanted)
        if lost and own:  # A short string may have used up part of a longer one.
            longest_first = sorted(wanted, key=lambda each: (-len(each.text), each.text))
            lost = min(lost, _Pool(text, own, template).lacking(longest_first), key=len)
        absent += lost
    return sorted(absent, key=lambda each: each.number)


def _is_printed(raw: str, text: str, said: Sequence[Said]) -> bool:
    """Whether a rendering has an object as Python prints it, more often than messages quote it."""
    count = text.count(raw)
    return bool(count) and count > sum(each.text.count(raw) for each in said if each.author)


def has_gist(rendered: str, text: str) -> bool:
    """Whether a rendering has the longest words of a text, such as a document, in any spelling."""
    longest = sorted(_STEADY.findall(text), key=len)[-3:]
    return all(word in rendered or json.dumps(word)[1:-1] in rendered for word in longest)


class _Pool:
    """The runs of one author's text that no string matched exactly, end to end."""

    def __init__(self, text: str, runs: Sequence[Range], template: str) -> None:
        self._whole, self._template = text, template
        # A little of the template's text between two runs may be its escape of what stood there.
        stops = [b if b - a <= _LONGEST_ESCAPE else a for (_, a), (b, _) in pairwise(runs)]
        stops += [end for _, end in runs[-1:]]
        self._text = "".join(text[a:b] for (a, _), b in zip(runs, stops, strict=True))
        self._own = b"".join(
            b"\1" * (end - a) + bytes(b - end) for (a, end), b in zip(runs, stops, strict=True)
        )
        self._used = bytearray(len(self._text))
        self._at = 0  # Strings mostly come in order, so each search starts where the last ended.

    def lacking(self, wanted: Sequence[Said]) -> list[Said]:
        """Those of the strings that cannot be found. Each that is found is used up."""
        return [each for each in wanted if not self._has(each)]

    def _has(self, said: Said) -> bool:
        text, template = said.text, self._template
        if self._text and any(self._take([(each, 0)]) for each in _spellings(text)):
            return True
        # A template may know a tool, such as "code_interpreter", and write a marker for its name.
        if said.part == "tool call" and (f"'{text}'" in template or f'"{text}"' in template):
            return True
        if said.author == REPLY and CLOSING in text:  # Inline reasoning has been taken out of it.
            return bool(self._text) and self._take(_words(text))
        # Quotes and backslashes lose their origins in a filter, so a text of only those may too.
        if not _STEADY.search(text) and any(each in self._whole for each in _spellings(text)):
            return True
        pieces = _between_markers(text, template)
        if len(pieces) > 1 and not any(map(_STEADY.search, pieces)):
            return said.author == CONTEXT  # It is only an order, such as "/no_think".
        return bool(self._text) and all(self._take(_words(piece)) for piece in pieces)

    def _take(self, words: Sequence[tuple[str, int]]) -> bool:
        """Find the words in order. With each comes how far it may lie from the one before."""
        if not words:
            return True
        for start, stop in ((self._at, len(self._text)), (0, self._at)):
            while (found := self._find(words[0][0], start, len(self._text))) and found[0] < stop:
                end = self._follow(words[1:], found[1])
                if end is not None and self._is_free(found[0], end):
                    self._used[found[0] : end] = b"\1" * (end - found[0])
                    self._at = end
                    return True
                start = found[0] + 1
        return False

    def _is_free(self, start: int, end: int) -> bool:
        """Whether a stretch has some of the author's text, and none that is used up."""
        return self._used.find(1, start, end) < 0 <= self._own.find(1, start, end)

    def _follow(self, words: Sequence[tuple[str, int]], at: int) -> int | None:
        """Where the words end, if they all follow the place `at`."""
        for word, gap in words:
            if (found := self._find(word, at, at + gap)) is None:
                return None
            at = found[1]
        return at

    def _find(self, word: str, start: int, last_start: int) -> Range | None:
        """The first place of a word, as it is or with all but ASCII escaped."""
        for spelling in (word,) if word.isascii() else (word, json.dumps(word)[1:-1]):
            if (at := self._text.find(spelling, start, last_start + len(spelling))) >= 0:
                return at, at + len(spelling)
        return None


def _spellings(text: str) -> Iterator[str]:
    """A text as it is, as it stands in a JSON string, and if it is JSON as that is written anew."""
    yield text
    yield json.dumps(text, ensure_ascii=False)[1:-1]
    with suppress(ValueError, RecursionError):
        yield json.dumps(json.loads(text), ensure_ascii=False)


def _between_markers(said: str, template: str) -> list[str]:
    """The stretches of a string around the markers in it that the template's source names."""
    pieces = [""]
    for at, piece in enumerate(_MARKER.split(said)):
        # A template that splits a text at `</think>` never names the `<think>` that goes with it.
        if at % 2 and (piece in template or piece.replace("<", "</") in template):
            pieces.append("")
        else:
            pieces[-1] += piece
    return pieces


def _words(piece: str) -> list[tuple[str, int]]:
    """The steady stretches of a text, each with the most that may come to stand before it."""
    words, end = [], 0
    for match in _STEADY.finditer(piece):
        between = piece[end : match.start()]
        words.append((match[0], _LONGEST_ESCAPE * len(between) + _MOST_INDENT * ("\n" in between)))
        end = match.end()
    return words
