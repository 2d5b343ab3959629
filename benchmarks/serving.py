"""Time requests to vLLM's render server, with tokenry's plug-in and without.

    make .vllm/.installed && .vllm/bin/python -m benchmarks.serving

Figures are the median milliseconds of a request over loopback, with its JSON both ways. No request
repeats another's text. The two servers run in turn, and nothing is generated. The last column
counts the requests for which the two gave other IDs.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import tokenry
from benchmarks import corpora, harness
from tests.vllm.server import MODEL, serving

# Both go to /tokenize, which renders as a completion does, and is not held to the model's length.
JOBS = ("text", "chat")
_MODES: tuple[list[str], ...] = (["--tokenizer-mode", "tokenry"], [])

Results = dict[tuple[str, int], list[tuple[float, int]]]


def _texts(corpus: str, sizes: list[int], count: int) -> dict[tuple[str, int], list[str]]:
    """For each job and size, `count` texts of that many tokens. No two overlap."""
    tok, documents = tokenry.load(MODEL), corpora.read(corpora.path(corpus))
    ids, start, texts = tok.encode_batch(documents).ids, 0, {}
    if len(ids) < len(JOBS) * sum(sizes) * count:
        raise SystemExit(f"{corpus} has only {len(ids):,} tokens. Ask for fewer requests.")
    for job in JOBS:
        for size in sizes:
            starts = range(start, start := start + size * count, size)
            texts[job, size] = [tok.decode(ids[at : at + size]) for at in starts]
    return texts


def _body(job: str, text: str) -> dict[str, Any]:
    if job == "text":
        return {"prompt": text}
    return {"messages": [{"role": "user", "content": text}]}


def _measure(mode: list[str], texts: dict[tuple[str, int], list[str]]) -> Results:
    """The seconds and the checksum of each request. The first of each kind only warms up."""
    results: Results = {}
    with serving(*mode) as post:
        for (job, size), group in texts.items():
            timings = []
            for text in group:
                start = time.perf_counter()
                status, reply = post("/tokenize", _body(job, text))
                seconds = time.perf_counter() - start
                if status != 200:
                    raise SystemExit(f"vLLM answered {status}: {reply}")
                timings.append((seconds, harness.checksum([reply["tokens"]])))
            results[job, size] = timings[1:]
    return results


def _rows(ours: Results, stock: Results) -> Iterator[list[str]]:
    for job, size in ours:
        mine, theirs = ours[job, size], stock[job, size]
        fast, slow = (1000 * median(seconds for seconds, _ in each) for each in (mine, theirs))
        differ = sum(a[1] != b[1] for a, b in zip(mine, theirs, strict=True))
        figures = [f"{fast:.1f}", f"{slow:.1f}", f"**{slow / fast:.1f}**"]
        yield [job, f"{size:,}", *figures, f"{differ} of {len(mine)}"]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", default="prose")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--requests", type=int, default=5)
    options = parser.parse_args(arguments)
    texts = _texts(options.corpus, options.tokens, options.requests + 1)
    rows = _rows(*(_measure(mode, texts) for mode in _MODES))
    header = ["Request", "Tokens", "tokenry", "Stock vLLM", "Ratio", "Other IDs"]
    print(harness.markdown(header, rows))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
