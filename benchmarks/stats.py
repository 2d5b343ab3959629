"""Time the command `stats` against `count` on one corpus, each in a fresh process.

The two must find the same number of tokens. `stats` should take at most twice as long, in 1 GB.
"""

import argparse
import io
import json
import shutil
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import corpora, harness
from benchmarks.harness import Measurement

COUNT, STATS = "tokenry count", "tokenry stats"


def run(command: str, source: str, corpus: str, by: str | None) -> Measurement:
    import tokenry
    from tokenry.cli import frame

    tokenry.load(source)  # So that neither command pays for the first compilation.
    arguments = [command.split()[1], "-t", source, corpus, "--json"]
    arguments += ["--by", by] if by and command == STATS else []

    def call() -> str:
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            frame.run(arguments)
        return printed.getvalue()

    printed, measured = harness.timed(call)
    [found] = json.loads(printed)["counts" if command == COUNT else "tokenizers"]
    return measured.of(size=Path(corpus).stat().st_size, checksum=found["tokens"])


def _grown(corpus: Path, megabytes: int, folder: str) -> Path:
    """The corpus, repeated if it is shorter than that."""
    if corpus.stat().st_size >= megabytes * 1e6:
        return corpus
    with open(grown := Path(folder, "corpus.jsonl"), "wb") as file:
        while file.tell() < megabytes * 1e6:
            with open(corpus, "rb") as source:
                shutil.copyfileobj(source, file)
    return grown


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    names = ["o200k-json", "mistral-v1", "bert-base-uncased", "t5-small"]
    parser.add_argument("--tokenizers", nargs="+", default=names)
    parser.add_argument("--corpus", default="mixed", help="a corpus's name, or a JSON Lines file")
    parser.add_argument("--megabytes", type=int, default=400, help="repeat the corpus to this size")
    parser.add_argument("--by", help="what stats groups by, such as script")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    rows, agree = [], True
    with TemporaryDirectory() as scratch:
        options.env = {"TOKENRY_CACHE_DIR": scratch}
        corpus = _grown(corpora.path(options.corpus), options.megabytes, scratch)
        for name in options.tokenizers:
            call = [zoo.path(name) if name in zoo.NAMES else name, corpus, options.by]
            count, stats = harness.compete(run, [COUNT, STATS], call, options).values()
            same = count.checksum == stats.checksum != -1
            agree &= same
            ratio = f"**{stats.seconds / count.seconds:.2f}**" if same else "counts differ"
            seconds = [f"{each.seconds:.2f}" for each in (count, stats)]
            rows.append([name, *seconds, ratio, f"{stats.peak_mb:.0f}"])
    header = ["Tokenizer", "count (s)", "stats (s)", "Ratio", "Peak of stats (MB)"]
    print(harness.markdown(header, rows))
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
