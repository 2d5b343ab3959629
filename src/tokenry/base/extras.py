"""Imports an optional dependency on use, so that only the feature that needs it can fail."""

import importlib
from typing import Any

from tokenry.base.errors import MissingExtraError


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, or raise an error that gives the command to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which could not be imported ({error}). "
            f'In a clone of tokenry, run: pip install ".[{extra}]"'
        ) from error
