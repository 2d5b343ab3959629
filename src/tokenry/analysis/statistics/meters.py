"""A meter gives the tokens of each document in a batch, for a tokenizer or for a hosted model.

A document is a text or a conversation, and has two counts. `text_tokens` are those of its texts
alone, which rates such as bytes per token are taken from. `tokens` are all that the model reads,
which prices and context windows apply to. They also hold:

    for a text            the tokens that the tokenizer inserts, such as BOS
    for a conversation    what the chat template writes, or OpenAI's framing

Anthropic's API gives only the second count, which then stands for both.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenry.analysis.hosted import chat_logs
from tokenry.analysis.hosted.chat_logs import Notes
from tokenry.analysis.hosted.openai import Framing
from tokenry.analysis.statistics.coverage import FallbackFinder, unknown_texts
from tokenry.base.errors import InputError, InputTypeError
from tokenry.base.ragged import Ints, bounds_of
from tokenry.corpus import Batch, Conversation
from tokenry.decoding.loss import LossMeter
from tokenry.engine import Rows, Special, Unit, engine_of
from tokenry.tokenizer import Tokenizer, load

# A tokenizer, or what `load` takes, or the name of a hosted model.
Source = Tokenizer | str | os.PathLike[str]
Sources = Source | Iterable[Source] | Mapping[str, Source]

HOSTED = "anthropic:"


@dataclass(frozen=True, kw_only=True)
class EncodingOptions:
    """How documents are encoded: the keywords of the same names in `stats`."""

    add_special_tokens: bool = True
    special: Special = "text"
    template: str | None = None
    variables: Mapping[str, Any] | None = None
    allow_loss: bool = False
    add_generation_prompt: bool = False
    threads: int | None = None


class Documents:
    """A batch as meters take it. A conversation stands for the texts of its messages.

    Document `i` has `texts[bounds[i]:bounds[i + 1]]`. If `replies` is given, they are counted
    apart. Where it holds None, the model's last message is taken out of the conversation as its
    reply.
    """

    def __init__(self, batch: Batch, replies: Sequence[str | None] | None = None) -> None:
        self.texts: Sequence[str] = batch.texts
        self.conversations: dict[int, Conversation] = {}
        self.replies = None if replies is None else list(replies)
        self.notes: Notes = Counter()  # What the texts do not hold.
        self.unread: Notes = Counter()  # What no meter is given.
        self.bounds = np.arange(len(batch) + 1)  # Of each document's texts.
        if any(batch.conversations):
            held = [[text] for text in batch.texts]
            for index, conversation in enumerate(batch.conversations):
                if conversation:
                    held[index] = self._take(index, conversation)
            self.texts = list(chain.from_iterable(held))
            self.bounds = bounds_of(np.array([len(texts) for texts in held]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def _take(self, index: int, conversation: Conversation) -> list[str]:
        """Check and keep one conversation, and give its texts."""
        conversation = chat_logs.checked(conversation)
        self.unread.update(f"Left out: the request's {name!r}" for name in conversation.unread)
        if self.replies is not None:
            request, reply = chat_logs.split_reply(conversation)
            if self.replies[index] in (None, reply):  # Its column may have made the last message.
                conversation, self.replies[index] = request, reply
        self.conversations[index] = conversation
        return chat_logs.all_texts(conversation, self.notes)

    def sums(self, values: Ints) -> Ints:
        """The sum for each document, from a value for each text."""
        return np.diff(bounds_of(values)[self.bounds]) if self.conversations else values


@dataclass
class Measured:
    """What a meter found in one batch. Each array but `ids` has one count for each document."""

    tokens: Ints  # All that the model reads.
    text_tokens: Ints  # Without special tokens, templates and framing.
    unknown: Ints
    fallback: Ints
    reply_tokens: Ints
    lost_characters: Ints  # Only in detail.
    notes: Notes = field(default_factory=Counter)
    # Only in detail: the IDs of the texts, and what is behind unknown and fallback tokens.
    ids: NDArray[np.uint32] | None = None
    unknown_texts: Counter[str] = field(default_factory=Counter)
    fallback_texts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def empty(cls, count: int) -> "Measured":
        return cls(*np.zeros((6, count), np.int64))


class LocalMeter:
    """The meter of a tokenizer that runs here."""

    def __init__(self, tok: Tokenizer, options: EncodingOptions) -> None:
        self.tok, self._options = tok, options
        self._engine = engine = engine_of(tok)
        engine.report_inputs()
        self._fallback, self._loss = FallbackFinder(engine), engine.companion(LossMeter)
        self._framing = None if options.template else Framing.of(engine)
        self._unk = engine.unknown_id
        self._inserted = sum(engine.inserted) if options.add_special_tokens else 0
        # Texts are encoded bare, and what is put around them is added to their counts.
        self._keywords: dict[str, Any] = {
            "add_special_tokens": False,
            "special": options.special,
            "threads": options.threads,
        }
        self._often_unknown = False  # In the last batch. It changes the speed, never a result.
        self._count([])  # Refuses bad options now, before they could pass for a bad row.

    def measure(self, documents: Documents, *, detail: bool) -> Measured:
        """The counts of a batch. `detail` adds what `stats` needs and a plain count does not."""
        found = Measured.empty(len(documents))
        # Counting is faster than encoding, and is enough unless the IDs must be looked at.
        if detail or self._unk is not None:
            self._encode(documents, found, detail)
        else:
            found.text_tokens = documents.sums(self._count(documents.texts))
        found.tokens = found.text_tokens + self._inserted
        found.notes += documents.unread
        if documents.conversations and self._framing:
            self._frame(documents, found, self._framing)
        else:
            self._render(documents, found)
        if documents.replies:
            found.reply_tokens = self._count([reply or "" for reply in documents.replies])
        return found

    def _count(self, texts: Sequence[str]) -> Ints:
        return self._engine.counts(texts, **self._keywords)

    def _encode(self, documents: Documents, found: Measured, detail: bool) -> None:
        """Fill in the counts that need the IDs themselves."""
        offsets: Unit | None = "char" if detail and self._often_unknown else None
        rows = self._engine.rows(documents.texts, offsets=offsets, **self._keywords)
        bounds = rows.bounds[documents.bounds]
        found.text_tokens = np.diff(bounds)
        if self._unk is not None:
            unknown = np.flatnonzero(rows.ids == self._unk)
            found.unknown = np.diff(unknown.searchsorted(bounds))
            if detail:
                found.unknown_texts = self._unknown(documents.texts, rows, unknown)
        if detail:
            found.fallback, found.fallback_texts = self._fallback.find(rows.ids, bounds)
            loss = self._loss.measure(documents.texts, rows.ids, rows.bounds)
            found.lost_characters, found.ids = documents.sums(loss.lost_characters), rows.ids

    def _unknown(self, texts: Sequence[str], rows: Rows, at: Ints) -> Counter[str]:
        """The texts behind the unknown tokens, which are at the places `at` of `rows.ids`.

        That needs offsets, which slow encoding down. So usually only the texts that have an unknown
        token are encoded again, with offsets. Once those hold over a third of a batch's tokens, the
        next batch is encoded with offsets from the start.
        """
        having = np.flatnonzero(np.diff(at.searchsorted(rows.bounds)))
        self._often_unknown = bool(3 * np.diff(rows.bounds)[having].sum() > len(rows.ids))
        if rows.offsets is None:
            texts = [texts[index] for index in having.tolist()]
            rows = self._engine.rows(texts, offsets="char", **self._keywords)
            at = np.flatnonzero(rows.ids == self._unk)
        return unknown_texts(self._engine, texts, rows, at)

    def _frame(self, documents: Documents, found: Measured, framing: Framing) -> None:
        """Set each conversation's tokens to those of its texts and OpenAI's framing."""
        found.notes += documents.notes
        owners: list[int] = []
        texts: list[str] = []
        for index, conversation in documents.conversations.items():
            costs = list(framing.around(conversation, found.notes))
            fixed = sum(cost for cost in costs if isinstance(cost, int))
            found.tokens[index] = found.text_tokens[index] + fixed
            texts += [cost for cost in costs if isinstance(cost, str)]
            owners += [index] * (len(texts) - len(owners))
        np.add.at(found.tokens, owners, self._count(texts))

    def _render(self, documents: Documents, found: Measured) -> None:
        """Set each conversation's tokens to those of the prompt that the chat template makes."""
        if not documents.conversations:  # Templates are slow to import.
            return
        from tokenry.chat.draft import LossError
        from tokenry.chat.request import Request

        options = self._options
        request = Request(
            engine_of(self.tok),
            options.template,
            variables=options.variables or {},
            special=options.special,
            allow_loss=options.allow_loss,
            add_generation_prompt=options.add_generation_prompt or documents.replies is not None,
        )
        for index, conversation in documents.conversations.items():
            try:
                chat = request.chat(conversation)
            except LossError as error:
                # Attachments have no count in any case, and the notes below say so.
                kinds = chat_logs.ATTACHMENT_NOTES
                if not all(
                    each.message is not None and any(k in each.part for k in kinds)
                    for each in error.lost
                ):
                    raise
                chat = replace(request, allow_loss=True).chat(conversation)
            found.tokens[index] = len(chat)
        for note in chat_logs.ATTACHMENT_NOTES.values():  # A template writes at most a placeholder.
            if count := documents.notes[note]:
                found.notes[note] = count


class HostedMeter:
    """The meter of a model that has no tokenizer here, and is asked over its API."""

    tok = None

    def __init__(self, model: str) -> None:
        from tokenry.analysis.hosted.claude import Claude

        self._claude = Claude(model)

    def measure(self, documents: Documents, *, detail: bool) -> Measured:
        found = Measured.empty(len(documents))
        for index in range(len(documents)):
            document = documents.conversations.get(index)
            found.tokens[index] = self._claude.count(
                document or documents.texts[documents.bounds[index]],
                document.settings if document else None,
                found.notes,
            )
        for index, reply in enumerate(documents.replies or ()):
            found.reply_tokens[index] = self._claude.count(reply or "")
        found.text_tokens = found.tokens
        found.notes += documents.unread
        del found.notes["Left out: the request's 'output_config.format'"]  # That one is sent.
        found.notes["Included: message framing, as Anthropic's API counts it"] = len(documents)
        return found


Meter = LocalMeter | HostedMeter


def is_hosted(source: object) -> bool:
    """Whether a source names a model behind an API, as in "anthropic:MODEL"."""
    return isinstance(source, str) and source.startswith(HOSTED)


def batch_size(meters: Mapping[str, Meter]) -> int:
    """The size of a batch, in characters.

    A hosted model takes one document at a time, so that a refusal wastes no other call.
    """
    return 1 if any(meter.tok is None for meter in meters.values()) else 16 << 20


def tokenizer_of(source: Source) -> Tokenizer:
    return source if isinstance(source, Tokenizer) else load(source)


def named(sources: Sources) -> dict[str, Source]:
    """Each source under a name of its own. A name that repeats gets its position added."""
    if isinstance(sources, Mapping):
        found = {str(name): source for name, source in sources.items()}
    else:
        found = {}
        single = isinstance(sources, str) or not isinstance(sources, Iterable)
        given: Any = [sources] if single else sources
        for number, source in enumerate(given, 1):
            if not isinstance(source, Tokenizer | str | os.PathLike):
                raise InputTypeError(
                    f"A tokenizer is a Tokenizer or its source, not {type(source).__name__}."
                )
            name = engine_of(source).name if isinstance(source, Tokenizer) else os.fsdecode(source)
            found[f"{name} ({number})" if name in found else name] = source
    if not found:
        raise InputError("Name at least one tokenizer.")
    return found


def meters_of(sources: Mapping[str, Source], options: EncodingOptions) -> dict[str, Meter]:
    """A meter for each source, under the same name. This loads the tokenizers."""
    return {
        name: HostedMeter(str(source).removeprefix(HOSTED))
        if is_hosted(source)
        else LocalMeter(tokenizer_of(source), options)
        for name, source in sources.items()
    }
