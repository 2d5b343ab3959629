"""Turns any chain of splits into a *machine*: two automata that find its pieces in linear time.

A regex engine tries a branch, and goes back if it fails. A machine first reads the text from right
to left, and so knows at each character which branches can still succeed. It then reads from left to
right and takes the first of those, which is the branch that the engine would end up in.

    syntax      reads a pattern as a tree, if its meaning in its dialect is certain
    sets        the characters of a pattern's sets, and the classes that those divide them into
    graph       a tree as a graph of two kinds of node: take a character, and choose
    splitting   a graph and a behavior as a machine
    machine     what a machine is, and how it is made smaller
    chaining    two machines, one after the other, as one
    limits      the bounds on size and work, past which a split stays with its regex engine

`proofs.machines` is where the work starts. A tokenizer with a known pattern imports none of this.
"""
