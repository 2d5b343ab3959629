"""Make examples with labels with tokenry, and bare IDs with transformers, from conversations.

Each conversation has eight messages, cut from a corpus at lengths that vary around a mean. Figures
are conversations a second. tokenry's IDs are checked against transformers', and the ratio is 0 if
one differs. The job "each" makes one call for a conversation, and "batch" one for 64, which
transformers encodes on all cores.
"""

import argparse
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import corpora, harness
from benchmarks.harness import OURS, Measurement

PEER = "transformers"
_BATCH = 64

Conversation = list[dict[str, str]]


def run(
    library: str, job: str, folder: str, template: str, corpus: str, mean: int, count: int
) -> Measurement:
    conversations = _conversations(corpus, mean, count)
    size = _BATCH if job == "batch" else 1
    groups = [conversations[start : start + size] for start in range(0, count, size)]
    source = Path(template).read_text("utf-8") if template else None
    make, rows_of = (_ours if library == OURS else _theirs)(folder, source, job)
    make([[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]])
    results, measured = harness.timed(lambda: [make(group) for group in groups])
    return measured.of(checksum=harness.checksum(row for each in results for row in rows_of(each)))


def _ours(folder: str, template: str | None, job: str) -> tuple[Any, Any]:
    """The function to time, and one that gives the rows of IDs in its result."""
    import tokenry

    tok = tokenry.load(folder)
    if job == "batch":
        return (
            lambda group: tok.chat_batch(group, template=template, pad_token=tok.eos_id),
            lambda batch: [batch["input_ids"][batch["attention_mask"] == 1]],
        )
    return (
        lambda group: [(row.ids, row.labels) for row in tok.examples(group[0], template=template)],
        lambda rows: [ids for ids, _ in rows],
    )


def _theirs(folder: str, template: str | None, job: str) -> tuple[Any, Any]:
    from transformers import PreTrainedTokenizerFast

    # The generic class takes tokenizer.json as it is, so that the IDs can be compared.
    tok = PreTrainedTokenizerFast.from_pretrained(folder)
    return (
        lambda group: tok.apply_chat_template(group, chat_template=template, return_dict=False),
        lambda rows: rows,
    )


def _conversations(corpus: str, mean: int, count: int) -> list[Conversation]:
    """Conversations whose messages are runs of words from all over a corpus."""
    # The text of a special token, such as "<filename>", stays text only in tokenry.
    words = [word for word in "\n\n".join(corpora.read(corpus)).split(" ") if "<" not in word]
    rng = random.Random(0)

    def message(role: str) -> dict[str, str]:
        length = 1 + int(rng.expovariate(6 / mean))  # A word and its space are about 6 characters.
        start = rng.randrange(len(words) - length)
        return {"role": role, "content": " ".join(words[start : start + length]).strip() or "Yes."}

    return [[message(role) for role in ["user", "assistant"] * 4] for _ in range(count)]


def main(arguments: list[str] | None = None) -> int:
    from tests.support import zoo

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=["each", "batch"], default=["each", "batch"])
    parser.add_argument("--tokenizer", default="smollm2", help="a name in the zoo, or a folder")
    parser.add_argument("--template", default="", help="a file, in place of the tokenizer's own")
    parser.add_argument("--corpus", default="prose", help="prose, code, world or a JSON Lines file")
    parser.add_argument("--means", nargs="+", type=int, default=[100, 400, 1600], help="characters")
    parser.add_argument("--count", type=int, default=2048, help="conversations")
    harness.add_options(parser)
    options = parser.parse_args(arguments)

    rows, ratios = [], []
    folder = zoo.path(options.tokenizer) if options.tokenizer in zoo.NAMES else options.tokenizer
    with TemporaryDirectory() as scratch:
        options.env = {"TOKENRY_CACHE_DIR": scratch}
        options.peers = Path(scratch, "none")  # transformers is a test dependency, so it is here.
        for job in options.jobs:
            for mean in options.means:
                call = [job, folder, options.template, corpora.path(options.corpus), mean]
                results = harness.compete(run, [OURS, PEER], [*call, options.count], options)
                if PEER not in results:
                    return 1
                ratios.append(harness.ratio(results, results[PEER].checksum) or 0)
                speeds = [f"{options.count / result.seconds:,.0f}" for result in results.values()]
                rows.append([job, f"{mean:,}", *speeds, f"**{ratios[-1]:.1f}**"])
    print(harness.markdown(["Job", "Characters a message", OURS, PEER, "Ratio"], rows))
    return 0 if all(ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
