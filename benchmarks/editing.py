"""Time edits against training, and edited tokenizers against their original.

An edit's time is given as a multiple of training a 32,000-token BPE on the same corpus. Encoding is
one first call over the corpus. An edited tokenizer's IDs must be those that tokenizers 0.23 gives
for its saved files, or its figure is marked "wrong". Only tokenry encodes without residues, so
those IDs are held against its own with every shortcut off.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from benchmarks import corpora, harness, natives
from benchmarks.harness import OURS, Measurement, checksum, timed

if TYPE_CHECKING:
    from tokenry import Edit, Tokenizer

EDITS = ("extend", "prune", "residues", "add words", "add marked words")
_WORDS = ["statin", "Málaga", "kubelet", "pharmacokinetics", "Zustandsautomat"]
_MARKED_WORDS = ["COVID-19", "C++20", "São Paulo"]


def _edit(name: str, tok: "Tokenizer", corpus: Path, size: int) -> "Edit":
    import tokenry

    match name:
        case "extend":
            return tokenry.extend(tok, corpus, new_tokens=size // 8)
        case "prune":
            return tokenry.prune(tok, corpus, vocab_size=size)
        case "residues":
            return tokenry.prune(tok, corpus, method="residues")
    return tokenry.add_tokens(tok, _WORDS if name == "add words" else _MARKED_WORDS)


def _label(job: str) -> str:
    return f"{OURS} {job}"


def make(library: str, source: str, corpus: str, size: int) -> Measurement:
    """An edit's time includes reading the corpus, parsing the original and compiling the result."""
    import tokenry

    if library == _label("train"):
        return timed(lambda: tokenry.train(Path(corpus), algorithm="bpe", vocab_size=size))[1]
    name, tok = library.removeprefix(_label("")), tokenry.load(source)
    return timed(lambda: _edit(name, tok, Path(corpus), size))[1]


def encode(library: str, sources: dict[str, str], corpus: str) -> Measurement:
    import tokenry

    texts, tok = corpora.read(corpus), tokenry.load(sources[library])
    tok.encode("Hello")
    ids, measured = timed(lambda: tok.encode_batch(texts, add_special_tokens=False).ids)
    return measured.of(size=corpora.utf8_size(texts), checksum=checksum([ids]))


def _right_ids(tok: "Tokenizer", folder: Path, corpus: Path) -> int | None:
    from tokenry.compile import Switches
    from tokenry.engine import Engine

    if getattr(tok.spec.model, "residues", None):
        plain = Engine.from_spec(tok.spec, Switches(cache=False, cuts=False, simd="off"))
        rows = plain.rows(corpora.read(corpus), add_special_tokens=False, special="text")
        return checksum([rows.ids])
    tok.save(folder, "hf")
    return natives.expect("", str(folder / "tokenizer.json"), str(corpus)).checksum


def compare(options: argparse.Namespace, scratch: Path) -> list[list[str]]:
    import tokenry

    corpus, names = corpora.path(options.corpus), options.edits.split(",")
    jobs = list(map(_label, ["train", *names]))
    made = harness.compete(make, jobs, [options.tokenizer, corpus, options.size], options)

    original = tokenry.load(options.tokenizer)
    sources, right = {_label("original"): options.tokenizer}, {}
    for name in names:
        tok = _edit(name, original, corpus, options.size).tokenizer
        sources[_label(name)] = str(scratch / f"{name}.tokenry")
        tok.save(sources[_label(name)])
        right[name] = _right_ids(tok, scratch / name, corpus)
    encoded = harness.compete(encode, list(sources), [sources, corpus], options)

    training, speed = made[_label("train")].seconds, encoded[_label("original")].mb_per_second
    rows = [["(training)", f"{training:.2f}", "", "", ""], ["(none)", "", "", f"{speed:,.0f}", ""]]
    for name in names:
        seconds, result = made[_label(name)].seconds, encoded[_label(name)]
        mark = "" if result.checksum == right[name] else " wrong"
        rows.append(
            [
                *(name, f"{seconds:.2f}", f"**{seconds / training:.1f}**"),
                *(f"{result.mb_per_second:,.0f}{mark}", f"**{result.mb_per_second / speed:.2f}**"),
            ]
        )
    return rows


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="o200k_base", help="anything that load takes")
    parser.add_argument("--corpus", default="mixed", help="prose, code, world, mixed, or a file")
    parser.add_argument("--edits", default=",".join(EDITS), help=", ".join(EDITS))
    parser.add_argument(
        "--size", type=int, default=32_000, help="to train and prune to; an eighth is added"
    )
    harness.add_options(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.edits.split(",")) - set(EDITS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(zoo.path("tiktoken_cache")))
    with TemporaryDirectory() as scratch:
        options.env = {"TOKENRY_CACHE_DIR": str(Path(scratch, "plans"))}
        rows = compare(options, Path(scratch))
    header = ["Edit", "Seconds", "Times training", "Encoding, MB/s", "Of the original's"]
    print(harness.markdown(header, rows), end="")
    return any(cell.endswith("wrong") for row in rows for cell in row)


if __name__ == "__main__":
    sys.exit(main())
