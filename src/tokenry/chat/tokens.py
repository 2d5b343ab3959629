"""Encodes labelled text so that only the template can write a control token.

The text is first encoded as the reference does. Only if a control token then overlaps the caller's
data is it encoded again, with that place protected. Looking at tokens, not at text, also finds a
marker that is spread over two values, or that only normalization makes.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError
from tokenry.chat.sandbox.labels import CONTEXT, LABELS, SOURCE, Span, Text, labels_of, plain, table
from tokenry.engine import Engine, Special

# An added token that is not special may still be one of the template's markers.
_MARKUP = re.compile(r"[^\w\s].*\w.*[^\w\s]")
# Of those, the ones that a model writes inside its own reply.
_IN_REPLIES = re.compile("think|thought|reason|tool_call", re.IGNORECASE)
_ROUNDS = 3
_SOURCES = table(label & SOURCE for label in LABELS)


class Tokens(NamedTuple):
    ids: NDArray[np.uint32]
    offsets: NDArray[np.int32]


class Encoder:
    """What chat needs to know of a tokenizer."""

    def __init__(self, engine: Engine) -> None:
        added = engine.added_tokens
        contents = {token.id: token.content for token in added}

        def spelling(id: int) -> str:
            return contents.get(id) or engine.id_to_token(id) or ""

        self.named = {f"{role}_token": spelling(id) for role, id in engine.roles.items()}
        self.stops = [text for id in engine.stop_ids if (text := spelling(id)).strip()]
        self._always = engine.special_ids | {id for id in engine.stop_ids if id in contents}
        self._markup = {t.id: t.content for t in added if _MARKUP.fullmatch(t.content)}
        self._unknown = engine.roles.get("unk", -1)
        self._unknown_text = self.named.get("unk_token", "")
        self._watched = np.zeros(engine.vocab_size, dtype=np.bool_)
        self._watched[[*self._always, *self._markup]] = True
        self._greedy = [t.id for t in added if (t.lstrip or t.rstrip) and t.content.strip()]

    def encode(self, engine: Engine, text: Text, template: str, special: Special) -> Tokens:
        tokens = self._tokens(engine, plain(text), set())
        protected: set[Span] = set()
        for attempt in range(0 if special == "parse" else _ROUNDS + 1):
            found = self._intruders(text, tokens, template) - protected
            if not found:
                break
            if special == "error":
                start, end = min(found)
                raise InputError(
                    f"The conversation holds the control token {text[start:end]!r}, after "
                    f"{text[max(0, start - 30) : start]!r}. Keep it as text with --special text "
                    '(special="text"), or make it a token with --special parse (special="parse").'
                )
            # Protecting one token can uncover another. A text full of those gets no more tries.
            protected = protected | found if attempt < _ROUNDS else _all_data(text)
            tokens = self._tokens(engine, plain(text), protected)
        return tokens

    def _tokens(self, engine: Engine, text: str, protected: set[Span]) -> Tokens:
        ids, _, offsets, _ = engine.rows(
            [text],
            add_special_tokens=False,
            special="parse",
            offsets="char",
            protected=[_merged(protected)] if protected else None,
        )
        assert offsets is not None
        # The white space that an added token swallows is no part of the marker.
        for place in np.flatnonzero(np.isin(ids, self._greedy)) if self._greedy else ():
            start, end = offsets[place].tolist()
            start = end - len(text[start:end].lstrip())
            offsets[place] = start, start + len(text[start:end].rstrip())
        return Tokens(ids, offsets)

    def _intruders(self, text: Text, tokens: Tokens, template: str) -> set[Span]:
        """The spans of the control tokens that have the caller's text in them."""
        sources = labels_of(text).translate(_SOURCES)
        places = np.flatnonzero(self._watched[tokens.ids])
        written, suspects = set(), []
        for id, (start, end) in zip(
            tokens.ids[places].tolist(), tokens.offsets[places].tolist(), strict=True
        ):
            if sources.count(0, start, end) == end - start:
                written.add(id)
            else:
                suspects.append((id, start, end))
        found = set()
        for id, start, end in suspects:
            if id == self._unknown and self._unknown_text not in text[start:end]:
                continue  # The model's answer to a character that it lacks.
            if id not in self._always:
                content = self._markup[id]
                if id not in written and content not in template:
                    continue
                if CONTEXT not in sources[start:end] and _IN_REPLIES.search(content):
                    continue
            found.add((start, end))
        return found


def _merged(spans: set[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            start, before = merged.pop()
            end = max(end, before)
        merged.append((start, end))
    return merged


def _all_data(text: Text) -> set[Span]:
    return {match.span() for match in re.finditer(b"[^\0]+", labels_of(text).translate(_SOURCES))}


def token_mask(text: Text, tokens: Tokens, spans: Sequence[Span]) -> NDArray[np.bool_]:
    """The tokens that overlap one of `spans`, and hold nothing of a question or a tool's result."""
    inside = np.zeros(len(text) + 2, dtype=np.int32)
    for start, end in spans:
        inside[start + 1 : end + 1] = 1
    foreign = np.zeros_like(inside)
    foreign[1:-1] = np.frombuffer(labels_of(text).translate(_SOURCES), np.uint8) == CONTEXT
    inside, foreign = inside.cumsum(), foreign.cumsum()
    starts, ends = tokens.offsets.T
    # A token with an empty span is spaces that were trimmed from it, which no earlier token holds,
    # or else a space that the tokenizer put before the next character.
    empty = starts == ends
    trimmed = starts > np.concatenate([[0], ends[:-1]])
    starts, ends = starts - (empty & trimmed), ends + (empty & ~trimmed)
    mask: NDArray[np.bool_] = (inside[ends] > inside[starts]) & (foreign[ends] == foreign[starts])
    return mask
