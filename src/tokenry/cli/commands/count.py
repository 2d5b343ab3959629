from collections import Counter, defaultdict
from dataclasses import asdict, astuple, dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Json, Specials, Threads, Tokenizers
from tokenry.cli.reporting import encoding_options, sources_of
from tokenry.corpus import Batch

if TYPE_CHECKING:
    from tokenry.analysis.statistics.meters import Measured

SECTION = "Use"
EXAMPLES = [
    "tokenry count -t gpt-4o notes.txt",
    "tokenry count -t cl100k_base -t o200k_base tickets.csv --field body",
    "tokenry count -t HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl --json",
    "tokenry count -t anthropic:claude-sonnet-4-5 requests.jsonl",
]


@dataclass
class Total:
    documents: int = 0
    tokens: int = 0
    unknown: int = 0


def command(
    tokenizers: Tokenizers,
    inputs: Inputs,
    specials: Specials,
    chats: Chats,
    by_file: Annotated[bool, Option("--by-file", help="Give each file's count too.")] = False,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Count the tokens of texts or conversations.

    With one tokenizer it prints the number alone, and with several a table. -t also takes
    anthropic:MODEL, which sends the text to Anthropic's API to be counted.
    """
    from tokenry.analysis.statistics.meters import Documents, Options, batch_size, meters_of

    options = Options(threads=threads, **encoding_options(specials, chats))
    meters = meters_of(sources_of(tokenizers), options)

    def work(batch: Batch) -> dict[str, "Measured"]:
        documents = Documents(batch)
        return {name: meter.measure(documents, detail=False) for name, meter in meters.items()}

    files: dict[str, dict[str, Total]] = {name: defaultdict(Total) for name in meters}
    notes: dict[str, Counter[str]] = {name: Counter() for name in meters}
    with inputs.read(conversations=True) as corpus:
        for batch, results in corpus.each(work, batch_size(meters)):
            chats.warn_if_unused(batch.conversations)
            for name, measured in results.items():
                notes[name] += measured.notes
                _add(files[name], batch, measured)

    hosted = {name for name, meter in meters.items() if meter.tok is None}
    reports = [_report(name, files[name], notes[name], by_file, name in hosted) for name in meters]
    if as_json:
        output.print_json({"skipped": corpus.skipped, "counts": reports})
        return
    if by_file or len(meters) > 1:
        _print_table(reports, by_file)
    else:
        [total] = reports
        print(total["tokens"], flush=True)
        if unknown := total["unknown"]:
            output.warn(
                f"{unknown:,} of these tokens ({unknown / total['tokens']:.1%}) stand for "
                "text that the tokenizer does not know. `tokenry show` marks where."
            )
    _print_notes(reports)


def _add(totals: dict[str, Total], batch: Batch, measured: "Measured") -> None:
    start = 0
    for origin, run in groupby(batch.origins):
        stop = start + len(list(run))
        total = totals[origin.name]
        total.documents += stop - start
        total.tokens += int(measured.tokens[start:stop].sum())
        total.unknown += int(measured.unknown[start:stop].sum())
        start = stop


def _report(
    name: str, totals: dict[str, Total], notes: Counter[str], by_file: bool, hosted: bool
) -> dict[str, Any]:
    unseen = {"unknown": None} if hosted else {}  # An API says nothing of unknown text.
    whole = Total(*map(sum, zip(*map(astuple, totals.values()), strict=True)))
    report = {"tokenizer": name, **asdict(whole), **unseen}
    if by_file:
        report["files"] = [{"file": file, **asdict(t), **unseen} for file, t in totals.items()]
    if notes:
        report["notes"] = [{"note": note, "count": n} for note, n in sorted(notes.items())]
    return report


def _print_table(reports: list[dict[str, Any]], by_file: bool) -> None:
    keys = [*["file"] * by_file, "documents", "tokens", "unknown"]
    rows = [
        [report["tokenizer"], *map(row.get, keys)]
        for report in reports
        for row in [*report.get("files", ()), report | {"file": "total"}]
    ]
    output.print_table(["Tokenizer", *map(str.capitalize, keys)], rows)


def _print_notes(reports: list[dict[str, Any]]) -> None:
    for report in reports:
        if "notes" in report:
            from tokenry.reports.parts import note_lines

            for line in note_lines(report["tokenizer"], report["notes"]):
                output.note(line)
