"""Time split patterns that the kernel has no grammar for, against one that it has.

    python -m benchmarks.patterns [--tokenizer NAME] [--corpus NAME] [--cases NAMES]

Every case has the same byte-level vocabulary, so only the splitting differs. Each is a first call:
over the corpus's documents on one thread, and over all of them as one text on every core. The IDs
must be those that the regex engines give.
"""

import argparse
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement, checksum, timed

if TYPE_CHECKING:
    from tokenry import spec as s

_KNOWN = "gpt2"
_MADE_UP = {
    "camel case": r" ?\p{Lu}?\p{Ll}+| ?\p{Lu}+(?!\p{Ll})| ?\p{L}+|\d{1,2}|\s+(?!\S)|[^\s\p{L}\d]+",
    "space last": r"\w+ ?|[^\w\s]+ ?|\s+",
    "lines": r"[^\n]+|\n",
    "thousands": r"\d{1,3}(?=(?:\d{3})*\b)| ?\b\p{L}+(?:'\p{L}+)?|(?<=\n)[ \t]+|\s|[^\s\w]{1,4}",
}
_PRESETS = ("bloom", "seed-coder", "tiny_aya", "deepseek-llm", "jais-2", "exaone-moe")


def cases() -> "dict[str, tuple[tuple[s.Normalizer, ...], tuple[s.PreTokenizer, ...]]]":
    """The normalizers and the pre-tokenizers of each case. The first is the known one."""
    from tokenry import spec as s
    from tokenry.formats.families.rows import When
    from tokenry.formats.families.table import FAMILIES
    from tokenry.formats.gguf.splits import PRESETS
    from tokenry.spec.patterns import PATTERNS

    gpt2 = s.Split(s.Pattern(PATTERNS["gpt2"]))
    splits: dict[str, tuple[s.PreTokenizer, ...]] = {
        _KNOWN: (gpt2,),
        "kimi": (s.Split(s.Pattern(PATTERNS["kimi"], "fancy"), "removed", invert=True),),
        "aya": (s.Split(s.Pattern(r"\d{1,3}(?=(?:\d{3})*\b)")), gpt2),
        **{name: PRESETS[name].splits for name in _PRESETS},
        **{name: (s.Split(s.Pattern(pattern)),) for name, pattern in _MADE_UP.items()},
    }
    clip = next(family.pipeline for family in FAMILIES if family.name == "clip")
    assert clip
    rewrites = tuple(part for part in clip.normalizers if not isinstance(part, When))
    spell = s.ByteLevel(add_prefix_space=False, use_regex=False)
    digits = s.Digits(individual=False), s.Split(s.Pattern("[0-9][0-9][0-9]"))
    return {
        **{name: ((), (*parts, spell)) for name, parts in splits.items()},
        "falcon": ((), (s.Punctuation("contiguous"), gpt2, spell, *digits)),
        "clip": (rewrites, (clip.pre_tokenizers[0], gpt2, spell)),
    }


def job(library: str, source: str, corpus: str, whole: bool, simd: str | None) -> Measurement:
    import tokenry
    from tokenry.compile import Switches
    from tokenry.engine import Engine

    normalizers, parts = cases()[library.removeprefix(f"{OURS} ")]
    spec = replace(tokenry.load(source).spec, normalizers=normalizers, pre_tokenizers=parts)
    engine, texts = Engine.from_spec(spec, Switches(simd=simd)), corpora.read(corpus)
    texts, threads = (["\n".join(texts)], None) if whole else (texts, 1)
    rows, measured = timed(
        lambda: engine.rows(texts, add_special_tokens=False, special="parse", threads=threads)
    )
    return measured.of(size=corpora.utf8_size(texts), checksum=checksum([rows.ids]))


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tokenizer", help="a byte-level one, as load takes it; by default llama3")
    parser.add_argument("--corpus", default="mixed", help="prose, code, world, mixed, or a file")
    parser.add_argument("--cases", default=",".join(cases()), help="names, with commas between")
    harness.add_options(parser)
    options = parser.parse_args(arguments)
    rows = {f"{OURS} {name}": [name] for name in [_KNOWN, *options.cases.split(",")]}
    inputs = [options.tokenizer or zoo.path("llama3"), corpora.path(options.corpus)]
    for whole in (False, True):
        results = harness.compete(job, list(rows), [*inputs, whole, None], options)
        for name, result in results.items():
            right = harness.measure(job, name, [*inputs, whole, "off"], options).checksum
            times = result.seconds / results[f"{OURS} {_KNOWN}"].seconds
            mark = "" if result.checksum == right else " wrong"
            rows[name] += [f"{result.mb_per_second:,.0f}", f"**{times:.2f}**{mark}"]
    header = ["Splits", "One thread, MB/s", "Time over known", "One text, MB/s", "Time over known"]
    print(harness.markdown(header, rows.values()), end="")
    return any(cell.endswith("wrong") for row in rows.values() for cell in row)


if __name__ == "__main__":
    sys.exit(main())
