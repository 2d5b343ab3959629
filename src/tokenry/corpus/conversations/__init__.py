"""The one reader of conversations, which the API, the commands and the playground all use.

There is no standard for them. Whatever shape comes in is brought to OpenAI's present one:

    {"role": "user", "content": "Is it raining?"}
    {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {}}}]}
    {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "No"}]}

The second is a reply, which is any message that the model wrote, and the third is a result.

    rows.py        finds the messages, tools and variables in a row, such as one of Alpaca
    messages.py    gives each message a role and content, as those of ShareGPT lack
    calls.py       converts the tool calls of Anthropic's API, and of OpenAI's older one
    roles.py       the names that each role goes by

Nothing here knows a template. `chat/fitting.py` then gives each one the form that it reads.
"""
