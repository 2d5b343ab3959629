"""The Decoder: IDs to bytes by the plan's table, then bytes to text and the steps on that text.

There are three routes, the quickest first. If the table says all, as for GPT-2, decoding is one
call of the kernel. If the first or last token differs, as "▁to" gives "to" only at the start, those
are worked out here and the kernel joins the rest. Otherwise the tokens go through a `TokenChain`.
"""

import codecs
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise
from operator import index
from typing import TYPE_CHECKING, Any, cast

from tokenry.base.errors import InputError, InputTypeError
from tokenry.compile.decode_steps import (
    ESCAPE,
    SPECIAL,
    UNASSIGNED,
    Bytes,
    Space,
    Step,
    Swap,
    Unmark,
    Unspell,
    form,
)
from tokenry.decoding.ids import Flat, Ids, flatten, unknown_id

if TYPE_CHECKING:
    from tokenry.engine import Engine

# Byte tokens give one U+FFFD for each invalid byte. "replace" gives one for a whole broken
# character, as byte-level tokenizers do.
_EACH_BYTE = "tokenry.replace_each_byte"


def _replace_each_byte(error: UnicodeError) -> tuple[str, int]:
    fault = cast(UnicodeDecodeError, error)
    return "\ufffd" * (fault.end - fault.start), fault.end


codecs.register_error(_EACH_BYTE, _replace_each_byte)


class Decoder:
    """An Engine's decoding. It holds no state of any call, so threads and streams share one."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, table = engine, engine.decode_table
        self._flags, self._join = table.flags.data, table.joiner.join
        self.steps, self.after = table.steps, table.after
        self.tabular, self.denormalizer = table.tabular, table.denormalizer
        spelled = any(isinstance(step, Unspell) for step in self.steps + self.after)
        self.errors = "replace" if spelled else _EACH_BYTE  # The handler of invalid UTF-8.
        # Whether a token may give other bytes than the table's when it is first, or last.
        self.first_differs = any(map(_treats_first_apart, self.steps))
        self.last_differs = any(isinstance(s, Swap) and s.in_last is not None for s in self.steps)
        self.is_table_alone = self.tabular and not (
            self.first_differs or self.last_differs or self.after or self.denormalizer
        )
        self._openings: dict[int, tuple[bytes, bool]] = {}

    @cached_property
    def special_texts(self) -> dict[int, str]:
        """The text of each special token, by its ID."""
        return {t.id: t.content for t in self._engine.added_tokens if t.special and t.content}

    def decode(self, ids: Ids, skip_special: bool) -> str:
        """The text of one row of IDs."""
        if self.is_table_alone:
            ids = ids if type(ids) is list else flatten(ids)
            try:
                return self._join(ids, skip_special, 0, len(ids), b"", b"", self.errors)
            except (KeyError, TypeError):
                pass  # The general path names the ID at fault.
        return self.text(ids, bool(skip_special), self.errors)

    def decode_rows(self, rows: Iterable[Ids], skip_special: bool) -> list[str]:
        """The text of each row. An error says which row it is about."""
        try:
            if isinstance(rows, str | bytes | Mapping):
                raise TypeError
            # A tensor is slow to give its rows one by one, above all from another device.
            matrix: Any = rows
            remaining = iter(matrix.tolist() if getattr(rows, "ndim", 0) == 2 else rows)
        except TypeError:
            raise InputTypeError(
                f"decode_batch takes rows of token IDs, not {type(rows).__name__}."
            ) from None
        texts: list[str] = []
        for row in remaining:
            if type(row) is not list and (isinstance(row, int) or getattr(row, "ndim", 1) == 0):
                raise InputTypeError(
                    f"Row {len(texts)} is a single number. For one row of IDs, use decode."
                )
            try:
                texts.append(self.decode(row, skip_special))
            except (InputError, InputTypeError) as error:
                raise type(error)(f"Row {len(texts)}: {error}") from None
        return texts

    def text(self, ids: Ids, skip_special: bool, errors: str) -> str:
        """The text of the IDs by any route. `errors` names the handler of invalid UTF-8."""
        text: str = self._read(ids, skip_special, errors, errors)
        for step in self.after:
            text = self.finish(step, text, errors)
        if self.denormalizer:
            from tokenry.decoding.denormalizer import Denormalizer

            return Denormalizer(**self.denormalizer).feed(text, final=True)
        return text

    def data(self, ids: Ids, skip_special: bool) -> bytes:
        """The bytes of the IDs, invalid ones included."""
        if self.after or self.denormalizer:
            return self.text(ids, skip_special, ESCAPE).encode("utf-8", ESCAPE)
        return cast(bytes, self._read(ids, skip_special, ESCAPE, None))

    def token_bytes(self, id: int) -> bytes:
        """The bytes that one token adds in the middle of a text."""
        return self._as_text(self.middle([id], False))

    def vocab_bytes(self, skip_special: bool) -> list[bytes]:
        """The `token_bytes` of every ID, with none for one that has no token or is skipped."""
        table = self._engine.decode_table
        blob = table.blob.tobytes()
        rows = [blob[start:end] for start, end in pairwise(table.bounds.tolist())]
        if not self.tabular or self.after:
            rows = list(map(self._as_text, rows))
        empty = (table.flags & (UNASSIGNED | SPECIAL * skip_special)).nonzero()[0].tolist()
        unknown = self._engine.unknown_id
        for id in empty if unknown is None or not skip_special else [*empty, unknown]:
            rows[id] = b""
        return rows

    def is_unknown(self, id: int) -> bool:
        """Whether a model could give the ID though it has no token. None gives a negative one."""
        return id >= len(self._flags) or (id >= 0 and self._flags[id] == UNASSIGNED)

    def _as_text(self, data: bytes) -> bytes:
        """What a row of the table comes to in the middle of a text."""
        if not self.tabular:  # The table then holds the token's own spelling.
            data = form(self.steps, data.decode())
        # Of the steps on fused text, only a literal replacement means anything for one token.
        if swaps := [step for step in self.after if isinstance(step, Swap)]:
            data = form(swaps, data.decode("utf-8", ESCAPE), first=True, last=True)
        return data

    def finish(self, step: Step, text: str, errors: str) -> str:
        """Apply a step to the fused text, which is both the first token and the last."""
        text = step(text, True, True)
        if isinstance(step, Bytes | Unspell):  # These make bytes, which must be read as text again.
            return text.encode("utf-8", ESCAPE).decode("utf-8", errors)
        return text

    def middle(self, ids: Flat, skip_special: bool) -> bytes:
        """The table's bytes for the IDs."""
        try:
            return self._join(ids, skip_special, 0, len(ids), b"", b"")
        except KeyError as error:
            raise self._unknown(error) from None

    def tokens(self, ids: Flat, skip_special: bool) -> list[str]:
        """The spellings of the IDs that are not skipped."""
        return [self._token(id) for id in map(index, ids) if not self.is_skipped(id, skip_special)]

    def edge_form(self, id: int, *, first: bool, last: bool) -> bytes:
        """A token's bytes when it is the first, the last or both."""
        return form(self.steps, self._token(id), first=first, last=last)

    def opening(self, id: int) -> tuple[bytes, bool]:
        """A token's bytes when it comes first, and whether the next one then counts as first."""
        found = self._openings.get(id)
        if found is None:
            step = self.steps[0]
            stays = isinstance(step, Unmark) and step.stays_first(self._token(id))
            found = self._openings[id] = self.edge_form(id, first=True, last=False), stays
        return found

    def is_skipped(self, id: int, skip_special: bool) -> bool:
        """Whether the ID is left out. An unknown one is not, so that it is refused later."""
        return skip_special and 0 <= id < len(self._flags) and self._flags[id] == SPECIAL

    def _read(self, ids: Ids, skip_special: bool, errors: str, as_text: str | None) -> Any:
        """Bytes, or text if `as_text` names a handler of errors."""
        try:
            if type(ids) is list:
                try:
                    return self._joined(ids, skip_special, errors, as_text)
                except TypeError:
                    pass  # `flatten` converts the item, or names it.
            return self._joined(flatten(ids), skip_special, errors, as_text)
        except KeyError as error:
            raise self._unknown(error) from None

    def _joined(self, ids: Flat, skip: bool, errors: str, as_text: str | None) -> Any:
        """What `_read` returns, for IDs in a form that the kernel takes."""
        if not self.tabular:
            from tokenry.decoding.token_chain import TokenChain

            data = TokenChain(self.steps, errors).feed(self.tokens(ids, skip), final=True)
            return data.decode("utf-8", as_text) if as_text else data
        # The table serves `ids[start:stop]`. `head` and `tail` are the bytes on either side.
        start, stop, head, tail = 0, len(ids), b"", b""
        first = self.first_differs
        while first and start < stop:  # A token leaves the next one first only if it gives nothing.
            id = index(ids[start])
            start += 1
            if not (skip and self.is_skipped(id, skip)):
                head, first = self._openings.get(id) or self.opening(id)
        if self.last_differs:
            while start < stop and self.is_skipped(index(ids[stop - 1]), skip):
                stop -= 1
            if start < stop:
                stop -= 1
                tail = self.edge_form(index(ids[stop]), first=False, last=True)
            elif self.first_differs and not first:  # The first token is the last too.
                head = self.edge_form(index(ids[start - 1]), first=True, last=True)
        return self._join(ids, skip, start, stop, head, tail, as_text)

    def _token(self, id: int) -> str:
        self.middle([id], False)  # Refuses an unknown ID.
        return self._engine.id_to_token(id) or ""

    def _unknown(self, error: KeyError) -> Exception:
        return unknown_id(error.args[0], self._engine.name, len(self._flags))


def _treats_first_apart(step: Step) -> bool:
    """Whether the step may give something else for a token that comes first."""
    return isinstance(step, Space | Unmark) or (
        isinstance(step, Swap) and step.in_first is not None
    )
