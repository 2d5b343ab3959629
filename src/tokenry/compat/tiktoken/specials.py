"""What `allowed_special` and `disallowed_special` make of the special tokens in a text.

An allowed token gives its ID, a disallowed one is an error, and any other is ordinary text. By
default none is allowed, and all that are not allowed are disallowed.
"""

import re
from collections.abc import Collection, Mapping, Sequence, Set
from functools import lru_cache
from typing import Literal, NoReturn

from tokenry.base.errors import InputError, InputTypeError
from tokenry.engine import Special

Allowed = Literal["all"] | Set[str]
Disallowed = Literal["all"] | Collection[str]


def raise_disallowed_special_token(token: str) -> NoReturn:
    raise InputError(
        f"The text contains the disallowed special token {token!r}. To give its ID, pass "
        f"allowed_special={{{token!r}}}. To keep such tokens as text, pass disallowed_special=()."
    ) from None


@lru_cache(maxsize=64)
def _finder(tokens: frozenset[str]) -> re.Pattern[str]:
    """A regex for any of the tokens, the longest first. Its group makes `split` keep them."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(tokens, key=len, reverse=True)))})")


class Policy:
    """One call's choice among an encoding's special tokens.

    The kernel treats all of them alike. So a call first runs in `mode`, which is "error" unless all
    are allowed or all are text, and only a text that holds one is searched here.
    """

    def __init__(self, ids: Mapping[str, int], allowed: Allowed, disallowed: Disallowed) -> None:
        known = frozenset(ids)
        if allowed != "all" and not isinstance(allowed, Set):
            raise InputTypeError(f'allowed_special must be "all" or a set, not {allowed!r}.')
        self._ids = ids
        self._allowed = known if allowed == "all" else known.intersection(allowed)
        is_rest = disallowed == "all"
        self._disallowed = known - self._allowed if is_rest else frozenset(disallowed or ())
        # A caller may disallow any string, and the kernel finds only special tokens.
        self.disallows_other_text = not self._disallowed <= known
        self.leaves_none_as_text = known <= self._allowed | self._disallowed
        self.mode: Special = "error"
        if not self._disallowed & known and self._allowed in (known, frozenset()):
            self.mode = "parse" if self._allowed else "text"

    def check(self, texts: Sequence[str]) -> None:
        """Raise if a text holds anything that is disallowed."""
        if self._disallowed:
            for match in filter(None, map(_finder(self._disallowed).search, texts)):
                raise_disallowed_special_token(match[0])

    def cut(self, text: str) -> tuple[list[str], list[int]]:
        """The segments around the allowed tokens, and the IDs of those between them."""
        parts = _finder(self._allowed).split(text) if self._allowed else [text]
        return parts[::2], [self._ids[token] for token in parts[1::2]]
