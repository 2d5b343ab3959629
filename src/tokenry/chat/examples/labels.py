"""Encodes a row so that each reply follows the very IDs that its prompt has when it is served.

A prompt is encoded before its reply exists, so no token can span the two. In a row one might, as
when a header ends with a line break and the reply starts with another. Such a reply is encoded by
itself, after its prompt, and makes a row of its own, since later prompts have the other tokens.

Where a template's markers are not tokens of the tokenizer, nearly every reply would be such a one.
There the row stays whole, and is encoded from one edge of a reply to the next.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import InputError
from tokenry.chat.encoder import ChatEncoder
from tokenry.chat.examples.joining import Row
from tokenry.chat.result import Chat
from tokenry.chat.sandbox.origins import (
    AUTHORS,
    CONTEXT,
    REPLY,
    Range,
    origins_of,
    plain,
    uniform,
)
from tokenry.engine import Engine, Special


class _Edge(NamedTuple):
    """A reply lies after the IDs `ending`, which begin at the token `first`, through `last`."""

    first: int
    ending: bytes  # The IDs with which its prompt ends when it is encoded alone.
    last: int
    is_fixed: bool  # Whether the template alone wrote that ending.


class Landmarks(NamedTuple):
    """What all rows of one outline have: their markers' IDs, and edges that count those markers."""

    markers: bytes
    edges: list[_Edge]


class Labeller:
    """Turns rows into Chats, for one tokenizer. `template` is always a template's source."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._encoder = engine, engine.companion(ChatEncoder)
        # Such a token is not always matched, so a forged one could take the template's place.
        self._has_loose_tokens = any(t.single_word and t.special for t in engine.added_tokens)

    def chats(self, row: Row, template: str, special: Special) -> list[Chat]:
        """The row as one Chat, after one for each reply that cannot stay in it."""
        text = row.text
        ids, offsets = self._encoder.encode(text, template, special)
        if (edges := self._edges(row, ids, offsets, template, special)) is None:
            return [self._in_pieces(row, row.replies, template, special)]
        spans = [_span(ids, edge) for edge in edges]
        apart = [reply for reply, span in zip(row.replies, spans, strict=True) if span is None]
        chats = [
            self._in_pieces(self._up_to(row, reply[1]), [reply], template, special)
            for reply in apart
        ]
        if apart and apart[-1] == row.replies[-1]:  # Then the others need not be followed by it.
            kept = [reply for reply in row.replies if reply not in apart]
            if not kept:
                return chats
            shorter = self._up_to(row, kept[-1][1])
            shorter.replies = kept
            return [*self.chats(shorter, template, special), *chats]
        return [*chats, _chat(row, ids, list(filter(None, spans)))]

    def _edges(
        self, row: Row, ids: NDArray[np.uint32], offsets: Any, template: str, special: Special
    ) -> list[_Edge] | None:
        """The edges of a row's replies among its tokens. None if one ends in no added token."""
        added = np.flatnonzero(self._encoder.is_added[ids])
        places, (starts, ends) = added.tolist(), offsets[added].T.tolist()
        edges = []
        for start, end in row.replies:
            last = bisect_left(ends, end)
            if last == len(ends) or ends[last] != end:
                return None
            # Added tokens part a text, so the prompt's IDs can differ only after its last one.
            before = bisect_left(ends, start + 1) - 1
            first, since = (places[before], starts[before]) if before >= 0 else (0, 0)
            ending = row.text[since:start]
            is_fixed = before >= 0 and not any(origins_of(ending).translate(AUTHORS))
            encoded = self._encoder.encode(ending, template, special).ids.tobytes()
            edges.append(_Edge(first, encoded, places[last], is_fixed))
        return edges

    def landmarks(self, row: Row, template: str) -> Landmarks | None:
        """The landmarks of a row with blanks, if they alone tell where its replies lie."""
        ids, offsets = self._encoder.encode(row.text, template, "text")
        places = np.flatnonzero(self._encoder.is_marker[ids]).tolist()
        edges = self._edges(row, ids, offsets, template, "text")
        if edges is None or self._has_loose_tokens:
            return None
        if not all(edge.is_fixed and {edge.first, edge.last} <= set(places) for edge in edges):
            return None
        by_marker = [
            e._replace(first=places.index(e.first), last=places.index(e.last)) for e in edges
        ]
        return Landmarks(ids[places].tobytes(), by_marker)

    def by_landmarks(self, row: Row, parts: list[str], landmarks: Landmarks) -> Chat | None:
        """The Chat of a row that is these parts, or None if its tokens are not as expected.

        It needs neither origins nor offsets. If the markers are just the template's, in order, then
        no text has forged one.
        """
        ids = self._engine.rows(parts, add_special_tokens=False, special="parse").ids
        found = self._encoder.is_marker.take(ids).nonzero()[0]
        if ids.take(found).tobytes() != landmarks.markers:
            return None
        places, spans = found.tolist(), []
        for first, ending, last, _ in landmarks.edges:
            if (span := _span(ids, (places[first], ending, places[last], True))) is None:
                return None
            spans.append(span)
        return _chat(row, ids, spans)

    def _up_to(self, row: Row, end: int) -> Row:
        return Row(row.text[:end], [], row.omitted, row.dropped)

    def _in_pieces(self, row: Row, replies: list[Range], template: str, special: Special) -> Chat:
        """The Chat of a row whose text is encoded from one edge of these replies to the next."""
        text, encoder = row.text, self._encoder
        edges = [*(edge for reply in replies for edge in reply), len(text)]
        pieces = [encoder.encode(text[: edges[0]], template, special).ids]
        pieces += [encoder.continuation(text[a:b], template, special) for a, b in pairwise(edges)]
        ends = np.cumsum([len(piece) for piece in pieces]).tolist()
        return _chat(row, np.concatenate(pieces), list(zip(ends[::2], ends[1::2], strict=False)))

    def completion(self, prompt: str, completion: str, special: Special) -> Chat:
        """The Chat of a plain prompt, as `encode` starts it, and its completion with EOS."""
        engine, encoder = self._engine, self._encoder
        if (eos := engine.roles.get("eos")) is None:
            raise InputError(
                f"{engine.name} has no chat template, and no EOS to end a completion with. Load "
                "the model's whole folder, or pass a template as template=."
            )
        asked = [*engine.opening, *encoder.encode(uniform(prompt, CONTEXT), "", special).ids]
        encode = encoder.continuation if prompt else lambda *given: encoder.encode(*given).ids
        ids = np.array([*asked, *encode(uniform(completion, REPLY), "", special), eos], np.uint32)
        opening = "".join(engine.id_to_token(id) or "" for id in engine.opening)
        text = f"{opening}{prompt}{completion}{encoder.named['eos_token']}"
        return _chat(Row(text, []), ids, [(len(asked), len(ids))])


def _span(ids: NDArray[np.uint32], edge: tuple[int, bytes, int, bool]) -> Range | None:
    """A reply's tokens, or None if those before it are not its prompt's."""
    first, ending, last, _ = edge
    stop = first + len(ending) // ids.itemsize
    return (stop, last + 1) if ids[first:stop].tobytes() == ending else None


def _chat(row: Row, ids: NDArray[np.uint32], spans: list[Range]) -> Chat:
    """The Chat of a row, in which the tokens of these spans are learned."""
    mask = np.zeros(len(ids), np.bool_)
    for start, end in spans:
        mask[start:end] = True
    return Chat(plain(row.text), ids, row.dropped, mask, row.omitted)
