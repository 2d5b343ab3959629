"""The files of Hugging Face's libraries: tokenizer.json, its side files, and bare vocabularies."""
