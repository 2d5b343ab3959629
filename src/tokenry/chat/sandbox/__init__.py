"""Runs a chat template, which is untrusted code, within limits of time and memory."""
