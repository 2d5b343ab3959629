"""Defines a machine, and makes one smaller without changing what it does to any text.

The *backward* automaton starts at a text's end, reads each character's class and writes a *note*.
The *forward* one starts at the beginning, reads each note and writes the character's *mark*. Both
start in state 0, and the first character's mark is never CONTINUES.
"""

from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokenry.compile.automata.limits import MOST_BYTE, MOST_ENTRIES, MOST_STATES, MOST_WORK, need
from tokenry.compile.automata.sets import numbered
from tokenry.compile.charsets import Mask

CONTINUES, STARTS, DROPPED = 0, 1, 2
"""The marks, as in the kernel: a character continues a piece, starts one, or is in none."""

Numbers = NDArray[np.intp]
_State = TypeVar("_State", bound=Hashable)


class Automaton(NamedTuple):
    """Two tables, each with a row for each state and a column for each thing that may be read."""

    goes: Numbers
    writes: Numbers

    def reading(self, columns: list[int]) -> "Automaton":
        """The automaton with only these columns."""
        return Automaton(self.goes[:, columns], self.writes[:, columns])

    def packed(self) -> NDArray[np.uint32]:
        """The kernel's table. It has a first column, 0, which changes nothing and writes 0."""
        states, width = len(self.goes), self.goes.shape[1] + 1
        need(width <= MOST_BYTE + 1 and states * width <= MOST_ENTRIES, "too large a table")
        entries = self.goes * width | self.writes << 16
        return np.column_stack([np.arange(states) * width, entries]).astype(np.uint32).ravel()


class Machine(NamedTuple):
    """Two automata, and which of their states can occur together."""

    backward: Automaton
    forward: Automaton
    meets: Mask  # By forward and backward state: whether some place in some text has both.

    def drops(self) -> bool:
        """Whether some text has a character that is in no piece."""
        return bool((self.forward.writes[_used(self)] == DROPPED).any())


class States(Generic[_State]):
    """Numbers states as a search finds them. A loop over it visits those found meanwhile too."""

    def __init__(self, first: _State, *, cost: int) -> None:
        """`cost` is the work that one state takes."""
        self._numbers, self._found = {first: 0}, [first]
        self._most = min(MOST_STATES, MOST_WORK // cost)

    def __iter__(self) -> Iterator[_State]:
        return iter(self._found)

    def number(self, state: _State) -> int:
        """The state's number, which is the next one if the state is new."""
        if state not in self._numbers:
            need(len(self._found) < self._most, "too many states")
            self._numbers[state] = len(self._found)
            self._found.append(state)
        return self._numbers[state]


def smallest(backward: Automaton, forward: Automaton) -> Machine:
    """A machine that gives the same marks, with equal states and needless notes merged."""
    notes, firsts = numbered(np.vstack(forward).T)
    backward = _merged(Automaton(backward.goes, notes[backward.writes]))[0]
    forward = forward.reading(firsts)

    # An entry that no text reaches may say anything. Most states end a piece and then act as the
    # first state does, so more of them become equal if such an entry does so too.
    used = _used(Machine(backward, forward, _meetings(backward, forward)))
    forward, states = _merged(Automaton(*(np.where(used, table, table[0]) for table in forward)))
    still_used = np.zeros(forward.goes.shape, np.bool_)
    rows, columns = np.nonzero(used)
    still_used[states[rows], columns] = True

    notes, forward = _with_fewer_notes(forward, still_used)
    backward = _merged(Automaton(backward.goes, notes[backward.writes]))[0]
    forward = _merged(forward)[0]
    return Machine(backward, forward, _meetings(backward, forward))


def _merged(automaton: Automaton) -> tuple[Automaton, Numbers]:
    """The automaton with one state for all that write alike on every input, and their numbers."""
    groups, firsts = numbered(automaton.writes)
    while True:
        count = len(firsts)
        groups, firsts = numbered(np.column_stack([groups, groups[automaton.goes]]).astype("u2"))
        if len(firsts) == count:
            return Automaton(groups[automaton.goes[firsts]], automaton.writes[firsts]), groups


def _meetings(backward: Automaton, forward: Automaton) -> Mask:
    """Works out `Machine.meets`. A text starts in forward state 0, with any backward state."""
    met = np.zeros((len(forward.goes), len(backward.goes)), np.bool_)
    met[0] = True
    waiting = {0}
    while waiting:
        waiting.remove(state := min(waiting))
        # Each step of the backward automaton that arrives here leads on to the next place.
        steps = np.flatnonzero(met[state].take(backward.goes))
        targets = forward.goes[state].take(backward.writes.take(steps))
        later = steps // backward.goes.shape[1]
        waiting.update(targets[~met[targets, later]].tolist())
        met[targets, later] = True
    return met


def _used(machine: Machine) -> Mask:
    """Whether some text reaches each entry of the forward automaton."""
    backward, forward, meets = machine
    noted = np.zeros((len(backward.goes), forward.goes.shape[1]), np.bool_)
    noted[backward.goes, backward.writes] = True
    return np.array([noted[row].any(axis=0) for row in meets])


def _with_fewer_notes(forward: Automaton, used: Mask) -> tuple[Numbers, Automaton]:
    """Merges notes that agree in every state that reads both. Gives their numbers too."""
    entries = (forward.goes << 2 | forward.writes).T
    merged, taken = entries.copy(), used.T.copy()
    notes, count = np.zeros(len(entries), np.intp), 0
    for note, (own, needed) in enumerate(zip(entries, used.T, strict=True)):
        clashes = (taken[:count] & needed & (merged[:count] != own)).any(axis=1)
        if clashes.all():
            need(count < MOST_BYTE, "too many notes")
            merged[count], taken[count], notes[note] = own, needed, count
            count += 1
        else:
            notes[note] = other = clashes.argmin()
            merged[other, needed], taken[other] = own[needed], taken[other] | needed
    return notes, Automaton(merged[:count].T >> 2, merged[:count].T & 3)
