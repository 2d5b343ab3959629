"""Turns a conversation into text, IDs and a mask for training, by the model's own chat template.

A template is a Jinja program that comes with the model. Its text must be exactly what transformers
renders, and yet we must know who wrote each character: a special token typed by a user has to stay
text, and only the model's own words may be learned. So every string carries its origins through the
template. `request.py` takes a conversation through these steps:

    copying.py     copies the caller's data, and notes who wrote each string
    template.py    chooses the template, and renders the copies with it in sandbox/
    encoder.py     encodes the text, so that only the template can write a special token
    budget.py      drops the oldest turns until the tokens fit
    mask.py        finds the tokens of the replies, when they are first asked for

The outcome is a `Chat` (result.py), and collator.py pads several into a batch.

A new shape of conversation goes into conversation.py, which the other files ask:

    a role                                   its table of roles
    a field, of reasoning or of a result     REASONING, RESULT_NAMES, REPLY_FIELDS, NOT_CONTENT
    a message that must be converted         message_fields, or fields_of for a kind of object
    a part                                   nothing, unless it is a tool's result (RESULT_NAMES)
                                             or has text to continue (extended)
    a tool call                              REPLY_FIELDS, tool_calls, function_of

Three things lie elsewhere. template.py converts a call's "arguments" between a string and an
object, budget.py pairs a call with its result by "id" and "tool_call_id", and mask.py warns when a
template leaves out "tool_calls".
"""
