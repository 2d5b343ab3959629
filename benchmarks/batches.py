"""Build padded batches with tokenry and with transformers, from the same texts and options.

Figures are MB of text a second. Every array of every batch is checked against transformers', and
the ratio is 0 if one differs.
"""

import argparse
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement

PEER = "transformers"
_PADDED = {"padding": True, "truncation": True, "max_length": 512}
_WINDOWS = {
    "padding": "max_length",
    "truncation": "only_second",
    "max_length": 384,
    "stride": 128,
    "return_overflowing_tokens": True,
    "return_offsets_mapping": True,
}

# For each job: the texts in a call, the characters in a text and in a question before it, options.
JOBS: dict[str, tuple[int, int, int, dict[str, Any]]] = {
    "sentences": (32, 120, 0, _PADDED),
    "passages": (256, 1000, 0, _PADDED),
    "pairs": (128, 500, 60, _PADDED),
    "windows": (64, 4000, 40, _WINDOWS),
}


def run(library: str, job: str, folder: str, corpus: str, characters: int) -> Measurement:
    tokenizer, options = _load(library, folder)
    options |= JOBS[job][3]
    calls = _calls(job, corpus, characters)
    tokenizer("Hello", "there", **options)
    batches, measured = harness.timed(lambda: [tokenizer(*call, **options) for call in calls])
    arrays = (batch[key].ravel() for batch in batches for key in sorted(batch))
    size = sum(corpora.utf8_size(texts) for call in calls for texts in call)
    return measured.of(size=size, checksum=harness.checksum(arrays))


def _load(library: str, folder: str) -> tuple[Any, dict[str, Any]]:
    if library == OURS:
        import tokenry

        ours = tokenry.load(folder)
        return ours, {"special": "parse", "pad_token": ours.eos_id if ours.pad_id is None else None}
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(folder)
    theirs.pad_token = theirs.pad_token or theirs.eos_token
    return theirs, {"return_tensors": "np"}


def _calls(job: str, corpus: str, characters: int) -> list[list[list[str]]]:
    """The arguments of each call: texts from all over the corpus, about `characters` in all."""
    count, length, question, _ = JOBS[job]
    step = length + question
    places = [(text, at) for text in corpora.read(corpus) for at in range(0, len(text), step)]
    wanted = max(characters // step, 1)
    texts = [text[at : at + step] for text, at in places[:: max(len(places) // wanted, 1)][:wanted]]
    groups = [texts[start : start + count] for start in range(0, len(texts), count)]
    if not question:
        return [[group] for group in groups]
    return [[[t[:question] for t in group], [t[question:] for t in group]] for group in groups]


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--tokenizers", nargs="+", default=["bert-base-uncased", "roberta-base"])
    parser.add_argument("--corpus", default="prose", help="prose, code, world or a JSON Lines file")
    parser.add_argument("--characters", type=int, default=4_000_000, help="of text for each job")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    rows, ratios = [], []
    with TemporaryDirectory() as scratch:
        options.env = {"TOKENRY_CACHE_DIR": scratch}
        options.peers = Path(scratch, "none")  # transformers is a test dependency, so it is here.
        for name in options.tokenizers:
            folder = zoo.path(name) if name in zoo.NAMES else name
            for job in options.jobs:
                call = [job, folder, corpora.path(options.corpus), options.characters]
                results = harness.compete(run, [OURS, PEER], call, options)
                if PEER not in results:
                    return 1
                ratios.append(harness.ratio(results, results[PEER].checksum) or 0)
                speeds = [f"{result.mb_per_second:.1f}" for result in results.values()]
                rows.append([job, name, *speeds, f"**{ratios[-1]:.1f}**"])
    print(harness.markdown(["Job", "Tokenizer", OURS, PEER, "Ratio"], rows, labels=2))
    print(f"Geometric mean of the ratios: {geometric_mean(ratios) if all(ratios) else 0:.1f}")
    return 0 if all(ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
