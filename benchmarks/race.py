"""Race tokenry against other libraries, on the same tokenizer.json and the same text.

Figures are MB of text a second (loads: milliseconds), each the median of fresh processes. A result
that differs from that of tokenizers 0.23 is marked "wrong" and does not count. The ratio is the
best right peer's time over tokenry's.
"""

import argparse
import copy
import hashlib
import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import corpora, harness, jobs, report
from benchmarks.harness import OURS, Measurement
from benchmarks.libraries import LIBRARIES, REFERENCE
from benchmarks.report import Cell
from tests.support import zoo

TOKENIZERS = "gpt2,o200k-json,llama3-json,deepseek,mistral-json,bert-base-uncased,xlm-roberta-base"


def race(job: str, tokenizer: str, corpus: str, options: argparse.Namespace) -> Cell:
    file = zoo.path(tokenizer) / "tokenizer.json" if tokenizer in zoo.NAMES else Path(tokenizer)
    text = corpora.path(corpus)
    arguments = [job, file.resolve(strict=True), text]
    right = _expected(job, file.resolve(), text, options)
    libraries = [
        name
        for name in dict.fromkeys([OURS, *options.libraries])
        if (job != "offsets" or LIBRARIES[name].has_offsets)
        and (name != "tiktoken" or tokenizer == "o200k-json")
    ]
    harness.measure(jobs.run, OURS, ["reload", *arguments[1:]], options)  # Stores the plan.
    results = harness.compete(jobs.run, libraries, arguments, options)
    extras = {}
    if options.scaling and job in ("bulk", "document"):
        one_core = copy.copy(options)
        one_core.cores = 1
        extras["one core"] = harness.compete(jobs.run, [OURS], arguments, one_core)[OURS]
        if extras["one core"].checksum != right.checksum:
            raise harness.FailedError(f"On one core, tokenry's IDs for {corpus} are wrong.")
    if options.floor and job == "bulk":
        extras["floor"] = harness.compete(jobs.floor, [OURS], [text, right.size], options)[OURS]
    label = "" if job in jobs.LOADS else text.stem
    return Cell(job, tokenizer.removesuffix("-json"), label, right.checksum, results, extras)


def _expected(job: str, tokenizer: Path, corpus: Path, options: argparse.Namespace) -> Measurement:
    """The reference's answer. It is slow, so it is kept for as long as nothing changes."""
    job = "bulk" if job in ("warm", "offsets") else job
    files = [tokenizer, corpus, Path(jobs.__file__)]
    state = [job, *((str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files)]

    def fill(folder: Path) -> None:
        patient = argparse.Namespace(**{**vars(options), "timeout": 0})
        try:
            found = harness.measure(jobs.expect, REFERENCE, [job, tokenizer, corpus], patient)
        except harness.FailedError as error:
            if "PanicException" not in str(error):
                raise
            found = Measurement(0)  # It has no answer, so no result counts as right.
        (folder / "answer.json").write_text(json.dumps(asdict(found)))

    folder = zoo.cached(f"answers/{hashlib.sha256(repr(state).encode()).hexdigest()[:32]}", fill)
    return Measurement(**json.loads((folder / "answer.json").read_text()))


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="jobs:\n" + "\n".join(f"  {name:10}{what}" for name, what in jobs.JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def add_list(flag: str, default: str, help: str) -> None:
        parser.add_argument(flag, default=default, type=lambda text: text.split(","), help=help)

    add_list("--jobs", "bulk", "see below, or all")
    add_list("--tokenizers", TOKENIZERS, "names in tests/support/zoo.toml, or tokenizer.json files")
    add_list("--corpora", ",".join(corpora.NAMES), "these, mixed, or JSON Lines files")
    add_list("--libraries", ",".join(LIBRARIES), ", ".join(LIBRARIES))
    harness.add_options(parser)
    parser.add_argument("--scaling", action="store_true", help="add tokenry on one core")
    parser.add_argument("--floor", action="store_true", help="add making UTF-8 and writing IDs")
    parser.add_argument("--markdown", type=Path, help="write the table here")
    parser.add_argument("--chart", type=Path, help="draw the first job here, as SVG or PNG")
    options = parser.parse_args(arguments)
    options.jobs = list(jobs.JOBS) if options.jobs == ["all"] else options.jobs
    if unknown := {*options.jobs} - {*jobs.JOBS} or {*options.libraries} - {*LIBRARIES}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if "tokenizers-1" in options.libraries and not options.tokenizers_1.is_dir():
        parser.error("run `make peers` first, or choose installed ones with --libraries")
    return options


def main(arguments: list[str] | None = None) -> int:
    options, cells = _parse(arguments), []
    with TemporaryDirectory() as plans:
        options.env = {
            "TOKENRY_CACHE_DIR": plans,
            "TIKTOKEN_CACHE_DIR": str(zoo.path("tiktoken_cache")),
        }
        for job in options.jobs:
            for tokenizer in options.tokenizers:
                for corpus in options.corpora[:1] if job in jobs.LOADS else options.corpora:
                    cells.append(race(job, tokenizer, corpus, options))
                    print(cells[-1], file=sys.stderr)
    text = report.table(cells)
    print(text, end="")
    if options.markdown:
        options.markdown.write_text(text, "utf-8")
    if options.chart:
        report.chart([cell for cell in cells if cell.job == options.jobs[0]], options.chart)
    return any(cell.ratio == 0 for cell in cells)


if __name__ == "__main__":
    sys.exit(main())
