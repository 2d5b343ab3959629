"""Edits of a tokenizer. Each makes a new one, and leaves the original as it was."""
