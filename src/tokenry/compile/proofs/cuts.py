"""Finds the earliest safe cut: where encoding two sides apart equals encoding them together.

The text between two cuts is a word, whose tokens can be cached. The steps before the cut are the
head, which runs over all text. The rest are the tail, which runs only for a word that the cache
lacks, so the earlier the cut, the less a hit costs.

A cut is safe if the next step is a grammar or a machine, which would split there anyway, or if
`neighbours`, `separators` or `markers` proves it so. For example:

    steps                             head    cuts               tail
    NFC, GPT-2's pattern              NFC     the pattern's      nothing
    lower-case, split at white space  nothing at white space     both steps
    lower-case, split every 5         both    none               nothing
"""

from collections.abc import Sequence
from typing import NamedTuple

from tokenry.compile import nodes
from tokenry.compile.charsets import cuts_beside
from tokenry.compile.models import Lowered
from tokenry.compile.proofs import edges, markers, separators
from tokenry.compile.proofs.rewrites import Rewrites
from tokenry.compile.steps import at_first_split, has, is_first_only, splits


class Division(NamedTuple):
    """The steps, divided where the scanner cuts. Without a scanner, each piece is a word."""

    head: list[nodes.Step]
    scanner: nodes.Scanner | None
    tail: list[nodes.Step]


def find(steps: list[nodes.Step], frozen: Sequence[nodes.Added], model: Lowered) -> Division:
    """The division with the shortest head. `frozen` is the model's own step, if it has one."""
    for at in range(len(steps) + 1):
        head, rest = steps[:at], steps[at:]
        if any(map(is_first_only, rest)) and not all(map(edges.keeps_start, head)):
            continue  # Several words might stem from the text's first character.
        # The kernel cannot start a sparse grammar in the middle of a text, as a scanner must.
        if rest and (first := rest[0])["op"] == "grammar" and first["family"] != "sparse":
            return Division(head, first, [*rest[1:], *frozen])
        if rest and (first := rest[0])["op"] == "machine" and _gives_words(first, rest[1:]):
            if not first["drops"]:
                return Division(head, first, [*rest[1:], *frozen])
            # Words cover all text, so the machine must see each one again to drop its part.
            cuts = nodes.NeighbourScanner(op="neighbours", tags=first["tags"], cuts=first["cuts"])
            return Division(head, cuts, [*rest, *frozen])
        if any(map(splits, head)):
            continue
        early, later = at_first_split(rest)
        if has(rest, "added"):
            scanner = separators.around_added_words(early, later)
        else:
            rewrites = Rewrites(early)
            scanner = separators.find(rewrites, later) or markers.find(
                rewrites, later, frozen, model
            )
        if scanner:
            return Division(head, scanner, [*rest, *frozen])
    # Nothing is proven, so the words are the pieces that the last step to cut leaves.
    cutting = [at + 1 for at, step in enumerate(steps) if splits(step) or step["op"] == "added"]
    end = max(cutting, default=0)
    return Division(steps[:end], None, [*steps[end:], *frozen])


def _gives_words(machine: nodes.Machine, later: list[nodes.Step]) -> bool:
    """Whether the machine makes a good scanner: no other choice would give shorter words."""
    return cuts_beside(machine, " ") or not (machine["drops"] or any(map(splits, later)))
