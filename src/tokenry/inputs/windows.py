"""Truncation: which stretches of each text go into which row.

A text that is too long is either cut short, or spread over several rows, its windows. With room for
four tokens, `a b c d e f g` gives:

    side="right"     a b c d
    side="left"      d e f g
    side="middle"    a b f g
    stride=1         a b c d, and a second row with d e f g

Everything here is arithmetic on lengths, for all samples at once. No token is touched.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenry.base.errors import InputError
from tokenry.base.ragged import Ints, ranks
from tokenry.inputs.padding import check_size


class Stretch(NamedTuple):
    """For each row, the first token taken from a text and the number taken."""

    start: Ints | int
    length: Ints


class Windows(NamedTuple):
    """The rows that a call's samples give."""

    samples: Ints  # For each row, the sample that it comes from.
    stretches: list[list[Stretch]]  # By sequence: one, or two if the middle is cut out.
    truncated: Ints  # For each sample, the number of tokens that are in no row.


def whole(lengths: list[Ints]) -> Windows:
    """One row for each sample, with nothing cut. `lengths` has an array for each sequence."""
    count = len(lengths[0])
    stretches = [[Stretch(0, length)] for length in lengths]
    return Windows(np.arange(count), stretches, np.zeros(count, dtype=np.int64))


@dataclass(frozen=True)
class Truncation:
    """How to truncate: which text of a pair (`strategy`), to what length, and at which side.

    `stride` is the number of tokens that neighbouring windows share, or None for no windows.
    """

    strategy: str
    max_length: int
    side: str
    stride: int | None

    def windows(self, lengths: list[Ints], inserted: int) -> Windows:
        """Cut sequences of these lengths so that they fit beside `inserted` special tokens."""
        if inserted > self.max_length:
            raise InputError(
                f"max_length={self.max_length} cannot hold the {inserted} special tokens that the "
                "tokenizer inserts. Raise it, or pass add_special_tokens=False."
            )
        room = self.max_length - inserted
        totals = sum(lengths[1:], lengths[0])
        if int(totals.max(initial=0)) <= room:
            return whole(lengths)
        kept = self._shares(lengths, totals, room)
        if self.stride is not None:
            return self._slide(lengths, kept, self.stride, inserted)
        stretches = [self._cut(length, keep) for length, keep in zip(lengths, kept, strict=True)]
        return Windows(np.arange(len(totals)), stretches, np.maximum(totals - room, 0))

    def _shares(self, lengths: list[Ints], totals: Ints, room: int) -> list[Ints]:
        """The most tokens of each sequence that one row holds."""
        if self.strategy == "longest_first":
            if len(lengths) == 1:
                return [np.minimum(totals, room)]
            first, second = lengths
            # The shorter text gets up to half of the room, and the longer all that is left.
            shorter = np.minimum(np.minimum(first, second), room // 2)
            longer = np.minimum(np.maximum(first, second), room - shorter)
            share = np.where(first <= second, shorter, longer)
            return [share, shorter + longer - share]
        target = ("only_first", "only_second").index(self.strategy)
        if target == len(lengths):
            raise InputError(
                'truncation="only_second" needs pairs of texts. Pass text_pair, or truncation=True.'
            )
        others = totals - lengths[target]
        if (stuck := (totals > room) & (others >= room)).any():
            sample = int(stuck.argmax())
            raise InputError(
                f"truncation={self.strategy!r} would leave nothing of the text to cut in sample "
                f"{sample}: the rest of the row takes {others[sample] + self.max_length - room} "
                f"tokens, and max_length={self.max_length}. Raise max_length, or pass "
                "truncation=True to shorten both texts."
            )
        kept = list(lengths)
        kept[target] = np.minimum(lengths[target], room - others)
        return kept

    def _cut(self, length: Ints, keep: Ints) -> list[Stretch]:
        """The stretches that leave `keep` tokens of texts of this `length`."""
        if self.side == "right":
            return [Stretch(0, keep)]
        if self.side == "left":
            return [Stretch(length - keep, keep)]
        tail = np.where(keep < length, keep // 2, 0)
        return [Stretch(0, keep - tail), Stretch(length - tail, tail)]

    def _slide(self, lengths: list[Ints], kept: list[Ints], stride: int, inserted: int) -> Windows:
        """Windows of up to `kept` tokens. A pair gets a row for each combination of its windows."""
        counts = [self._count(*sizes, stride) for sizes in zip(lengths, kept, strict=True)]
        rows = counts[0] * counts[1] if len(counts) == 2 else counts[0]
        check_size(float(rows.astype(np.float64) @ (sum(kept[1:], kept[0]) + inserted)))
        samples = np.arange(len(rows)).repeat(rows)
        # For each sequence, which of its windows each row has.
        numbers = [ranks(rows)]
        if len(counts) == 2:
            numbers = _combinations(numbers[0], rows[samples], counts[1][samples])
        stretches = []
        for lengths_of, kept_of, number in zip(lengths, kept, numbers, strict=True):
            length, keep = lengths_of[samples], kept_of[samples]
            passed = number * (keep - stride)
            taken = np.minimum(keep, length - passed)
            start = passed if self.side == "right" else length - passed - taken
            stretches.append([Stretch(start, taken)])
        return Windows(samples, stretches, np.zeros(len(rows), dtype=np.int64))

    def _count(self, length: Ints, keep: Ints, stride: int) -> Ints:
        """The number of windows over each text."""
        if (stuck := (length > keep) & (keep <= stride)).any():
            sample = int(stuck.argmax())
            raise InputError(
                f"stride={stride} must be less than the {keep[sample]} tokens that "
                f"max_length={self.max_length} leaves for each window of sample {sample}. "
                "Lower stride, or raise max_length."
            )
        step = np.maximum(keep - stride, 1)
        counts: Ints = 1 + (length - keep + step - 1) // step
        return counts


def _combinations(place: Ints, rows: Ints, seconds: Ints) -> list[Ints]:
    """The window of each text in the row at `place` among a pair's `rows`.

    The order is that of transformers: both first windows, then the first text's later windows with
    each of the second's, and last the first text's first window with the second's later ones.
    """
    # `cell` counts through a table with a line for each window of the first text, and a column for
    # each of the second's. `later` is the number of cells below its first line.
    later = rows - seconds
    cell = np.where(place > later, place - later, (place + seconds - 1) * (place > 0))
    return [cell // seconds, cell % seconds]
