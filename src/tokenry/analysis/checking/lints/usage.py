"""Lints of a tokenizer on the user's own text.

They only word what `corpus_scan.py` gathered, so a lint that needs a new fact adds it there.
"""

from collections.abc import Iterator

from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, quoted, some

_ENOUGH_PER_TOKEN = 100  # Below this many tokens of text for each entry, chance leaves many unseen.


@lint("unknown-in-corpus", "warning", needs="corpus")
def _unknown_in_corpus(subject: Subject) -> Iterator[Found]:
    scan, unknown = subject.scan, subject.spec.model.unk_id
    if unknown is not None and scan.unknown:
        count, total = int(scan.counts[unknown]), int(scan.counts.sum())
        commonest = scan.unknown.most_common(100)
        yield Found(
            f"The unknown token stands for {count:,} of the corpus's {counted(total, 'token')} "
            f"({count / total:.2%}), first in {scan.first_unknown}.",
            some(f"{quoted(text)} ({times:,}×)" for text, times in commonest),
            "Use a tokenizer with bytes to fall back on, or add these characters with tokenry add.",
            {"unknown": count, "tokens": total, "commonest": dict(commonest)},
        )


@lint("lossy-in-corpus", "warning", needs="corpus")
def _lossy_in_corpus(subject: Subject) -> Iterator[Found]:
    scan = subject.scan
    if scan.first_change:
        where, text, back = scan.first_change
        yield Found(
            f"Encoding and decoding changes {scan.changed:,} of the corpus's "
            f"{counted(scan.texts, 'text')}.",
            f"{where}: {text!r} comes back as {back!r}.",
            "Keep the original text beside its IDs, or use a tokenizer that loses nothing.",
            {"changed": scan.changed, "texts": scan.texts, "where": where},
        )


@lint("unseen-tokens", "note", needs="corpus")
def _unseen_tokens(subject: Subject) -> Iterator[Found]:
    counts, unreachable = subject.scan.counts, set(subject.unreachable)
    reachable = [id for id in subject.ordinary if id not in unreachable]
    if ids := [id for id in reachable if not counts[id]]:
        total = int(counts.sum())
        small = total < _ENOUGH_PER_TOKEN * len(reachable)
        # Longer tokens make more telling examples.
        words = [id for id in ids if len(subject.ordinary[id]) > 3] or ids
        yield Found(
            f"The corpus, of {counted(total, 'token')}, lacks {len(ids):,} of the "
            f"{counted(len(reachable), 'ordinary token')} ({len(ids) / len(reachable):.1%})."
            + " In so little text, many are missing by chance."
            * small,
            all_named(subject.tok, words),
            "A model that is trained on this text alone will not learn them. tokenry prune removes "
            "them.",
            {"ids": ids, "tokens": total},
        )
