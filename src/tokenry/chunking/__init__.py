"""Cuts a long text into chunks that each fit a budget of tokens."""
