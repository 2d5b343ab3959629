"""`tokenry sweep` prints the report of `analysis.sweep`, which trains a tokenizer of each size."""

import re
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from tokenry.cli.options import Inputs, Threads, report_rows
from tokenry.cli.reporting import By, Reporting
from tokenry.cli.values import amount

SECTION = "Judge"
EXAMPLES = [
    "tokenry sweep web.jsonl --sizes 32K,128K,256K --parameters 7B",
    "tokenry sweep web.jsonl --by script --held-out test.jsonl --html sizes.html",
]


def command(
    inputs: Inputs,
    *,
    sizes: Annotated[
        str, Option(metavar="LIST", help="The vocabulary sizes. K is a thousand.")
    ] = "8K,16K,32K,64K,128K,256K",
    by: By = None,
    held_out: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Measure on this, and train on all of the input."),
    ] = None,
    held_out_share: Annotated[
        float, Option(metavar="SHARE", help="Otherwise, hold out this share of the input.")
    ] = 0.05,
    rare_below: Annotated[
        int, Option(metavar="N", help="A token with fewer uses in the training text is rare.")
    ] = 100,
    parameters: Annotated[
        str, Option(metavar="N", help="The model's parameters without embeddings, as in 7B.")
    ] = "1B",
    width: Annotated[
        int | None, Option(metavar="N", help="The model's width, if not the usual for its size.")
    ] = None,
    tied: Annotated[
        bool, Option("--tied", help="The model's input and output share one embedding matrix.")
    ] = False,
    flops: Annotated[
        float | None, Option(metavar="N", help="The training budget, if not the optimal one.")
    ] = None,
    algorithm: Annotated[
        str, Option(metavar="NAME", help="The algorithm, as for `train`.")
    ] = "bpe",
    pattern: Annotated[
        str | None, Option(metavar="REGEX", help="The split pattern, as for `train`.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="Save each tokenizer in FOLDER/SIZE."),
    ] = None,
    threads: Threads = None,
    reporting: Reporting,
) -> None:
    """Find how large a vocabulary should be.

    It trains a tokenizer of each size, measures each on held-out text, and sets that beside what
    the size costs a model.
    """
    from tokenry.analysis import sweep
    from tokenry.analysis.statistics.survey import columns_of
    from tokenry.reports.sweep import report

    # "32,000" would be read as the two sizes 32 and 000.
    if re.search(r"[0-9],000\b", sizes):
        raise BadParameter("a comma parts two sizes, so write 32000 or 32K.", param_hint="--sizes")
    wanted = [amount(size, "--sizes") for size in re.findall(r"[^,;\s]+", sizes)]
    model = amount(parameters, "--parameters")
    reporting.prepare()
    columns = columns_of(by)
    others = inputs.corpus_of(held_out, parts=True, columns=columns) if held_out else None
    corpus = inputs.corpus(parts=True, columns=() if held_out else columns)
    data = sweep(
        corpus,
        wanted,
        by=by,
        held_out=others,
        held_out_share=held_out_share,
        rare_below=rare_below,
        parameters=model,
        width=width,
        tied=tied,
        flops=flops,
        output=output,
        force=reporting.force,
        threads=threads,
        algorithm=algorithm,
        pattern=pattern,
    )
    report_rows(data["skipped"], corpus.empty)
    reporting.finish(data, report)
