"""The progress bar, which the library shares with the commands."""

from tokenry.progress import progress

__all__ = ["progress"]
