"""Lints of a data set of conversations, which say before any training what it would come to.

They only word what `audit.py` gathered. A corpus in which no conversation has a reply, such as a
log of prompts, is not meant for training and draws none of them.
"""

from collections.abc import Iterator
from typing import Any

from tokenry.analysis.checking.audit import Audit, Tally
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import counted


def _found(audit: Audit, tally: Tally, outcome: str, remedy: str, **more: Any) -> Iterator[Found]:
    """The finding for one outcome, if any conversation had it."""
    if tally.count and audit.unlearned.count < audit.conversations:
        yield Found(
            f"{tally.count:,} of {counted(audit.conversations, 'conversation')} {outcome}",
            f"{tally.where}: {tally.example}",
            remedy,
            {"count": tally.count, "conversations": audit.conversations, "where": tally.where}
            | more,
        )


@lint("conversations-refused", "error", needs="corpus")
def _refused(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    for cause, tally in sorted(audit.refused.items(), key=lambda pair: -pair[1].count):
        yield from _found(
            audit,
            tally,
            f"would be refused for {'this cause' if cause else 'yet other causes'}.",
            "Mend them, or leave them out with tokenry pack --on-error skip. If the template loses "
            "something that you can do without, give --allow-loss.",
        )
    if (texts := audit.texts).count and audit.learned.count:
        yield Found(
            f"{counted(texts.count, 'row')} of plain text would be refused among conversations.",
            f"{texts.where}: {texts.example}",
            "Move them to another file, or leave them out with tokenry pack --on-error skip.",
            {"count": texts.count, "where": texts.where},
        )


@lint("examples-too-long", "error", needs="corpus")
def _too_long(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    yield from _found(
        audit,
        audit.too_long,
        f"would give an example of more than {audit.max_tokens or 0:,} tokens. The longest has "
        f"{audit.longest:,}.",
        "Pack with a greater --row-length, or with --drop-old-turns.",
        max_tokens=audit.max_tokens,
        longest=audit.longest,
    )


@lint("nothing-to-learn", "error", needs="corpus")
def _nothing_to_learn(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    remedy = "Leave them out with tokenry pack --on-error skip."
    yield from _found(audit, audit.unlearned, "would teach nothing.", remedy)


@lint("conversations-learned", "note", needs="corpus")
def _learned(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    yield from _found(
        audit,
        audit.learned,
        f"would be learned, as {counted(audit.examples, 'example')} of "
        f"{counted(audit.tokens, 'token')}. Replies are {audit.learned_tokens:,} of those "
        f"({audit.learned_tokens / max(audit.tokens, 1):.0%}).",
        "If that is what the model should write, pack them with tokenry pack --layout chat.",
        examples=audit.examples,
        tokens=audit.tokens,
        learned_tokens=audit.learned_tokens,
        longest=audit.longest,
    )


@lint("conversations-split", "note", needs="corpus")
def _split(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    yield from _found(
        audit,
        audit.split,
        "would be split, since a later prompt does not begin with an earlier one and its reply.",
        "Nothing is lost, but earlier turns are read again. --learn last keeps only the last one.",
    )


@lint("history-omitted", "note", needs="corpus")
def _omitted(subject: Subject) -> Iterator[Found]:
    audit = subject.scan.audit
    yield from _found(
        audit,
        audit.omitting,
        "would have a prompt that lacks something, as it would when the model is served.",
        "None is needed where an earlier reply is cut, since that is learned whole by itself.",
    )
