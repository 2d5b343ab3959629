"""Runs a part of a Spec by itself: its normalizers, its steps before the model, or its model.

Editors, trainers and `inspect` use these to ask what a tokenizer would do to a text. The answers
come from the code that encodes, so they cannot disagree with it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tokenry import spec as s
from tokenry.compile import compiler, models, nodes
from tokenry.compile.plan import Switches
from tokenry.compile.steps import normalizing as normalizing, runner
from tokenry.engine.core import Engine, Rows

Pieces = list[tuple[str, int | None]]
"""Each piece of a text, with its ID if it is an added token."""


def splitting(spec: s.Spec) -> Callable[[str], list[str]]:
    """A function from a text to the pieces that the model gets, added tokens aside."""
    run = runner(compiler.all_steps(replace(spec, added_tokens=())))
    return lambda text: [piece for piece, _ in run.pieces(text)]


def stage_by_stage(spec: s.Spec, text: str) -> Iterator[tuple[str, Pieces]]:
    """The name of each stage before the model, with the pieces that it leaves of the text."""
    done: list[nodes.Step] = []
    for name, stage in compiler.stages(spec):
        done += stage
        yield name, runner(done).pieces(text)


def model_rows(model: s.Model, pieces: Iterable[str], *, spell: bool = False) -> Rows:
    """What the model alone makes of each piece. Without `spell`, pieces are spelled like tokens."""
    alone = s.Spec(model=model, pre_tokenizers=(s.ByteLevel(use_regex=False),) * spell)
    engine = Engine.from_spec(alone, Switches(cache=False, cuts=False))
    return engine.rows(pieces, add_special_tokens=False, special="text")


def last_merges(model: s.BPE) -> NDArray[np.int64] | None:
    """The two IDs that each token's last merge joins, with -1 for none; None if it has affixes."""
    # The compiler records the last merge of each token that it may have to split again, which it
    # may for an unused one. So it is given a model in which every token is unused.
    count = len(model.tokens)
    probe = replace(model, unused=frozenset(range(count)), ignore_merges=False)
    node = models.lower(probe, (), on_bytes=False).node
    assert node["op"] == "bpe"
    if node["affixed"]:
        return None
    undo = node["undo"].view(np.uint32).reshape(-1, 3)[:count].astype(np.int64)
    sides, has_merge = undo[:, :2], undo[:, 2:] != 0
    return np.where(has_merge & (sides < count), sides, -1)
