"""Encodes a rendered conversation so that only the template can write a special token.

    rendered    <|im_start|>user Hi<|im_end|><|im_end|>
    author      template         user        template

The second `<|im_end|>` must become one token, and the first must stay text, or a user could end
their own turn. The text is first encoded as transformers does it. Only if a marker then overlaps
the caller's data is it encoded again, with that place protected. Looking at tokens, not at text,
also finds a marker that is spread over two values, or that only normalization makes.

A marker is a special token, an added token that ends a reply, or another added token that looks
like markup and that the template uses, such as `<tool_response>`.
"""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError
from tokenry.chat.sandbox.origins import (
    APART,
    AUTHORS,
    CONTEXT,
    Range,
    joined,
    origins_of,
    plain,
)
from tokenry.engine import Engine, Special

# An added token that is not special may still be one of the template's markers.
_MARKUP = re.compile(r"[^\w\s].*\w.*[^\w\s]")
# Of those, the ones that a model writes inside its own reply.
_IN_REPLIES = re.compile("think|thought|reason|tool_call", re.IGNORECASE)
_SPELLINGS = {
    "bos": re.compile(r"^<s>$|begin.of|start.?of.?text|\bbos\b", re.IGNORECASE),
    "eos": re.compile(r"^</s>$|end.?of.?(text|sentence)|\beos\b", re.IGNORECASE),
}
# How often single places are protected, before all of the caller's text is.
_ROUNDS = 3


class EncodedText(NamedTuple):
    """The ID of each token, and its offsets in characters."""

    ids: NDArray[np.uint32]
    offsets: NDArray[np.int32]


class ChatEncoder:
    """Knows a tokenizer's markers, and encodes with them. One is made for each Engine.

    `named` has the variables such as `bos_token` that every template is given, and `stops` has the
    text of each token that ends a reply. `unnamed` has advice for such a variable that is missing.
    `is_marker` and `is_added` have a flag for each ID.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, added = engine, engine.added_tokens
        contents = {token.id: token.content for token in added}

        def spelling(id: int) -> str:
            return contents.get(id) or engine.id_to_token(id) or ""

        self._ids = {token.content: token.id for token in added}
        self.named = {f"{role}_token": spelling(id) for role, id in engine.roles.items()}
        self.unnamed = _unnamed(engine)
        self.stops = [text for id in engine.stop_ids if (text := spelling(id)).strip()]
        self._special = engine.special_ids | {id for id in engine.stop_ids if id in contents}
        self._markup = {t.id: t.content for t in added if _MARKUP.fullmatch(t.content)}
        self._unknown = engine.roles.get("unk", -1)
        self._unknown_text = self.named.get("unk_token", "")
        self.is_marker = np.zeros(engine.vocab_size, dtype=np.bool_)
        self.is_marker[[*self._special, *self._markup]] = True
        self.is_added = np.zeros_like(self.is_marker)
        self.is_added[list(contents)] = True
        self._swallow_spaces = [t.id for t in added if (t.lstrip or t.rstrip) and t.content.strip()]

    def encode(self, text: str, template: str, special: Special) -> EncodedText:
        """The tokens of what the source `template` rendered.

        `special` says what becomes of a marker in the caller's text.
        """
        tokens = self._tokens(text, set())
        protected: set[Range] = set()
        for attempt in range(0 if special == "parse" else _ROUNDS + 1):
            found = self._injected(text, tokens, template) - protected
            if not found:
                break
            if special == "error":
                start, end = min(found)
                raise InputError(
                    f"The conversation holds the special token {text[start:end]!r}, after "
                    f"{text[max(0, start - 30) : start]!r}. Keep it as text with --special text "
                    '(special="text"), or make it a token with --special parse (special="parse").'
                )
            # Protecting one token can uncover another. A text full of those gets no more tries.
            protected = protected | found if attempt < _ROUNDS else _all_data(text)
            tokens = self._tokens(text, protected)
        return tokens

    def ends_turn(self, marker: str) -> bool:
        """Whether a server could stop at this marker: it is a stop token, or at least special."""
        return marker in self.stops or self._engine.token_to_id(marker) in self._special

    def id_of_marker(self, marker: str) -> int | None:
        """The ID of a template's marker, if this tokenizer has it as an added token."""
        return self._ids.get(marker)

    def continuation(self, text: str, template: str, special: Special) -> NDArray[np.uint32]:
        """The IDs of a text that follows other tokens, and that no token may reach back from.

        A tokenizer may put a space before a text. So the text is encoded behind another, whose
        tokens are then taken off.
        """
        for anchor, opening in self._anchors:
            ids = self.encode(joined([anchor, text]), template, special).ids
            if ids[: len(opening)].tolist() == opening:
                return ids[len(opening) :]
        return self.encode(text, template, special).ids

    @cached_property
    def _anchors(self) -> list[tuple[str, list[int]]]:
        """Texts that seldom join with what follows, with their IDs. Most tokenizers need none."""

        def ids_of(text: str) -> list[int]:
            ids: list[int] = self._tokens(text, set()).ids.tolist()
            return ids

        tokens = [self._engine.id_to_token(id) for id in ids_of("a")]
        return [] if tokens == ["a"] else [(a, ids) for a in "\n0|" if (ids := ids_of(a))]

    def _tokens(self, rendered: str, protected: set[Range]) -> EncodedText:
        """One encoding, in which every added token is parsed unless it is `protected`."""
        text, origins = plain(rendered), origins_of(rendered)
        starts = [0]  # Of the parts that the template wants encoded apart.
        if not origins.isascii():
            starts += np.flatnonzero(np.frombuffer(origins, np.uint8) & APART).tolist()
        parts = list(pairwise([*starts, len(text)]))
        ids, bounds, offsets, _ = self._engine.rows(
            [text[start:end] for start, end in parts],
            add_special_tokens=False,
            special="parse",
            offsets="char",
            protected=_within(_merged(protected), parts) if protected else None,
        )
        assert offsets is not None
        if len(parts) > 1:
            offsets += np.repeat(np.array(starts, np.int32), np.diff(bounds).astype(int))[:, None]
        # The white space that an added token swallows is no part of the marker.
        for place in (
            np.flatnonzero(np.isin(ids, self._swallow_spaces)) if self._swallow_spaces else ()
        ):
            start, end = offsets[place].tolist()
            start = end - len(text[start:end].lstrip())
            offsets[place] = start, start + len(text[start:end].rstrip())
        return EncodedText(ids, offsets)

    def _injected(self, text: str, tokens: EncodedText, template: str) -> set[Range]:
        """The offsets of the markers that have the caller's text in them."""
        authors = origins_of(text).translate(AUTHORS)
        places = np.flatnonzero(self.is_marker[tokens.ids])
        # The markers that are wholly the template's, whose author is 0, and all others.
        written, suspects = set(), []
        for id, (start, end) in zip(
            tokens.ids[places].tolist(), tokens.offsets[places].tolist(), strict=True
        ):
            if authors.count(0, start, end) == end - start:
                written.add(id)
            else:
                suspects.append((id, start, end))
        found = set()
        for id, start, end in suspects:
            if id == self._unknown and self._unknown_text not in text[start:end]:
                continue  # The model's answer to a character that it lacks.
            if id not in self._special:
                content = self._markup[id]
                # Markup that this template never uses is an ordinary token.
                if id not in written and content not in template:
                    continue
                # A reply may open and close its own reasoning or tool call.
                if CONTEXT not in authors[start:end] and _IN_REPLIES.search(content):
                    continue
            found.add((start, end))
        return found


def _unnamed(engine: Engine) -> dict[str, str]:
    """Advice on each of BOS and EOS that the tokenizer may have, but has no role for."""
    specials = [token.content for token in engine.added_tokens if token.special]
    advice = {}
    for role, spelling in _SPELLINGS.items():
        likely = next(filter(spelling.search, specials), None)
        # Many models have no BOS, and their templates rightly write nothing for it.
        if role not in engine.roles and (likely or role == "eos"):
            advice[f"{role}_token"] = (
                f"and {engine.name} does not say which token that is. Load the model's whole "
                f"folder, or pass {role}_token={likely or '...'!r}."
            )
    return advice


def _merged(ranges: set[Range]) -> list[Range]:
    """The ranges in order, with those that overlap joined into one."""
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            start, before = merged.pop()
            end = max(end, before)
        merged.append((start, end))
    return merged


def _within(ranges: list[Range], parts: list[Range]) -> list[list[Range]]:
    """For each part of a text, what it has of these ordered ranges, counted from its own start."""
    starts, ends = zip(*ranges, strict=True)
    return [
        [
            (max(start, first) - first, min(end, last) - first)
            for start, end in ranges[bisect_right(ends, first) : bisect_left(starts, last)]
        ]
        for first, last in parts
    ]


def _all_data(text: str) -> set[Range]:
    """Every range of the text that the template did not write itself."""
    return {match.span() for match in re.finditer(b"[^\0]+", origins_of(text).translate(AUTHORS))}
