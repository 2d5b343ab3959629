"""Writes a tokenizer to files, once they are shown to tokenize as it does."""

from typing import Literal

Format = Literal["hf", "tiktoken", "sentencepiece", "tokenry"]
