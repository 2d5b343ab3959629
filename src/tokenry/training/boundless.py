"""BoundlessBPE (arXiv 2504.00178), by the two-phase method (arXiv 2604.05192).

The first phase is BPE to the full size, with deletions if wanted. The second replays it, and lets
a pair of whole words go first wherever its count is strictly higher than the next merge's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import unspell
from tokenry.base.progress import progress
from tokenry.engine import Engine
from tokenry.training import bpe
from tokenry.training.design import Design, Result
from tokenry.training.merging import APART, Merging, Sequences, StopReason
from tokenry.training.sample import Sample
from tokenry.training.words import Words

SAMPLE_BYTES = 1_000_000_000
_UNIT = 64  # A pair's weight in the second phase, so that a source's weight need not be whole.
_BATCH_BYTES = 8 << 20


class _Event(NamedTuple):
    """A merge, and the deletions that follow it."""

    pair: tuple[str, str]
    frequency: int
    deleted: tuple[str, ...]


class _FirstPhase(NamedTuple):
    opening: list[str]  # The special tokens and the bytes.
    events: list[_Event]
    whole_words: list[str]  # The words that end up as one token.
    stopped_by: StopReason


def train_boundless(
    design: Design,
    words: Words,
    sample: Sample,
    size: int | None,
    *,
    threads: int | None,
    show: bool,
) -> Result:
    first = _first_phase(design, words, size, show)
    joinable = sorted(filter(_has_letter, first.whole_words))
    joinable = [word for word in joinable if word not in design.opening]
    least = design.options.least * _UNIT
    if first.stopped_by == "vocab_size" and first.events:
        least = min(event.frequency for event in first.events) * _UNIT + 1

    live = dict.fromkeys(first.opening)
    supers = Merging(
        _runs(design, joinable, sample, threads, show),
        joinable,
        min_frequency=least,
        allow=design.allow(),
    )
    merges: list[tuple[str, str]] = []
    deletions: list[tuple[int, str]] = []
    supermerges: list[tuple[str, str]] = []
    needed: set[str] = set()  # By a supermerge, so they keep their IDs even if they are deleted.
    events = iter(first.events)
    event, pair = next(events, None), supers.best()
    with progress("Joining words", unit="tokens", wanted=show) as report:
        while len(live) < (size or s.MAX_ID + 1) and (event or pair):
            # A sample can make a pair seem more frequent than its own words, which must come first.
            is_ready = pair is not None and all(word in live for word in supers.texts(pair))
            if pair and is_ready and (event is None or pair.frequency > event.frequency * _UNIT):
                supermerges.append(supers.texts(pair))
                word = supers.tokens[supers.merge(pair)]
                live[word] = None
                needed.update([*supermerges[-1], word])
                pair = supers.best()
            elif event:
                merges.append(event.pair)
                live["".join(event.pair)] = None
                for token in event.deleted:
                    deletions.append((len(merges) - 1, token))
                    if token not in needed:
                        del live[token]
                event = next(events, None)
            else:
                break
            report(len(live), size)
    model = s.BPE(
        tokens=tuple(live),
        merges=tuple(merges),
        deletions=tuple(deletions),
        supermerges=tuple(supermerges),
    )
    return design.finish(model, "vocab_size" if len(live) == size else first.stopped_by)


def _first_phase(design: Design, words: Words, size: int | None, show: bool) -> _FirstPhase:
    start, opening = bpe.first_symbols(design, words)
    design.check_room(size, len(opening) - len(design.opening))
    threshold, least = design.options.deletions, design.options.least
    merging = Merging(
        start, opening, min_frequency=least, allow=design.allow(), reversible=bool(threshold)
    )
    merger, tokens = merging.merger, merging.tokens
    events, live = [], set(range(len(opening)))
    stopped_by: StopReason = "vocab_size"
    with progress("Merging", unit="tokens", wanted=show) as report:
        while len(live) < (size or s.MAX_ID + 1):
            if (pair := merging.best()) is None:
                stopped_by = merging.why_none(least)
                break
            # A token goes if nearly all its uses are about to be taken up by this merge.
            spent = [
                part
                for part in dict.fromkeys(pair[:2] if threshold else ())
                if part >= len(opening) and pair.frequency / merger.total(part) >= (threshold or 1)
            ]
            live.add(merging.merge(pair))
            for part in spent:
                merger.part(part, [merging.ids[byte] for byte in tokens[part]])
                live.remove(part)
            deleted = tuple(tokens[part] for part in spent)
            events.append(_Event(merging.texts(pair), pair.frequency, deleted))
            report(len(live), size)
    wholes, _ = merger.wholes()
    return _FirstPhase(opening, events, [tokens[id] for id in wholes], stopped_by)


def _has_letter(token: str) -> bool:
    return any(map(str.isalpha, (unspell(token) or b"").decode(errors="ignore")))


def _runs(
    design: Design, joinable: list[str], sample: Sample, threads: int | None, show: bool
) -> Sequences:
    """The sample's runs of two or more joinable words. Each batch of texts is one sequence."""
    other = len(joinable)
    model = s.WordLevel(tokens=(*joinable, "\0"), unk_id=other)
    engine = Engine.from_spec(design.spec.steps_with(model))
    scale, kept = _UNIT * sample.seen / sample.kept, sample.kept
    found, weights, done = [np.zeros(0, np.uint32)], [], 0
    with progress("Finding runs of words", wanted=show) as report:
        for weight, texts in sample.groups():
            for batch in _batches(texts):
                rows = engine.rows(batch, add_special_tokens=False, special="text", threads=threads)
                ids = np.insert(rows.ids, rows.bounds, other)
                pairs = np.maximum(ids[:-1], ids[1:]) < other
                in_run = np.append(pairs, False) | np.append(False, pairs)
                ids[~in_run] = APART
                found.append(ids[1:][in_run[1:] | in_run[:-1]])
                weights.append(round(weight * scale))
                report(done := done + sum(map(len, batch)), kept)
    bounds = np.cumsum(list(map(len, found)), dtype=np.int64)
    return Sequences(np.concatenate(found), bounds, np.array(weights, np.uint64))


def _batches(texts: list[bytes]) -> Iterator[list[bytes]]:
    start = size = 0
    for end, text in enumerate(texts, 1):
        size += len(text)
        if size >= _BATCH_BYTES or end == len(texts):
            yield texts[start:end]
            start, size = end, 0
