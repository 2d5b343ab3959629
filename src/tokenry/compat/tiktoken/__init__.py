"""tiktoken's interface, on tokenry's kernel: `from tokenry.compat import tiktoken`."""

from tokenry.compat.tiktoken import core, load, model, registry
from tokenry.compat.tiktoken.core import Encoding
from tokenry.compat.tiktoken.model import encoding_for_model, encoding_name_for_model
from tokenry.compat.tiktoken.registry import get_encoding, list_encoding_names

__all__ = [
    "Encoding",
    "core",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
    "load",
    "model",
    "registry",
]

__version__ = "0.14.0"
"""The release of tiktoken whose behaviour this follows."""
