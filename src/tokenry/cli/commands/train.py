"""`tokenry train` turns its options into a Trainer, runs it, and saves the result.

The target and the design are checked before any text is read (see training/destination.py).
"""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from tokenry.base import files
from tokenry.cli import output
from tokenry.cli.options import FORMAT_HELP, Force, Inputs, Json, Output, Ray, Threads, report_rows
from tokenry.cli.values import pairs
from tokenry.corpus import Reader
from tokenry.saving import Format

SECTION = "Make"
EXAMPLES = [
    "tokenry train corpus.jsonl -o my-tokenizer --vocab-size 32000",
    "tokenry train en.txt hi.txt --weight hi.txt=5 --special-token '<|endoftext|>' -o mixed",
    "tokenry train src --include '*.py' --like openai-community/gpt2 -o code-gpt2",
    "tokenry train corpus.jsonl --algorithm boundless -o boundless.tokenry",
]

_REASONS = {
    "vocab_size": "the vocabulary is full",
    "min_frequency": "what is left is rarer than the minimum frequency",
    "corpus": "the corpus has nothing more to learn from",
}


def _option(metavar: str, help: str, *names: str) -> Any:
    """An option whose help states its own default, and whose choices may be in any case."""
    return Option(*names, metavar=metavar, help=help, show_default=False, case_sensitive=False)


@dataclass(frozen=True, kw_only=True)
class Design:
    """The options of `tokenry.train`, by their names there."""

    algorithm: Annotated[
        Literal["bpe", "wordpiece", "unigram", "boundless", "superbpe", "word", "char"] | None,
        _option(
            "NAME",
            "bpe (the default), wordpiece, unigram, boundless, superbpe, word or char.",
            "--algorithm",
            "-a",
        ),
    ] = None
    vocab_size: Annotated[
        int | None,
        _option("N", "Stop at N tokens: 32000, unless --min-frequency is given alone."),
    ] = None
    min_frequency: Annotated[
        int | None, _option("N", "Learn nothing that is seen fewer than N times (default 2).")
    ] = None
    pattern: Annotated[
        str | None,
        _option("REGEX", "What a word is: a regex, or a name such as o200k, gpt2, bert or spaces."),
    ] = None
    normalization: Annotated[
        str | None,
        _option(
            "NAMES",
            "none, nfc, nfd, nfkc, nfkd, lowercase, strip_accents, bert, bert_cased, ideographs, "
            "sentencepiece, sentencepiece_table or sentencepiece_exact. Join several with commas.",
        ),
    ] = None
    digits: Annotated[
        Literal["single", "left", "right"] | None,
        _option("GROUPING", "single, or in threes from the left or the right."),
    ] = None
    alphabet: Annotated[
        Literal["bytes", "characters"] | None, _option("KIND", "Start from bytes or characters.")
    ] = None
    byte_fallback: Annotated[
        bool | None,
        Option(
            "--byte-fallback/--no-byte-fallback",
            help="Spell a character that has no token in bytes (the default), or as unknown.",
        ),
    ] = None
    coverage: Annotated[
        float | None, _option("SHARE", "The share of the text whose characters get a token.")
    ] = None
    max_token_length: Annotated[
        int | None, _option("N", "The longest token, in bytes or characters.")
    ] = None
    special_tokens: Annotated[
        list[str] | None,
        _option(
            "TEXT", "A special token, in place of the usual ones. It may repeat.", "--special-token"
        ),
    ] = None
    no_special_tokens: Annotated[
        bool, Option("--no-special-tokens", help="Give it no special token, not even an EOS.")
    ] = False
    roles: Annotated[
        list[str] | None,
        _option("ROLE=TEXT", "The token for bos, eos, pad, unk, cls, sep or mask.", "--role"),
    ] = None
    reserved: Annotated[int, _option("N", "Set N special tokens aside for later.")] = 0
    add_bos: Annotated[bool, Option("--add-bos", help="Open each text with bos.")] = False
    add_eos: Annotated[bool, Option("--add-eos", help="Close each text with eos.")] = False
    like: Annotated[
        str | None, _option("SOURCE", "Reuse this tokenizer's pipeline and special tokens.")
    ] = None
    score: Annotated[
        Literal["frequency", "likelihood"] | None,
        _option("NAME", "wordpiece: merge by frequency (the default) or likelihood."),
    ] = None
    deletions: Annotated[
        float | None,
        _option("SHARE", "boundless: delete a token when one merge takes this share of its uses."),
    ] = None
    transition: Annotated[
        int | None, _option("N", "superbpe: the size at which merges start to cross spaces.")
    ] = None
    sample_bytes: Annotated[
        int | None, _option("N", "boundless, superbpe: how much text the second stage sees.")
    ] = None
    seed: Annotated[int, _option("N", "Chooses that sample.")] = 0


def command(
    inputs: Inputs,
    path: Output,
    design: Design,
    weights: Annotated[
        list[str] | None,
        _option("FILE=N", "Count one of the files or folders N times. It may repeat.", "--weight"),
    ] = None,
    format: Annotated[
        Format | None,
        _option("FORMAT", FORMAT_HELP),
    ] = None,
    force: Force = False,
    threads: Threads = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Train a tokenizer: BPE, WordPiece, Unigram, BoundlessBPE or SuperBPE.

    The corpus is streamed, and may be larger than memory. The same text and options always give
    the same tokenizer.
    """
    from tokenry.saving.preflight import main_file
    from tokenry.training import destination, reading

    target = Path(files.path_of(path))
    file, format = main_file(target, format)
    files.check_output(file, force=force)
    trainer = destination.trainer_for(format, {**_options(design), "threads": threads})
    destination.check_savable(trainer, target, format, force)
    corpora, factors = _corpora(inputs, weights)
    [tok] = trainer.run(reading.sources(corpora, factors), [design.vocab_size], ray)
    skipped = sum(corpus.skipped for corpus in corpora)
    report_rows(skipped, sum(corpus.empty for corpus in corpora))
    saved = destination.save_or_keep(tok, target, format, force)
    output.warn(*saved.warnings)

    run = tok.training
    if as_json:
        report = {"vocab_size": tok.vocab_size, **asdict(run), "skipped": skipped}
        written = {"format": saved.format, "files": list(map(str, saved.paths))}
        output.print_json({**report, **written, "fingerprint": tok.fingerprint})
        return
    print(
        f"Trained {run.algorithm} with {tok.vocab_size:,} tokens on {run.words:,} words "
        f"({run.distinct_words:,} distinct)."
    )
    if run.sample_bytes is not None:
        print(f"The second stage saw {run.sample_bytes:,} bytes.")
    print(f"Stopped by {run.stopped_by}: {_REASONS[run.stopped_by]}.")
    output.print_written(*saved.paths)


def _corpora(inputs: Inputs, entries: list[str] | None) -> tuple[list[Reader], list[float]]:
    """The corpora to count, and their weights. With `--weight`, each input is one corpus."""
    if not entries:
        return [inputs.corpus(parts=True)], [1]
    paths, weights = inputs.paths or [], {}
    for name, number in pairs(entries, "--weight", "hindi.txt=2.5", from_right=True):
        if os.path.normpath(name) not in map(os.path.normpath, paths):
            raise BadParameter(f"{name} is not among the inputs.", param_hint="--weight")
        try:
            weights[os.path.normpath(name)] = float(number)
        except ValueError:
            raise BadParameter(
                f"{number} is not a number like 2.5.", param_hint="--weight"
            ) from None
    corpora = [inputs.corpus_of([path], parts=True) for path in paths]
    factors = [weights.get(os.path.normpath(path), 1) for path in paths]
    if inputs.texts:
        return [*corpora, inputs.corpus_of([], inputs.texts)], [*factors, 1]
    return corpora, factors


def _options(design: Design) -> dict[str, Any]:
    """The design as the keywords of a Trainer."""
    options = {**asdict(design), "roles": dict(pairs(design.roles, "--role", "eos=</s>"))}
    if options.pop("no_special_tokens"):
        if design.special_tokens:
            raise BadParameter("it contradicts --special-token.", param_hint="--no-special-tokens")
        options["special_tokens"] = []
    return options
