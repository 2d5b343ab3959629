"""tiktoken's Encoding, over a Tokenizer.

Nearly every text holds no special token, so each `encode` method first makes one plain call, in
which the kernel raises if it meets one that needs a decision. Only then does `_with_specials`
search the text in Python (see `specials`). Those steps are written out in each method, because a
short text takes so little time that one more call would show.
"""

import operator
import os
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tokenry.base.alphabet import spell, unspell
from tokenry.base.errors import InputError, InputTypeError
from tokenry.compat.errors import MismatchError, UnknownKeyError, refuse_overflow
from tokenry.compat.tiktoken.specials import (
    Allowed,
    Disallowed,
    Policy,
    raise_disallowed_special_token,
)
from tokenry.compat.tiktoken.unstable import Endings
from tokenry.engine import engine_of
from tokenry.formats.ranks import reader
from tokenry.formats.vocabulary import by_id
from tokenry.spec import Split
from tokenry.tokenizer import Tokenizer

__all__ = ["Encoding", "raise_disallowed_special_token"]

_NONE: frozenset[str] = frozenset()  # The default of `allowed_special`, known by its identity.
_MOST_POLICIES = 64  # A program uses a few. The limit is for one that makes new sets without end.


class Encoding:
    """A byte-level BPE whose IDs are the ranks of its merges.

    >>> from tokenry.compat import tiktoken
    >>> tiktoken.get_encoding("cl100k_base").encode("hello world")
    [15339, 1917]
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        ids = [*mergeable_ranks.values(), *special_tokens.values()]
        if explicit_n_vocab and not len(ids) == max(ids) + 1 == explicit_n_vocab:
            raise MismatchError(
                f"{name} has {len(ids)} tokens with IDs up to {max(ids)}, but explicit_n_vocab is "
                f"{explicit_n_vocab}. Correct it, or leave it out."
            )
        where = f"{name}: mergeable_ranks"
        tokens = by_id(list(map(spell, mergeable_ranks)), list(mergeable_ranks.values()), where)
        reader.check_tokens(tokens, where)
        self._adopt(name, Tokenizer(reader.build(tokens, pat_str, special_tokens)))
        self._pat_str, self._mergeable_ranks = pat_str, mergeable_ranks
        self._special_tokens = special_tokens

    @classmethod
    def _over(cls, name: str, tokenizer: Tokenizer) -> Self:
        """An Encoding of a Tokenizer that is already loaded, so that no ranks need be parsed."""
        encoding = cls.__new__(cls)
        encoding._adopt(name, tokenizer)
        return encoding

    def _adopt(self, name: str, tokenizer: Tokenizer) -> None:
        """Set up what both ways of making an Encoding share."""
        self.name, self._tokenizer = name, tokenizer
        self.max_token_value = tokenizer.vocab_size - 1
        self._special_tokens = {
            token.content: token.id for token in engine_of(tokenizer).added_tokens
        }
        self._special_token_values = set(self._special_tokens.values())
        self._default = Policy(self._special_tokens, _NONE, "all")
        self._policies: dict[object, Policy] = {}

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def encode_ordinary(self, text: str) -> list[int]:
        """The IDs of `text`, in which special tokens are ordinary text."""
        if not isinstance(text, str):
            raise _not_text(text)
        return self._tokenizer.encode(text)

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """The IDs of `text`.

        An allowed special token gives its ID, a disallowed one is a ValueError, and any other is
        ordinary text.
        """
        if not isinstance(text, str):
            raise _not_text(text)
        policy = self._policy(allowed_special, disallowed_special)
        if policy.disallows_other_text:
            policy.check([text])
        try:
            return self._tokenizer.encode(text, special=policy.mode)
        except InputError:
            pass
        return self._with_specials([text], policy, None)[0]

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> NDArray[np.uint32]:
        policy = self._policy(allowed_special, disallowed_special)
        texts = _checked([text], policy)
        try:
            return self._tokenizer.encode_batch(texts, special=policy.mode).ids
        except InputError:
            pass
        return np.array(self._with_specials(texts, policy, None)[0], np.uint32)

    def encode_ordinary_batch(
        self, text: Iterable[str], *, num_threads: int = 8
    ) -> list[list[int]]:
        return self.encode_batch(text, num_threads=num_threads, disallowed_special=())

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        policy, threads = self._policy(allowed_special, disallowed_special), _threads(num_threads)
        texts = _checked(text, policy)
        try:
            batch = self._tokenizer.encode_batch(texts, special=policy.mode, threads=threads)
            return batch.tolist()
        except InputError:
            pass
        return self._with_specials(texts, policy, threads)

    def encode_with_unstable(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """The IDs that more text cannot change, and each way in which the rest may be encoded."""
        ids = self.encode(
            text, allowed_special=allowed_special, disallowed_special=disallowed_special
        )
        # Only the segment after the last special token can still change.
        last = self._policy(allowed_special, disallowed_special).cut(text)[0][-1]
        stable, end = self._endings.divide(last)
        before = ids[: len(ids) - self._tokenizer.count(last)]
        return before + stable, self._endings.completions(end)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """The ID of one token, special or not. Anything else is a KeyError."""
        data = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        if not isinstance(data, bytes):
            raise InputTypeError(f"A token is str or bytes, not {type(data).__name__}.")
        id = self._mergeable_ranks.get(data)
        if id is None:
            id = self._special_tokens.get(data.decode(errors="surrogateescape"))
        if id is None:
            raise UnknownKeyError(data)
        return id

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        if type(tokens) is not list:
            if isinstance(tokens, str | dict | Set) or not hasattr(tokens, "__getitem__"):
                raise InputTypeError(f"Expected a list of IDs, not {type(tokens).__name__}.")
            tokens = tokens if isinstance(tokens, np.ndarray) and tokens.ndim else list(tokens)
        try:
            return self._tokenizer.decode_bytes(tokens)
        except InputError as error:
            refuse_overflow(tokens)
            raise UnknownKeyError(str(error)) from None

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        return self.decode_bytes(tokens).decode("utf-8", errors)

    def decode_single_token_bytes(self, token: int) -> bytes:
        return self.decode_bytes([operator.index(token)])

    def decode_tokens_bytes(self, tokens: Iterable[int]) -> list[bytes]:
        return list(map(self.decode_single_token_bytes, tokens))

    def decode_with_offsets(self, tokens: Iterable[int]) -> tuple[str, list[int]]:
        """The text, and for each token the first character that it holds a part of."""
        parts = self.decode_tokens_bytes(tokens)
        data = b"".join(parts)
        # The character of each byte. In UTF-8, every byte but 10xxxxxx starts one. The NUL gives
        # an empty token at the very end a place.
        characters = np.cumsum(np.frombuffer(data + b"\0", np.uint8) >> 6 != 0b10) - 1
        starts = np.cumsum([0, *map(len, parts)])[:-1]
        return data.decode(), characters[starts].tolist()

    def decode_batch(
        self, batch: Iterable[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        _threads(num_threads)
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(
        self, batch: Iterable[Sequence[int]], *, num_threads: int = 8
    ) -> list[bytes]:
        _threads(num_threads)
        return list(map(self.decode_bytes, batch))

    def token_byte_values(self) -> list[bytes]:
        """The bytes of every token that is not special, sorted."""
        return sorted(self._mergeable_ranks)

    @property
    def eot_token(self) -> int:
        return self._special_tokens["<|endoftext|>"]

    @cached_property
    def special_tokens_set(self) -> set[str]:
        return set(self._special_tokens)

    def is_special_token(self, token: int) -> bool:
        return token in self._special_token_values

    @property
    def n_vocab(self) -> int:
        return self.max_token_value + 1

    # Private in tiktoken, but widely used. A named encoding makes the first two on first use.

    @cached_property
    def _pat_str(self) -> str:
        steps = self._tokenizer.spec.pre_tokenizers
        return next(step.pattern.source for step in steps if isinstance(step, Split))

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        tokens = enumerate(self._tokenizer.spec.model.tokens)
        return {unspell(token) or b"": id for id, token in tokens if token is not None}

    def _encode_single_piece(self, text_or_bytes: str | bytes) -> list[int]:
        """The IDs that the merges give, without the split pattern."""
        return self._endings.unsplit.encode(text_or_bytes)

    def _encode_only_native_bpe(self, text: str) -> list[int]:
        return self.encode_ordinary(text)

    def _encode_bytes(self, text: bytes) -> list[int]:
        """From the last word before the first invalid byte on, the bytes are not split."""
        try:
            return self.encode_ordinary(text.decode())
        except UnicodeDecodeError as error:
            stable, end = self._endings.divide(text[: error.start].decode())
            return stable + self._encode_single_piece(end + text[error.start :])

    def __getstate__(self) -> object:
        """The constructor's arguments. `registry` has its own encodings pickled by name."""
        return self._arguments()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = vars(Encoding(**state))

    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments for an equal Encoding."""
        return {
            "name": self.name,
            "pat_str": self._pat_str,
            "mergeable_ranks": self._mergeable_ranks,
            "special_tokens": self._special_tokens,
        }

    @cached_property
    def _endings(self) -> Endings:
        return Endings(self._tokenizer, self._mergeable_ranks)

    def _policy(self, allowed: Allowed, disallowed: Disallowed) -> Policy:
        """The Policy for a call's two options. It is kept, since callers repeat them."""
        if allowed is _NONE and disallowed == "all":
            return self._default
        # With the type in the key, a list is refused even after an equal set has been seen.
        key = (_frozen(allowed), _frozen(disallowed), type(allowed))
        if (policy := self._policies.get(key)) is None:
            if len(self._policies) >= _MOST_POLICIES:
                self._policies.clear()
            policy = self._policies[key] = Policy(self._special_tokens, allowed, key[1])
        return policy

    def _with_specials(
        self, texts: list[str], policy: Policy, threads: int | None
    ) -> list[list[int]]:
        """The IDs of texts of which at least one holds a special token."""
        policy.check(texts)
        encode = self._tokenizer.encode_batch
        if policy.leaves_none_as_text:
            return encode(texts, special="parse", threads=threads).tolist()
        # Some are parsed and some stay text, which no mode of the kernel does. So the texts are
        # cut at the allowed ones here, and the segments between are encoded as ordinary text.
        cuts = list(map(policy.cut, texts))
        segments = [segment for around, _ in cuts for segment in around]
        encoded = iter(encode(segments, threads=threads).tolist())
        rows = []
        for _, between in cuts:
            rows.append(next(encoded))
            for id in between:
                rows[-1] += [id, *next(encoded)]
        return rows


def _frozen(tokens: Allowed | Disallowed) -> Disallowed:
    """An option in a form that can be the key of a dict."""
    return tokens if isinstance(tokens, str) else frozenset(tokens or ())


def _not_text(text: object) -> InputTypeError:
    return InputTypeError(f"A text must be str, not {type(text).__name__}.")


def _checked(given: Iterable[str], policy: Policy) -> list[str]:
    """The texts as a list, once all that the kernel would not notice has been refused."""
    texts = list(given)
    if set(map(type, texts)) != {str}:  # A quick test. Subclasses of str take the loop.
        for text in texts:
            if not isinstance(text, str):
                raise _not_text(text)
    if policy.disallows_other_text:
        policy.check(texts)
    return texts


def _threads(num_threads: int | None) -> int | None:
    """tiktoken's `num_threads` as tokenry's `threads`, where None is one for each core."""
    if num_threads is not None and num_threads < 1:
        raise InputError(f"num_threads must be at least 1, not {num_threads}.")
    return num_threads if num_threads and num_threads < (os.cpu_count() or 1) else None
