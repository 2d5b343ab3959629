"""The `inspect` command shows what a tokenizer holds, and what it does to one text."""
