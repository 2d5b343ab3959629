"""What lies between text and a model: encodings, batches, windows, spans and chunks."""
