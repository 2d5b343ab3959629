"""The `inspect` command shows what a tokenizer holds, and what it does to one text.

`inspect.py` gives the data that the command and the playground show. For a BPE it asks
`merge_trace.py` for the merges.
"""
