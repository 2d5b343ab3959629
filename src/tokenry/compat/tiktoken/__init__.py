"""tiktoken's interface, on tokenry's kernel: `from tokenry.compat import tiktoken`.

Four modules have the names of tiktoken's, because programs import from them: `core` has the
Encoding, `registry` finds one by its name, `model` by a model's name, and `load` reads and writes
ranks. The other two serve `core`: `specials` decides what becomes of special tokens in a text, and
`unstable` works out how an unfinished text may end.
"""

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
