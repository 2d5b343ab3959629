"""Carries a model's weights and settings over to an edited tokenizer."""
