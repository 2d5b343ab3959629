"""`tokenry count` prints the totals of `count_corpus`.

With one tokenizer, standard output gets the bare number, for scripts. All else that there is to say
goes to standard error.
"""

from typing import Annotated, Any

from typer import Option

from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Json, Specials, Threads, Tokenizers

SECTION = "Use"
EXAMPLES = [
    "tokenry count -t gpt-4o notes.txt",
    "tokenry count -t cl100k_base -t o200k_base tickets.csv --field body",
    "tokenry count -t HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl --json",
    "tokenry count -t anthropic:claude-sonnet-4-5 requests.jsonl",
]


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
    from tokenry.analysis.statistics.meters import EncodingOptions, meters_of
    from tokenry.analysis.statistics.totals import count_corpus

    options = EncodingOptions(threads=threads, **specials.keywords, **chats.keywords)
    meters = meters_of(tokenizers.with_hosted(), options)
    with inputs.read(conversations=True) as corpus:
        reports = count_corpus(
            meters,
            corpus,
            by_file=by_file,
            on_batch=lambda batch: chats.warn_if_unused(batch.conversations),
        )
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
    for report in reports:
        if "notes" in report:
            from tokenry.reports.parts import note_lines

            for line in note_lines(report["tokenizer"], report["notes"]):
                output.note(line)


def _print_table(reports: list[dict[str, Any]], by_file: bool) -> None:
    """Print each tokenizer's total, after a row for each file if those were asked for."""
    keys = (["file"] if by_file else []) + ["documents", "tokens", "unknown"]
    rows = [
        [report["tokenizer"], *map(row.get, keys)]
        for report in reports
        for row in [*report.get("files", ()), report | {"file": "total"}]
    ]
    output.print_table(["Tokenizer", *map(str.capitalize, keys)], rows)
