"""The public object, and the function that loads one."""

import operator
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokenry import _kernel, formats
from tokenry.base.errors import FormatError, InputTypeError
from tokenry.chat.methods import ChatMethods
from tokenry.decoding.methods import DecodingMethods
from tokenry.engine import MODES, Engine, Special
from tokenry.inputs.methods import InputMethods
from tokenry.inputs.sampling import SamplingMethods
from tokenry.saving.methods import SavingMethods

if TYPE_CHECKING:
    from tokenry.spec import Spec


def _role(name: str) -> property:
    return property(
        lambda self: self._engine.roles.get(name), doc=f"The ID in the role {name!r}, or None."
    )


class Tokenizer(InputMethods, DecodingMethods, ChatMethods, SamplingMethods, SavingMethods):
    """A tokenizer, from `load`, `train` or an edit.

    It never changes and every option is per call, so threads can share one. It pickles, and works
    after a fork.
    """

    def __init__(self, description: "Spec | Engine", /) -> None:
        if not isinstance(description, Engine):
            from tokenry.spec import Spec

            if not isinstance(description, Spec):
                raise InputTypeError("Get a Tokenizer from tokenry.load() or tokenry.train().")
            description = Engine.from_spec(description)
        self._engine = description
        self._encode = description.kernel.encode

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self._engine,)

    def __repr__(self) -> str:
        return f"<Tokenizer {self._engine.name!r}, {self.vocab_size:,} tokens>"

    def encode(
        self, text: str | bytes, *, add_special_tokens: bool = True, special: Special = "text"
    ) -> list[int]:
        """The IDs of `text`.

        `add_special_tokens` inserts what the tokenizer's template does, such as BOS or CLS.
        `special` says what special-token text inside the input is: ordinary `"text"`, a special ID
        (`"parse"`), or an `"error"`.

        >>> tokenry.load("openai-community/gpt2").encode("Hello world")
        [15496, 995]
        """
        try:  # Straight to the kernel, because one more frame would show in a short call.
            return self._encode(text, add_special_tokens, MODES[special])
        except (_kernel.Failure, TypeError, KeyError):
            pass
        return self._engine.encode(text, add_special_tokens=add_special_tokens, special=special)

    def count(
        self, text: str | bytes, *, add_special_tokens: bool = True, special: Special = "text"
    ) -> int:
        """How many IDs `encode` would give.

        >>> tokenry.load("google-bert/bert-base-uncased").count("Hello world")
        4
        """
        if isinstance(text, str | bytes) and len(text) < 2000:
            return len(self.encode(text, add_special_tokens=add_special_tokens, special=special))
        counts = self._engine.counts([text], add_special_tokens=add_special_tokens, special=special)
        return int(counts[0])

    def token_to_id(self, token: str) -> int | None:
        """The ID of a token as the vocabulary spells it, or None if there is no such token.

        >>> tokenry.load("openai-community/gpt2").token_to_id("Ġthe")
        262
        """
        if not isinstance(token, str):
            raise InputTypeError(f"A token is a str, not {type(token).__name__}.")
        return self._engine.token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        """The token of an ID as the vocabulary spells it, or None if the ID has none.

        >>> tokenry.load("openai-community/gpt2").id_to_token(262)
        'Ġthe'
        """
        try:
            return self._engine.id_to_token(operator.index(id))
        except TypeError:
            raise InputTypeError(f"An ID is an integer, not {type(id).__name__}.") from None

    @property
    def vocab_size(self) -> int:
        """The highest ID plus one."""
        return self._engine.vocab_size

    @property
    def spec(self) -> "Spec":
        """The tokenizer's description. It is there to be read, and its fields may change."""
        return self._engine.spec

    @property
    def fingerprint(self) -> str:
        """A stable hash of everything that decides the IDs."""
        return self._engine.fingerprint

    @property
    def max_length(self) -> int | None:
        """The longest input that the model takes, if its files say so."""
        return self._engine.max_length

    @property
    def stop_ids(self) -> tuple[int, ...]:
        """Every ID that ends a generated text."""
        return self._engine.stop_ids

    bos_id = _role("bos")
    eos_id = _role("eos")
    pad_id = _role("pad")
    unk_id = _role("unk")
    cls_id = _role("cls")
    sep_id = _role("sep")
    mask_id = _role("mask")


def load(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    fingerprint: str | None = None,
) -> Tokenizer:
    """Load a file or folder, a named encoding or model, or a repository of the Hugging Face hub.

    `revision` and `token` are the hub's. `pattern` and `special_tokens` complete a rank file that
    is not a known one. With `fingerprint`, any other tokenizer is refused.

    >>> tokenry.load("bytes").encode("hi")
    [104, 105]
    """
    located = formats.locate(
        source, revision=revision, token=token, pattern=pattern, special_tokens=special_tokens
    )
    tokenizer = Tokenizer(Engine.from_source(located))
    if fingerprint is not None and fingerprint != tokenizer.fingerprint:
        raise FormatError(
            f"{located.name} has the fingerprint {tokenizer.fingerprint}, not {fingerprint}, so it "
            "may give other IDs. Load the tokenizer, or the revision, that was recorded."
        )
    return tokenizer
