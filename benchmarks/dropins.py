"""Encode batches through the drop-ins and through the libraries that they stand in for.

Both sides run the same call, and give lists of Python integers or, for "padded", NumPy arrays.
Figures are MB of text a second, from a tokenizer that has seen none of the text. Every value is
checked against the original's, and the ratio is 0 if one differs.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement

PEER = "original"
_ENCODINGS = ("cl100k_base", "o200k_base")
_PADDED = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "np"}

# For each job: the texts in a call, and the characters in a text.
JOBS = {"documents": (1000, 8000), "sentences": (1000, 150), "padded": (64, 1000)}


def run(library: str, job: str, name: str, corpus: str, characters: int) -> Measurement:
    encode, calls = _load(library, job, name), _calls(job, corpus, characters)
    encode(["Hello", "there"])
    batches, measured = harness.timed(lambda: list(map(encode, calls)))
    fields = [[b] if isinstance(b, list) else [b[key] for key in sorted(b)] for b in batches]
    rows = (
        part for batch in fields for rows in batch for row in rows for part in (row, [len(row)])
    )
    size = sum(map(corpora.utf8_size, calls))
    return measured.of(size=size, checksum=harness.checksum(rows))


def _load(library: str, job: str, name: str) -> Callable[[list[str]], Any]:
    import importlib

    prefix = "tokenry.compat." if library == OURS else ""
    if name in _ENCODINGS:
        encoding = importlib.import_module(f"{prefix}tiktoken").get_encoding(name)
        return partial(encoding.encode_batch, allowed_special="all")
    tokenizer = importlib.import_module(f"{prefix}transformers").AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return partial(tokenizer, **(_PADDED if job == "padded" else {}))


def _calls(job: str, corpus: str, characters: int) -> list[list[str]]:
    """Texts from all over the corpus, about `characters` in all, in batches."""
    count, length = JOBS[job]
    places = [(text, at) for text in corpora.read(corpus) for at in range(0, len(text), length)]
    step = max(sum(min(len(text) - at, length) for text, at in places) // characters, 1)
    texts = [text[at : at + length] for text, at in places[::step]]
    return [texts[start : start + count] for start in range(0, len(texts), count)]


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument(
        "--tokenizers", nargs="+", default=[*_ENCODINGS, "bert-base-uncased", "gpt2"]
    )
    parser.add_argument("--corpus", default="mixed", help="prose, code, world, mixed or a file")
    parser.add_argument("--characters", type=int, default=8_000_000, help="of text for each job")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    rows, ratios = [], []
    with TemporaryDirectory() as scratch:
        ranks = str(zoo.path("tiktoken_cache"))
        options.env = {"TOKENRY_CACHE_DIR": scratch, "TIKTOKEN_CACHE_DIR": ranks}
        options.peers = Path(scratch, "none")  # Both are test dependencies, so they are here.
        for name in options.tokenizers:
            original = "tiktoken" if name in _ENCODINGS else "transformers"
            source = zoo.path(name) if name in zoo.NAMES else name
            for job in options.jobs:
                if (job, original) == ("padded", "tiktoken"):
                    continue
                call = [job, source, corpora.path(options.corpus), options.characters]
                results = harness.compete(run, [OURS, PEER], call, options)
                if PEER not in results:
                    return 1
                ratios.append(harness.ratio(results, results[PEER].checksum) or 0)
                speeds = [f"{result.mb_per_second:.1f}" for result in results.values()]
                rows.append([original, name, job, *speeds, f"**{ratios[-1]:.1f}**"])
    header = ["Library", "Tokenizer", "Job", "Drop-in", "Original", "Ratio"]
    print(harness.markdown(header, rows, labels=3))
    mean = geometric_mean(ratios) if all(ratios) else 0
    print(f"Geometric mean of the ratios: {mean:.1f}. Lowest: {min(ratios):.1f}")
    return 0 if all(ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
