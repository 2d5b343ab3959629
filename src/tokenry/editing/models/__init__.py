"""Carries a language model's weights and settings over to an edited tokenizer.

    folder        reads a transformers folder, and writes its copy
    layout        finds the sizes and tensors that depend on the vocabulary, or refuses
    architecture  builds the model in transformers without weights, which is how `layout` knows
    serving       makes sure that AutoTokenizer reads the copy's tokenizer as it is
    config        reads and rewrites the sizes and IDs in one config
    shards        reads and rewrites one safetensors file
    embeddings    remaps one matrix

Only `architecture` imports torch and transformers, and the rest can do without it.
"""
