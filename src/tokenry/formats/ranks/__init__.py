"""Vocabularies that are a list of ranked byte strings: tiktoken's files and tekken.json.

Such a vocabulary lists no merges. Any two neighbours merge whose concatenation is a token, the
lowest rank first, and a token's rank is also its ID.

    reader       a rank file to a Spec
    tekken       Mistral's JSON around the same kind of list
    published    the pattern, special tokens and chat format of well-known files, which hold none
    openai       OpenAI's names for encodings and models, and the download of their files
    writer       a Spec to a rank file
"""
