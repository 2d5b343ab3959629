"""The Tokenizer's `save` method. What it needs is imported on use."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from tokenry.base.errors import warn

if TYPE_CHECKING:
    from tokenry.engine import Engine

Format = Literal["hf", "tiktoken", "sentencepiece", "tokenry"]


class SavingMethods:
    _engine: Engine

    def save(
        self,
        path: str | os.PathLike[str],
        format: Format | None = None,
        *,
        corpus: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
        field: str | None = None,
        lines: bool = False,
        allow_loss: bool = False,
        force: bool = False,
    ) -> None:
        """Write this tokenizer as a folder ("hf") or as one file (the other formats).

        Without `format`, the endings .tiktoken, .model and .tokenry choose it, and any other name
        is an "hf" folder.

        The result is first read back and compared with this tokenizer, on probes made from the
        vocabulary and the pattern, and on `corpus` if given. If any ID differs, nothing is written
        and a ConversionError shows the shortest such text; `allow_loss` makes that a warning.
        Existing files are replaced only with `force`.
        """
        from tokenry.corpus import Corpus
        from tokenry.saving.conversion import convert

        documents = (
            () if corpus is None else Corpus.of(corpus, field=field, lines=lines, parts=True)
        )
        conversion = convert(
            self._engine,
            path,
            format,
            documents=(document.text for document in documents),
            allow_loss=allow_loss,
            force=force,
        )
        for message in conversion.warnings:
            warn(message)
