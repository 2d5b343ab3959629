"""`tokenry stats` prints the report of `analysis.stats`.

The command opens the corpus itself, to show progress and name bad rows, so it must ask for every
column that the options will need.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Ray, Specials, Threads, Tokenizers
from tokenry.cli.reporting import Billing, By, Context, Reporting

SECTION = "Judge"
EXAMPLES = [
    "tokenry stats -t gpt-4o tickets.csv --field body --by language --price 2.50",
    "tokenry stats -t o200k_base -t google-t5/t5-small web.jsonl --by script --html report.html",
    "tokenry stats -t cl100k_base --lines en.txt de.txt hi.txt --parallel en",
    "tokenry stats -t gpt-4o translations.xlsx --languages en,de,hi",
    "tokenry stats -t gpt-4o -t anthropic:claude-sonnet-4-5 requests.jsonl --rows counts.csv",
]


def command(
    tokenizers: Tokenizers,
    inputs: Inputs,
    specials: Specials,
    chats: Chats,
    *,
    by: By = None,
    parallel: Annotated[
        str | None,
        Option(metavar="GROUP", help="The other groups translate this one; give their premiums."),
    ] = None,
    languages: Annotated[
        str | None,
        Option(metavar="COLUMNS", help="Parallel text with a column for each, as in en,de,hi."),
    ] = None,
    context: Context = None,
    billing: Billing,
    loss: Annotated[
        list[float] | None,
        Option(metavar="NATS", help="Each model's mean loss on this text, for its bits per byte."),
    ] = None,
    perplexity: Annotated[
        list[float] | None, Option(metavar="N", help="The same, as each model's perplexity.")
    ] = None,
    alpha: Annotated[
        float, Option("--alpha", metavar="ORDER", help="The order of the Rényi efficiency.")
    ] = 2.5,
    rows: Annotated[
        Path | None, Option(metavar="FILE", help="Save each document's counts as CSV.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column into --rows.")
    ] = None,
    threads: Threads = None,
    ray: Ray = None,
    reporting: Reporting,
) -> None:
    """Measure tokenizers on your text: tokens, cost, lengths and coverage.

    -t also takes anthropic:MODEL, which sends the text to Anthropic's API to be counted.
    """
    from tokenry.analysis import stats
    from tokenry.analysis.statistics.stats import languages_of
    from tokenry.analysis.statistics.survey import columns_of
    from tokenry.reports.stats import report

    reporting.prepare(rows)
    sources = tokenizers.with_hosted()
    names = languages_of(() if languages is None else languages, by=by, field=inputs.field)
    inputs = replace(inputs, field=names[0]) if names else inputs
    columns = columns_of(by, billing.reply_field, *keep or (), *names)
    # A row with no text still counts if it has translations or a reply, or is listed in --rows.
    keep_empty = bool(names or billing.reply_field or rows)
    with inputs.read(conversations=True, columns=columns, keep_empty=keep_empty) as corpus:
        data = stats(
            sources,
            corpus,
            by=by,
            parallel=parallel,
            languages=names,
            context=context,
            loss=loss,
            perplexity=perplexity,
            alpha=alpha,
            rows=rows,
            keep=keep or (),
            force=reporting.force,
            threads=threads,
            ray=ray,
            **asdict(billing),
            **specials.keywords,
            **chats.keywords,
        )
    reporting.finish(data, report)
