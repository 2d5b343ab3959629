"""The cases of the model, for a piece of which only the start is known.

BPE and Unigram share a property: if a token ends at some place in a piece, the tokens before that
place are those of the text before it, encoded alone. So there is a case for each place from which
one token could reach past the known text. For " retu", " return" could start at the space, and
"url" at the "u".

WordPiece and WordLevel promise nothing until the piece ends, since one more character can make all
of it unknown. Nor does a BPE that takes merges back.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.engine.core import Engine
from tokenry.engine.unfinished.outcome import Numbers, Outcome


class Words:
    """A model that never gives the IDs in `hidden`. Pieces are spelled as its tokens are.

    `has_prefix_in_text` says whether a piece can start with the model's own prefix, such as "##".
    """

    def __init__(
        self, model: s.Model, hidden: Collection[int], size: int, *, has_prefix_in_text: bool
    ) -> None:
        hidden = model.hidden | {id for id in hidden if id < len(model.tokens)}
        self._model, self._size = replace(model, hidden=hidden), size
        listed = {token: id for id, token in enumerate(model.tokens) if token and id not in hidden}
        self._ids, self._sorted = listed, sorted(listed)
        self._sorted_ids = np.array([listed[token] for token in self._sorted], np.uint32)
        self._longest = max(map(len, listed), default=0)
        self._has_prefix_in_text = has_prefix_in_text
        self._byte_ids = {model.tokens[id]: id for id in s.byte_token_ids(model)}

    @cached_property
    def _within(self) -> Engine:
        """The engine for the start of a piece, which must not be treated as a whole one."""
        model = self._model
        if isinstance(model, s.BPE):
            model = replace(model, ignore_merges=False, suffix="")
        return Engine.from_spec(s.Spec(model=model))

    def cases(self, text: str) -> Iterator[Outcome]:
        """The outcomes if the piece is longer than `text`."""
        model = self._model
        is_bpe = isinstance(model, s.BPE) and model.is_plain and not model.unused
        if text and (is_bpe or isinstance(model, s.Unigram)) and not model.unlisted:
            yield from self._by_last_token(text)
        else:
            yield from self._by_first_token(text)

    def _by_last_token(self, text: str) -> Iterator[Outcome]:
        model = self._model
        wholes = {text}
        if isinstance(model, s.BPE) and model.unk_id is None:
            # A character with no token is dropped, which lets its neighbours merge.
            absent = (c for c in set(text) if c not in self._ids and not len(self._encode(c)))
            wholes.add(text := text.translate(dict.fromkeys(map(ord, absent))))
        for whole in wholes:
            if len(reaching := self._longer(whole)):
                yield Outcome.of([], reaching, self._size)
        yield Outcome.then_any(self._encode(text), self._size)
        for cut in range(max(len(text) - self._longest, 1), len(text)):
            if len(reaching := self._longer(model.prefix + text[cut:])):
                before = self._encode(text[:cut])
                if len(reaching := self._able_to_follow(before, text[:cut], reaching)):
                    yield Outcome.of(before, reaching, self._size)

    def _able_to_follow(self, before: Numbers, text: str, ids: Numbers) -> Numbers:
        """Those of `ids` that BPE may give next. Any two neighbours are their own text's tokens."""
        model = self._model
        if not isinstance(model, s.BPE) or model.prefix or model.suffix or not len(before):
            return ids
        last = model.tokens[before[-1]] or ""
        if before[-1] == model.unk_id or last in self._byte_ids or not text.endswith(last):
            return ids
        pairs = [f"{last}{model.tokens[id]}" for id in ids.tolist()]
        rows = self._within.rows(pairs, add_special_tokens=False, special="text")
        seconds = rows.ids.take(rows.bounds[:-1] + 1, mode="clip")
        kept: Numbers = ids[(np.diff(rows.bounds) == 2) & (seconds == ids)]
        return kept

    def _by_first_token(self, text: str) -> Iterator[Outcome]:
        model = self._model
        starts = (text[:end] for end in range(min(len(text), self._longest), 0, -1))
        shorter = [self._ids[start] for start in starts if start in self._ids]
        if isinstance(model, s.WordPiece | s.WordLevel):
            shorter = shorter[: isinstance(model, s.WordPiece)]
        opening = [BYTE_TOKENS[text.encode()[0]]] if text else BYTE_TOKENS
        shorter += [self._byte_ids[token] for token in opening if token in self._byte_ids]
        first = Outcome.of([], [*shorter, *self._longer(text)], self._size)
        if not (text or self._has_prefix_in_text):
            first.following[self._longer(model.prefix)] = False
        yield first
        if model.unk_id is not None:
            yield Outcome.then_any([model.unk_id], self._size)
        elif isinstance(model, s.BPE) and not self._ids.keys() >= set(text):
            yield Outcome.then_any([], self._size)  # The known text may be dropped.

    def _longer(self, start: str) -> Numbers:
        """The IDs of the tokens that start so and go on. In sorted order they lie together."""
        first = bisect_right(self._sorted, start)
        end = bisect_left(self._sorted, True, first, key=lambda t: not t.startswith(start))
        return self._sorted_ids[first:end]

    def _encode(self, text: str) -> Numbers:
        return self._within.rows([text], add_special_tokens=False, special="text").ids
