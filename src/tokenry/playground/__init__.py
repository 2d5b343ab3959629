"""The playground: a local page that shows tokenizers side by side."""
