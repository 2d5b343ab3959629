"""The tokenizer inside a GGUF file, read as llama.cpp reads it, and written for it.

The file holds less than a tokenizer.json does: tokens, merges or scores, and a few names. The rest
is in llama.cpp's code, and is repeated here, even where it differs from the model's original.

    header    the file's keys and values
    tokens    which tokens are added, special, in a role, or end a reply
    splits    the split patterns that each name stands for
    bert      the steps before a WordPiece
    reader    puts these together, with a function for each type of model
    writer    makes a file with a vocabulary and no tensors
"""
