"""Vocabularies that are a list of ranked byte strings: tiktoken's files and tekken.json."""
