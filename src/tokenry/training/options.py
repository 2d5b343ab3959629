"""The design choices of a training run, and what each may be."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, get_args

from tokenry.base.errors import InputError, InputTypeError
from tokenry.spec import MAX_ID

Algorithm = Literal["bpe", "wordpiece", "unigram", "boundless", "superbpe", "word", "char"]
Alphabet = Literal["bytes", "characters"]
Digits = Literal["single", "left", "right"]
Score = Literal["frequency", "likelihood"]

SUPERWORDS = ("boundless", "superbpe")
_CHOICES = {"algorithm": Algorithm, "alphabet": Alphabet, "digits": Digits, "score": Score}
_INTEGERS = {
    "vocab_size": (1, MAX_ID + 1),
    "min_frequency": (0, 1 << 56),
    "reserved": (0, 1 << 20),
    "max_token_length": (1, 1 << 31),
    "transition": (1, MAX_ID + 1),
    "sample_bytes": (1, 1 << 48),
    "seed": (0, (1 << 64) - 1),
}
_ONLY_FOR = {
    "score": ("wordpiece",),
    "deletions": ("boundless",),
    "transition": ("superbpe",),
    "sample_bytes": SUPERWORDS,
    "byte_fallback": ("bpe", "unigram", "char"),
    "coverage": ("bpe", "wordpiece", "unigram", "char"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """None stands for the algorithm's default. `train` describes each."""

    algorithm: Algorithm = "bpe"
    vocab_size: int | None = None
    min_frequency: int | None = None
    alphabet: Alphabet | None = None
    byte_fallback: bool | None = None
    coverage: float | None = None
    normalization: str | Sequence[str] | None = None
    pattern: str | None = None
    digits: Digits | None = None
    special_tokens: Sequence[str] | None = None
    roles: Mapping[str, str] | None = None
    reserved: int = 0
    add_bos: bool = False
    add_eos: bool = False
    max_token_length: int | None = None
    score: Score | None = None
    deletions: float | None = None
    transition: int | None = None
    sample_bytes: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is None:
                object.__setattr__(self, name, field.default)
                continue
            if name in _CHOICES:
                object.__setattr__(self, name, choice(name, value, get_args(_CHOICES[name])))
            elif name in _INTEGERS:
                object.__setattr__(self, name, integer(name, value, *_INTEGERS[name]))
            elif name in ("coverage", "deletions"):
                _check_share(name, value)
            if self.algorithm not in _ONLY_FOR.get(name, (self.algorithm,)):
                users = ", ".join(_ONLY_FOR[name])
                raise InputError(f"{name} is an option of {users}, not of {self.algorithm}.")

    @property
    def size(self) -> int | None:
        """None if only `min_frequency` stops the training."""
        if self.vocab_size is None and self.min_frequency is None and self.algorithm != "char":
            return 32_000
        return self.vocab_size

    @property
    def least(self) -> int:
        return 2 if self.min_frequency is None else max(self.min_frequency, 1)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.strip().lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value.strip().lower()


def integer(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputTypeError(f"{name} must be an integer, not {value!r}.")
    if not lowest <= int(value) <= highest:
        raise InputError(f"{name} must be from {lowest:,} to {highest:,}, not {int(value):,}.")
    return int(value)


def _check_share(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be a number above 0 and at most 1, not {value!r}.")
