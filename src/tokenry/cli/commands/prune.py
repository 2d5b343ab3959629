"""`tokenry prune` runs `tokenry.prune` on a corpus, and measures the result on held-out text."""

from functools import partial
from typing import Annotated, Literal

from typer import BadParameter, Option

from tokenry.cli.edits import HeldOut, Results, learn
from tokenry.cli.options import Inputs, Threads, Tokenizers

SECTION = "Make"
EXAMPLES = [
    "tokenry prune -t o200k_base --vocab-size 32000 -o small.tiktoken corpus.jsonl",
    "tokenry prune -t my-model --model my-model --vocab-size 20000 -o my-model-small docs/",
    "tokenry prune -t o200k_base --method residues -o lite.tokenry --id-map ids.json corpus.jsonl",
]


def command(
    tokenizers: Tokenizers,
    results: Results,
    inputs: Inputs,
    vocab_size: Annotated[
        int | None, Option(min=1, metavar="N", help="How many tokens to keep.")
    ] = None,
    method: Annotated[
        Literal["frequency", "residues"],
        Option(help="Remove the rarest tokens, or keep every ID and stop giving merge residues."),
    ] = "frequency",
    max_survival: Annotated[
        float, Option(metavar="SHARE", help="A residue survives at most this share of the times.")
    ] = 0.05,
    max_entropy: Annotated[
        float, Option(metavar="BITS", help="The most entropy that a residue's neighbours have.")
    ] = 3.5,
    min_formed: Annotated[
        int, Option(min=1, metavar="N", help="A residue is formed at least N times.")
    ] = 1,
    ascii_only: Annotated[
        bool,
        Option("--ascii-only/--any-script", help="Whether a residue must be ASCII letters."),
    ] = True,
    held_out: HeldOut = None,
    threads: Threads = None,
) -> None:
    """Remove the tokens that your text needs least.

    Without --held-out, a twentieth of the text or less is set aside to measure the effect on.
    """
    from tokenry.editing.pruning import prune

    if (vocab_size is None) != (method == "residues"):
        raise BadParameter("give either it or --method residues.", param_hint="--vocab-size")
    tok = tokenizers.one()
    results.check(tok, needs="tokenry" if method == "residues" else None)
    make = partial(
        prune,
        tok,
        vocab_size=vocab_size,
        method=method,
        max_survival=max_survival,
        max_entropy=max_entropy,
        min_formed=min_formed,
        ascii_only=ascii_only,
        threads=threads,
    )
    results.finish(*learn(make, inputs, held_out))
