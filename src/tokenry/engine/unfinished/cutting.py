"""The cases of the steps that cut an open piece: added tokens, and splits.

Added tokens are tried out: the kernel cuts the piece with each completion of a token that it may
end inside. A split's machine reads from the right, so all that a continuation can do is to leave it
in one of its few states. Each state is a case.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tokenry.base.alphabet import WHITE_SPACE
from tokenry.compile import nodes
from tokenry.compile.automata.machine import CONTINUES, DROPPED
from tokenry.compile.charsets import codes
from tokenry.compile.steps import runner

INERT = "\U0010fffd"
"""A private character that stands for "more text", since no step has a rule for it."""

_LETTER = "\U00013000"  # The same for a word character. It is a hieroglyph.


class Part(NamedTuple):
    """A closed piece, with its ID if it is an added token."""

    text: str
    id: int | None = None


class Case(NamedTuple):
    """One thing that a step may make of an open piece. `open` is None if that has ended."""

    closed: tuple[Part, ...]
    open: str | None
    moves_start: bool = False  # What follows may decide if it still stems from the first character.


class AddedTokens:
    """The cases of a step that cuts out added tokens. Without `parse`, special ones stay text."""

    def __init__(self, step: nodes.Added, *, parse: bool) -> None:
        rows = step["tokens"]
        self._as_text = {row.id for row in rows if row.special and not parse}
        self.ids = [row.id for row in rows if row.id not in self._as_text]
        # A token that stays text still hides those that start within it, if the leftmost wins.
        hides = bool(self.ids) and not step["longest_first"]
        self._rows = [
            row._replace(lstrip=False, rstrip=False) if row.id in self._as_text else row
            for row in rows
            if hides or row.id not in self._as_text
        ]
        self._run = runner([{**step, "tokens": self._rows}] if self._rows else [])
        self._sequels = [INERT, *_LETTER * any(row.single_word for row in self._rows)]

    def cases(self, text: str) -> Iterator[Case]:
        endings = {"", *completions(text, [row.content for row in self._rows])}
        if text != text.rstrip(WHITE_SPACE):
            endings.update(row.content for row in self._rows if row.lstrip)
        for ending in endings:
            for sequel in self._sequels:
                *closed, last = self._parts(text + ending + sequel)
                yield Case(tuple(closed), last.text[:-1])

    def _parts(self, text: str) -> list[Part]:
        parts: list[Part] = []
        for piece, id in self._run.pieces(text):
            part = Part(piece, None if id in self._as_text else id)
            if parts and part.id is None and parts[-1].id is None:
                part = Part(parts.pop().text + piece)
            parts.append(part)
        return parts


def completions(text: str, wholes: list[str]) -> Iterator[str]:
    """What is missing of each of `wholes` that the text may end inside."""
    for whole in wholes if text else ():
        at = -1
        while (at := whole.find(text[-1], at + 1, len(whole) - 1)) >= 0:
            if text.endswith(whole[: at + 1]):
                yield whole[at + 1 :]


class Marking(NamedTuple):
    """The mark of each character, and whether the next one may continue the last piece."""

    marks: bytes
    goes_on: bool

    def stretches(self, text: str) -> Iterator[tuple[str, bool]]:
        """Each piece and each gap between pieces, with whether it is a piece."""
        start, marks = 0, self.marks
        for at in range(1, len(marks) + 1):
            if at == len(marks) or not (
                marks[at] == CONTINUES or marks[at] == marks[start] == DROPPED
            ):
                yield text[start:at], marks[start] != DROPPED
                start = at


class Splits:
    """Runs a machine on the end of an open piece. `automata.machine` describes its tables."""

    def __init__(self, machine: nodes.Machine) -> None:
        self._tags, self._cuts = machine["tags"], machine["cuts"].reshape(-1, 256)
        self._width = int(self._tags.max()) + 1
        self._backward: list[int] = machine["backward"].tolist()
        self._forward: list[int] = machine["forward"].tolist()

    @cached_property
    def _arrivals(self) -> dict[int, set[int]]:
        """For each backward state, the notes that the next character may have."""
        found: dict[int, set[int]] = {0: set()}
        for at, entry in enumerate(self._backward):
            if at % self._width:
                found.setdefault(entry & 0xFFFF, set()).add(entry >> 16)
        return found

    def last_cut(self, text: str) -> int:
        """The last place at which the two sides are split alike apart and together, or 0."""
        end, reach = len(text), 64
        while end > 1:
            start = max(end - reach, 0)
            tags = self._tags[codes(text[start:end])]
            if len(places := self._cuts[tags[:-1], tags[1:]].nonzero()[0]):
                return start + int(places[-1]) + 1
            end, reach = start + 1, reach * 4
        return 0

    def markings(self, text: str) -> set[Marking]:
        """Every way in which the characters may be marked."""
        tags = self._tags[codes(text)].tolist()[::-1]
        # States soon fall together, and from there on one pass serves them all.
        states, apart = set(self._arrivals), 0
        while len(states) > 1 and apart < len(tags):
            states = {self._backward[state + tags[apart]] & 0xFFFF for state in states}
            apart += 1
        reached, shared = _run(
            self._forward, 0, _run(self._backward, min(states), tags[apart:])[1][::-1]
        )
        found = set()
        for last, next_notes in self._arrivals.items():
            notes = _run(self._backward, last, tags[:apart])[1]
            state, marks = _run(self._forward, reached, notes[::-1])
            goes_on = any(self._forward[state + note] >> 16 == CONTINUES for note in next_notes)
            found.add(Marking(bytes(shared + marks), goes_on))
        return found

    def cases(self, text: str) -> Iterator[Case]:
        for marking in self.markings(text):
            pieces = [Part(piece) for piece, is_kept in marking.stretches(text) if is_kept]
            is_open = pieces and marking.goes_on and marking.marks[-1] != DROPPED
            last = pieces.pop().text if is_open else ""
            yield Case(tuple(pieces), last)


def _run(table: list[int], state: int, read: list[int]) -> tuple[int, list[int]]:
    """The state that an automaton ends in, and what it writes on the way."""
    written = []
    for each in read:
        entry = table[state + each]
        state = entry & 0xFFFF
        written.append(entry >> 16)
    return state, written


def plain_split(step: nodes.Step, text: str) -> Iterator[Case]:
    """The cases of a split that has no machine."""
    if step["op"] == "split":  # Any match might reach past the end, or depend on what is there.
        yield Case((), "" if step["behavior"] == "removed" else text[:1])
    else:  # Splits by script and by length never look ahead.
        *closed, last = [Part(*piece) for piece in runner([step]).pieces(text)] or [Part("")]
        yield Case(tuple(closed), last.text)
