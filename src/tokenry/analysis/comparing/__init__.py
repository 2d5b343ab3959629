"""`compare` and the two translations say what changes from one tokenizer to another.

`translate.py` matches tokens by the bytes that they stand for, and carries IDs across. `compare.py`
builds its report on that, and on the measurements of `statistics/`. `stored_ids.py` translates
whole files of IDs.
"""
