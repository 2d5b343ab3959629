"""Time adding lists of words, and encoding with them before and after saving.

    python -m benchmarks.words [--tokenizers NAMES] [--counts 100,5000,50000]

The words are the corpus's own that take several tokens, commonest first, so they do occur in the
text. Encoding is one first call over the corpus. The edited tokenizer, and its copy that was saved
as tokenizer.json and loaded again, must give the IDs that tokenizers 0.23 gives for that file.
"""

import argparse
import os
import re
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from benchmarks import corpora, harness, natives
from benchmarks.harness import OURS, Measurement, checksum, timed

if TYPE_CHECKING:
    from tokenry import Tokenizer

_ADD, _ORIGINAL, _EDITED, _SAVED = (
    f"{OURS} {job}" for job in ("add", "original", "edited", "saved")
)
_WORD = re.compile(r"(?<![\w-])[^\W\d_]{4,}(?:-[^\W_]+)*(?![\w-])")


def _words(tok: "Tokenizer", corpus: Path, count: int) -> list[str]:
    counts = Counter(word for text in corpora.read(corpus) for word in _WORD.findall(text))
    split = (w for w, _ in counts.most_common() if tok.count(f" {w}", add_special_tokens=False) > 1)
    return list(split)[:count]


def job(library: str, source: str, words: str, saved: str, corpus: str) -> Measurement:
    import tokenry

    tok = tokenry.load(saved if library == _SAVED else source)
    if library in (_ADD, _EDITED):
        listed, original = Path(words).read_text("utf-8").split(), tok
        tok, measured = timed(lambda: tokenry.add_tokens(original, listed).tokenizer)
        if library == _ADD:
            return measured
    texts = corpora.read(corpus)
    tok.encode("Hello")
    ids, measured = timed(lambda: tok.encode_batch(texts, add_special_tokens=False).ids)
    return measured.of(size=corpora.utf8_size(texts), checksum=checksum([ids]))


def _row(source: str, count: int, options: argparse.Namespace, scratch: Path) -> list[str]:
    import tokenry

    tok, corpus = tokenry.load(source), corpora.path(options.corpus)
    words, listed, saved = _words(tok, corpus, count), scratch / "words.txt", scratch / "saved"
    listed.write_text("\n".join(words), "utf-8")
    tokenry.add_tokens(tok, words).tokenizer.save(saved, force=True)
    right = natives.expect("", str(saved / "tokenizer.json"), str(corpus)).checksum
    jobs = [_ADD, _ORIGINAL, _EDITED, _SAVED]
    results = harness.compete(job, jobs, [source, listed, saved, corpus], options)
    original, edited, again = (results[name].mb_per_second for name in jobs[1:])
    mark = "" if results[_EDITED].checksum == results[_SAVED].checksum == right else " wrong"
    return [
        *(Path(source).name, f"{len(words):,}", f"{results[_ADD].seconds:.2f}"),
        *(f"{original:,.0f}", f"{edited:,.0f}", f"**{again / edited:.2f}**{mark}"),
    ]


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tokenizers", help="what load takes, with commas between")
    parser.add_argument("--corpus", default="mixed", help="prose, code, world, mixed, or a file")
    parser.add_argument("--counts", default="100,5000,50000", help="lengths of the list")
    harness.add_options(parser)
    options = parser.parse_args(arguments)
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(zoo.path("tiktoken_cache")))
    sources = options.tokenizers or ",".join(
        str(zoo.path(name)) for name in ("gpt2", "mistral-json")
    )
    with TemporaryDirectory() as scratch:
        options.env = {"TOKENRY_CACHE_DIR": str(Path(scratch, "plans"))}
        rows = [
            _row(source, int(count), options, Path(scratch))
            for source in sources.split(",")
            for count in options.counts.split(",")
        ]
    header = ["Tokenizer", "Words", "Seconds to add", "Before, MB/s", "After", "Saved over unsaved"]
    print(harness.markdown(header, rows), end="")
    return any(row[-1].endswith("wrong") for row in rows)


if __name__ == "__main__":
    sys.exit(main())
