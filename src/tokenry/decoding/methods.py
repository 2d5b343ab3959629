"""The methods of a Tokenizer that turn IDs into text."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

from tokenry.base.errors import InputError, InputTypeError
from tokenry.decoding.decoder import Decoder
from tokenry.decoding.ids import Ids, flatten

if TYPE_CHECKING:
    from tokenry.decoding.stream import Stream
    from tokenry.engine import Engine


class DecodingMethods:
    _engine: "Engine"

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._engine)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False) -> str:
        """The text of a list, array or tensor of IDs. Invalid UTF-8 becomes U+FFFD.

        >>> import tokenry
        >>> tokenry.load("bytes").decode([72, 105])
        'Hi'
        """
        decoder = self._decoder
        if decoder.is_table_alone:
            ids = ids if type(ids) is list else flatten(ids)
            try:
                return decoder.join(ids, skip_special_tokens, 0, len(ids), b"", b"", decoder.errors)
            except (KeyError, TypeError):
                pass  # The general path names the ID at fault.
        return decoder.text(ids, bool(skip_special_tokens), decoder.errors)

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        r"""Like `decode`, but bytes that are not valid UTF-8 come back as they are.

        >>> import tokenry
        >>> tokenry.load("bytes").decode_bytes([72, 254])
        b'H\xfe'
        """
        return self._decoder.data(ids, bool(skip_special_tokens))

    def decode_batch(self, rows: Iterable[Ids], *, skip_special_tokens: bool = False) -> list[str]:
        """The text of each row of a nested list, a matrix or the result of `encode_batch`.

        >>> import tokenry
        >>> tokenry.load("bytes").decode_batch([[72, 105], [33]])
        ['Hi', '!']
        """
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
                texts.append(self.decode(row, skip_special_tokens=skip_special_tokens))
            except (InputError, InputTypeError) as error:
                raise type(error)(f"Row {len(texts)}: {error}") from None
        return texts

    def token_bytes(self, id: SupportsIndex) -> bytes:
        """The bytes that a token adds in the middle of a text, with the space before a word.

        >>> import tokenry
        >>> tokenry.load("bytes").token_bytes(32)
        b' '
        """
        return self._decoder.token_bytes(int(flatten([id])[0]))

    def stream(
        self,
        prompt_ids: Ids = (),
        stop: str | Iterable[str] | None = (),
        *,
        stop_ids: Ids = (),
        skip_special_tokens: bool = False,
    ) -> "Stream":
        """Start decoding a reply to `prompt_ids`, which ends before any of `stop` or `stop_ids`.

        >>> import tokenry
        >>> stream = tokenry.load("bytes").stream(stop="!")
        >>> [stream.push(id) for id in (195, 169, 33)], stream.stop_reason
        (['', 'é', ''], '!')
        """
        from tokenry.decoding.stream import Stream

        return Stream(self._decoder, prompt_ids, stop, stop_ids, bool(skip_special_tokens))
