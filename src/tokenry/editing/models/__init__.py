"""Carries a language model's weights and settings over to an edited tokenizer.

`embeddings` remaps one matrix, and `config` the sizes and IDs in one config. `folder` applies both
to a whole transformers folder. None of them imports torch or transformers.
"""
