"""`train`, and the Trainer behind it.

A Trainer works in two steps: `count` reduces a corpus to its words, and `fit` learns a tokenizer
from them. They can be taken apart, so that one count serves several sizes, or several machines each
count a part. `run` does both in one pass, which is all that a stream allows.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, assert_never

from tokenry import spec as s
from tokenry.base import guard
from tokenry.base.checks import check_threads
from tokenry.base.errors import InputError, InputTypeError, TokenryWarning, warn
from tokenry.compile.charsets import in_class
from tokenry.corpus import CorpusSource
from tokenry.engine import Engine, engine_of
from tokenry.tokenizer import Tokenizer, load
from tokenry.training import baselines, boundless, bpe, reading, superbpe, unigram
from tokenry.training.design import Design, Outcome
from tokenry.training.merging import StopReason
from tokenry.training.options import (
    SUPERWORD_ALGORITHMS,
    Algorithm,
    Alphabet,
    Digits,
    Score,
    TrainingOptions,
)
from tokenry.training.sample import TextSample
from tokenry.training.words import Words

Like = Tokenizer | str | os.PathLike[str]

# Variation selectors and keycaps are marks too, but they follow symbols.
_MARKS = r"[[\p{Mn}\p{Mc}]--\p{Variation_Selector}]"


class SmallCorpusWarning(TokenryWarning):
    """Training ran out of things to learn before it reached the vocabulary size."""


@dataclass(frozen=True)
class Training:
    """How a run went."""

    algorithm: str
    stopped_by: StopReason  # "corpus" if nothing was left to learn.
    words: int  # With their sources' weights.
    distinct_words: int
    sample_bytes: int | None = None  # How much text the second stage saw, if there was one.


class TrainedTokenizer(Tokenizer):
    """A Tokenizer that also says, in `training`, how it was trained."""

    def __init__(self, engine: Engine, training: Training, /) -> None:
        super().__init__(engine)
        self.training = training

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainedTokenizer, (self._engine, self.training)


class Trainer:
    """Trains tokenizers of one design, which is checked before any text is read.

    It takes the options of `train`, and can be pickled.
    """

    def __init__(
        self,
        algorithm: str | None = None,
        *,
        like: Like | None = None,
        threads: int | None = None,
        progress: bool = True,
        **options: Any,
    ) -> None:
        if unknown := options.keys() - {field.name for field in fields(TrainingOptions)}:
            raise InputTypeError(f"Training has no option {min(unknown)!r}.")
        if isinstance(like, str | os.PathLike):
            like = load(like)
        if not isinstance(like, Tokenizer | None):
            raise InputTypeError(f"like must be a Tokenizer, or what load takes, not {like!r}.")
        if like is not None:
            engine_of(like).report_inputs()
        if algorithm is None:
            algorithm = "bpe" if like is None else _algorithm_of(like.spec.model)
        self._threads, self._show = check_threads(threads), progress
        self.options = TrainingOptions(algorithm=algorithm, **options)  # type: ignore[arg-type]
        self._design = Design.of(self.options, None if like is None else like.spec)
        self._new_sample([self.options.size])  # Refuses a bad transition before any reading.

    def count(self, corpus: CorpusSource) -> Words:
        """The words of a corpus, or of a part of one. `Words.sum` adds parts up."""
        return self._read(reading.sources(corpus, None), None)[0]

    def fit(self, words: Words, corpus: CorpusSource | None = None) -> TrainedTokenizer:
        """The tokenizer for these words. The superword algorithms need the `corpus` too."""
        return self.fit_sizes(words, [self.options.size], corpus)[0]

    def fit_sizes(
        self, words: Words, sizes: Sequence[int | None], corpus: CorpusSource | None = None
    ) -> list[TrainedTokenizer]:
        """As `fit`, with a tokenizer for each of `sizes`. They share what work they can."""
        sizes = self._checked(sizes)
        if self.options.algorithm not in SUPERWORD_ALGORITHMS:
            return self._fit(words, None, sizes)
        if corpus is None:
            raise InputError(
                f"{self.options.algorithm} needs the text, not only its counted words."
            )
        _, sample = self._read(reading.sources(corpus, None), self._new_sample(sizes))
        return self._fit(words, sample, sizes)

    def run(
        self,
        sources: list[reading.WeightedCorpus],
        sizes: Sequence[int | None],
        ray: str | None = None,
    ) -> list[TrainedTokenizer]:
        """Count and fit in one pass over the sources, with a tokenizer for each of `sizes`."""
        sizes = self._checked(sizes)
        return self._fit(*self._read(sources, self._new_sample(sizes), ray), sizes)

    def _read(
        self,
        sources: list[reading.WeightedCorpus],
        new_sample: reading.NewSample | None,
        ray: str | None = None,
    ) -> tuple[Words, TextSample | None]:
        return reading.read(
            self._design.spec, sources, new_sample, threads=self._threads, ray=ray, show=self._show
        )

    def _checked(self, sizes: Sequence[int | None]) -> list[int | None]:
        """Each size as the option `vocab_size` would be read: checked, and with its default."""
        if len(sizes) == 0:
            raise InputError("Give at least one vocabulary size.")
        return [replace(self.options, vocab_size=size).size for size in sizes]

    def _new_sample(self, sizes: Sequence[int | None]) -> reading.NewSample | None:
        """What makes an empty sample, if the algorithm needs running text."""
        options = self.options
        if options.algorithm == "boundless":
            size = options.sample_bytes or boundless.SAMPLE_BYTES
        elif options.algorithm == "superbpe":
            size = max(superbpe.sample_bytes(options, size) for size in sizes)
        else:
            return None
        return partial(TextSample, size, options.seed)

    def _fit(
        self, words: Words, sample: TextSample | None, sizes: list[int | None]
    ) -> list[TrainedTokenizer]:
        """Run the algorithm, compile what it gives, and warn of what the user would not expect."""
        if len(words) == 0:
            raise InputError(
                "The corpus has no text to train on. Give a file with text or a list of strings; "
                "in a table, name the column that has the text with --field (field=)."
            )
        if mark := _cut_mark(words):
            warn(
                f"The pattern cuts words at combining marks, such as U+{ord(mark):04X}, so no "
                'token can hold such a word. --pattern o200k (pattern="o200k") keeps them whole.'
            )
        trained = []
        for size, outcome in zip(sizes, self._outcomes(words, sample, sizes), strict=True):
            training = Training(
                self.options.algorithm,
                outcome.stopped_by,
                int(words.counts.sum()),
                len(words),
                sample.kept if sample else None,
            )
            name = f"trained {self.options.algorithm}"
            trained.append(TrainedTokenizer(Engine.from_spec(outcome.spec, name=name), training))
            if size is not None and outcome.stopped_by != "vocab_size":
                lower = ", or lower min_frequency" if outcome.stopped_by == "min_frequency" else ""
                warn(
                    f"The corpus is too small for {size:,} tokens: training stopped at "
                    f"{trained[-1].vocab_size:,}. Add text{lower}.",
                    SmallCorpusWarning,
                )
        return trained

    def _outcomes(
        self, words: Words, sample: TextSample | None, sizes: list[int | None]
    ) -> list[Outcome]:
        """What the algorithm gives for each size."""
        design = self._design
        running: dict[str, Any] = {"threads": self._threads, "show": self._show}
        match self.options.algorithm:
            case "bpe":
                return bpe.train_bpe(design, words, sizes, show=self._show)
            case "wordpiece":
                return bpe.train_wordpiece(design, words, sizes, show=self._show)
            case "unigram":
                return [unigram.train_unigram(design, words, size, **running) for size in sizes]
            case "word":
                return [baselines.train_word(design, words, size) for size in sizes]
            case "char":
                return [baselines.train_char(design, words, size) for size in sizes]
            case "boundless":
                assert sample is not None
                return [
                    boundless.train_boundless(design, words, sample, size, **running)
                    for size in sizes
                ]
            case "superbpe":
                assert sample is not None
                phrases = superbpe.count_phrases(design, sample, self._threads)
                if (mark := _cut_mark(phrases)) and not _cut_mark(words):
                    warn(
                        "SuperBPE's published pattern cuts words at runs of combining marks, such "
                        f"as U+{ord(mark):04X}. Leave out --pattern (pattern=) to keep them whole."
                    )
                return [
                    superbpe.train_superbpe(design, words, phrases, size, **running)
                    for size in sizes
                ]
            case _:
                assert_never(self.options.algorithm)


def _algorithm_of(model: s.Model) -> Algorithm:
    """The algorithm that trains a model of this kind."""
    match model:
        case s.BPE():
            return "bpe"
        case s.WordPiece():
            return "wordpiece"
        case s.Unigram():
            return "unigram"
        case s.WordLevel():
            return "word"
        case _:
            assert_never(model)


def _cut_mark(words: Words) -> str | None:
    """A combining mark at which the pattern cuts words apart, or None if it seldom does.

    A mark belongs to the letter before it, so a word that opens with one was cut. Stray marks occur
    in any corpus. They count only if more than about 1 mark in 20 opens a word, and more than 1
    word in 1,000 opens with a mark.
    """
    first, later = words.characters()
    marks = in_class(_MARKS).nonzero()[0]
    at_start, inside = int(first[marks].sum()), int(later[marks].sum())
    if at_start * 20 > inside and at_start * 1000 > int(words.counts.sum()):
        return chr(marks[first[marks].argmax()])
    return None


@guard.guarded()
def train(
    corpus: CorpusSource | Words,
    algorithm: Algorithm | None = None,
    *,
    vocab_size: int | None = None,
    min_frequency: int | None = None,
    pattern: str | None = None,
    normalization: str | Sequence[str] | None = None,
    digits: Digits | None = None,
    alphabet: Alphabet | None = None,
    byte_fallback: bool | None = None,
    coverage: float | None = None,
    max_token_length: int | None = None,
    special_tokens: Sequence[str] | None = None,
    roles: Mapping[str, str] | None = None,
    reserved: int = 0,
    add_bos: bool = False,
    add_eos: bool = False,
    like: Like | None = None,
    score: Score | None = None,
    deletions: float | None = None,
    transition: int | None = None,
    sample_bytes: int | None = None,
    seed: int = 0,
    weights: Sequence[float] | None = None,
    field: str | None = None,
    lines: bool = False,
    threads: int | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> TrainedTokenizer:
    """Train a tokenizer on a path, or on an iterable of `pathlib.Path` files and `str` documents.

    `algorithm` is "bpe" (the default), "wordpiece", "unigram", "boundless", "superbpe", "word" or
    "char". Training stops at `vocab_size`, or when the best pair's count falls below
    `min_frequency`; without either they are 32,000 and 2. `training.stopped_by` says which it was.

    By default no text is changed, and there is an EOS; `special_tokens=[]` gives none. `pattern`,
    `normalization`, `digits` and `alphabet` shape the pipeline, or `like` copies another
    tokenizer's. With `weights`, the corpus is a list of corpora, one for each. The manual's page on
    training describes every option.

    >>> tok = tokenry.train(["hug pug hugs"] * 5, vocab_size=259)
    >>> tok.tokenize("hugs").tokens, tok.training.stopped_by
    (['hug', 's'], 'vocab_size')
    """
    # Each field of the options is a parameter of this function, under the same name.
    given = locals()
    options = {option.name: given[option.name] for option in fields(TrainingOptions)}
    trainer = Trainer(like=like, threads=threads, progress=progress, **options)
    if isinstance(corpus, Words):
        return trainer.fit(corpus)
    sources = reading.sources(corpus, weights, field=field, lines=lines)
    return trainer.run(sources, [vocab_size], ray)[0]
