"""Makes training rows of a conversation: what the model would have read, and then written.

A template renders a conversation as the model reads it *afterwards*. That is often not what it read
or wrote at the time: earlier reasoning is gone, and the last reply may have no end. So each reply
is put after the very prompt that serving gives for it:

    prompt 1  reply 1                           these two join into one row
    prompt 1  reply 1  prompt 2  reply 2
    prompt 3, with reply 1 rewritten  reply 3   this one stays apart

    reply.py        one example: a prompt, and the text that the model writes after it
    headers.py      where that text starts, if the template does not write it right after the prompt
    joining.py      joins examples into rows, within a budget of tokens
    labels.py       encodes a row, with each reply after the IDs of its prompt
    outlines.py     skips the rendering, for a conversation that is like an earlier one
"""
