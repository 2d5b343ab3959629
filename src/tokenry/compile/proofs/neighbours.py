"""Proves between which two classes of character a machine's cut is safe, whatever lies around them.

The two sides, read apart, must get the marks that they get together. That holds on the left if the
last character's mark, and the backward state before it, are what they would be at a text's end. It
holds on the right if the first character's mark, and the forward state after it, are what they
would be at a text's start. Both are checked for every pair of states that can occur there.

With `[a-z]+|[0-9]{1,3}| `, a cut is safe between "a" and "1". It is not between "1" and "2",
although some pieces end there.
"""

import numpy as np

from tokenry.compile.automata.machine import Machine
from tokenry.compile.charsets import Mask


def safe_cuts(machine: Machine) -> Mask:
    """Whether a cut is safe, by the class before it and the class after it."""
    backward, forward, meets = machine
    unlike_start = (forward.goes != forward.goes[0]) | (forward.writes != forward.writes[0])
    rows = []
    for earlier, notes in zip(backward.goes.T, backward.writes.T, strict=True):
        # Each forward state before the left character, with each backward state after it.
        states, later = np.nonzero(meets[:, earlier])
        # By the backward state at the cut and the right character's note.
        unsafe = np.zeros((len(earlier), forward.goes.shape[1]), np.bool_)
        unsafe[earlier != earlier[0]] = True
        unsafe[later[forward.writes[states, notes[later]] != forward.writes[states, notes[0]]]] = (
            True
        )
        pairs, right_notes = np.nonzero(unlike_start[forward.goes[states, notes[later]]])
        unsafe[later[pairs], right_notes] = True
        rows.append(~unsafe[backward.goes, backward.writes].any(axis=0))
    return np.array(rows)
