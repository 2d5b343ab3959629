"""Carries labels and answers between a user's spans of text and a model's tokens."""
