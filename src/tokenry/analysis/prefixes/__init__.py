"""Why a prompt cache misses: what two prompts share, and the cause of their first difference.

prompts.py    brings a text, a conversation or a row of IDs into one form
stand_in.py   renders a conversation for OpenAI's models, which publish no template
prefix.py     finds the first token that differs, and the part of the request behind it
causes.py     the list of causes, and which one fits a difference between two texts
"""
