"""Regularised encoding: other segmentations than the best one, for training a model."""

import math
import os
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from tokenry import _kernel
from tokenry.base.errors import InputError, InputTypeError
from tokenry.engine import MODES, Engine, Special
from tokenry.inputs.batch import Batch

MOST_PATHS = 512
MOST_STEPS = 1 << 22  # Characters times paths.


class SamplingMethods:
    _engine: Engine

    def sample(
        self,
        text: str | bytes,
        *,
        dropout: float | None = None,
        alpha: float | None = None,
        nbest: int | None = None,
        seed: int | None = None,
        add_special_tokens: bool = True,
        special: Special = "text",
    ) -> list[int]:
        """The IDs of a random segmentation. The same `seed` gives the same one.

        BPE takes `dropout`, the chance of skipping each merge. Unigram takes `alpha`, and draws a
        segmentation in proportion to its probability to that power, among all or the `nbest` best.

        >>> tokenry.load("openai-community/gpt2").sample("Hi", dropout=1.0)
        [39, 72]
        """
        noise = _strength(self._engine, dropout, alpha), _seed(seed)
        if nbest is None:
            rows = self._engine.unpruned.rows(
                [text], add_special_tokens=add_special_tokens, special=special, noise=noise
            )
            return rows.ids.tolist()  # type: ignore[no-any-return]
        paths = self.nbest(text, nbest, add_special_tokens=add_special_tokens, special=special)
        weights = np.exp([noise[0] * (score - paths[0][1]) for _, score in paths])
        drawn = np.random.default_rng(noise[1]).choice(len(paths), p=weights / weights.sum())
        return paths[drawn][0]

    def sample_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        dropout: float | None = None,
        alpha: float | None = None,
        seed: int | None = None,
        add_special_tokens: bool = True,
        special: Special = "text",
        offsets: bool = False,
        threads: int | None = None,
    ) -> Batch:
        """As `sample`, for many texts. Each gets a draw of its own, whatever the threads."""
        noise = _strength(self._engine, dropout, alpha), _seed(seed)
        rows = self._engine.unpruned.rows(
            texts,
            add_special_tokens=add_special_tokens,
            special=special,
            offsets="char" if offsets else None,
            threads=threads,
            noise=noise,
        )
        return Batch(rows.ids, rows.bounds, rows.offsets)

    def nbest(
        self,
        text: str | bytes,
        n: int,
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
    ) -> list[tuple[list[int], float]]:
        """A Unigram's `n` best segmentations, best first, each with its log-probability."""
        if _kind(self._engine) != "unigram":
            raise InputError(f"{self._engine.name} is no Unigram, so it ranks no segmentations.")
        if not isinstance(n, Integral) or not 1 <= n <= MOST_PATHS:
            raise InputError(f"The number of paths must be from 1 to {MOST_PATHS}, not {n!r}.")
        self._engine.counts([text], add_special_tokens=False, special=special)  # Checks them both.
        if len(text) * n > MOST_STEPS:
            raise InputError(
                f"The text's length times the number of paths is {len(text) * n:,}; the limit is "
                f"{MOST_STEPS:,}. Split the text, or ask for fewer."
            )
        try:
            valid = (text.encode() if isinstance(text, str) else text).decode()
        except UnicodeError as error:
            raise InputError(
                f"nbest needs valid Unicode: {error}. Repair the text first."
            ) from None
        engine = self._engine.unpruned
        try:
            paths = engine.kernel.best_paths(valid, n, MODES[special])
        except _kernel.Failure as failure:
            raise engine.explain(*failure.args, several=False) from None
        frame = engine.plan.meta["pipeline"]
        before, after = (frame[side] * bool(add_special_tokens) for side in ("before", "after"))
        return [([*before, *ids, *after], score) for ids, score in paths]


def _kind(engine: Engine) -> str:
    return str(engine.plan.meta["pipeline"]["model"]["op"])


def _strength(engine: Engine, dropout: float | None, alpha: float | None) -> float:
    if _kind(engine) == "bpe":
        name, value, other, most = "dropout", dropout, alpha, 1.0
    elif _kind(engine) == "unigram":
        name, value, other, most = "alpha", alpha, dropout, 1000.0
    else:
        raise InputError(f"{engine.name} has one way to split a word. Only BPE and Unigram sample.")
    if value is None or other is not None:
        raise InputError(f"The model of {engine.name} samples by {name} alone, as in {name}=0.1.")
    if not isinstance(value, Real) or math.isnan(value) or not 0 <= value <= most:
        raise InputError(f"{name} must be a number from 0 to {most:g}, not {value!r}.")
    return float(value)


def _seed(seed: object) -> int:
    if seed is None:
        return int.from_bytes(os.urandom(8))
    if not isinstance(seed, Integral):
        raise InputTypeError(f"seed must be an integer or None, not {type(seed).__name__}.")
    return int(seed) % (1 << 64)
