"""Conversations laid out by a model's chat template: text, IDs, masks and budgets."""
