"""Builds one machine that does what two do, when the second splits each piece of the first.

Reading backward, the second machine must start afresh at the end of each piece. But where pieces
end depends on the first machine's forward state, which is not yet known. So the new backward state
holds the first's own, and the second's *for each* forward state that the first might be in. The new
forward state is simply both of the old ones, and picks the right one out.
"""

import numpy as np

from tokenry.compile.automata.machine import (
    CONTINUES,
    DROPPED,
    Automaton,
    Machine,
    Numbers,
    States,
    smallest,
)
from tokenry.compile.automata.sets import keys, numbered


def chained(first: Machine, second: Machine) -> Machine:
    """The machine for both in turn. They must have the same classes."""
    backward, notes = _backward(first, second)
    return smallest(backward, _forward(notes, second.forward))


def _backward(first: Machine, second: Machine) -> tuple[Automaton, Numbers]:
    """The backward automaton, and what its notes say.

    For each forward state of the first machine, a note has where that goes, the mark that it
    writes, and the second machine's note.
    """
    count, classes = len(first.forward.goes), np.arange(first.backward.goes.shape[1])[:, None]
    states = States((0, np.zeros(count, np.intp).tobytes()), cost=count * len(classes))
    goes, notes = [], []
    for own, others in states:
        earlier, note = first.backward.goes[own], first.backward.writes[own]
        # From here on, each table has a row for each class and a column for each forward state.
        possible = first.meets.T[earlier]
        target, mark = first.forward.goes.T[note], first.forward.writes.T[note]
        later = np.frombuffer(others, np.intp)[target]
        within = second.backward.goes[later, classes] * (possible & (mark == CONTINUES))
        goes.append(list(map(states.number, zip(earlier.tolist(), keys(within), strict=True))))
        other_note = second.backward.writes[later, classes] * (mark != DROPPED)
        notes.append((np.hstack([target, mark, other_note]) * np.tile(possible, 3)).astype("u2"))
    said = np.vstack(notes)
    numbers, firsts = numbered(said)
    backward = Automaton(np.array(goes), numbers.reshape(len(goes), -1))
    return backward, said[firsts].astype(np.intp).reshape(-1, 3, count)


def _forward(notes: Numbers, second: Automaton) -> Automaton:
    """The forward automaton, each of whose states is a pair as one number."""
    count, states = len(second.goes), States(0, cost=len(notes))
    goes, writes = [], []
    for state in states:
        own, other = divmod(state, count)
        target, mark, note = notes[:, :, own].T
        others, kept = other * (mark == CONTINUES), mark != DROPPED
        pairs = target * count + second.goes[others, note] * kept
        goes.append(list(map(states.number, pairs.tolist())))
        writes.append(np.where(kept, second.writes[others, note], DROPPED))
    return Automaton(np.array(goes), np.array(writes))
