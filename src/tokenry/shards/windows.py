"""A pack as a dataset of windows of one length, with labels.

A window of conversations also says where its examples begin, so that attention can be kept within
each. Its padding counts as one more:

    input_ids       [  5,  6,    7,  8,  9,    0]
    labels          [-100, 6, -100,  8,  9, -100]
    position_ids    [  0,  1,    0,  1,  2,    0]
    seq_lengths     [  2,  3,    1,  0,  0,    0]
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokenry.base.checks import place_among
from tokenry.base.errors import InputError
from tokenry.base.ragged import bounds_of
from tokenry.shards.arranging import arrange, pool_tokens
from tokenry.spans import IGNORE

if TYPE_CHECKING:
    from tokenry.shards.reading import Shards

Window = dict[str, NDArray[np.int64]]


class Windows:
    """What `Shards.windows` gives.

    It is a sequence of dicts with `input_ids` and `labels`, and serves as a PyTorch dataset.
    """

    def __init__(self, shards: "Shards", length: int, stride: int, *, padded: bool) -> None:
        self._shards, self._length, self._stride = shards, length, stride
        self._count = max((shards._first_tokens[-1] - length) // stride + 1, 0)
        # The first token that no whole window has, unless the stride itself passes over it.
        rest = max((self._count - 1) * stride + length, self._count * stride) if self._count else 0
        self._count += padded and rest < shards._last_token

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Window]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, window: int) -> Window:
        shards = self._shards
        start = place_among(len(self), window, "window") * self._stride
        stop = min(start + self._length, shards._first_tokens[-1])
        ids = self._padded(shards._between("shard", start, stop))
        if shards._options["layout"] != "chat":
            labels = ids.copy()
            labels[max(shards._last_token - start, 0) :] = IGNORE
            return {"input_ids": ids, "labels": labels}
        edges = {0, self._length}
        for document in range(
            bisect_right(range(len(shards)), start, key=shards._end_of), len(shards)
        ):
            extent = shards._extent(document)
            if extent[0] >= stop:
                break
            edges |= {min(max(edge - start, 0), self._length) for edge in extent}
        return self._of_examples(ids, shards._between("mask", start, stop), sorted(edges))

    def _padded(self, ids: NDArray[np.int64]) -> NDArray[np.int64]:
        options = self._shards._options
        filler = options["end_id"] if options["pad_id"] is None else options["pad_id"]
        missing = self._length - len(ids)
        return np.pad(ids, (0, missing), constant_values=filler or 0) if missing else ids

    def _of_examples(
        self, ids: NDArray[np.int64], mask: NDArray[np.int64], edges: Sequence[int]
    ) -> Window:
        """The window whose sequences lie between these edges. `mask` may stop at the padding."""
        starts, lengths = np.array(edges[:-1]), np.diff(edges)
        labels = np.where(np.pad(mask, (0, self._length - len(mask))), ids, IGNORE)
        labels[starts] = IGNORE  # The token before it is another example's.
        return {
            "input_ids": ids,
            "labels": labels,
            "position_ids": np.arange(self._length) - np.repeat(starts, lengths),
            # Filled up with zeros, so that windows stack.
            "seq_lengths": np.pad(lengths, (0, self._length - len(lengths))),
        }


class FilledWindows(Windows):
    """Windows that are filled with whole examples, of a pack that has no rows of this length."""

    def __init__(self, shards: "Shards", length: int, *, allow_loss: bool) -> None:
        self._shards, self._length = shards, length
        lengths = shards._lengths()
        if not allow_loss and (over := np.flatnonzero(lengths > length)).size:
            raise InputError(
                f"{len(over):,} examples are longer than a window of {length:,} tokens, the "
                f"longest with {lengths.max():,}. Take longer windows, pack again with "
                "--row-length and --drop-old-turns, or leave them out with allow_loss=True."
            )
        kept = np.flatnonzero(lengths <= length)
        # Each pool is the examples that end within the same so many tokens.
        cuts = np.flatnonzero(np.diff(lengths[kept].cumsum() // pool_tokens(length))) + 1
        orders, counts = [kept[:0]], list[int]()
        for pool in np.split(kept, cuts):
            rows = arrange(lengths[pool].tolist(), length)
            orders.append(pool[list(chain.from_iterable(rows))])
            counts += map(len, rows)
        self._documents, self._bounds = (
            np.concatenate(orders),
            bounds_of(np.array(counts, np.int64)),
        )
        self._count = len(counts)

    def __getitem__(self, window: int) -> Window:
        at, shards = place_among(len(self), window, "window"), self._shards
        documents = self._documents[self._bounds[at] : self._bounds[at + 1]].tolist()
        parts = [shards[each] for each in documents]
        mask = np.concatenate([shards.assistant_mask(each) for each in documents])
        edges = {0, self._length, *np.cumsum([len(part) for part in parts]).tolist()}
        return self._of_examples(self._padded(np.concatenate(parts)), mask, sorted(edges))
