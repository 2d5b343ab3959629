"""For the playground."""

from tokenry.analysis.coverage import unknown_id

__all__ = ["unknown_id"]
