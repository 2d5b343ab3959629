"""Writes a tokenizer to files, once they are shown to tokenize as it does."""
