"""A Design: everything about the new tokenizer that is known before any text is read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError, InputError
from tokenry.formats.limits import MAX_TOKEN_CHARS
from tokenry.formats.sentencepiece.proto import BYTE_PIECES
from tokenry.training import pipeline, specials
from tokenry.training.merging import Allow, StopReason
from tokenry.training.options import SUPERWORDS, Options
from tokenry.training.words import Counter, Words

_NO_MODEL = s.BPE(tokens=(), merges=())
_COVERAGE = 0.9995


class Result(NamedTuple):
    """What an algorithm gives."""

    spec: s.Spec
    stopped_by: StopReason


@dataclass(frozen=True)
class Design:
    options: Options
    spec: s.Spec  # All but the model.
    on_bytes: bool
    byte_fallback: bool

    @classmethod
    def of(cls, options: Options, like: s.Spec | None) -> Self:
        algorithm = options.algorithm
        if like is None:
            on_bytes = _wants_bytes(options)
            spec = s.Spec(model=_NO_MODEL, **pipeline.build(options, on_bytes=on_bytes)._asdict())
            fallback = algorithm in ("bpe", "unigram", "char")
        else:
            spec = _copy(like, options)
            steps = (*spec.normalizers, *spec.pre_tokenizers)
            on_bytes = any(isinstance(step, s.ByteLevel | s.ByteMap) for step in steps)
            fallback = like.model.byte_fallback and algorithm != "word"
        if on_bytes and (options.byte_fallback or options.coverage is not None):
            raise InputError(
                "On bytes, all text is covered. Byte fallback and coverage need "
                '--alphabet characters (alphabet="characters").'
            )
        if options.byte_fallback is not None:
            fallback = bool(options.byte_fallback)
        if like is not None and fallback and not like.model.byte_fallback:
            spec = replace(spec, decoders=(s.ByteFallback(), *(spec.decoders or ())))

        needs_unknown = not on_bytes or algorithm in ("unigram", "word")
        spec = specials.add_to(spec, options, is_copy=like is not None, needs_unknown=needs_unknown)
        design = cls(options, replace(spec, model=_NO_MODEL), on_bytes, fallback and not on_bytes)
        design._check()
        return design

    def _check(self) -> None:
        for token in self.spec.added_tokens:
            if (len(token.content) == 1 and token.special) or token.content in BYTE_PIECES:
                raise InputError(
                    f"The special token {token.content!r} is also a symbol of the alphabet. Give "
                    'it a longer name, such as "<|name|>".'
                )
        if self.on_bytes and self.options.algorithm != "word":
            self.check_room(self.options.size, len(set(ALPHABET) - set(self.opening)))
        try:
            Counter(self.spec, 1)
        except FormatError as error:
            cause = str(error).removeprefix("tokenizer: ")
            raise InputError(f"With pattern={self.options.pattern!r}, {cause}") from None

    @cached_property
    def opening(self) -> tuple[str, ...]:
        """The tokens that come before the alphabet."""
        added = (token.content for token in self.spec.added_tokens)
        return (*added, *(BYTE_PIECES if self.byte_fallback else ()))

    @property
    def byte_ids(self) -> frozenset[int]:
        return frozenset(range(len(self.spec.added_tokens), len(self.opening)))

    @property
    def unk_id(self) -> int | None:
        return self.spec.roles.get("unk")

    def check_room(self, size: int | None, alphabet: int, name: str = "vocab_size") -> None:
        """Refuses a size that the tokens which need no training already exceed."""
        needed = len(self.opening) + alphabet
        if size is None or size >= needed:
            return
        parts = {
            "bytes": alphabet if self.on_bytes else len(self.byte_ids),
            "characters": 0 if self.on_bytes else alphabet,
            "special tokens": len(self.spec.added_tokens),
        }
        listed = ", ".join(f"{kind}: {count:,}" for kind, count in parts.items() if count)
        remedy = ", or lower the coverage" if parts["characters"] > 1 else ""
        raise InputError(
            f"A {name} of {size:,} is below the alphabet ({listed}). "
            f"Ask for at least {needed:,}{remedy}."
        )

    def as_characters(self, words: Words) -> Words:
        """The words as the vocabulary spells them."""
        return words.spelled() if self.spec.ends_in_bytes else words

    def alphabet(self, counts: NDArray[np.uint64]) -> list[str]:
        """The characters that get a token, most frequent first. `counts` is by code point."""
        if self.on_bytes:
            return list(ALPHABET)
        # A character that WordPiece lacks makes its whole word unknown.
        default = 1 if self.options.algorithm == "wordpiece" else _COVERAGE
        chars = covering(counts, self.options.coverage or default)
        # Spelled in bytes, the space marker would decode as itself, and not as a space.
        if (space := self.spec.space_marker) and space not in chars:
            chars.insert(0, space)
        # SentencePiece's files cannot hold NUL, and its byte token serves as well.
        return [char for char in chars if char != "\0" or not self.byte_fallback]

    def allow(self, prefix: str = "") -> Allow:
        """Which pairs may merge. No merge may spell a special token or a byte token."""
        ordinary = {token.content for token in self.spec.added_tokens if not token.special}
        taken, longest = set(self.opening) - ordinary, self.longest(prefix)

        def allow(left: str, right: str) -> bool:
            token = left + right.removeprefix(prefix)
            return len(token.removeprefix(prefix)) <= longest and token not in taken

        return allow

    def longest(self, prefix: str = "") -> int:
        """The most symbols in a token. Files hold no longer one, even if asked."""
        return min(self.options.max_token_length or MAX_TOKEN_CHARS, MAX_TOKEN_CHARS - len(prefix))

    def finish(self, model: s.Model, stopped_by: StopReason) -> Result:
        return Result(replace(self.spec, model=model), stopped_by)


def covering(counts: NDArray[np.uint64], coverage: float) -> list[str]:
    """The most frequent characters that together make up `coverage` of the text."""
    codes = np.flatnonzero(counts)
    codes = codes[np.argsort(-counts[codes].astype(np.int64), kind="stable")]
    if coverage < 1 and len(codes):
        covered = np.cumsum(counts[codes])
        codes = codes[: int(np.searchsorted(covered, coverage * int(covered[-1]))) + 1]
    return list(map(chr, codes.tolist()))


def _wants_bytes(options: Options) -> bool:
    algorithm = options.algorithm
    default = "bytes" if algorithm in ("bpe", *SUPERWORDS) else "characters"
    if algorithm == "bpe" and options.byte_fallback:
        default = "characters"
    alphabet = options.alphabet or default
    if alphabet != default and algorithm in ("wordpiece", "char", *SUPERWORDS):
        raise InputError(f"{algorithm} works on {default}. Leave the alphabet out.")
    return alphabet == "bytes"


def _copy(like: s.Spec, options: Options) -> s.Spec:
    """The parts of another tokenizer that do not depend on its vocabulary."""
    algorithm, model = options.algorithm, like.model
    for name in ("alphabet", "normalization", "pattern", "digits"):
        if getattr(options, name) is not None:
            raise InputError(f"like gives the whole pipeline, so leave out like or {name}.")
    if isinstance(model, s.BPE) and (model.prefix or model.suffix):
        raise InputError(
            f"The tokenizer in like marks its tokens with {model.prefix or model.suffix!r}, which "
            "the BPE trainer does not. Give a pattern and special tokens in its place."
        )
    if isinstance(model, s.WordPiece) != (algorithm == "wordpiece"):
        raise InputError(
            f"The pipeline of a {type(model).__name__} tokenizer cannot decode {algorithm}'s "
            "tokens. Leave the algorithm out, or give a pattern in place of like."
        )
    if algorithm in SUPERWORDS and not like.ends_in_bytes:
        raise InputError(f"{algorithm} works on bytes, so like must be a byte-level tokenizer.")
    normalizers = tuple(
        replace(step, verbatim=()) if isinstance(step, s.SentencePieceNormalizer) else step
        for step in like.normalizers
    )
    return replace(like, normalizers=normalizers, stored={}, origins={})
