"""Bounds the time and memory of one rendering.

Python cannot interrupt `"a" * 10**10` once it has begun. So every value that a template makes is
weighed, and an operation whose result can dwarf its operands is weighed before it runs. Then no
single step is long, and the clock is read between steps.

A weight is about a value's length in characters. The limits grow with the conversation, so that a
long one is never refused for its length alone.
"""

import re
import sys
import time
from collections.abc import Callable, ItemsView, KeysView, Mapping, Sequence, ValuesView
from typing import Any, TypeVar

Value = TypeVar("Value")

MAX_SOURCE = 500_000  # Characters in a template.
MAX_NODES = 32_000  # In its syntax tree.
MAX_DEPTHS = 500_000  # The sum of their depths.
MAX_CHOICES = 4_000_000  # Its `if` tags times its names.
BASE_SIZE = 2_000_000  # Characters in one value, beyond GROWTH times the conversation's.
GROWTH = 16
BASE_SECONDS = 2.0
MAX_BITS = 8192  # In an integer.
ITEM = 16  # What an item of a list weighs beside its content.

_MOST_ALIVE = 4  # Values of the largest size that may exist at once.
_BETWEEN_LOOKS = 0.02  # Seconds. The clock of processor time is slow to read.
_COLLECTIONS = (list, tuple, set, frozenset, KeysView, ValuesView, ItemsView)


class LimitError(Exception):
    """A template asked for more than any real one needs."""


class Meter:
    """What one rendering has spent. `sizes` has the weights of the caller's containers, by `id`."""

    def __init__(self, size: int, messages: int, sizes: Mapping[int, int]) -> None:
        self.limit = BASE_SIZE + GROWTH * size
        # Real templates scan the whole conversation at each message.
        self._seconds = BASE_SECONDS + size / 1e6 + messages**2 / 1e5
        self._sizes = sizes
        # The values made so far, with their weights, by `id`. Keeping a value here keeps its `id`
        # from being used again.
        self._held: dict[int, tuple[object, int]] = {}
        self._total = 0
        self._began = self._last_look = time.thread_time()
        self._next_look = time.monotonic() + _BETWEEN_LOOKS
        self._longest_step = 0.0  # It is forgiven, as it may be the host's garbage collector.

    def tick(self) -> None:
        """Stop the rendering if it has used up its processor time."""
        if time.monotonic() < self._next_look:
            return
        now = time.thread_time()
        self._longest_step = max(self._longest_step, now - self._last_look)
        self._last_look, self._next_look = now, time.monotonic() + _BETWEEN_LOOKS
        if now - self._began - self._longest_step > self._seconds:
            raise LimitError(f"it ran past its limit of {self._seconds:.1f} seconds")

    def allow(self, size: int) -> None:
        """Refuse a value of this weight if it is past the limit."""
        if size > self.limit:
            raise LimitError(f"it builds a value past its limit of {self.limit:,} characters")

    def weigh(self, value: Any) -> int:
        """About the length of `value` when printed, with shared parts counted each time."""
        if isinstance(value, str):
            return len(value)
        if isinstance(value, int):
            check_bits(value.bit_length())
            return value.bit_length() // 8
        if (size := self._sizes.get(id(value))) is not None:
            return size
        if (entry := self._held.get(id(value))) is not None:
            return entry[1]
        if isinstance(value, dict):
            value = [*value, *value.values()]
        elif isinstance(value, range):
            return ITEM * len(value)
        elif not isinstance(value, _COLLECTIONS):
            owner = getattr(value, "__self__", None)  # A method prints the string it is bound to.
            return len(owner) if isinstance(owner, str) else 0
        size = ITEM * len(value)
        for item in value:
            size += self.weigh(item)
            self.allow(size)
        return size

    def hold(self, value: Value, size: int | None = None) -> Value:
        """Count a new value against the limits, and return it."""
        self.tick()
        if size is None:
            size = self.weigh(value)
        self.allow(size)
        self._held[id(value)] = value, size
        self._total += size + ITEM
        # Twice what may stay, so that sweeps are far apart.
        if self._total > 2 * _MOST_ALIVE * self.limit:
            self._release()
        return value

    def _release(self) -> None:
        """Forget the values that nothing else refers to, containers before their items."""
        # Measure what the count is for an object that only `_held` has: Pythons differ in that.
        self._held[0] = object(), 0
        unused = sys.getrefcount(self._held[0][0])
        for key in reversed(list(self._held)):
            if sys.getrefcount(self._held[key][0]) == unused:
                del self._held[key]
        self._total = sum(size + ITEM for _, size in self._held.values())
        if self._total > _MOST_ALIVE * self.limit:
            raise LimitError(
                f"it holds more than its limit of {_MOST_ALIVE * self.limit:,} characters"
            )

    def check_ahead(self, name: str, subject: Any, arguments: Sequence[Any]) -> None:
        """Refuse the filter or method `name` if it could make too much of `subject`."""
        if name in _ITEMIZING and isinstance(subject, str):
            self.allow(ITEM * len(subject))
        if (estimate := _ESTIMATES.get(name)) is not None:
            number = sum(abs(each) for each in arguments if isinstance(each, int))
            self.allow(estimate(subject, self.weigh(subject), number, self.weigh(arguments)))

    def check_percent(self, pattern: str, values: Any) -> None:
        """Refuse `pattern % values` if its widths or repeated keys could make too much."""
        widths = re.findall(r"[%)][-#0 +]*(\d*)\.?(\d*)", pattern)
        size = sum(int(digits or 0) for pair in widths for digits in pair)
        if "*" in pattern and isinstance(values, tuple):
            size += sum(abs(each) for each in values if isinstance(each, int))
        self.allow(size + self.weigh(values) * (1 + pattern.count("%(")))


def check_bits(bits: int) -> None:
    """Refuse an integer of so many bits that arithmetic on it would be slow."""
    if bits > MAX_BITS:
        raise LimitError(f"it computes a number past the limit of {MAX_BITS:,} bits")


# These turn a string into one object a character.
_ITEMIZING = frozenset(
    "batch fromkeys groupby list map reject rejectattr select selectattr slice sort unique".split()  # noqa: SIM905
)

# From the subject, its weight, the sum of the numeric arguments and the weight of all arguments.
# Where the danger is time that grows with a product, the estimate is a small share of the product.
_Estimate = Callable[[Any, int, int, int], int]
_GROUPS: dict[str, _Estimate] = {
    "center ljust rjust zfill round": lambda subject, size, number, rest: number,
    "batch slice": lambda subject, size, number, rest: ITEM * number,
    "expandtabs": lambda subject, size, number, rest: subject.count("\t") * number,
    "indent": lambda subject, size, number, rest: (
        (1 + len(str(subject).splitlines())) * (number + rest)
    ),
    "translate": lambda subject, size, number, rest: size * rest,
    "wordwrap": lambda subject, size, number, rest: size * rest // ITEM + size * size // 5000,
    "pprint striptags sum": lambda subject, size, number, rest: size * size // 5000,
    "lstrip rfind rindex rpartition rsplit rstrip strip trim": lambda subject, size, number, rest: (
        size * rest // 200
    ),
}
_ESTIMATES = {name: estimate for names, estimate in _GROUPS.items() for name in names.split()}
