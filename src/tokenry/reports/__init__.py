"""Lays out the results of `stats`, `compare` and `sweep`, for a terminal and for a page alike."""
