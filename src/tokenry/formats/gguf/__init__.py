"""The tokenizer inside a GGUF model file, read as llama.cpp reads it."""
