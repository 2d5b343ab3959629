"""Reads the texts of one call, in any of the shapes that transformers takes.

                   whole texts     with is_split_into_words
    one text       "a b"           ["a", "b"]
    a batch        ["a b", "c"]    [["a", "b"], ["c"]]
    pairs          [("a", "b")]    [(["a"], ["b"])]

Second texts may also come apart, as `text_pair`. Every shape becomes one `Texts` for each sequence,
so nothing later asks how they were given.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.base.checks import check_ordered
from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.ragged import bounds_of, ranks
from tokenry.engine import Engine, Rows, Special, Unit


@dataclass(frozen=True, eq=False)
class Texts:
    """The first text of every sample, or the second.

    Text that the caller split has its words end to end in `items`, and `word_bounds` beside them.
    """

    items: list[Any]
    word_bounds: NDArray[np.int64] | None = None
    add_prefix_space: bool = False

    def __len__(self) -> int:
        return len(self.items) if self.word_bounds is None else len(self.word_bounds) - 1

    def __getitem__(self, sample: int) -> Any:
        if self.word_bounds is None:
            return self.items[sample]
        return self.items[self.word_bounds[sample] : self.word_bounds[sample + 1]]

    def encode(
        self, engine: Engine, special: Special, threads: int | None, unit: Unit | None, words: bool
    ) -> Rows:
        """One row a sample, with nothing inserted. A split word's offsets count from its start."""
        items = self.items
        if self.add_prefix_space:
            items = [word if word[:1] in ("", " ") else " " + word for word in items]
        rows = engine.rows(
            items,
            add_special_tokens=False,
            special=special,
            offsets=unit,
            words=words and self.word_bounds is None,
            threads=threads,
        )
        if self.word_bounds is None:
            return rows
        # Each word was encoded as a text of its own. Join the words of a sample into one row.
        counts, offsets, numbers = np.diff(rows.bounds), rows.offsets, None
        if offsets is not None and self.add_prefix_space:
            # The added space is not in the caller's word, so offsets must not count it.
            added = _lengths(items) - _lengths(self.items)
            offsets = np.maximum(offsets - added.repeat(counts)[:, None], 0).astype(np.int32)
        if words:
            numbers = ranks(np.diff(self.word_bounds)).repeat(counts).astype(np.int32)
        return Rows(rows.ids, rows.bounds[self.word_bounds], offsets, numbers)


def read_texts(
    text: object, pair: object, *, split: bool, add_prefix_space: bool
) -> tuple[list[Texts], bool]:
    """The first texts and, if there are any, the second; and whether the call gave only one."""
    if add_prefix_space and not split:
        raise InputError(
            "add_prefix_space is for is_split_into_words=True. In whole texts, write the space."
        )
    firsts, single = _samples("text", text, split)
    columns = {"text": firsts}
    if pair is not None:
        seconds, single_pair = _samples("text_pair", pair, split)
        if not firsts or not seconds:  # An empty list may be one text of no words, or no texts.
            single = single or single_pair
            columns["text"] = firsts = firsts or [[]] * (single and split)
            seconds = seconds or [[]] * (single and split)
        if len(firsts) != len(seconds):
            raise InputError(
                f"text has {len(firsts)} texts and text_pair has {len(seconds)}. "
                "Give one second text for each first text."
            )
        columns["text_pair"] = seconds
    elif firsts and _is_pair(firsts[0], split):
        for number, sample in enumerate(firsts):
            if not _is_pair(sample, split):
                raise InputTypeError(f"text[0] is a pair of texts, but text[{number}] is not.")
        columns = {"text": [a for a, _ in firsts], "text_pair": [b for _, b in firsts]}
    if split:
        return [_words(name, column, add_prefix_space) for name, column in columns.items()], single
    return [Texts(column) for column in columns.values()], single


def _lengths(items: list[Any]) -> NDArray[np.int64]:
    return np.fromiter(map(len, items), dtype=np.int64, count=len(items))


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple, np.ndarray))


def _is_pair(sample: Any, split: bool) -> bool:
    """Whether a sample is two texts. In split text, two strings are one text of two words."""
    return _is_list(sample) and len(sample) == 2 and (not split or _is_list(sample[0]))


def _samples(name: str, value: object, split: bool) -> tuple[list[Any], bool]:
    """The argument `name` as a list of samples, and whether it was one sample and no batch."""
    if isinstance(value, (str, bytes)):
        return [value], True
    if not isinstance(value, list):
        check_ordered(name, value)
    if not isinstance(value, Iterable):
        raise InputTypeError(
            f"{name} must be a text or a list of texts, not {type(value).__name__}."
        )
    samples = list(value)
    if split and samples and isinstance(samples[0], str):
        return [samples], True
    return samples, False


def _words(name: str, samples: list[Any], add_prefix_space: bool) -> Texts:
    """The Texts of samples that are lists of words."""
    # The sets of types are a quick test. Only if one fails does a loop look for the culprit.
    if not set(map(type, samples)) <= {list, tuple}:
        for number, sample in enumerate(samples):
            if not _is_list(sample):
                raise InputTypeError(
                    f"With is_split_into_words=True, each text is a list of words, but "
                    f"{name}[{number}] is {type(sample).__name__}."
                )
    words = list(chain.from_iterable(samples))
    if not set(map(type, words)) <= {str}:
        for number, sample in enumerate(samples):
            for place, word in enumerate(sample):
                if not isinstance(word, str):
                    raise InputTypeError(
                        f"Word {place} of {name}[{number}] is {word!r}, which is not a string."
                    )
    return Texts(words, bounds_of(_lengths(samples)), add_prefix_space)


def read_one(text: Any, text_pair: Any, *, split: bool, add_prefix_space: bool) -> list[Texts]:
    """As `read_texts`, for a call that takes one text or pair and no batch."""
    for given in (text,) if text_pair is None else (text, text_pair):
        if not isinstance(given, (list, tuple) if split else (str, bytes)):
            wanted = "one list of words" if split else "one text"
            raise InputTypeError(
                f"tokenize takes {wanted}, not {type(given).__name__}. "
                "For many texts, call the tokenizer itself or encode_batch."
            )
    second = None if text_pair is None else [text_pair]
    return read_texts([text], second, split=split, add_prefix_space=add_prefix_space)[0]
