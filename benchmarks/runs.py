"""Race on long runs of one kind of character, which drive naive tokenizers to quadratic time.

Figures are seconds for 10 MB. "Growth" is tokenry's time for that over its time for 1 MB.
"""

import argparse
import json
import random
import string
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import harness, race
from benchmarks.harness import OURS
from benchmarks.libraries import LIBRARIES
from benchmarks.report import Cell
from tests.support import zoo

SIZE = 10_000_000
TOKENIZERS = "o200k-json,mistral-json,bert-base-uncased,xlm-roberta-base"


def _random(alphabet: str, size: int) -> str:
    return "".join(random.Random(0).choices(alphabet, k=size // len(alphabet[0].encode())))


RUNS: dict[str, Callable[[int], str]] = {
    "one letter": partial(_random, "a"),
    "random letters": partial(_random, string.ascii_lowercase),
    "spaces": partial(_random, " "),
    "tabs": partial(_random, "\t"),
    "digits": partial(_random, string.digits),
    "Chinese": partial(_random, "".join(map(chr, range(0x4E00, 0x5E00)))),
    "marks": lambda size: "a" + _random("".join(map(chr, range(0x300, 0x340))), size),
}


def _file(kind: str, size: int) -> str:
    def fill(folder: Path) -> None:
        (folder / f"{kind}.jsonl").write_text(json.dumps({"text": RUNS[kind](size)}))

    return str(zoo.cached(f"corpora/{kind} {size}", fill) / f"{kind}.jsonl")


def is_wrong(cell: Cell, library: str) -> bool:
    """Where the reference itself fails, nothing can be called wrong."""
    return cell.right is not None and not cell.is_right(library)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizers", default=TOKENIZERS)
    parser.add_argument("--libraries", default="gigatoken,fastokens,tokenizers-1,tokie")
    harness.add_options(parser)
    parser.set_defaults(runs=1, timeout=30, scaling=False, floor=False)
    options = parser.parse_args()
    options.libraries = options.libraries.split(",")
    alone = argparse.Namespace(**{**vars(options), "libraries": []})
    libraries = [name for name in LIBRARIES if name in (OURS, *options.libraries)]
    rows, right = [], True
    for tokenizer in options.tokenizers.split(","):
        for kind in RUNS:
            cell = race.race("bulk", tokenizer, _file(kind, SIZE), options)
            small = race.race("bulk", tokenizer, _file(kind, SIZE // 10), alone).results[OURS]
            times = [
                f"{cell.results[name].seconds:.2f}" + " wrong" * is_wrong(cell, name)
                if name in cell.results
                else "fails"
                for name in libraries
            ]
            ours, right = cell.results[OURS], right and not is_wrong(cell, OURS)
            growth = f"{ours.seconds / small.seconds:.0f}"
            rows.append([cell.tokenizer, kind, *times, growth, f"{ours.added_mb:.0f}"])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print(harness.markdown(["Tokenizer", "Run", *libraries, "Growth", "Added MB"], rows, labels=2))
    return not right


if __name__ == "__main__":
    sys.exit(main())
