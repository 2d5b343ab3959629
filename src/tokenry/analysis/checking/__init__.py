"""`check` finds what is wrong with a tokenizer, by running the lints in `lints/`."""
