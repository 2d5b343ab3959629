"""Cuts a long text into chunks that each fit a budget of tokens.

chunks.py counts tokens, and so finds how far a chunk may reach. breaks.py knows nothing of tokens,
and picks the best place to cut within that reach.
"""
