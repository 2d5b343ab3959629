"""Examines tokenizers. Each function returns data and prints nothing."""
