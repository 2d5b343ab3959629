"""The methods of a Tokenizer that prepare a model's input. Each imports its module on first use."""

from collections.abc import Iterable

from tokenry.engine import Engine, Special, Unit
from tokenry.errors import InputTypeError
from tokenry.inputs.batch import Batch
from tokenry.inputs.options import check_choice


class InputMethods:
    _engine: Engine

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        special: Special = "text",
        offsets: bool | Unit = False,
        threads: int | None = None,
    ) -> Batch:
        """Encode many texts into flat arrays, on `threads` threads or else on every core.

        `offsets=True` adds each token's span in characters, and `offsets="byte"` in UTF-8 bytes.
        """
        check_choice("offsets", offsets, (False, True, "char", "byte"))
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise InputTypeError(
                f"encode_batch takes a list of texts, not {type(texts).__name__}. "
                "For one text, call encode."
            )
        rows = self._engine.rows(
            texts if isinstance(texts, list) else list(texts),
            add_special_tokens=add_special_tokens,
            special=special,
            offsets="char" if offsets is True else offsets or None,
            threads=threads,
        )
        return Batch(rows.ids, rows.bounds, rows.offsets)
