"""Runs steps over a list of tokens, for the chains that no table can express.

Tokens may arrive a few at a time. Each stage holds back only those whose fate is still open.
CTC's decoder is such a chain: it makes "ab" of "a", "a", "b", so what "a" gives depends on the
token before it.
"""

import re
from collections.abc import Iterable
from typing import assert_never

from tokenry.compile.decode_steps import (
    ESCAPE,
    Bytes,
    Drop,
    Regex,
    Space,
    Step,
    Swap,
    Trim,
    Unmark,
    Unspell,
)

_INVALID = re.compile("([\udc80-\udcff])")  # One byte that is no part of a character.


class TokenChain:
    """The steps as a series of stages, which hold the state of one text."""

    def __init__(self, steps: Iterable[Step], errors: str) -> None:
        self._stages = [_stage(step, errors) for step in steps]

    def feed(self, tokens: list[str], *, final: bool) -> bytes:
        """Take more tokens and return the bytes that are now certain, which with `final` is all."""
        for stage in self._stages:
            tokens = stage.feed(tokens, final)
        return "".join(tokens).encode("utf-8", ESCAPE)


class _Mapper:
    """Maps each token by itself. If the last one differs, the latest waits for the next."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._waits = isinstance(step, Swap) and step.in_last is not None
        self._first = True
        self._held: list[str] = []

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        step, tokens = self._step, self._held + tokens
        self._held = [tokens.pop()] if self._waits and tokens and not final else []
        mapped = []
        for count, token in enumerate(tokens, 1):
            mapped.append(step(token, self._first, final and count == len(tokens)))
            self._first = self._first and isinstance(step, Unmark) and step.stays_first(token)
        return mapped


class _Dropper:
    """Drops repeated tokens, or empty ones."""

    def __init__(self, step: Drop) -> None:
        self._repeats = step.repeats
        self._unwanted: str | None = None if step.repeats else ""

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        kept = []
        for token in tokens:
            if token != self._unwanted:
                kept.append(token)
            if self._repeats:
                self._unwanted = token
        return kept


class _ByteRuns:
    """Each valid stretch of a run of byte tokens becomes one token, as does each invalid byte."""

    def __init__(self, step: Bytes, errors: str) -> None:
        self._step = step
        self._keeps_invalid = errors == ESCAPE
        self._run = bytearray()

    def feed(self, tokens: list[str], final: bool) -> list[str]:
        done = []
        for token in tokens:
            if byte := self._step.byte(token):
                self._run += byte
            else:
                done += [*self._end_run(), token]
        return done + self._end_run() if final else done

    def _end_run(self) -> list[str]:
        parts = _INVALID.split(self._run.decode("utf-8", ESCAPE))
        self._run.clear()
        if not self._keeps_invalid:
            parts[1::2] = "\ufffd" * (len(parts) // 2)
        return [part for part in parts if part]


def _stage(step: Step, errors: str) -> _Mapper | _Dropper | _ByteRuns:
    match step:
        case Bytes():
            return _ByteRuns(step, errors)
        case Drop():
            return _Dropper(step)
        case Swap() | Regex() | Trim() | Space() | Unmark() | Unspell():
            return _Mapper(step)
        case _:
            assert_never(step)
