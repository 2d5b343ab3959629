"""Fills rows of one length with whole examples, and leaves as little room as it can.

A row starts with one example. The rest are chosen from those that wait next, as the set whose
lengths add up closest to the room left. Every sum that a set can have is a bit of one integer, so
trying one more example is a shift:

    lengths 3, 5    0b1  ->  0b1001  ->  0b100101001    the sums 0, 3, 5 and 8

Best-fit packing, the usual way, leaves a tenth of the room empty when examples are about a third of
a row. This mostly leaves under a hundredth. Only the lengths and their order decide the result.
"""

from collections import deque
from collections.abc import Iterable, Sequence

_MOST_TRIED = 400  # Examples, in one search.
_SLACK = 500  # A row is full enough when no more than this part of it is left.
_POOL_ROWS, _POOL_TOKENS = 1024, 1 << 24


def pool_tokens(width: int) -> int:
    """How many tokens to arrange at a time. More would fill rows no better, and cost memory."""
    return min(_POOL_ROWS * width, max(_POOL_TOKENS, 8 * width))


def arrange(lengths: Sequence[int], width: int) -> list[list[int]]:
    """The indexes of the examples in each row. The emptiest row comes last."""
    rows = _rows(lengths, width, range(len(lengths)))
    if sum(lengths) < 0.98 * width * (len(rows) - 1):
        # Long examples are left over at the end, unless they go first.
        by_length = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        rows = min(rows, _rows(lengths, width, by_length), key=len)
    if rows:
        sums = [sum(lengths[index] for index in row) for row in rows]
        rows.append(rows.pop(sums.index(min(sums))))
    return rows


def _rows(lengths: Sequence[int], width: int, firsts: Iterable[int]) -> list[list[int]]:
    """The rows, each started with the next of `firsts` that is in none yet."""
    waiting, placed, rows = deque(range(len(lengths))), bytearray(len(lengths)), []
    for first in firsts:
        if placed[first]:
            continue
        row, room, chosen = [], width, [first]
        while chosen:
            for index in chosen:
                placed[index] = 1
                room -= lengths[index]
            row += chosen
            chosen = _closest(lengths, room, width // _SLACK, waiting, placed)
        rows.append(sorted(row))
    return rows


def _closest(
    lengths: Sequence[int], room: int, slack: int, waiting: deque[int], placed: bytearray
) -> list[int]:
    """Take from the front of `waiting` the examples that best fill `room`."""
    sums, tried = 1, list[tuple[int, int]]()
    while waiting and sums.bit_length() <= room - slack and len(tried) < _MOST_TRIED:
        if not placed[index := waiting.popleft()]:
            tried.append((index, sums))
            if lengths[index] <= room:
                sums |= sums << lengths[index]
                if sums.bit_length() > room + 1:
                    sums &= (2 << room) - 1
    # Going back, an example is needed if the sum that is left could not be had without it.
    total, chosen = sums.bit_length() - 1, []
    for index, before in reversed(tried):
        if before >> total & 1:
            waiting.appendleft(index)
        else:
            chosen.append(index)
            total -= lengths[index]
    return chosen
