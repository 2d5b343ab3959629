"""Measures how much of a text a tokenizer changes, drops or does not know.

A character is lost if it is missing from what its document's tokens decode to. Case that is folded,
white space that is collapsed and text behind the unknown token all count. A space that decoding
adds does not. Without this figure, the tokenizer that loses most would look the cheapest.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.compile.decode_steps import Trim
from tokenry.decoding.decoder import Decoder
from tokenry.engine import Engine

Counts = NDArray[np.int64]

_STEP = 1 << 20  # IDs at a time, so that their lengths never take much memory.


class Loss(NamedTuple):
    """What some texts lost. Each array has a count for each text."""

    characters: Counts
    lost_characters: Counts
    unknown: Counts  # Tokens.


class LossMeter:
    """Measures an Engine's loss. It holds no state of any call, so threads share one."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._unknown = engine, engine.unknown_id

    def __reduce__(self) -> tuple[type, tuple[Engine]]:
        return LossMeter, (self._engine,)

    def measure(
        self,
        texts: Sequence[str | bytes],
        ids: NDArray[np.uint32],
        bounds: Counts,
        inserted: tuple[int, int] = (0, 0),
    ) -> Loss:
        """The loss of each text.

        Text `i` gave `ids[bounds[i]:bounds[i + 1]]`, of which the template inserted so many at the
        start and at the end as `inserted` says.
        """
        texts = tuple(texts)
        lost, unknown = np.zeros((2, len(texts)), np.int64)
        if not self._engine.keeps_text:
            if self._unknown is not None:
                unknown = np.diff(np.flatnonzero(ids == self._unknown).searchsorted(bounds))
            starts, stops = bounds[:-1] + inserted[0], bounds[1:] - inserted[1]
            decode = self._by_table if self._table_suffices else self._one_by_one
            decoded = decode(ids, starts, stops)
            try:
                lost = _kernel.lost_characters(texts, *decoded)
            except _kernel.Failure:  # Half a character, which encoding has replaced.
                whole = (t.encode(errors="replace") if isinstance(t, str) else t for t in texts)
                lost = _kernel.lost_characters(tuple(whole), *decoded)
        return Loss(_kernel.text_lengths(texts), lost, unknown)

    @cached_property
    def _decoder(self) -> Decoder:
        return self._engine.companion(Decoder)

    @cached_property
    def _table_suffices(self) -> bool:
        """Whether a text is its tokens' bytes end to end, but for a space that may open it."""
        decoder = self._decoder
        is_plain = decoder.tabular and not (decoder.last_differs or decoder.denormalizer)
        return is_plain and decoder.after in ([], [Trim(" ", 1, 0)])

    @cached_property
    def _table(self) -> tuple[_kernel.Joiner, NDArray[np.uint32]]:
        """The decoder's table and each token's length, with the unknown token's name cut out."""
        table = self._engine.decode_table
        blob, bounds = table.blob, table.bounds.copy()
        if self._unknown is not None:
            start, stop = bounds[self._unknown : self._unknown + 2].tolist()
            start += blob[start:stop][:1].tobytes() == b" "  # The space before an unknown word.
            blob = np.delete(blob, slice(start, stop))
            bounds[self._unknown + 1 :] -= stop - start
        slots = _kernel.build_slots(blob, bounds, table.flags)
        return _kernel.Joiner(slots, blob), np.diff(bounds)

    def _by_table(
        self, ids: NDArray[np.uint32], starts: Counts, stops: Counts
    ) -> tuple[bytes, Counts, Counts]:
        """The bytes of all the IDs, and where each text starts and stops among them."""
        joiner, lengths = self._table
        decoded = joiner.join(ids, False, 0, len(ids), b"", b"")
        # An edge is an index into `ids`. Its place is the summed length of the tokens before it.
        edges = np.stack([starts, stops], axis=1).ravel()
        places, before = np.zeros(len(edges), np.int64), 0
        for at in range(0, len(ids), _STEP):
            ends = lengths[ids[at : at + _STEP]].cumsum(dtype=np.int64) + before
            inside = slice(*edges.searchsorted([at, at + _STEP], "right"))
            places[inside], before = ends[edges[inside] - at - 1], int(ends[-1])
        starts, stops = places[::2].copy(), places[1::2].copy()
        # The table has the space that decoding would drop from the start of each text.
        if decoded and (self._decoder.first_differs or self._decoder.after):
            first = np.frombuffer(decoded, np.uint8).take(starts, mode="clip")
            starts += (first == ord(" ")) & (starts < stops)
        return decoded, starts, stops

    def _one_by_one(
        self, ids: NDArray[np.uint32], starts: Counts, stops: Counts
    ) -> tuple[bytes, Counts, Counts]:
        """As `_by_table`, but by decoding each text, which is right for any decoder."""
        rows = (
            ids[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        )
        parts = [self._decoder.data(row[row != self._unknown], False) for row in rows]
        places = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        return b"".join(parts), places[:-1], places[1:]
