r"""Proves that a chain of splits gives the same pieces as one machine, by building that machine.

No spelling is looked up. `compile.automata` reads each pattern, and each of its steps keeps the
pieces as they are. It gives up on syntax whose meaning is not certain, and on a machine that grows
too large. Such a split stays with its regex engine, and those around it still become machines.

Splitting at punctuation, then by GPT-2's pattern and then at `[0-9]{3}` is one machine. `(a)\1` has
none.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np

from tokenry import _kernel
from tokenry.compile import nodes
from tokenry.compile.automata import chaining, sets, splitting, syntax
from tokenry.compile.automata.graph import Graph
from tokenry.compile.automata.limits import MOST_BYTE, NoMachineError, need
from tokenry.compile.automata.machine import Automaton, Machine
from tokenry.compile.proofs import grammars, neighbours
from tokenry.compile.steps import is_regex, runner
from tokenry.spec.patterns import escape


def recognise(steps: Sequence[nodes.Step]) -> list[nodes.Step]:
    """The steps, with each chain of splits as one machine, unless a grammar does as much."""
    done: list[nodes.Step] = []
    while steps:
        step, used = grammars.first_step(steps)
        chain = [s for s in takewhile(lambda s: s["op"] == "split", steps) if s["op"] == "split"]
        if longer := longest(chain, least=used + 1 if step["op"] == "grammar" else 1):
            step, used = longer
        done.append(step)
        steps = steps[used:]
    return done


def for_replacing(step: nodes.Step) -> nodes.Step:
    """The step. If it replaces a regex, it gains a machine that finds the matches."""
    if step["op"] != "replace" or not is_regex(step):
        return step
    try:
        tree = _tree(step)
        need(not syntax.may_be_empty(tree), "an empty match is no piece")
        # A character that is replaced by itself keeps even its offsets, so that match is dropped.
        same = rf"\A{escape(step['content'])}\z" if len(step["content"]) == 1 else r"\z\A"
        matches, idle = Graph(tree), Graph(syntax.parse(same, "fancy"))
        classes = sets.classes([*matches.sets, *idle.sets])
        machine = chaining.chained(
            splitting.machine(matches, classes, "removed", invert=True),
            splitting.machine(idle, classes, "removed", invert=False),
        )
        return {**step, "machine": _node(machine, classes)}
    except NoMachineError:
        return step


def longest(chain: list[nodes.Split], least: int) -> tuple[nodes.Machine, int] | None:
    """The machine for as many of the first splits as can be had, and how many those are."""
    if len(chain) < least:
        return None
    graphs: list[Graph] = []
    with suppress(NoMachineError):  # The chain then ends before the split at fault.
        for step in chain:
            graph = Graph(_tree(step))
            classes = sets.classes([chars for each in (*graphs, graph) for chars in each.sets])
            graphs.append(graph)
    built: list[Machine] = []
    with suppress(NoMachineError):
        for graph, step in zip(graphs, chain, strict=False):
            own = splitting.machine(graph, classes, step["behavior"], invert=step["invert"])
            built.append(chaining.chained(built[-1], own) if built else own)
    for count in range(len(built), least - 1, -1):
        with suppress(NoMachineError):
            return _node(built[count - 1], classes), count
    return None


def _tree(step: nodes.Split | nodes.Replace) -> syntax.Tree:
    try:
        runner([step])
    except _kernel.Failure:  # Loading the plan reports it, in the engine's own words.
        raise NoMachineError("the engine refuses the pattern") from None
    return syntax.parse(step["pattern"], step["dialect"])


def _node(machine: Machine, classes: sets.Classes) -> nodes.Machine:
    # In the kernel, classes and notes count from 1.
    backward = Automaton(machine.backward.goes, machine.backward.writes + 1).packed()
    forward = machine.forward.packed()
    cuts = np.zeros((classes.size + 1, MOST_BYTE + 1), np.uint8)
    cuts[1:, 1 : classes.size + 1] = neighbours.safe_cuts(machine)
    return {
        "op": "machine",
        "tags": classes.tags,
        "backward": backward,
        "forward": forward,
        "cuts": cuts.ravel(),
        "drops": machine.drops(),
    }
