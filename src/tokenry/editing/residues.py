"""Finds merge residues: tokens that BPE forms on its way to longer ones, and seldom gives.

This is one reading of LiteToken (arXiv 2602.04706); docs/editing.md says which.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.base.errors import InputError
from tokenry.corpus import Reader
from tokenry.editing import trees, usage, vocabulary
from tokenry.editing.result import Edit, Residue
from tokenry.editing.vocabulary import Ids
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

_ID_BITS = s.MAX_ID.bit_length()


@dataclass(frozen=True)
class Rule:
    max_survival: float
    max_entropy: float
    min_formed: int
    ascii_only: bool

    def __post_init__(self) -> None:
        vocabulary.whole_number("min_formed", self.min_formed)
        if not (isinstance(self.max_survival, int | float) and 0 <= self.max_survival < 1):
            raise InputError(
                f"max_survival is a share from 0 to below 1, as in 0.05, not {self.max_survival!r}."
            )
        if not (isinstance(self.max_entropy, int | float) and self.max_entropy >= 0):
            raise InputError(f"max_entropy is 0 or more bits, not {self.max_entropy!r}.")


def remove(tokenizer: Tokenizer, corpus: Reader, rule: Rule, threads: int | None) -> Edit:
    spec, size = tokenizer.spec, tokenizer.vocab_size
    model = spec.model
    if not isinstance(model, s.BPE) or model.prefix or model.suffix:
        raise InputError(
            f"Only BPE without word affixes has merge residues, and {engine_of(tokenizer).name} is "
            "not that. Prune it to a size."
        )
    pairs = np.full((size, 2), trees.NO_PARENT, np.int64)
    found = trees.parents(model)[:size]
    pairs[: len(found)] = found
    eligible = (pairs != trees.NO_PARENT).all(axis=1)
    eligible[list(vocabulary.named_ids(spec) | model.unused)] = False
    if rule.ascii_only:
        space = "Ġ" if spec.is_byte_level else spec.space_marker or " "
        letters = re.compile(f"{re.escape(space)}?[A-Za-z]+").fullmatch
        eligible &= [bool(letters(token or "")) for token in engine_of(tokenizer).tokens]

    survived, bigrams, weights = _count(tokenizer, corpus, threads)
    formed = trees.times_formed(pairs, survived)
    sides = bigrams >> _ID_BITS, bigrams & s.MAX_ID
    entropy = np.minimum(*(_entropy(side, weights, size) for side in sides))
    chosen = (
        eligible
        & (formed >= rule.min_formed)
        & (survived <= rule.max_survival * formed)
        & (entropy <= rule.max_entropy + 1e-9)
    )
    ids = np.flatnonzero(chosen).tolist()
    listed = [
        Residue(id, model.tokens[id] or "", int(formed[id]), int(survived[id]), float(entropy[id]))
        for id in ids
    ]
    listed.sort(key=lambda residue: -residue.formed)
    edited = replace(spec, model=replace(model, residues=frozenset(ids)))
    return Edit(tokenizer, edited, residues=listed)


def _count(tokenizer: Tokenizer, corpus: Reader, threads: int | None) -> tuple[Ids, Ids, Ids]:
    """Each token's count, and the distinct pairs of neighbours within a document with theirs."""
    counts = np.zeros(tokenizer.vocab_size, np.int64)
    bigrams, weights = np.zeros(0, np.int64), np.zeros(0, np.int64)
    for rows in usage.encoded(tokenizer, corpus, threads):
        ids = rows.ids.astype(np.int64)
        counts += np.bincount(ids, minlength=len(counts))
        continues = np.ones(len(ids) + 1, np.bool_)
        continues[rows.bounds] = False
        new, times = np.unique(
            (ids[:-1] << _ID_BITS | ids[1:])[continues[1:-1]], return_counts=True
        )
        bigrams, places = np.unique(np.concatenate([bigrams, new]), return_inverse=True)
        weights = np.bincount(places, np.concatenate([weights, times])).astype(np.int64)
    return counts, bigrams, weights


def _entropy(ids: Ids, weights: Ids, size: int) -> NDArray[np.float64]:
    """For each token, in bits, where each of its distinct neighbours has one weight."""
    shares = weights / np.bincount(ids, weights, size)[ids]
    return np.bincount(ids, shares * np.log2(1 / shares), size).astype(np.float64)
