"""`compare` and the two translations say what changes from one tokenizer to another."""
