"""The one pass over a corpus, which gathers what every lint of it needs.

The corpus may be a stream and of any size, so only counts and first examples are kept.
"""

from collections import Counter
from contextlib import suppress

import numpy as np

from tokenry.analysis.checking.audit import Audit
from tokenry.analysis.hosted import chat_logs
from tokenry.analysis.tokenized import common_length
from tokenry.analysis.wording import quoted
from tokenry.base.errors import InputError, InputTypeError
from tokenry.chat.request import Request
from tokenry.corpus import BadRow, Batch, Document, Reader
from tokenry.engine import engine_of
from tokenry.saving.difference import Difference, find_difference
from tokenry.tokenizer import Tokenizer

_BATCH_CHARS = 4 << 20
_MAX_UNKNOWN_KINDS = 10_000  # Unknown texts that first appear after so many others go uncounted.


class CorpusScan:
    """What a tokenizer makes of a corpus. `read` fills in the public attributes."""

    def __init__(
        self, tok: Tokenizer, request: Request, max_tokens: int | None, against: Tokenizer | None
    ) -> None:
        self._tok, self._request, self._against = tok, request, against
        self.audit = Audit(tok, request, max_tokens)
        self._engine, self._unk = engine_of(tok), tok.spec.model.unk_id
        self.counts = np.zeros(tok.vocab_size, dtype=np.int64)  # The uses of each ID.
        self.texts = self.conversations = 0  # A conversation counts only if a template rendered it.
        self.unknown: Counter[str] = Counter()  # The texts behind the unknown token.
        self.first_unknown = ""  # The file and line of the first of those.
        self.changed = 0  # How many texts a round trip changes.
        # The first of those: its file and line, the text at the change, and what came back.
        self.first_change: tuple[str, str, str] | None = None
        self.difference: Difference | None = None  # The first text on which `against` disagrees.

    def read(self, corpus: Reader) -> None:
        """Take in every document. A bad one goes to the Reader, which skips it or raises."""
        for batch in corpus.batches(_BATCH_CHARS):
            if not any(batch.conversations):
                with suppress(InputError):  # Taken one by one below, the bad document is named.
                    self._read_texts(batch)
                    self._note_texts(next(iter(batch)), len(batch))
                    continue
            for document in batch:
                try:
                    self._read_one(document)
                except (InputError, InputTypeError) as error:
                    corpus.reject(BadRow(document.origin, document.line, str(error)))
        if not (self.texts or self.conversations):
            raise InputError(
                "The corpus has no documents. Name files that hold text, or leave it out."
            )

    def _read_one(self, document: Document) -> None:
        """Take in a text or a conversation. Without a template, its messages count as texts."""
        if (conversation := document.conversation) is None:
            self._read_texts(Batch.of_texts([document.text], document.origin, [document.line]))
            self._note_texts(document, 1)
            return
        has_template, unlearned = self._request.has_template, self.audit.unlearned.count
        if has_template or conversation.is_completion:
            chats = self.audit.read(conversation, document.where)
        if not has_template:
            texts = chat_logs.all_texts(chat_logs.checked(conversation), Counter())
            self._read_texts(Batch.of_texts(texts, document.origin, [document.line] * len(texts)))
            return
        if self.audit.unlearned.count > unlearned:  # A prompt still has tokens to look at.
            chats = [self._request.chat(conversation)]
        self.conversations += 1
        for chat in chats:
            np.add.at(self.counts, chat._ids, 1)
            if self._unk in chat.ids:
                self._note_unknown(chat.text, document.where)
            self._compare([chat.text])

    def _note_texts(self, first: Document, count: int) -> None:
        self.audit.texts.add(first.where, quoted(first.text), count)

    def _read_texts(self, batch: Batch) -> None:
        """Count the tokens of plain texts, and try the round trip of each."""
        ids, bounds, *_ = self._engine.rows(batch.texts, add_special_tokens=False, special="text")
        self.counts += np.bincount(ids, minlength=len(self.counts))
        self.texts += len(batch)
        if self._unk is not None:
            rows = np.unique(np.searchsorted(bounds, np.flatnonzero(ids == self._unk), "right") - 1)
            for row in rows.tolist():
                self._note_unknown(batch.texts[row], batch.origins[row].at(batch.lines[row]))
        edges = bounds.tolist()
        for row, text in enumerate(batch.texts):
            if (back := self._tok.decode(ids[edges[row] : edges[row + 1]])) != text:
                self.changed += 1
                if self.first_change is None:
                    start = max(common_length(text, back) - 15, 0)  # Show a little that agrees.
                    where = batch.origins[row].at(batch.lines[row])
                    self.first_change = where, text[start : start + 40], back[start : start + 40]
        self._compare(batch.texts)

    def _note_unknown(self, text: str, where: str) -> None:
        """Count what became the unknown token, by encoding the text again with offsets."""
        rows = self._engine.rows([text], add_special_tokens=False, special="text", offsets="char")
        assert rows.offsets is not None
        for start, end in rows.offsets[rows.ids == self._unk].tolist():
            unknown = text[start:end][:40]
            if unknown in self.unknown or len(self.unknown) < _MAX_UNKNOWN_KINDS:
                self.unknown[unknown] += 1
        self.first_unknown = self.first_unknown or where

    def _compare(self, texts: list[str]) -> None:
        if self._against and self.difference is None:
            self.difference = find_difference(self._engine, engine_of(self._against), texts)
