"""The Subject: a tokenizer under check, with what several lints need to know of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tokenry import spec as s
from tokenry.analysis.checking.markers import Layouts
from tokenry.analysis.checking.reading import Reading, read_corpus
from tokenry.analysis.checking.weights import Embeddings
from tokenry.base.alphabet import unspell
from tokenry.base.errors import InputError
from tokenry.corpus import Reader
from tokenry.decoding.decoder import Decoder
from tokenry.engine import Engine, engine_of
from tokenry.formats.hf.side_files import SideFiles
from tokenry.tokenizer import Tokenizer

if TYPE_CHECKING:
    from tokenry.analysis.checking.lints.prompts import Prompt

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@dataclass(frozen=True, eq=False)
class Subject:
    tok: Tokenizer
    template: str | None = None
    corpus: Reader | None = None
    weights: Embeddings | None = None
    prompts: Sequence["Prompt"] = ()
    against: Tokenizer | None = None

    @property
    def spec(self) -> s.Spec:
        return self.tok.spec

    @cached_property
    def side(self) -> SideFiles:
        """Empty for a tokenizer that did not come from a folder."""
        source = engine_of(self.tok).source
        files = source.files if source and source.options.get("folder") else {}
        return SideFiles(files, engine_of(self.tok).name)

    @property
    def folder(self) -> str | None:
        """The local folder that it came from, if any."""
        path = os.path.expanduser(engine_of(self.tok).name)
        return path if engine_of(self.tok).source and os.path.isdir(path) else None

    @cached_property
    def byte_level(self) -> bool:
        steps = (*self.spec.normalizers, *self.spec.pre_tokenizers)
        return any(isinstance(step, s.ByteLevel | s.ByteMap) for step in steps)

    @property
    def byte_fallback(self) -> bool:
        return self.spec.model.byte_fallback

    @cached_property
    def ordinary(self) -> dict[int, str]:
        """The text of each learned token: not added, not one of fallback, and whole UTF-8."""
        tok, model = self.tok, self.spec.model
        apart = {token.id for token in self.spec.added_tokens} | engine_of(tok).special_ids
        apart |= {id for id in (model.unk_id, *self.spec.roles.values()) if id is not None}
        bytewise = set(BYTE_TOKENS if self.byte_fallback else ())
        texts = {}
        for id, token in enumerate(model.tokens):
            if token and id not in apart and id not in model.hidden and token not in bytewise:
                data = unspell(token) if self.byte_level else None
                try:
                    texts[id] = (data or engine_of(tok).companion(Decoder).token_bytes(id)).decode()
                except UnicodeDecodeError:
                    continue
        return texts

    @cached_property
    def unreachable(self) -> list[int]:
        from tokenry.analysis.checking.lints.vocabulary import find_unreachable

        return find_unreachable(self)

    @cached_property
    def inserted(self) -> tuple[list[int], list[int]]:
        """The IDs that the template puts before a single text, and after it."""
        sides: tuple[list[int], list[int]] = ([], [])
        after = False
        for slot in self.spec.template.single:
            if isinstance(slot.content, str):
                after = True
            else:
                sides[after].extend(slot.content)
        return sides

    @cached_property
    def layouts(self) -> Layouts | None:
        """How the chat template lays out conversations, if there is one."""
        names = list(self.spec.chat_templates)
        if self.template is None and not names:
            return None
        return Layouts(self.tok, self.template or ("default" if "default" in names else names[0]))

    @cached_property
    def reading(self) -> Reading:
        """The one pass over the corpus, which may be a stream."""
        assert self.corpus is not None
        return read_corpus(self, self.corpus)

    def plain_ids(self, text: str) -> list[int] | None:
        """The IDs of a text alone, or None if the tokenizer refuses it."""
        try:
            return self.tok.encode(text, add_special_tokens=False)
        except InputError:
            return None

    def variant(self, **changes: object) -> Engine:
        """The tokenizer with other values in some fields of its Spec."""
        return Engine.from_spec(replace(self.spec, **changes))  # type: ignore[arg-type]
