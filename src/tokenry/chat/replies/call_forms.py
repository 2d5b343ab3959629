"""Learns how a template writes calls, from made-up ones in which every part is a telltale word.

    <call>Zqname(Zqkeya="Zqvalue")</call>

All between those words is the template's own, and becomes a regex in which white space and the
values of counters are no matter. A form is kept only if it reads awkward calls back unchanged.
"""

import html
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tokenry.chat.mask import MARKER, UNIT, shared_length
from tokenry.chat.replies.calls import CallForm, Envelope, Json, Kind, Pairs
from tokenry.chat.replies.sampled import MARK
from tokenry.chat.replies.values import json_at, literal_at, typed
from tokenry.corpus.conversations.messages import Message, call_of

NAMES = "Zqname", "Xjname"
_KEYS, _VALUE, _NUMBER = ("Zqkeya", "Zqkeyb"), "Zqvalue", 7919
# The second kind is for templates that write only the ID, and expect it to hold the name.
_IDS = ("Zqcallone", "Xjcalltwo"), tuple(f"functions.{n}:{at}" for at, n in enumerate(NAMES))
_PROPERTIES = {key: {"type": "string", "description": "A word"} for key in _KEYS}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": "Looks up",
            "parameters": {"type": "object", "properties": _PROPERTIES, "required": []},
        },
    }
    for name in NAMES
]
ANY_MARKER = f"{MARK}|{MARKER}"

_AWKWARD = 'a "b" <c> & \\n\n d\'s'
_KEY = r"(?P<key>[^\s<>=,:\"'(){}\[\]\ud800-\udbff]+)"
_ID = r"[\w.:-]+"
_TYPE_NAMES = "integer|int|number|float|boolean|bool|array|list|object|dict|null"
_UNESCAPINGS: list[Callable[[str], str]] = [
    str,
    lambda text: literal_at(f'"{text}"', 0)[0],
    lambda text: literal_at(f"'{text}'", 0)[0],
    html.unescape,
    lambda text: re.sub(r"(?s)\A<!\[CDATA\[(.*)\]\]>\Z", r"\1", text),
]

Write = Callable[[Message], str | None]
"""It gives what the model writes for a reply, or None if the template cannot take that."""


def common_start(one: str, other: str) -> int:
    """How much of `one` is the markers, words and signs that `other` starts with too."""
    pairs = zip(UNIT.finditer(one), UNIT.finditer(other), strict=False)
    end = 0
    for ours, theirs in pairs:
        if ours[0] != theirs[0]:
            break
        end = ours.end()
    return end


def common_end(one: str, other: str) -> int:
    """Where in `one` those start that `other` ends with too."""
    ours, theirs = list(UNIT.finditer(one)), list(UNIT.finditer(other))
    start = len(one)
    while ours and theirs and ours[-1][0] == theirs.pop()[0]:
        start = ours.pop().start()
    return start


def loosely(text: str) -> str:
    """A regex for a template's text, without the white space at its ends."""
    units = (re.sub(r"\d+", r"\\d+", re.escape(unit)) for unit in re.findall(r"\w+|\S", text))
    return r"\s*+".join(units)


class Sample(NamedTuple):
    """The text of one made-up call, in three parts."""

    head: str
    body: str
    tail: str  # Without the marker that stops the model.


class Learner:
    """Finds the form of calls. `unended` takes the marker that stops the model off a text."""

    def __init__(self, write: Write, unended: Callable[[str], str]) -> None:
        self._write, self._unended = write, unended
        self.ids: Sequence[str] = next((ids for ids in _IDS if self._text([{}], ids)), _IDS[0])
        self._one = self._text([{_KEYS[0]: _VALUE}]) or ""

    def reply(self, calls: Sequence[dict[str, Any]], ids: Sequence[str] = ()) -> Message:
        """A reply that makes calls with these arguments."""
        made = [call_of(*each) for each in zip(NAMES, calls, ids or self.ids, strict=False)]
        return {"role": "assistant", "content": "", "tool_calls": made}

    def _text(self, calls: Sequence[dict[str, Any]], ids: Sequence[str] = ()) -> str | None:
        text = self._write(self.reply(calls, ids))
        return text and self._unended(text)

    def before_call(self, text: str) -> str | None:
        """What a text has before the first call's own words, or before its JSON if it is that."""
        if NAMES[0] not in text:
            return None
        found = self._json_in(text, 0)
        starts = [text.find(word) for word in (NAMES[0], self.ids[0]) if word in text]
        return text[: min([*starts, found[0]] if found else starts)]

    def _json_in(self, text: str, call: int) -> tuple[int, int, Envelope | Json] | None:
        """Where a call, or else its arguments, lie as JSON. Its only argument must be the usual."""
        arguments, best = {_KEYS[0]: _VALUE}, None
        keys = [found.start() for found in re.finditer(_KEYS[0], text)]
        at = inside = keys[call] if call < len(keys) else 0
        while (at := text.rfind("{", 0, at)) >= 0:
            try:
                found, end = json_at(text, at)
            except ValueError:
                continue
            if end > inside and found == arguments:
                best = at, end, Json()
            elif end > inside and NAMES[call] in found.values():
                key_of = {json.dumps(value): key for key, value in found.items()}
                written = json.dumps(arguments)
                if own := key_of.get(written) or key_of.get(json.dumps(written)):
                    name, id = (key_of.get(json.dumps(each[call])) for each in (NAMES, self.ids))
                    return at, end, Envelope(str(name), own, id, frozenset(found))
        return best

    def form(self, opening: str, glues: Sequence[str], ending: str) -> CallForm | None:
        """The form, if it can be learned. Calls start with `opening`, after one of `glues`."""
        if _VALUE not in self._one or (before := self.before_call(self._one)) is None:
            return None
        found = self._json_in(self._one, 0)
        empty = self._text([{}]) or ""
        start, end = found[:2] if found else self._pairs_in(self._one, empty)
        sample = Sample(self._one[:start], self._one[start:end], self._one[end:])
        glue = "|".join(map(loosely, sorted(glues, key=len, reverse=True)))
        head = self._regex(opening + sample.head[len(before) :], 0)
        between, last = self._between(sample, found is not None), self._regex(sample.tail, None)
        marker = re.match(f"(?s).*?(?:{ANY_MARKER})", opening)
        if not sample.tail.strip():
            last += r"(?=\s*+\Z)" * (not found)
        bodies = (
            [found[2]] if found else self._pairs(sample, "|".join(filter(None, [between, last])))
        )
        for body in bodies:
            form = CallForm(
                re.compile(rf"\s*+(?:{glue}|)\s*+{head}"),
                re.compile(rf"\s*+{between}") if between is not None else None,
                re.compile(rf"\s*+{last}" if last else ""),
                body,
                re.compile(loosely(marker[0])) if marker else None,
                re.compile(loosely(opening)) if marker else None,
                re.compile(ending),
            )
            if self._reads_back(form):
                return form
        return None

    def _regex(self, text: str, call: int | None) -> str:
        """A regex for a template's text, with groups for the name and ID of the `call`th call."""
        words = {word: (at, "name") for at, word in enumerate(NAMES)}
        words |= {word: (at, "id") for at, word in enumerate(self.ids)}
        parts, named = [], set[str]()

        def slot(word: str) -> str:
            at, group = words[word]
            pattern = r"[\w.-]+" if group == "name" else _ID
            if group == "id" and NAMES[at] in word:
                pattern = slot(NAMES[at]).join(map(loosely, word.split(NAMES[at])))
            if at != call:
                return pattern
            if group in named:  # A second name that differs would be lost.
                return f"(?P={group})"
            named.add(group)
            return f"(?P<{group}>{pattern})"

        any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        for at, part in enumerate(re.split(f"({any_word})", text)):
            parts.append(slot(part) if at % 2 else loosely(part))
        return r"\s*+".join(filter(None, parts))

    def _pairs_in(self, text: str, empty: str) -> tuple[int, int]:
        """Where the arguments lie in a text, which is all that a call with none lacks."""
        key, value = text.index(_KEYS[0]), text.rindex(_VALUE) + len(_VALUE)
        start = min(common_start(text, empty), key)
        rest = empty[common_start(empty, text[:start]) :]
        return start, max(common_end(text, rest), value)

    def _between(self, sample: Sample, is_json: bool) -> str | None:
        """A regex for what lies between the bodies of two calls, if there can be two."""
        two = self._text([{_KEYS[0]: _VALUE}] * 2)
        if not two or two.count(_KEYS[0]) != 2:
            return None
        if is_json:
            first, second = self._json_in(two, 0), self._json_in(two, 1)
            return first and second and self._regex(two[first[1] : second[0]], 1)
        parts = two.split(sample.body)
        return self._regex(parts[1], 1) if len(parts) == 3 else None

    def _pairs(self, sample: Sample, call_end: str) -> list[Pairs]:
        """The ways in which the pairs may be meant, which differ in how strings are escaped."""
        pieces = []
        for value in (_VALUE, _NUMBER):
            text = self._text([dict.fromkeys(_KEYS, value)]) or ""
            body = text[len(sample.head) : len(text) - len(sample.tail)]
            pieces.append(re.split(f"{_KEYS[0]}|{_KEYS[1]}|{value}", body))
        # Around two pairs there are five pieces: "", "=", ", ", "=" and "".
        if any(len(each) != 5 for each in pieces):
            return []
        (opener, *string), (_, *other) = pieces
        # A key is known by what follows it, as far as that is the same for all values.
        key = rf"{_KEY}(?=\s*+{loosely(string[0][: shared_length(string[0], other[0])])})"
        # Here it is only looked ahead to, so it needs no groups.
        call_end = re.sub(r"\(\?P<\w+>", "(?:", re.sub(r"\(\?P=\w+\)", lambda _: _ID, call_end))

        def kind(start: str, middle: str, _: str, end: str, *, like: str = "") -> Kind:
            before = loosely(start)
            # A word that a string does not have there may name the type.
            for word in set(re.findall(r"\w+", start)) - set(re.findall(r"\w+", like or start)):
                before = re.sub(rf"(?<!\\)\b{word}\b", f"(?:{word}|{_TYPE_NAMES})", before)
            space = re.escape(end[: len(end) - len(end.lstrip())] if end.strip() else "")
            gap = r"\s*+" if like else f"(?:{space})?"
            ends = rf"{loosely(middle)}\s*+{key}", rf"{loosely(end)}(?=\s*+(?:{call_end}))"
            after = re.escape(start[len(start.rstrip()) :])
            return Kind(
                re.compile(rf"\s*+{before}(?:{after})?"), re.compile(f"{gap}(?:{'|'.join(ends)})")
            )

        quote = string[0].removeprefix(other[0]).strip()
        first_key = re.compile(rf"\s*+{loosely(opener)}\s*+{key}")
        typed_kind = None if string == other else kind(*other, like=string[0] or " ")
        quote = quote if re.fullmatch(ANY_MARKER, quote) else ""
        marker = re.compile(loosely(opener)) if re.match(rf"\s*(?:<|{MARK})", opener) else None
        return [
            Pairs(first_key, kind(*string), typed_kind, each, quote, marker)
            for each in _UNESCAPINGS
        ]

    def _reads_back(self, form: CallForm) -> bool:
        """Whether the form gives back some awkward calls, as far as the template can write them."""
        trials: list[list[dict[str, Any]]] = [
            [{_KEYS[0]: _VALUE, _KEYS[1]: _NUMBER}],
            [{_KEYS[0]: _AWKWARD}],
            [{}],
            [{_KEYS[0]: _VALUE}, {_KEYS[1]: True}],
        ]
        for calls in trials:
            if (text := self._text(calls)) is None:
                continue
            start = self.before_call(text)
            found = form.read(text, NAMES).tool_calls if start is not None else ()
            read = [
                {key: typed(value, None) for key, value in c["arguments"].items()} for c in found
            ]
            if read != calls or [call["name"] for call in found] != list(NAMES[: len(calls)]):
                return False
        return True
