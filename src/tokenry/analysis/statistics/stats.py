"""`stats`: from a tally to the figures that people ask for."""

import heapq
import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from tokenry.analysis.statistics import meters, metrics
from tokenry.analysis.statistics.metrics import ratio
from tokenry.analysis.statistics.pricing import Each, Prices, Tariff, for_each, number, spelled
from tokenry.analysis.statistics.row_table import RowTable
from tokenry.analysis.statistics.survey import Findings, Share, Survey, Tally, column_of, columns_of
from tokenry.base import files, guard
from tokenry.base.checks import names_in
from tokenry.base.errors import InputError, warn
from tokenry.corpus import CorpusSource, map_parts, reader_of
from tokenry.engine import Special, engine_of
from tokenry.tokenizer import Tokenizer

Json = dict[str, Any]

VERSION = 1
_SIZES = ("documents", "bytes", "characters", "words")
_LISTED = 20
_NO_BITS = (
    "No bits per byte: the loss leaves out characters that the tokenizer changes, drops or does "
    "not know"
)
_NO_REPLIES = (
    "Left out: replies, since no document has one. Name their column with --reply-field, or their "
    "usual length with --reply-tokens"
)


@guard.guarded()
def stats(
    tokenizers: meters.Sources,
    corpus: CorpusSource,
    *,
    by: str | None = None,
    parallel: str | None = None,
    languages: str | Sequence[str] = (),
    context: Each = None,
    loss: Each = None,
    perplexity: Each = None,
    alpha: float = 2.5,
    price: Each = None,
    reply_price: Each = None,
    cached_price: Each = None,
    reply_field: str | None = None,
    reply_tokens: float | None = None,
    cached_share: float | None = None,
    cached_tokens: int | None = None,
    rows: files.StrPath | None = None,
    keep: Sequence[str] = (),
    force: bool = False,
    add_special_tokens: bool = True,
    special: Special = "text",
    template: str | None = None,
    add_generation_prompt: bool = False,
    field: str | None = None,
    lines: bool = False,
    encoding: str = "utf-8",
    threads: int | None = None,
    ray: str | None = None,
) -> Json:
    """Measure one or several tokenizers on a corpus, and give what `tokenry stats --json` prints.

    `by` is a column, "file" or "script". `parallel` names the group that the others translate.
    `languages` names the columns of a table that has each text in several, the original first.
    Prices are for a million tokens; they and `context` take one value for all the tokenizers or
    one for each. `rows` is a CSV file to write each document's counts to, with the columns `keep`.

    >>> stats("bytes", ["Hello world"])["tokenizers"][0]["fertility"]
    5.5
    """
    sources = meters.named(tokenizers)
    if languages := languages_of(languages, by=by, field=field, reply_field=reply_field):
        by, field, parallel = "language", languages[0], parallel or languages[0]
    names, by = list(sources), "file" if by is None and parallel is not None else by
    prices = Prices(
        price=price,
        reply_price=reply_price,
        cached_price=cached_price,
        reply_field=reply_field,
        reply_tokens=reply_tokens,
        cached_share=cached_share,
        cached_tokens=cached_tokens,
    )
    judges = judges_of(names, prices, context, _losses(names, loss, perplexity), alpha)
    keep = names_in("A column to keep", keep)
    if keep and rows is None:
        raise InputError("--keep (keep=) names columns for --rows (rows=). Give that too.")
    if ray and (rows is not None or any(map(meters.is_hosted, sources.values()))):
        raise InputError("--rows (rows=) and hosted models work on one machine. Leave out --ray.")
    columns = columns_of(None if languages else by, reply_field, *keep, *languages)
    documents = reader_of(
        corpus,
        field=field,
        lines=lines,
        encoding=encoding,
        columns=columns,
        conversations=True,
        # Other columns of the row may hold text, and the file of counts has a line for every row.
        keep_empty=bool(languages or reply_field or rows),
    )
    options = meters.Options(
        add_special_tokens=add_special_tokens,
        special=special,
        template=template,
        add_generation_prompt=add_generation_prompt,
        threads=1 if ray else threads,
    )
    survey = Survey(
        meters.meters_of(sources, options), by, prices.replies, reply_field, languages=languages
    )
    with ExitStack() as stack:
        if rows is not None:
            file = stack.enter_context(files.new_file(rows, force=force))
            survey = replace(survey, on_rows=RowTable(file, survey, keep))
        tally = survey.empty()
        for part in map_parts(survey, documents, ray=ray):
            tally.add(part)
        report = summarise(survey, tally, judges, documents.skipped)
        if parallel is not None:
            _add_premiums(report, parallel)
    return report


def languages_of(given: str | Sequence[str], **excluded: str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else names_in("A language", given)
    names = [name.strip() for name in names]
    if names and not (all(names) and 1 < len(names) == len(set(map(str.casefold, names)))):
        raise InputError(
            f"--languages (languages=) takes two or more different columns, as in en,de,hi, not "
            f"{given!r}."
        )
    for option, value in excluded.items():
        if names and value is not None:
            raise InputError(
                f"--languages (languages=) gives the texts and their groups. Leave out "
                f"{spelled(option)}."
            )
    return names


def _losses(names: list[str], loss: Each, perplexity: Each) -> dict[str, float | None]:
    """Each model's own, since a loss for each token says nothing of another tokenizer."""
    if perplexity is None:
        return for_each("loss", loss, names, shared=False)
    if loss is not None:
        raise InputError("Give --loss (loss=) or --perplexity (perplexity=), not both.")
    given = for_each("perplexity", perplexity, names, low=1, shared=False)
    return {name: math.log(value or 1) for name, value in given.items()}


@dataclass(frozen=True)
class Judge:
    """What the user said of one tokenizer's model."""

    tariff: Tariff | None = None
    context: int | None = None
    loss: float | None = None
    alpha: float = 2.5


def judges_of(
    names: list[str],
    prices: Prices,
    context: Each,
    losses: Mapping[str, float | None],
    alpha: float = 2.5,
) -> dict[str, Judge]:
    tariffs, alpha = prices.tariffs(names), number("alpha", alpha, 0, 1000)
    windows = for_each("context", context, names, low=1)
    return {
        name: Judge(tariffs[name], int(window) if window else None, losses.get(name), alpha)
        for name, window in windows.items()
    }


def summarise(survey: Survey, tally: Tally, judges: Mapping[str, Judge], skipped: int) -> Json:
    order = sorted(tally.sizes, key=lambda group: (-tally.sizes[group]["bytes"], group))
    whole: Counter[str] = sum(tally.sizes.values(), Counter())
    if column_of(survey.by):
        _warn_of_look_alikes(order)
    entries = []
    for name, findings in tally.findings.items():
        tok, judge = survey.meters[name].tok, judges[name]
        if judge.context is None and tok:
            judge = replace(judge, context=tok.max_length)
        total = Share()
        for share in findings.groups.values():
            total.add(share)
        entry = {"tokenizer": name, **_figures(whole, total, judge, tok, survey.replies)}
        notes = findings.notes.copy()
        if judge.loss is not None:
            # A model pays nothing to predict text that never reaches it.
            lost = entry["lost_characters"] or entry["unknown"]
            bits = metrics.bits_per_byte(judge.loss, entry["bytes_per_token"])
            entry["bits_per_byte"] = None if lost else bits
            notes += Counter({_NO_BITS: lost or 0})
        if survey.replies and not total.sums["reply_tokens"]:
            notes[_NO_REPLIES] = whole["documents"]
        entries.append(
            entry
            | {
                "context": judge.context,
                "length_curve": metrics.length_curve(total.lengths),
                "vocabulary": tok and _vocabulary(tok, findings, judge.alpha),
                "unknown_texts": tok and commonest(findings.unknown_texts),
                "fallback_texts": tok and commonest(findings.fallback_texts),
                "notes": notes_of(notes),
                "groups": [
                    {"group": group}
                    | _figures(
                        tally.sizes[group], findings.groups[group], judge, tok, survey.replies
                    )
                    for group in (order if survey.by else ())
                ],
            }
        )
    sizes = {key: whole[key] for key in _SIZES}
    return {"version": VERSION, **sizes, "skipped": skipped, "by": survey.by, "tokenizers": entries}


def _warn_of_look_alikes(groups: list[str]) -> None:
    first: dict[str, str] = {}
    for group in groups:
        key = unicodedata.normalize("NFKC", group).casefold().rstrip(".")
        if first.setdefault(key, group) != group:
            message = (
                f"{first[key]!a} and {group!a} are counted as two groups. If they are one, spell "
                "them alike."
            )
            warn(message)
            return


def _figures(
    sizes: Counter[str], share: Share, judge: Judge, tok: Tokenizer | None, replies: bool
) -> Json:
    sums, text_tokens = share.sums, share.sums["text_tokens"]
    unknown, fallback, lost = (
        sums[key] if tok else None for key in ("unknown", "fallback", "lost_characters")
    )
    over = judge.context and sum(n for size, n in share.lengths.items() if size > judge.context)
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
        "lengths": metrics.length_summary(share.lengths),
        "over_context": over,
        "over_context_rate": ratio(over, sizes["documents"]),
        "cost": judge.tariff and judge.tariff.bill(share.lengths, sums["reply_tokens"]),
    }


def _vocabulary(tok: Tokenizer, findings: Findings, alpha: float) -> Json:
    counts = findings.uses[engine_of(tok).spellings.is_ordinary]
    size, used = len(counts), int(np.count_nonzero(counts))
    return {
        "size": size,
        "used": used,
        "used_rate": ratio(used, size),
        "alpha": alpha,
        "renyi_efficiency": metrics.renyi_efficiency(counts, alpha, size),
        "renyi_efficiency_of_used": metrics.renyi_efficiency(counts, alpha, used),
    }


def commonest(texts: Counter[str]) -> list[Json]:
    best = heapq.nsmallest(_LISTED, texts.items(), key=lambda item: (-item[1], item[0]))
    return [{"text": text, "count": count} for text, count in best]


def notes_of(notes: Counter[str]) -> list[Json]:
    return [{"note": note, "count": count} for note, count in sorted(notes.items())]


def _add_premiums(report: Json, wanted: str) -> None:
    groups = {each["group"]: each["documents"] for each in report["tokenizers"][0]["groups"]}
    if not groups:
        raise InputError("There are no documents, so there is no premium to give.")
    base = report["parallel"] = _find_group(wanted, groups)
    for group, documents in groups.items():
        if documents != groups[base]:
            raise InputError(
                f"The text is not parallel: {group!r} has {documents:,} documents, and {base!r} "
                f"has {groups[base]:,}. A premium needs the same content in every group."
            )
    for entry in report["tokenizers"]:
        costs = {each["group"]: each["text_tokens"] for each in entry["groups"]}
        entry["gini"] = metrics.gini(list(costs.values()))
        for each in entry["groups"]:
            each["premium"] = ratio(each["text_tokens"], costs[base])


def _find_group(wanted: str, groups: Iterable[str]) -> str:
    """By its name, in any letter case, or by its file's name with or without the ending."""
    if wanted in (listed := list(groups)):
        return wanted

    def names(group: str) -> set[str]:
        path = PurePath(group.casefold())
        return {str(path), path.name, path.name.partition(".")[0]}

    found = [group for group in listed if str(PurePath(str(wanted).casefold())) in names(group)]
    if len(found) != 1:
        choices = ", ".join(map(repr, (found or listed)[:20]))
        raise InputError(
            f"{wanted!r} names {len(found) or 'none'} of the groups. "
            f"Give --parallel (parallel=) one of: {choices}."
        )
    return found[0]
