"""The Subject: a tokenizer under check, with what several lints need to know of it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tokenry import spec as s
from tokenry.analysis.checking.chat_format import ChatFormat
from tokenry.analysis.checking.corpus_scan import CorpusScan
from tokenry.analysis.checking.reachability import ordinary_tokens, plain_ids, unreachable_ids
from tokenry.analysis.checking.weights import Embeddings
from tokenry.analysis.tokenized import Tokenized
from tokenry.corpus import Reader
from tokenry.engine import Engine, engine_of
from tokenry.formats.hf.side_files import SideFiles
from tokenry.tokenizer import Tokenizer

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@dataclass(frozen=True)
class Prompt:
    name: str  # What findings call it, such as "The prompt".
    tokenized: Tokenized


@dataclass(frozen=True, eq=False)
class Subject:
    tok: Tokenizer
    template: str | None = None  # The name or the source of the chat template to check.
    corpus: Reader | None = None
    weights: Embeddings | None = None
    prompts: Sequence[Prompt] = ()
    against: Tokenizer | None = None  # A second tokenizer, which should agree with the first.

    @property
    def engine(self) -> Engine:
        return engine_of(self.tok)

    @property
    def spec(self) -> s.Spec:
        return self.tok.spec

    @cached_property
    def side_files(self) -> SideFiles:
        source = self.engine.source
        files = source.files if source and source.options.get("folder") else {}
        return SideFiles(files, self.engine.name)

    @property
    def folder(self) -> str | None:
        path = os.path.expanduser(self.engine.name)
        return path if self.engine.source and os.path.isdir(path) else None

    @cached_property
    def ordinary(self) -> dict[int, str]:
        return ordinary_tokens(self.engine)

    @cached_property
    def unreachable(self) -> list[int]:
        return unreachable_ids(self.engine, self.ordinary)

    @cached_property
    def chat_format(self) -> ChatFormat | None:
        names = list(self.spec.chat_templates)
        if self.template is None and not names:
            return None
        return ChatFormat(
            self.tok, self.template or ("default" if "default" in names else names[0])
        )

    @cached_property
    def scan(self) -> CorpusScan:
        assert self.corpus is not None
        scan = CorpusScan(self.tok, self.template, self.against)
        scan.read(self.corpus)
        return scan

    def plain_ids(self, text: str) -> list[int] | None:
        return plain_ids(self.engine, text)
