"""Counts the pieces that a Spec's steps would hand to its model, for a trainer to learn from.

The kernel's counter runs the encoder's own steps, with a placeholder for the model. So a trained
model meets the very pieces that it was trained on.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tokenry import _kernel, spec as s
from tokenry.compile import compiler, nodes, steps
from tokenry.compile.plan import Switches
from tokenry.compile.proofs import idle_splits
from tokenry.engine import failures
from tokenry.engine.core import Engine
from tokenry.spec.patterns import escape


class PieceCounter:
    """A counter that takes texts batch by batch, and holds only their distinct pieces.

    A last step that spells bytes is left off. Steps that never split are cut before each space
    marker that follows something else, or a whole document would be one piece.
    """

    def __init__(self, spec: s.Spec, threads: int) -> None:
        pipeline = _pipeline(spec)
        # Whether the kernel itself can share one long text among threads.
        self.shares_long_texts = bool(pipeline["seams"])
        self._counter = _kernel.Counter(_kernel.Encoder(dict(pipeline), None, 0), threads)

    def add(self, texts: Sequence[str], place_of: Callable[[int], str]) -> None:
        """Count a batch. `place_of` says, for an error, where the text with an index came from."""
        with failures.of_counting(place_of):
            self._counter.add(tuple(texts))

    def finish(self) -> "_kernel.Counted":
        """The distinct pieces, with their counts."""
        with failures.of_counting():
            return self._counter.finish()


def _pipeline(spec: s.Spec) -> nodes.Pipeline:
    """A pipeline with the Spec's steps, whose pieces are those to count."""
    bare = spec.steps_with(s.BPE(tokens=("a",), merges=()))
    splits = any(map(steps.splits, idle_splits.without(compiler.all_steps(bare))))
    if splits or spec.space_marker is None or spec.ends_in_bytes:
        # Where nothing splits, the compiler would cut wherever the placeholder joins nothing.
        return _compiled(bare, cuts=splits)

    # The compiler proves the cuts for a split at every marker. It cuts only where a run of them
    # starts, so the split can then give way to one that keeps runs whole.
    each = s.Split(s.Pattern(spec.space_marker, "literal"), "merged_with_next")
    runs = s.Split(s.Pattern(f"{escape(spec.space_marker)}+"), "merged_with_next")
    marked = replace(bare, pre_tokenizers=(*bare.pre_tokenizers, each))
    pipeline = _compiled(marked, simd="off")  # So the split stays a step, and is no machine.
    (pipeline["tail"] or pipeline["head"])[-1:] = steps.pre_tokenizer(runs)
    return pipeline


def _compiled(spec: s.Spec, *, cuts: bool = True, simd: str | None = None) -> nodes.Pipeline:
    # By way of an Engine, so that a faulty Spec gets the same errors as anywhere else.
    return Engine.from_spec(spec, Switches(cache=False, cuts=cuts, simd=simd))._plan.meta[
        "pipeline"
    ]
