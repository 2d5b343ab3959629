"""The report of `stats`: an overview with a column for each tokenizer, charts, and the groups.

It is made from the data of `tokenry.analysis.stats`, in which an "entry" has one tokenizer's
figures. A measure that no entry has, such as the cost where no price was given, is left out.
"""

from collections.abc import Iterator
from typing import Any

from tokenry.analysis.wording import counted
from tokenry.reports import parts as write
from tokenry.reports.parts import (
    Cell,
    Chart,
    Items,
    Json,
    Part,
    Report,
    Section,
    Series,
    Spelling,
    Table,
)

CHARTED_GROUPS = 25

Measure = tuple[str, str, Spelling]  # Its label, its dotted key and its spelling.


def report(data: Json) -> Report:
    entries = data["tokenizers"]
    sizes = [counted(data["documents"], "document"), str(write.size(data["bytes"]))]
    sizes += [counted(data["characters"], "character"), counted(data["words"], "word")]
    notes = [line for e in entries for line in write.note_lines(e["tokenizer"], e["notes"])]
    sections = [
        Section("", [_overview(entries), *_charts(data)]),
        *_groups(data),
        Section("Commonest text with no token of its own", list(_without_token(entries))),
        Section("Notes", notes),
    ]
    return Report("Tokenizer statistics", ", ".join(sizes), sections)


def _get(entry: Any, key: str) -> Any:
    """The value at a dotted key, such as "cost.total", or None if a part of it is missing."""
    for part in key.split("."):
        entry = entry and entry.get(part)
    return entry


def _measures(entries: list[Json]) -> Iterator[Measure]:
    """The rows that the overview may have. An indented label belongs to the row above."""
    money = write.money(_get(entry, "cost.total") for entry in entries)
    yield "Tokens", "tokens", write.whole
    if any(entry["text_tokens"] != entry["tokens"] for entry in entries):
        yield "  of the text alone", "text_tokens", write.whole
    yield "  unknown", "unknown_rate", write.percent
    yield "  byte fallback", "fallback_rate", write.percent
    yield "Text lost", "lost_rate", write.percent
    yield "Tokens of replies", "reply_tokens", write.whole
    yield "Cost", "cost.total", money
    labels = {"input": "input", "cached": "cached input", "reply": "replies"}
    billed = [kind for kind in labels if any(_get(e, f"cost.{kind}_tokens") for e in entries)]
    if billed != ["input"]:  # That alone would repeat the total.
        yield from ((f"  {labels[kind]}", f"cost.{kind}", money) for kind in billed)
    yield "Bytes per token", "bytes_per_token", write.decimal
    yield "Characters per token", "characters_per_token", write.decimal
    yield "Tokens per word", "fertility", write.decimal
    yield "Bits per byte", "bits_per_byte", write.fine
    yield "Gini across groups", "gini", write.fine
    yield "Median length", "lengths.p50", write.whole
    yield "  90th percentile", "lengths.p90", write.whole
    yield "  99th percentile", "lengths.p99", write.whole
    yield "  longest", "lengths.max", write.whole
    yield "Context window", "context", write.whole
    yield "  documents over it", "over_context", write.whole
    yield "  their share", "over_context_rate", write.percent
    yield "Vocabulary", "vocabulary.size", write.whole
    yield "  used", "vocabulary.used_rate", write.percent
    if alpha := [e["vocabulary"]["alpha"] for e in entries if e["vocabulary"]]:
        yield f"Rényi efficiency (α = {alpha[0]:g})", "vocabulary.renyi_efficiency", write.fine


def _overview(entries: list[Json]) -> Table:
    """The table of all tokenizers. The rows on loss stay even where it is not known."""
    rows: list[list[Cell]] = [
        [label, *(spell(_get(entry, key)) for entry in entries)]
        for label, key, spell in _measures(entries)
        if key in ("unknown_rate", "lost_rate")
        or (key == "bits_per_byte" and key in entries[0])
        or any(_get(entry, key) is not None for entry in entries)
    ]
    return Table(["", *(entry["tokenizer"] for entry in entries)], rows)


def _name(entry: Json) -> str:
    return write.with_loss(entry["tokenizer"], entry["lost_rate"])


def _charts(data: Json) -> Iterator[Chart]:
    """The charts of each tokenizer's total, and of the documents' lengths."""
    entries = data["tokenizers"]
    if not data["documents"]:
        return
    if len(entries) > 1:
        bars = [Series(_name(e), [_name(e)], [e["tokens"]]) for e in entries]
        yield Chart("Tokens", "bars", bars, ",d")
    curves = [
        Series(
            _name(entry),
            [point["tokens"] for point in entry["length_curve"]],
            [point["documents"] / data["documents"] for point in entry["length_curve"]],
        )
        for entry in entries
    ]
    marks = {f"{e['context']:,}": e["context"] for e in entries if e["context"]}
    yield Chart("Documents that fit in so many tokens", "steps", curves, ".0%", "Tokens", marks)


def _groups(data: Json) -> Iterator[Section]:
    """A chart of the groups, and then a table of them for each tokenizer."""
    entries, base = data["tokenizers"], data.get("parallel")
    if not entries[0]["groups"]:
        return
    label = write.group_label(data["by"])
    key, title = (
        ("premium", f"Premium over {base}") if base else ("bytes_per_token", "Bytes per token")
    )
    shown = [(_name(entry), entry["groups"][:CHARTED_GROUPS]) for entry in entries]
    series = [
        Series(name, [each["group"] for each in groups], [each[key] for each in groups])
        for name, groups in shown
    ]
    if len(entries[0]["groups"]) > CHARTED_GROUPS:
        title += f", in the {CHARTED_GROUPS} largest groups"
    yield Section("", [Chart(title, "bars", series)])
    for entry in entries:
        groups = entry["groups"]
        columns: list[Measure] = [
            ("Docs", "documents", write.whole),
            ("Tokens", "tokens", write.whole),
            ("Lost", "lost_rate", write.percent),
            ("Unknown", "unknown_rate", write.percent),
            ("Fallback", "fallback_rate", write.percent),
            ("Premium", "premium", write.decimal),
            ("Bytes/token", "bytes_per_token", write.decimal),
            ("Tokens/word", "fertility", write.decimal),
            ("Over", "over_context", write.whole),
            ("Cost", "cost.total", write.money([_get(entry, "cost.total")])),
        ]
        columns = [c for c in columns if any(_get(each, c[1]) is not None for each in groups)]
        if not any(each["unknown"] for each in groups):  # "Lost" then says all, in less room.
            columns = [column for column in columns if column[1] != "unknown_rate"]
        rows = [[g["group"], *(spell(_get(g, k)) for _, k, spell in columns)] for g in groups]
        table = Table([label, *(name for name, _, _ in columns)], rows)
        yield Section(f"{entry['tokenizer']}, by {data['by'].removeprefix('column:')}", [table])


def _without_token(entries: list[Json]) -> Iterator[Part]:
    """For each tokenizer, the commonest text that is unknown or is spelled in bytes."""
    for entry in entries:
        for key, kind in (("unknown_texts", "unknown"), ("fallback_texts", "as bytes")):
            if entry[key]:
                yield Items(f"{entry['tokenizer']}, {kind}", write.listing(entry[key]))
