"""From IDs back to text, all at once or as a stream."""
