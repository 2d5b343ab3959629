"""Encode from publishers' own files, against the same model's tokenizer.json and sentencepiece.

Figures are MB of text a second for one first call over the corpus, each the median of fresh
processes on the same cores. A file's IDs must be those of its reference, or its figure is marked
"wrong": sentencepiece for a SentencePiece model, and tokenizers 0.23 for the others.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement, checksum, timed
from tests.support import zoo

FROM_JSON = f"{OURS} from tokenizer.json"
SENTENCEPIECE = "sentencepiece"
_REFERENCE_BATCH = 200  # tokenizers needs gigabytes for a large batch.


class Native(NamedTuple):
    folder: str
    file: str
    json: str | None = None  # The folder of the same model's tokenizer.json.
    sentencepiece: bool = True


NATIVES = {
    "llama3": Native("llama3", "tokenizer.model", "llama3-json", sentencepiece=False),
    "llama3-gguf": Native("gguf", "ggml-vocab-llama-bpe.gguf", "llama3-json", sentencepiece=False),
    "mistral-v1": Native("mistral-v1", "tokenizer.model", "mistral-json"),
    "mistral-v7": Native("mistral-v7", "tokenizer.model"),
    "t5-small": Native("t5-small", "spiece.model"),
    "xlm-roberta-base": Native("xlm-roberta-base", "sentencepiece.bpe.model"),
}


def run(library: str, native: str, json: str | None, corpus: str) -> Measurement:
    texts = corpora.read(corpus)
    if library == SENTENCEPIECE:
        import sentencepiece

        model = sentencepiece.SentencePieceProcessor(native)
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
        model.encode("Hello")
        rows, measured = timed(lambda: model.encode(texts, return_type="numpy", num_threads=cores))
    else:
        import tokenry

        tok = tokenry.load(json if json and library == FROM_JSON else native)
        tok.encode("Hello")
        rows, measured = timed(lambda: [tok.encode_batch(texts, add_special_tokens=False).ids])
    return measured.of(size=corpora.utf8_size(texts), checksum=checksum(rows))


def expect(_: str, json: str, corpus: str) -> Measurement:
    """The checksum of the IDs that tokenizers gives when special-token text stays text."""
    import tokenizers

    tok = tokenizers.Tokenizer.from_file(json)
    tok.encode_special_tokens = True
    texts = corpora.read(corpus)

    def rows() -> Iterator[list[int]]:
        for start in range(0, len(texts), _REFERENCE_BATCH):
            batch = texts[start : start + _REFERENCE_BATCH]
            yield from (row.ids for row in tok.encode_batch_fast(batch, add_special_tokens=False))

    return Measurement(0, checksum=checksum(rows()))


def compare(name: str, corpus: str, options: argparse.Namespace) -> list[str]:
    """One row of the table."""
    native, text = NATIVES[name], corpora.path(corpus)
    json = native.json and zoo.path(native.json) / "tokenizer.json"
    libraries = [OURS, *[FROM_JSON] * bool(json), *[SENTENCEPIECE] * native.sentencepiece]
    arguments = [zoo.path(native.folder) / native.file, json, text]
    results = harness.compete(run, libraries, arguments, options)

    right = {}
    if json:
        answer = harness.measure(expect, "tokenizers", [json, text], options).checksum
        right = {OURS: answer, FROM_JSON: answer}
    if native.sentencepiece:
        right |= dict.fromkeys([OURS, SENTENCEPIECE], results[SENTENCEPIECE].checksum)

    def figure(library: str) -> str:
        wrong = results[library].checksum != right[library]
        return f"{results[library].mb_per_second:,.1f}{' wrong' if wrong else ''}"

    row = [name, text.stem, figure(OURS)]
    for other in (FROM_JSON, SENTENCEPIECE):
        if other in results:
            row += [figure(other), f"**{results[other].seconds / results[OURS].seconds:.2f}**"]
        else:
            row += ["", ""]
    return row


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizers", default=",".join(NATIVES), help=", ".join(NATIVES))
    parser.add_argument(
        "--corpora",
        default=",".join(corpora.NAMES),
        help="prose, code, world, mixed, or JSON Lines files",
    )
    harness.add_options(parser)
    options = parser.parse_args(arguments)
    names = options.tokenizers.split(",")
    if unknown := set(names) - NATIVES.keys():
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    rows = []
    with TemporaryDirectory() as plans:
        options.env = {"TOKENRY_CACHE_DIR": plans}
        options.peers = Path(plans, "absent")  # Both references are in this environment.
        for name in names:
            for corpus in options.corpora.split(","):
                rows.append(compare(name, corpus, options))
                print(*rows[-1], file=sys.stderr)
    header = ["File", "Text", OURS, FROM_JSON, "Ratio", SENTENCEPIECE, "Ratio"]
    print(harness.markdown(header, rows, labels=2), end="")
    return any(cell.endswith("wrong") for row in rows for cell in row)


if __name__ == "__main__":
    sys.exit(main())
