"""Pack a JSON Lines file, from file to disk.

It is set against `encode_batch` on the same text in memory, and against gigatoken reading the file
and saving its array. Each loads its tokenizer first, and waits until its files are on the disk.
Figures are MB of text a second, and a ratio is 0 if the IDs differ.

With --ray, it also gives a cluster's cost for a gigabyte and for a task.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement

IN_MEMORY, PEER = "tokenry-in-memory", "gigatoken"
_AS_THE_PEER: dict[str, Any] = {"add_special_tokens": False, "special": "parse"}


def run(library: str, file: str, corpus: str, scratch: str) -> Measurement:
    import numpy as np

    with TemporaryDirectory(dir=scratch) as folder:
        if library == PEER:
            measured = _gigatoken(file, corpus, Path(folder, "ids.npy"))
            return measured.of(checksum=harness.checksum([np.load(Path(folder, "ids.npy"))]))
        from tokenry import load, pack

        tok = load(file)
        if library == IN_MEMORY:
            texts = corpora.read(corpus)
            batch, measured = harness.timed(lambda: tok.encode_batch(texts, **_AS_THE_PEER))
            return measured.of(
                size=corpora.utf8_size(texts), checksum=harness.checksum([batch.ids])
            )
        shards, measured = harness.timed(
            lambda: pack(tok, corpus, folder, end_token=0, **_AS_THE_PEER)
        )
        return measured.of(checksum=harness.checksum(ids[:-1] for ids in shards))


def _gigatoken(file: str, corpus: str, target: Path) -> Measurement:
    from importlib import import_module

    import numpy as np

    gigatoken, awkward = import_module(PEER), import_module("awkward")
    tok = gigatoken.Tokenizer(file)

    def work() -> None:
        rows = tok.encode_files(gigatoken.JsonlFileSource([corpus], field="text"))
        with open(target, "wb") as array:
            np.save(array, awkward.ravel(rows).to_numpy())
            array.flush()
            os.fsync(array.fileno())

    return harness.timed(work)[1]


def on_cluster(address: str, file: str, corpus: Path, scratch: str) -> str:
    """Packs in tasks of the usual size, and then in many; the difference is what tasks cost."""
    import tokenry
    from tokenry.corpus import ranges
    from tokenry.corpus.cluster import connect

    tok, size, usual = tokenry.load(file), corpus.stat().st_size, ranges.RANGE_BYTES
    # As many files as give every core the same share.
    with connect(address) as cluster, TemporaryDirectory(dir=scratch) as folder:
        cores, seconds, tasks = cluster.cores, [], []
        for range_bytes in (usual, usual, max(size // 200, 1)):  # The first run starts the workers.
            ranges.RANGE_BYTES, start = range_bytes, time.perf_counter()
            tokenry.pack(tok, [corpus] * cores, folder, end_token=0, ray=address, force=True)
            seconds.append((time.perf_counter() - start) * cores)
            tasks.append(-(-size // range_bytes) * cores)
    ranges.RANGE_BYTES = usual
    per_task = (seconds[2] - seconds[1]) / (tasks[2] - tasks[1])
    per_gigabyte = seconds[1] / (size * cores / 1e9)
    return f"{per_gigabyte:.1f} core-seconds a GB of file, {per_task * 1e3:.0f} core-ms a task"


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizers", nargs="+", default=["gpt2", "llama3-json"])
    parser.add_argument("--corpus", default="mixed", help="prose, code, world or a JSON Lines file")
    parser.add_argument("--folder", help="where to write; by default the temporary folder")
    parser.add_argument("--ray", metavar="ADDRESS", help="a cluster that shares the folder")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    corpus, rows, notes, agreed = corpora.path(options.corpus), [], [], True
    with TemporaryDirectory(dir=options.folder) as scratch:
        options.env = {"TOKENRY_CACHE_DIR": scratch}
        for name in options.tokenizers:
            file = str(zoo.path(name) / "tokenizer.json" if name in zoo.NAMES else name)
            call = [file, corpus, scratch]
            results = harness.compete(run, [IN_MEMORY, OURS, PEER], call, options)
            ours, size = results[OURS], results[IN_MEMORY].size
            agreed &= ours.checksum == results[IN_MEMORY].checksum
            cells = [name, f"{size / ours.seconds / 1e6:.0f}", f"{ours.peak_mb:.0f}"]
            for other in map(results.get, (IN_MEMORY, PEER)):
                if other is None:
                    cells += ["", ""]
                    continue
                ratio = other.seconds / ours.seconds * (other.checksum == ours.checksum)
                cells += [f"{size / other.seconds / 1e6:.0f}", f"**{ratio:.2f}**"]
            rows.append(cells)
            if options.ray:
                notes.append(f"{name} on Ray: {on_cluster(options.ray, file, corpus, scratch)}")
    header = ["Tokenizer", "pack", "Peak MB", "encode_batch", "Ratio", PEER, "Ratio"]
    print(harness.markdown(header, rows), *notes, sep="\n")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
