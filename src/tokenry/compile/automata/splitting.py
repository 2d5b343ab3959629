"""Builds the machine of one split, from its pattern's graph and its behavior.

A backward state is the set of `Take` nodes that are live at a place. A forward state is where the
match has got to in the graph, with the *kind* of the last character: which `After` nodes it makes
live. A note is a backward state with the kind of its own character.

The marks are those of the kernel's `Grouper`, over the matches that either engine finds: from left
to right, without overlap, and with no empty one straight after another.
"""

import numpy as np

from tokenry.compile import nodes
from tokenry.compile.automata.graph import FAIL, MATCH, Graph
from tokenry.compile.automata.machine import (
    CONTINUES,
    DROPPED,
    STARTS,
    Automaton,
    Machine,
    Numbers,
    States,
    smallest,
)
from tokenry.compile.automata.sets import Chars, Classes

# Where the forward automaton is, when it is at no node: before all text, or within a gap.
_OPENING, _GAP = -1, FAIL


def machine(graph: Graph, classes: Classes, behavior: nodes.Behavior, *, invert: bool) -> Machine:
    """The machine that splits at the matches of `graph`."""
    after = _bits_by_class({at: node.chars for at, node in graph.afters.items()}, classes)
    kinds = list(dict.fromkeys([0, *after]))  # At the text's start, no `After` is live.
    own_kinds = [kinds.index(bits) for bits in after]
    goes, live = _backward(graph, classes, kinds, own_kinds)
    backward = Automaton(goes, goes * len(kinds) + own_kinds)
    return smallest(backward, _forward(graph, live, behavior, invert))


def _bits_by_class(sets: dict[int, Chars], classes: Classes) -> list[int]:
    """For each class, the bits of the nodes whose set has it."""
    found = [0] * classes.size
    for node, chars in sets.items():
        for own in np.flatnonzero(classes.members[chars]).tolist():
            found[own] |= 1 << node
    return found


def _backward(
    graph: Graph, classes: Classes, kinds: list[int], own_kinds: list[int]
) -> tuple[Numbers, list[list[int]]]:
    """Where each state goes, and for each kind and state the bits of all the live nodes."""
    taking = _bits_by_class({at: node.chars for at, node in graph.takes.items()}, classes)
    # Most nodes lead to the one numbered just before them, so one shift serves all of those.
    in_line = sum(1 << at for at, node in graph.takes.items() if node.then == at - 1)
    others = [(at, node.then) for at, node in graph.takes.items() if node.then != at - 1]
    states = States(0, cost=len(graph.nodes) * len(kinds))
    goes, live = [], [list[int]() for _ in kinds]
    for state in states:
        leading_on = []
        for kind, found in zip(kinds, live, strict=True):
            bits = state | kind | 1 << MATCH
            for at, (test, then, otherwise) in graph.choices:
                if bits >> (then if bits >> test & 1 else otherwise) & 1:
                    bits |= 1 << at
            found.append(bits)
            leading_on.append(
                bits << 1 & in_line | sum(1 << at for at, to in others if bits >> to & 1)
            )
        row = zip(own_kinds, taking, strict=True)
        goes.append([states.number(leading_on[kind] & takes) for kind, takes in row])
    return np.array(goes), live


def _ends(graph: Graph, live_bits: list[int]) -> tuple[Numbers, Numbers]:
    """Where the choices lead in each backward state: from each node, and for a new match.

    A match is only begun if it can be completed, so from a node it is taken for granted.
    """
    count = len(graph.nodes)
    data = b"".join(bits.to_bytes(count // 8 + 1, "little") for bits in live_bits)
    rows = np.frombuffer(data, np.uint8).reshape(len(live_bits), -1)
    live = np.unpackbits(rows, axis=1, count=count, bitorder="little").T
    ends = np.repeat(np.arange(count)[:, None], len(live_bits), axis=1)
    for at, (test, then, otherwise) in graph.choices:
        if FAIL in (then, otherwise):
            ends[at] = ends[max(then, otherwise)]
        else:
            ends[at] = np.where(live[test], ends[then], ends[otherwise])
    return ends, np.where(live[graph.start], ends[graph.start], FAIL)


def _forward(
    graph: Graph, live: list[list[int]], behavior: nodes.Behavior, invert: bool
) -> Automaton:
    """The forward automaton, with a column for each backward state and kind."""
    kinds, ends = len(live), [_ends(graph, bits) for bits in live]
    following = np.full(len(graph.nodes), _GAP)
    following[list(graph.takes)] = [node.then for node in graph.takes.values()]
    within = DROPPED if behavior == "removed" and not invert else CONTINUES
    marks = {was: np.array(_marks(was, behavior, invert)) for was in (None, False, True)}
    states = States((_OPENING, 0), cost=len(live[0]) * kinds)
    goes, writes = [], []
    for node, kind in states:
        resumed, begun = ends[kind]
        was_match = None if node == _OPENING else node != _GAP
        taken, mark = begun, marks[was_match][np.minimum(begun, MATCH + 1)]
        if was_match:
            goes_on = resumed[node] > MATCH
            taken, mark = np.where(goes_on, resumed[node], begun), np.where(goes_on, within, mark)
        targets, numbers = following[taken], np.zeros((len(graph.nodes), kinds), np.intp)
        for target in set(targets.tolist()):
            numbers[target] = [states.number((target, own)) for own in range(kinds)]
        goes.append(numbers[targets].ravel())
        writes.append(np.repeat(mark, kinds))
    return Automaton(np.array(goes), np.array(writes))


def _marks(was_match: bool | None, behavior: nodes.Behavior, invert: bool) -> list[int]:
    """A character's mark where no match begins, where an empty one does, and where a longer does.

    `was_match` tells whether a match or a gap came before it, and is None at the text's start.
    """

    def mark(*begun: bool) -> int:
        """`begun` tells of each stretch that begins here whether it is a match."""
        previous = bool(was_match) != invert
        starts = was_match is None
        for own in (is_match != invert for is_match in begun):
            joins = {
                "merged_with_previous": own and not previous,
                "merged_with_next": previous and not own,
                "contiguous": own == previous,
            }
            starts, previous = starts or not joins.get(behavior, False), own
        return DROPPED if behavior == "removed" and previous else STARTS if starts else CONTINUES

    if was_match:
        return [mark(False), mark(False), mark(True)]
    return [mark(False) if was_match is None else mark(), mark(True, False), mark(True)]
