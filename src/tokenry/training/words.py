"""Counts the distinct words that a pipeline hands to its model, in memory that follows them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET, spell
from tokenry.base.errors import InputError
from tokenry.compile import Switches, compiler, steps
from tokenry.compile.plan import Node
from tokenry.corpus import Batch, Corpus, CorpusSource
from tokenry.engine import Engine
from tokenry.formats.sentencepiece.rules import marker
from tokenry.spec.patterns import escape

_BATCH_PER_THREAD = 1 << 20
_PART = 1 << 20
_WORD_START = re.compile(r"(?<=[^\W\d_]) [^\W\d_]")
_SPELLED_WIDTHS = np.array([len(char.encode()) for char in ALPHABET], np.uint8)


@dataclass(frozen=True, eq=False)
class Words:
    """Distinct words in UTF-8, in no particular order. Word `i` is `bounds[i]:bounds[i + 1]`."""

    blob: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    counts: NDArray[np.uint64]

    @classmethod
    def of(cls, counts: Mapping[str, int]) -> Self:
        texts = [text.encode() for text in counts]
        bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        blob = np.frombuffer(b"".join(texts), np.uint8)
        return cls(blob, bounds, np.array(list(counts.values()), np.uint64))

    @classmethod
    def sum(cls, parts: Iterable["Words"]) -> "Words":
        """The counts of all the parts, which are added up as they come."""
        held: list[Words] = []
        for part in parts:
            held.append(part)
            if sum(map(len, held)) > 2 * len(held[0]):
                held = [cls(*_kernel.sum_words([each.arrays for each in held]))]
        return held[0] if len(held) == 1 else cls(*_kernel.sum_words([w.arrays for w in held]))

    def __len__(self) -> int:
        return len(self.counts)

    def __add__(self, other: "Words") -> "Words":
        """Both lists, end to end."""
        bounds = np.append(self.bounds, other.bounds[1:] + len(self.blob))
        return Words(np.append(self.blob, other.blob), bounds, np.append(self.counts, other.counts))

    @property
    def arrays(self) -> "_kernel.Counted":
        return self.blob, self.bounds, self.counts

    def texts(self, rows: NDArray[np.intp] | None = None) -> list[str]:
        """All the words, or those of `rows`."""
        blob, bounds = self.blob.tobytes(), self.bounds
        if rows is None:
            return [blob[start:end].decode() for start, end in pairwise(bounds.tolist())]
        spans = zip(bounds[rows].tolist(), bounds[rows + 1].tolist(), strict=True)
        return [blob[start:end].decode() for start, end in spans]

    def to_dict(self) -> dict[str, int]:
        return dict(zip(self.texts(), self.counts.tolist(), strict=True))

    def characters(self) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """By code point: how often each character opens a word, and how often it comes later."""
        first, later = _kernel.count_characters(self.arrays)
        return first, later

    def lengths(self) -> NDArray[np.int64]:
        """In characters."""
        leads = self.blob & 0xC0 != 0x80
        return np.add.reduceat(leads, self.bounds[:-1], dtype=np.int64)

    def scaled(self, weight: float) -> "Words":
        if weight == 1:
            return self
        return replace(self, counts=np.rint(self.counts * float(weight)).astype(np.uint64))

    def spelled(self) -> "Words":
        """The words in the byte-level alphabet."""
        widths = np.add.reduceat(_SPELLED_WIDTHS[self.blob], self.bounds[:-1], dtype=np.int64)
        blob = np.frombuffer(spell(self.blob.tobytes()).encode(), np.uint8)
        return Words(blob, np.append(0, np.cumsum(widths)), self.counts)


def cores(threads: int | None) -> int:
    """`threads`, or how many cores this process may use."""
    if threads is None:
        return _kernel.cores()
    if not isinstance(threads, int | np.integer) or not 0 < threads < 1 << 12:
        raise InputError(f"threads must be a positive integer or None, not {threads!r}.")
    return int(threads)


class Counter:
    """Counts words through the steps of a Spec that come before its model.

    A last step that spells bytes is left off. Steps that never split are cut before each space
    marker that follows something else.
    """

    def __init__(self, spec: s.Spec, threads: int | None = None) -> None:
        self._threads = cores(threads)
        pipeline = _pipeline(spec)
        self._has_seams = bool(pipeline["seams"])
        self._counter = _kernel.Counter(_kernel.Encoder(pipeline, None, 0), self._threads)

    @property
    def batch_size(self) -> int:
        return _BATCH_PER_THREAD * min(self._threads, 64)

    def add(self, batch: Batch) -> None:
        if not self._has_seams and max(map(len, batch.texts), default=0) > 2 * _PART:
            batch = _in_parts(batch)
        with explained(batch):
            self._counter.add(tuple(batch.texts))

    def finish(self) -> Words:
        with explained():
            return Words(*self._counter.finish())


def _in_parts(batch: Batch) -> Batch:
    """Cuts long texts between words, as files are, so threads share them and Ctrl-C is heard."""
    parts = Batch()
    for document in batch:
        text, start = document.text, 0
        while isinstance(text, str) and (found := _WORD_START.search(text, start + _PART)):
            parts.append(document._replace(text=text[start : found.start()]))
            start = found.start()
        parts.append(document._replace(text=text[start:]))
    return parts


def count_words(spec: s.Spec, corpus: CorpusSource, *, threads: int | None = None) -> Words:
    counter = Counter(spec, threads)
    for batch in Corpus.of(corpus, parts=True).batches(counter.batch_size):
        counter.add(batch)
    return counter.finish()


@contextmanager
def explained(batch: Batch | None = None) -> Iterator[None]:
    """Words what the kernel refuses. `batch` holds the texts that it was given."""
    try:
        yield
    except _kernel.Failure as failure:
        kind, detail, index = failure.args
        place = batch.origins[index].at(batch.lines[index]) if batch else "The corpus"
        causes = {
            "bad text": "it has a lone surrogate, which is not text. Remove it.",
            "regex": f"the pattern gave up on it ({detail}). Use a simpler pattern.",
            "too long": "its distinct words are too long in all. Use less text or a finer pattern.",
        }
        if kind not in causes:
            raise
        raise InputError(f"{place}: {causes[kind]}") from None


def with_model(spec: s.Spec, model: s.Model) -> s.Spec:
    """The steps of `spec` before its model, then `model`. Added tokens come after its IDs."""
    ordinary = (token for token in spec.added_tokens if not token.special)
    return s.Spec(
        model=model,
        normalizers=spec.normalizers,
        pre_tokenizers=spec.pre_tokenizers,
        added_tokens=tuple(replace(t, id=id) for id, t in enumerate(ordinary, len(model.tokens))),
        added_matching=spec.added_matching,
    )


def _pipeline(spec: s.Spec) -> Node:
    bare = with_model(spec, s.BPE(tokens=("a",), merges=()))
    lowered = [step for _, stage in compiler.stages(bare) for step in stage]
    splits = any(map(steps.splits, steps.without_idle_splits(lowered)))
    space = marker(spec)
    if splits or space is None or ends_in_bytes(spec):
        # Where nothing splits, the compiler would cut wherever this model joins nothing.
        return dict(
            Engine.from_spec(bare, Switches(cache=False, cuts=splits)).plan.meta["pipeline"]
        )

    # The compiler proves the cuts for a split at every marker. It cuts only where a run of them
    # starts, so the split can then give way to one that keeps runs whole.
    each = s.Split(s.Pattern(space, "literal"), "merged_with_next")
    runs = s.Split(s.Pattern(f"{escape(space)}+"), "merged_with_next")
    bare = replace(bare, pre_tokenizers=(*bare.pre_tokenizers, each))
    pipeline = dict(Engine.from_spec(bare, Switches(cache=False)).plan.meta["pipeline"])
    last = "tail" if pipeline["tail"] else "head"
    pipeline[last] = [*pipeline[last][:-1], *steps.pre_tokenizer(runs)]
    return pipeline


def ends_in_bytes(spec: s.Spec) -> bool:
    """Whether the last step spells bytes, so that counted words are not spelled yet."""
    last = (None, *spec.normalizers, *spec.pre_tokenizers)[-1]
    return isinstance(last, s.ByteLevel | s.ByteMap)
