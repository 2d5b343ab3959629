"""The Tokenizer's methods for conversations. Jinja is imported on first use."""

from tokenry.engine import Engine


class ChatMethods:
    _engine: Engine
