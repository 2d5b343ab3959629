"""Reads logged conversations, and counts them for models whose chat formats are not published.

    chat_logs.py   what the messages of a logged request say, whichever API they were sent to
    openai.py      the tokens that OpenAI's models add around messages, by its published figures
    claude.py      counts from Anthropic's API, of what claude_request.py has put into its shape

A new shape of logged conversation goes where it first differs from the known ones:

- If a row keeps its messages, system text or tools under other keys, add those to the tables in
  `corpus/readers/columns.py`, which makes the Conversation. Messages with keys other than "role"
  and "content" are best converted there too, since all that follows expects those two.
- If it has a new kind of part or of tool call, teach `chat_logs.py` its text, and
  `claude_request.py` its form in Anthropic's API.
- If it has another name for the model's role, add that in `chat/conversation.py`.
"""
