"""The one pass over a corpus, which gathers what every lint of it needs, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokenry.analysis.hosted import chat_logs
from tokenry.analysis.spelling import common_length
from tokenry.base.errors import InputError, InputTypeError
from tokenry.corpus import BadRow, Batch, Document, Reader
from tokenry.engine import engine_of
from tokenry.saving.difference import Difference, find_difference

if TYPE_CHECKING:
    from tokenry.analysis.checking.subject import Subject

_BATCH_CHARS = 4 << 20
_MAX_UNKNOWN_KINDS = 10_000


@dataclass
class Reading:
    counts: NDArray[np.int64]  # Of each ID.
    documents: int = 0
    texts: int = 0  # Those that no chat template laid out.
    unknown: Counter[str] = field(default_factory=Counter)
    first_unknown: str = ""  # Where.
    changed: int = 0  # Texts that a round trip changes.
    first_change: tuple[str, str, str] | None = None  # Where, the text there, and what came back.
    difference: Difference | None = None  # From the tokenizer that it is checked against.


def read_corpus(subject: "Subject", corpus: Reader) -> Reading:
    reading = Reading(np.zeros(subject.tok.vocab_size, dtype=np.int64))
    for batch in corpus.batches(_BATCH_CHARS):
        if not any(batch.conversations):
            try:
                _read_texts(subject, batch, reading)
                continue
            except InputError:
                pass  # Taken one by one, the document at fault is named.
        for document in batch:
            try:
                _read_one(subject, document, reading)
            except (InputError, InputTypeError) as error:
                corpus.reject(BadRow(document.origin, document.line, str(error)))
    if not reading.documents:
        raise InputError("The corpus has no documents. Name files that hold text, or leave it out.")
    return reading


def _read_one(subject: "Subject", document: Document, reading: Reading) -> None:
    if (conversation := document.conversation) is None:
        alone = Batch.of_texts([document.text], document.origin, [document.line])
        _read_texts(subject, alone, reading)
        return
    if subject.layouts is None:
        chat_logs.check(conversation)
        said = [text for m in conversation.messages for text in chat_logs.texts_in(m, Counter())]
        lines = [document.line] * len(said)
        _read_texts(subject, Batch.of_texts(said, document.origin, lines), reading)
        return
    tok = subject.tok
    chat = tok.chat(conversation.messages, tools=conversation.tools, template=subject.template)
    np.add.at(reading.counts, chat.ids, 1)
    reading.documents += 1
    if subject.spec.model.unk_id in chat.ids:
        _note_unknown(subject, chat.text, document.where, reading)
    _compare(subject, [chat.text], reading)


def _read_texts(subject: "Subject", batch: Batch, reading: Reading) -> None:
    tok, unknown = subject.tok, subject.spec.model.unk_id
    ids, bounds, *_ = engine_of(tok).rows(batch.texts, add_special_tokens=False, special="text")
    reading.counts += np.bincount(ids, minlength=tok.vocab_size)
    reading.documents += len(batch)
    reading.texts += len(batch)
    if unknown is not None:
        rows = np.unique(np.searchsorted(bounds, np.flatnonzero(ids == unknown), "right") - 1)
        for row in rows.tolist():
            _note_unknown(
                subject, batch.texts[row], batch.origins[row].at(batch.lines[row]), reading
            )
    edges = bounds.tolist()
    for row, text in enumerate(batch.texts):
        if (back := tok.decode(ids[edges[row] : edges[row + 1]])) != text:
            reading.changed += 1
            if reading.first_change is None:
                start = max(common_length(text, back) - 15, 0)
                where = batch.origins[row].at(batch.lines[row])
                reading.first_change = where, text[start : start + 40], back[start : start + 40]
    _compare(subject, batch.texts, reading)


def _note_unknown(subject: "Subject", text: str, where: str, reading: Reading) -> None:
    engine = engine_of(subject.tok)
    ids, _, spans, _ = engine.rows([text], add_special_tokens=False, special="text", offsets="char")
    assert spans is not None
    for start, end in spans[ids == subject.spec.model.unk_id].tolist():
        piece = text[start:end][:40]
        if piece in reading.unknown or len(reading.unknown) < _MAX_UNKNOWN_KINDS:
            reading.unknown[piece] += 1
    reading.first_unknown = reading.first_unknown or where


def _compare(subject: "Subject", texts: list[str], reading: Reading) -> None:
    if subject.against and reading.difference is None:
        reading.difference = find_difference(
            engine_of(subject.tok), engine_of(subject.against), texts
        )
