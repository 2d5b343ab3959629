"""Stand-ins for tiktoken and for transformers' tokenizers. Each is imported by its name."""

__all__ = ["tiktoken", "transformers"]
