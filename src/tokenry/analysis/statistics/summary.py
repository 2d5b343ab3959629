"""Turns a Tally of integers into the report of `stats`, with its rates and costs.

Every division happens here, after all counts are added up, so the report does not depend on how the
corpus was cut. A figure that cannot be known, such as a hosted model's unknown rate or any rate of
an empty corpus, is None and not 0.
"""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tokenry.analysis.statistics import metrics
from tokenry.analysis.statistics.metrics import ratio
from tokenry.analysis.statistics.pricing import (
    PerTokenizer,
    Prices,
    Tariff,
    for_each,
    number,
)
from tokenry.analysis.statistics.survey import (
    GroupTotals,
    Survey,
    Tally,
    TokenizerTotals,
    column_of,
)
from tokenry.base.errors import warn
from tokenry.engine import engine_of
from tokenry.tokenizer import Tokenizer

Json = dict[str, Any]

# The version of the reports' JSON.
VERSION = 1
_SIZES = ("documents", "bytes", "characters", "words")
# How many of the unknown and the fallback texts are listed.
_LISTED = 20
_NO_BITS = (
    "No bits per byte: the loss leaves out characters that the tokenizer changes, drops or does "
    "not know"
)
_NO_REPLIES = (
    "Left out: replies, since no document has one. Name their column with --reply-field, or their "
    "usual length with --reply-tokens"
)


@dataclass(frozen=True)
class ModelFacts:
    """What the user said of one tokenizer's model: its prices, its context window and its loss.

    `alpha` is the order of the Rényi entropy that its use of the vocabulary is judged by.
    """

    tariff: Tariff | None = None
    context: int | None = None
    loss: float | None = None
    alpha: float = 2.5


def facts_of(
    names: list[str],
    prices: Prices,
    context: PerTokenizer,
    losses: Mapping[str, float | None],
    alpha: float = 2.5,
) -> dict[str, ModelFacts]:
    """The facts of each tokenizer by its name, from the options, which are checked here."""
    tariffs, alpha = prices.tariffs(names), number("alpha", alpha, 0, 1000)
    windows = for_each("context", context, names, least=1)
    return {
        name: ModelFacts(tariffs[name], int(window) if window else None, losses.get(name), alpha)
        for name, window in windows.items()
    }


def summarise(survey: Survey, tally: Tally, facts: Mapping[str, ModelFacts], skipped: int) -> Json:
    """The report: the size of the corpus, and an entry for each tokenizer, largest group first."""
    groups = sorted(tally.sizes, key=lambda group: (-tally.sizes[group]["bytes"], group))
    whole: Counter[str] = sum(tally.sizes.values(), Counter())
    if column_of(survey.by):
        _warn_of_look_alikes(groups)
    entries = []
    for name, totals in tally.tokenizers.items():
        tok, model = survey.meters[name].tok, facts[name]
        if model.context is None and tok:
            model = replace(model, context=tok.max_length)
        figures = partial(_figures, model=model, tok=tok, replies=survey.replies)
        total = GroupTotals()
        for part in totals.groups.values():
            total.add(part)
        entry = {"tokenizer": name, **figures(whole, total)}
        notes = totals.notes.copy()
        if model.loss is not None:
            # A model pays nothing to predict text that never reaches it.
            lost = entry["lost_characters"] or entry["unknown"]
            bits = metrics.bits_per_byte(model.loss, entry["bytes_per_token"])
            entry["bits_per_byte"] = None if lost else bits
            notes += Counter({_NO_BITS: lost or 0})  # Adding drops a note whose count is 0.
        if survey.replies and not total.sums["reply_tokens"]:
            notes[_NO_REPLIES] = whole["documents"]
        entries.append(
            entry
            | {
                "context": model.context,
                "length_curve": metrics.length_curve(total.lengths),
                "vocabulary": tok and _vocabulary(tok, totals, model.alpha),
                "unknown_texts": tok and _commonest(totals.unknown_texts),
                "fallback_texts": tok and _commonest(totals.fallback_texts),
                "notes": [{"note": note, "count": count} for note, count in sorted(notes.items())],
                "groups": [
                    {"group": group} | figures(tally.sizes[group], totals.groups[group])
                    for group in (groups if survey.by else ())
                ],
            }
        )
    sizes = {key: whole[key] for key in _SIZES}
    return {"version": VERSION, **sizes, "skipped": skipped, "by": survey.by, "tokenizers": entries}


def _warn_of_look_alikes(groups: list[str]) -> None:
    """Warn once if two groups, such as "en" and "EN", are probably meant as one."""
    first: dict[str, str] = {}
    for group in groups:
        key = unicodedata.normalize("NFKC", group).casefold().rstrip(".")
        if first.setdefault(key, group) != group:
            warn(
                f"{first[key]!a} and {group!a} are counted as two groups. If they are one, spell "
                "them alike."
            )
            return


def _figures(
    sizes: Counter[str], part: GroupTotals, model: ModelFacts, tok: Tokenizer | None, replies: bool
) -> Json:
    """The figures of one group, or of the whole corpus. `tok` is None for a hosted model."""
    sums, text_tokens = part.sums, part.sums["text_tokens"]
    unknown, fallback, lost = (
        sums[key] if tok else None for key in ("unknown", "fallback", "lost_characters")
    )
    over = model.context and sum(n for size, n in part.lengths.items() if size > model.context)
    return {
        **{key: sizes[key] for key in _SIZES},
        "tokens": sums["tokens"],
        "text_tokens": text_tokens,
        "reply_tokens": sums["reply_tokens"] if replies else None,
        "unknown": unknown,
        "unknown_rate": ratio(unknown, text_tokens),
        "fallback": fallback,
        "fallback_rate": ratio(fallback, text_tokens),
        "lost_characters": lost,
        "lost_rate": ratio(lost, sizes["characters"]),
        "bytes_per_token": ratio(sizes["bytes"], text_tokens),
        "characters_per_token": ratio(sizes["characters"], text_tokens),
        "fertility": ratio(text_tokens, sizes["words"]),
        "lengths": metrics.length_summary(part.lengths),
        "over_context": over,
        "over_context_rate": ratio(over, sizes["documents"]),
        "cost": model.tariff and model.tariff.bill(part.lengths, sums["reply_tokens"]),
    }


def _vocabulary(tok: Tokenizer, totals: TokenizerTotals, alpha: float) -> Json:
    """How much of the vocabulary the corpus uses, and how evenly. Special tokens do not count."""
    counts = totals.uses[engine_of(tok).spellings.is_ordinary]
    size, used = len(counts), int(np.count_nonzero(counts))
    return {
        "size": size,
        "used": used,
        "used_rate": ratio(used, size),
        "alpha": alpha,
        "renyi_efficiency": metrics.renyi_efficiency(counts, alpha, size),
        "renyi_efficiency_of_used": metrics.renyi_efficiency(counts, alpha, used),
    }


def _commonest(texts: Counter[str]) -> list[Json]:
    """The commonest texts. Ties go by the text, so that the corpus's order does not matter."""
    best = heapq.nsmallest(_LISTED, texts.items(), key=lambda item: (-item[1], item[0]))
    return [{"text": text, "count": count} for text, count in best]
