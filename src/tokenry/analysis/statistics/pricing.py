"""Options that take one value for all tokenizers or one for each, and the bill.

`Prices` holds the options as the user gave them. It checks them and makes a `Tariff` for each
tokenizer, which bills that tokenizer's counts. tokenry holds no list of prices.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokenry.base.checks import real_number
from tokenry.base.errors import InputError

# One value for all the tokenizers, one for each in order, or one for each by name.
PerTokenizer = float | Sequence[float] | Mapping[str, float] | None

_MOST = 1e30  # For an option with no limit of its own, so that no product of them overflows.


def option_name(option: str) -> str:
    """An option as both kinds of user write it, as in `--reply-price (reply_price=)`."""
    return f"--{option.replace('_', '-')} ({option}=)"


def number(option: str, value: object, least: float = 0, most: float | None = None) -> float:
    """The value of a numeric option as a float, checked under both of the option's names."""
    name = option_name(option)
    found = real_number(name, value, least=least, most=most)
    return real_number(name, found, most=_MOST) if most is None else found


def for_each(
    option: str,
    values: PerTokenizer,
    names: Sequence[str],
    *,
    least: float = 0,
    shared: bool = True,
) -> dict[str, float | None]:
    """The value of each tokenizer. `shared` lets one value stand for all."""
    if values is None:
        return dict.fromkeys(names)
    if isinstance(values, Mapping):
        if set(values) != set(names):
            raise InputError(f"{option} must have the keys {', '.join(map(repr, names))}.")
        values = [values[name] for name in names]
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed: list[Any] = list(values) if several else [values]  # type: ignore[arg-type]
    if shared and len(listed) == 1:
        listed *= len(names)
    if len(listed) != len(names):
        raise InputError(
            f"{option_name(option)} takes {'one value for all the tokenizers, or ' * shared}"
            f"one value for each tokenizer in order: {len(names)} here, not {len(listed)}."
        )
    return {name: number(option, value, least) for name, value in zip(names, listed, strict=True)}


@dataclass(frozen=True)
class Tariff:
    """One tokenizer's prices for a million tokens, and what is assumed of replies and the cache."""

    input: float
    reply: float
    cached: float
    reply_tokens: float  # For each document.
    cached_share: float
    cached_tokens: int  # At the start of each document.

    def bill(self, lengths: Mapping[int, int], replies: int) -> dict[str, float]:
        """The cost of documents with these lengths, and of `replies` tokens of replies."""
        tokens = sum(length * count for length, count in lengths.items())
        cached = round(self.cached_share * tokens)
        if self.cached_tokens:
            cached = sum(min(length, self.cached_tokens) * n for length, n in lengths.items())
        replies += round(self.reply_tokens * sum(lengths.values()))
        counts = {"input": tokens - cached, "cached": cached, "reply": replies}
        prices = {"input": self.input, "cached": self.cached, "reply": self.reply}
        costs = {kind: count * prices[kind] / 1e6 for kind, count in counts.items()}
        billed = {f"{kind}_tokens": count for kind, count in counts.items()}
        return {"total": sum(costs.values()), **costs, **billed}


@dataclass(frozen=True, kw_only=True)
class Prices:
    """The keywords of `stats` and `compare` that are about money, not yet checked."""

    price: PerTokenizer = None
    reply_price: PerTokenizer = None
    cached_price: PerTokenizer = None
    reply_field: str | None = None
    reply_tokens: float | None = None
    cached_share: float | None = None
    cached_tokens: int | None = None

    @property
    def replies(self) -> bool:
        """Whether the documents hold replies, to be counted apart."""
        return self.reply_field is not None or (
            self.reply_price is not None and self.reply_tokens is None
        )

    def tariffs(self, names: Sequence[str]) -> dict[str, Tariff | None]:
        """Each tokenizer's Tariff by its name, or None for each if no price was given."""
        self._check()
        prices, replies, cached = (
            for_each(option, getattr(self, option), names)
            for option in ("price", "reply_price", "cached_price")
        )
        assumed = (
            number("reply_tokens", self.reply_tokens or 0),
            number("cached_share", self.cached_share or 0, 0, 1),
            int(number("cached_tokens", self.cached_tokens or 0)),
        )
        return {
            name: None
            if price is None
            else Tariff(price, replies[name] or 0, cached[name] or 0, *assumed)
            for name, price in prices.items()
        }

    def _check(self) -> None:
        """Refuse options that would have no effect, or that contradict each other."""
        given = {option for option, value in vars(self).items() if value is not None}
        # The first option of each row needs one of the others.
        for option, *needs in (
            ("reply_price", "price"),
            ("cached_price", "price"),
            ("reply_tokens", "reply_price"),
            ("cached_share", "cached_price"),
            ("cached_tokens", "cached_price"),
            ("cached_price", "cached_share", "cached_tokens"),
            *([("reply_field", "reply_price")] if "price" in given else []),
        ):
            if option in given and given.isdisjoint(needs):
                raise InputError(
                    f"{option_name(option)} needs {' or '.join(map(option_name, needs))}."
                )
        for pair in (("reply_field", "reply_tokens"), ("cached_share", "cached_tokens")):
            if given.issuperset(pair):
                raise InputError(f"Give {' or '.join(map(option_name, pair))}, not both.")
