"""The Subject is the one argument of every lint: the tokenizer, and all that came with it.

What is costly is worked out on first use and kept, so lints share the work, and a lint that is
ignored costs nothing.
"""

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
from tokenry.chat.request import Request
from tokenry.corpus import Reader
from tokenry.engine import Engine, engine_of
from tokenry.formats.hf.side_files import SideFiles
from tokenry.tokenizer import Tokenizer


@dataclass(frozen=True)
class Prompt:
    """One prompt to be checked."""

    name: str  # What findings call it, such as "The prompt".
    tokenized: Tokenized


@dataclass(frozen=True, eq=False)
class Subject:
    """The tokenizer under check, the other arguments of `check`, and facts about them."""

    tok: Tokenizer
    request: Request  # How conversations are rendered.
    max_tokens: int | None  # The most that an example for training may have.
    corpus: Reader | None = None
    weights: Embeddings | None = None
    prompts: Sequence[Prompt] = ()
    against: Tokenizer | None = None  # A second tokenizer, which should agree with the first.

    @property
    def engine(self) -> Engine:
        return engine_of(self.tok)

    @property
    def template(self) -> str | None:
        """The name or the source of the chat template to check."""
        return self.request.template

    @property
    def spec(self) -> s.Spec:
        return self.tok.spec

    @cached_property
    def side_files(self) -> SideFiles:
        """The configuration files of its folder, or none if it did not come from one."""
        source = self.engine.source
        files = source.files if source and source.options.get("folder") else {}
        return SideFiles(files, self.engine.name)

    @property
    def folder(self) -> str | None:
        """The local folder that it came from, if any."""
        path = os.path.expanduser(self.engine.name)
        return path if self.engine.source and os.path.isdir(path) else None

    @cached_property
    def ordinary(self) -> dict[int, str]:
        """The text of each learned token, by ID."""
        return ordinary_tokens(self.engine)

    @cached_property
    def unreachable(self) -> list[int]:
        """The IDs of the learned tokens that their own text does not give."""
        return unreachable_ids(self.engine, self.ordinary)

    @cached_property
    def chat_format(self) -> ChatFormat | None:
        """What the chat template writes, or None if there is no template."""
        names = list(self.spec.chat_templates)
        if self.template is None and not names:
            return None
        return ChatFormat(
            self.tok, self.template or ("default" if "default" in names else names[0])
        )

    @cached_property
    def scan(self) -> CorpusScan:
        """What the corpus holds. It is read only once, since it may be a stream."""
        assert self.corpus is not None
        scan = CorpusScan(self.tok, self.request, self.max_tokens, self.against)
        scan.read(self.corpus)
        return scan

    def plain_ids(self, text: str) -> list[int] | None:
        """The IDs of a text alone, or None if the tokenizer refuses it."""
        return plain_ids(self.engine, text)
