"""Numbers added tokens as the tokenizers library does.

That library ignores the ID that a file stores with an added token. A token keeps the ID that its
text has in the vocabulary, and any other gets the next free one. With the vocabulary a=0, b=1:

    stored    {"id": 7, "content": "b"}    {"id": 9, "content": "<x>"}
    given     1                            2
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from tokenry.formats.fields import Fields, show
from tokenry.spec import MAX_ID, AddedToken, Model


def added_token(entry: Fields, id: int, *, special: bool = False) -> AddedToken:
    """The token that an object with `content` and flags describes."""
    special = special or entry.get("special", bool, False)
    return AddedToken(
        id,
        entry.get("content", str),
        special=special,
        normalized=entry.get("normalized", bool, not special),
        single_word=entry.get("single_word", bool, False),
        lstrip=entry.get("lstrip", bool, False),
        rstrip=entry.get("rstrip", bool, False),
    )


class AddedTokens:
    """The added tokens of a model, in the order in which they came."""

    def __init__(
        self, model: Model, tokens: Iterable[AddedToken] = (), ids: Mapping[Any, int] | None = None
    ) -> None:
        """`ids` is the model's ID for each token, if the caller has that already."""
        self._model = model.tokens
        self._ids = ids
        self._added = {token.content: token for token in tokens}
        self._contents = {token.id: token.content for token in self._added.values()}
        self._next = max(self._contents, default=-1) + 1

    @cached_property
    def _entries(self) -> int:
        """The number of tokens in the model. New IDs count on from it, even if it has holes."""
        return len(self._model) - self._model.count(None)

    def tokens(self) -> tuple[AddedToken, ...]:
        return tuple(self._added.values())

    def get(self, content: str) -> AddedToken | None:
        return self._added.get(content)

    def content_of(self, id: int) -> str | None:
        """The token that has this ID, whether added or in the model."""
        return self._contents.get(id, self._model[id] if 0 <= id < len(self._model) else None)

    def id_of(self, content: str) -> int | None:
        """The ID of this token, whether added or in the model."""
        if content in self._added:
            return self._added[content].id
        if self._ids is None:
            self._ids = dict(zip(self._model, range(len(self._model)), strict=True))
        return self._ids.get(content)

    def add(self, token: AddedToken, where: Fields, *, keep_id: bool = False) -> int:
        """Adds or replaces a token and gives its ID: the one that its content has, else the next.

        With `keep_id`, new content takes `token.id` instead of the next ID.
        """
        id = self.id_of(token.content)
        if id is None:
            id = token.id if keep_id else max(self._next, self._entries)
            if id > MAX_ID:
                raise where.error("", f"gives {show(token.content)} an ID above {MAX_ID:,}")
            if (other := self.content_of(id)) is not None:
                raise where.error(
                    "",
                    f"gives {show(token.content)} the ID {id}, which belongs to {show(other)}",
                    "List it in the vocabulary with an ID of its own.",
                )
            self._next = max(self._next, id + 1)
        # A token that was special once stays so.
        earlier = self._added.get(token.content)
        special = token.special or (earlier is not None and earlier.special)
        is_same = (id, special) == (token.id, token.special)
        self._added[token.content] = token if is_same else replace(token, id=id, special=special)
        self._contents[id] = token.content
        return id
