from collections import defaultdict
from dataclasses import asdict, astuple, dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray
from typer import Option

from tokenry.cli import output
from tokenry.cli.batches import each_batch, unknown_id
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Inputs, Json, Specials, Threads, Tokenizers
from tokenry.corpus import Batch

if TYPE_CHECKING:
    from tokenry.tokenizer import Tokenizer

SECTION = "Use"
EXAMPLES = [
    "tokenry count -t gpt-4o notes.txt",
    "tokenry count -t cl100k_base -t o200k_base tickets.csv --field body",
    "tokenry count -t HuggingFaceTB/SmolLM2-135M-Instruct chats.jsonl --json",
]

Counts = tuple[NDArray[np.int64], NDArray[np.int64]]  # Each document's tokens, and unknown ones.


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

    With one tokenizer it prints the number alone, and with several a table.
    """
    loaded = tokenizers.all()

    def work(batch: Batch) -> dict[str, Counts]:
        return {name: _count(tok, batch, specials, chats, threads) for name, tok in loaded.items()}

    files: dict[str, dict[str, Total]] = {name: defaultdict(Total) for name in loaded}
    with inputs.read(conversations=True) as corpus:
        for batch, results in each_batch(corpus, work):
            start = 0
            for origin, run in groupby(batch.origins):
                stop = start + len(list(run))
                for name, (tokens, unknown) in results.items():
                    total = files[name][origin.name]
                    total.documents += stop - start
                    total.tokens += int(tokens[start:stop].sum())
                    total.unknown += int(unknown[start:stop].sum())
                start = stop

    if as_json:
        reports = [_report(name, totals, by_file) for name, totals in files.items()]
        output.print_json({"skipped": corpus.skipped, "counts": reports})
    elif by_file or len(loaded) > 1:
        _print_table(files, by_file)
    else:
        [total] = (_sum(totals) for totals in files.values())
        print(total.tokens)
        if total.unknown:
            output.warn(
                f"{total.unknown:,} of these tokens ({total.unknown / total.tokens:.1%}) stand for "
                "text that the tokenizer does not know. `tokenry show` marks where."
            )


def _count(
    tok: "Tokenizer", batch: Batch, specials: Specials, chats: Chats, threads: int | None
) -> Counts:
    if (unk := unknown_id(tok)) is None:
        tokens = tok._engine.counts(batch.texts, threads=threads, **specials.keywords)
        unknown = np.zeros_like(tokens)
    else:
        rows = tok.encode_batch(batch.texts, threads=threads, **specials.keywords)
        tokens = np.diff(rows.bounds)
        unknown = np.diff(np.flatnonzero(rows.ids == unk).searchsorted(rows.bounds))
    for index, ids in chats.ids_in(tok, batch, specials):
        tokens[index], unknown[index] = len(ids), ids.count(unk) if unk is not None else 0
    return tokens, unknown


def _sum(totals: dict[str, Total]) -> Total:
    return Total(*map(sum, zip(*map(astuple, totals.values()), strict=True)))


def _report(name: str, totals: dict[str, Total], by_file: bool) -> dict[str, object]:
    files = [{"file": file, **asdict(total)} for file, total in totals.items()]
    return {"tokenizer": name, **asdict(_sum(totals)), **({"files": files} if by_file else {})}


def _print_table(files: dict[str, dict[str, Total]], by_file: bool) -> None:
    rows: list[list[object]] = []
    for name, totals in files.items():
        if by_file:
            rows += [[name, file, *astuple(total)] for file, total in totals.items()]
        rows.append([name, *["total"] * by_file, *astuple(_sum(totals))])
    output.print_table(["Tokenizer", *["File"] * by_file, "Documents", "Tokens", "Unknown"], rows)
