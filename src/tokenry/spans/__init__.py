"""Carries labels and answers between a user's spans of text and a model's tokens.

A data set says "characters 10 to 16 are a city". A model takes and gives one value for each token
of each row, and a long text may lie in several overlapping rows. These files go between the two:

    context.py    where one sequence's tokens lie, in their texts and in the rows
    labels.py     from spans to labels and answer positions, for training
    scores.py     from a model's scores back to spans
    words.py      from labels of words to labels of tokens and back, for text that came split

The methods of `inputs.ModelInputs` are the only way in. They hand over plain arrays and an
`Output`, so nothing here imports `inputs`.
"""

IGNORE = -100
"""The label that PyTorch's cross-entropy leaves out."""
