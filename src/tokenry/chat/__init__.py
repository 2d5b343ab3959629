"""Turns a conversation into text, IDs and a mask for training, by the model's own chat template.

A template is a Jinja program that comes with the model. Its text must be exactly what transformers
renders, and yet we must know who wrote each character: a special token typed by a user has to stay
text, nothing that was said may vanish, and only the model's own words may be learned. So every
string carries its origins through the template.

`corpus/conversations` reads any shape of conversation. `request.py` then takes it through these:

    template.py    chooses the template, and renders with it in sandbox/
    probing.py     finds out what that template reads
    fitting.py     gives it the messages in that form
    copying.py     copies them, and notes who wrote each string
    arrival.py     finds what is missing from a rendering
    draft.py       holds the conversation through those steps, and decides what may be missing
    encoder.py     encodes the text, so that only the template can write a special token
    budget.py      drops the oldest turns until the tokens fit
    mask.py        finds the tokens of the replies, when they are first asked for

The outcome is a `Chat` (result.py). examples/ makes the Chats to train on, and collator.py pads
several into a batch. replies/ parses what a model samples after a prompt, and turns/ carries on
from it. conversation.py and reasoning.py have questions about messages.
"""
