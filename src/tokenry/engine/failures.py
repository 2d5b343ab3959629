"""Puts the kernel's failures into words.

The kernel raises one exception, `Failure(kind, detail, index)`, where `index` says which text of
the call it was. What a user should do about it depends on the work under way, so there is one
function here for each kind of work: building merges, loading, encoding and counting words.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tokenry import _kernel
from tokenry.base.errors import FormatError, InputError

if TYPE_CHECKING:
    from tokenry.spec import Model

_GROWTH = "its normalizers make text over 100 times as long, which is the limit"


def is_invalid_text(failure: _kernel.Failure) -> bool:
    """Whether a text held a lone surrogate or invalid UTF-8, which may be repaired."""
    return bool(failure.args[0] == "bad text")


@contextlib.contextmanager
def of_merges(model: "Model") -> Iterator[None]:
    """Word the kernel's refusal of a merge, of which it gives only the index, while compiling."""
    from tokenry.compile.checks import missing_token
    from tokenry.spec import BPE

    try:
        yield
    except _kernel.Failure as failure:
        kind, index, _ = failure.args
        if kind == "bad merge" and isinstance(model, BPE):
            raise missing_token(model, index) from None
        raise


def of_loading(failure: _kernel.Failure, name: str) -> FormatError:
    """The error for a tokenizer that the kernel cannot take."""
    kind, detail, _ = failure.args
    causes = {"regex": f"a pattern is invalid: {detail}", "growth": _GROWTH}
    return FormatError(f"{name}: {causes.get(kind, f'its {detail} is damaged')}.")


def of_encoding(
    failure: _kernel.Failure, name: str, token_of: Callable[[int], str | None], *, several: bool
) -> InputError:
    """The error for a text that the tokenizer `name` cannot encode, alone or among `several`."""
    kind, detail, index = failure.args
    text = f"Text {index}" if several else "The text"
    match kind:
        case "special":
            return InputError(
                f"{text} contains the special token {token_of(detail)!r}. Keep it as "
                'text with --special text (special="text"), or give its ID with '
                '--special parse (special="parse").'
            )
        case "no unknown":
            return InputError(
                f"{name} has no token for part of the text, and no unknown token to stand "
                "for it. Give its model one."
            )
        case "too long":
            return InputError(
                f"{text} runs for 2 GB with no place to cut it. Split it into documents."
            )
        case "growth":
            return InputError(f"{name}: {_GROWTH}.")
    return InputError(f"The pattern of {name} gave up on this text: {detail}.")


@contextlib.contextmanager
def of_counting(place_of: Callable[[int], str] = lambda _: "The corpus") -> Iterator[None]:
    """Word what the kernel refuses while it counts or merges words.

    `place_of` says where the text with an index came from.
    """
    try:
        yield
    except _kernel.Failure as failure:
        kind, detail, index = failure.args
        causes = {
            "bad text": "it has a lone surrogate, which is not text. Remove it.",
            "regex": f"the pattern gave up on it ({detail}). Use a simpler pattern.",
            "too long": "its distinct words are too long in all. Use less text or a finer pattern.",
        }
        if kind not in causes:
            raise
        raise InputError(f"{place_of(index)}: {causes[kind]}") from None
