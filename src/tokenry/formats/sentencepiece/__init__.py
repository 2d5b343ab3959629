"""SentencePiece's `.model` files, read and written."""
