"""Encodes a row so that each reply follows the very IDs that its prompt has when it is served.

A prompt is encoded before its reply exists, so no token can span the two. In a row one might, as
when a header ends with a line break and the reply starts with another. Such a reply is encoded by
itself, after its prompt, and makes a row of its own, since later prompts have the other tokens.

Where a template's markers are not tokens of the tokenizer, nearly every reply would be such a one.
There the row stays whole, and is encoded from one edge of a reply to the next.
"""

from bisect import bisect_left
from itertools import pairwise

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
    with_origins,
)
from tokenry.engine import Engine, Special

_LONGEST_KEPT = 200  # Characters in the end of a prompt whose IDs are worth keeping.
_MOST_KEPT = 1024


class Labeller:
    """Turns rows into Chats, for one tokenizer. `template` is always a template's source."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._encoder = engine, engine.companion(ChatEncoder)
        self._endings: dict[tuple[str, bytes], bytes] = {}

    def chats(self, row: Row, template: str, special: Special) -> list[Chat]:
        """The row as one Chat, after one for each reply that cannot stay in it."""
        text = row.text
        ids, offsets = self._encoder.encode(text, template, special)
        added = np.flatnonzero(self._encoder.is_added[ids])
        places, (starts, ends) = added.tolist(), offsets[added].T.tolist()
        spans: list[Range] = []
        apart: list[Range] = []
        for start, end in row.replies:
            last = bisect_left(ends, end)
            if last == len(ends) or ends[last] != end:
                return [self._in_pieces(row, row.replies, template, special)]
            # Added tokens part a text, so the prompt's IDs can differ only after its last one.
            before = bisect_left(ends, start + 1) - 1
            first, since = (places[before], starts[before]) if before >= 0 else (0, 0)
            ending = self._ending(text, since, start, template, special)
            stop = first + len(ending) // ids.itemsize
            if ids[first:stop].tobytes() == ending:
                spans.append((stop, places[last] + 1))
            else:
                apart.append((start, end))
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
        return [*chats, _chat(row, ids, spans)]

    def _ending(self, text: str, start: int, end: int, template: str, special: Special) -> bytes:
        """The IDs, as bytes, of the end of a prompt. Most prompts end alike."""
        key = str.__getitem__(text, slice(start, end)), origins_of(text)[start:end]
        if (ids := self._endings.get(key)) is None:
            ids = self._encoder.encode(with_origins(*key), template, special).ids.tobytes()
            # What the caller wrote is encoded as `special` says, and is not theirs to keep.
            if end - start <= _LONGEST_KEPT and not any(key[1].translate(AUTHORS)):
                if len(self._endings) >= _MOST_KEPT:
                    self._endings = {}
                self._endings[key] = ids
        return ids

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


def _chat(row: Row, ids: NDArray[np.uint32], spans: list[Range]) -> Chat:
    """The Chat of a row, in which the tokens of these spans are learned."""
    mask = np.zeros(len(ids), np.bool_)
    for start, end in spans:
        mask[start:end] = True
    return Chat(plain(row.text), ids, row.dropped, mask, row.omitted)
