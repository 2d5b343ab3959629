"""Gives other segmentations than the best one, to make a model robust in training.

BPE skips merges at random (BPE-dropout). Unigram draws a segmentation by its probability, or lists
the best ones. Both run on an Engine without the word cache, which knows only the best.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from tokenry.base.checks import real_number, whole_number
from tokenry.base.errors import InputError
from tokenry.engine import Engine, Special
from tokenry.inputs.batch import Batch

MOST_PATHS = 512
MOST_STEPS = 1 << 22  # Characters times paths.

Path = tuple[list[int], float]
"""A segmentation's IDs, and its log-probability."""


@dataclass(frozen=True)
class Sampler:
    """Segments text with the options that `sample`, `sample_batch` and `nbest` have in common."""

    engine: Engine
    add_special_tokens: bool
    special: Special

    def one(
        self,
        text: str | bytes,
        dropout: float | None,
        alpha: float | None,
        nbest: int | None,
        seed: int | None,
    ) -> list[int]:
        """One random segmentation, from all of them or from the `nbest` best."""
        if nbest is None:
            return self.many([text], dropout, alpha, seed, False, None).ids.tolist()  # type: ignore[no-any-return]
        power, random = self._strength(dropout, alpha), np.random.default_rng(_seed(seed))
        paths = self.best(text, nbest)
        # Scores are taken relative to the best, so that the powers cannot all round to zero.
        weights = np.exp([power * (score - paths[0][1]) for _, score in paths])
        return paths[random.choice(len(paths), p=weights / weights.sum())][0]

    def many(
        self,
        texts: Iterable[str | bytes],
        dropout: float | None,
        alpha: float | None,
        seed: int | None,
        offsets: bool,
        threads: int | None,
    ) -> Batch:
        """One random segmentation of each text."""
        noise = self._strength(dropout, alpha), _seed(seed)
        rows = self.engine.unpruned.rows(
            texts,
            add_special_tokens=self.add_special_tokens,
            special=self.special,
            offsets="char" if offsets else None,
            threads=threads,
            noise=noise,
        )
        return Batch(rows.ids, rows.bounds, rows.offsets)

    def best(self, text: str | bytes, count: int) -> list[Path]:
        """A Unigram's best segmentations, the best first."""
        engine = self.engine
        if engine.model_kind != "unigram":
            raise InputError(f"{engine.name} is no Unigram, so it ranks no segmentations.")
        count = whole_number("The number of paths", count, least=1, most=MOST_PATHS)
        engine.counts([text], add_special_tokens=False, special=self.special)  # Checks them both.
        if len(text) * count > MOST_STEPS:
            raise InputError(
                f"The text's length times the number of paths is {len(text) * count:,}; the limit "
                f"is {MOST_STEPS:,}. Split the text, or ask for fewer."
            )
        try:
            valid = (text.encode() if isinstance(text, str) else text).decode()
        except UnicodeError as error:
            raise InputError(
                f"nbest needs valid Unicode: {error}. Repair the text first."
            ) from None
        before, after = (engine.opening, engine.closing) if self.add_special_tokens else ((), ())
        paths = engine.best_paths(valid, count, self.special)
        return [([*before, *ids, *after], score) for ids, score in paths]

    def _strength(self, dropout: float | None, alpha: float | None) -> float:
        """The value of the one option by which this model samples."""
        tokenizer = self.engine.name
        match self.engine.model_kind:
            case "bpe":
                name, value, other, most = "dropout", dropout, alpha, 1
            case "unigram":
                name, value, other, most = "alpha", alpha, dropout, 1000
            case "wordpiece" | "wordlevel":
                raise InputError(
                    f"{tokenizer} has one way to split a word. Only BPE and Unigram sample."
                )
            case other_kind:
                assert_never(other_kind)
        if value is None or other is not None:
            raise InputError(f"The model of {tokenizer} samples by {name} alone, as in {name}=0.1.")
        return real_number(name, value, least=0, most=most)


def _seed(seed: object) -> int:
    """The 64 bits that the kernel takes: from any integer, or at random for None."""
    return int.from_bytes(os.urandom(8)) if seed is None else whole_number("seed", seed) % (1 << 64)
