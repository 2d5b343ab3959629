"""Load, run, train, edit and check language-model tokenizers, fast and exactly."""

import importlib
from typing import TYPE_CHECKING

from tokenry.errors import (
    ConversionError,
    FormatError,
    InputError,
    InputTypeError,
    MissingExtraError,
    NotFoundError,
    StorageError,
    TokenryError,
    TokenryWarning,
)
from tokenry.tokenizer import Tokenizer, load

if TYPE_CHECKING:
    from tokenry.chat.collator import ChatCollator
    from tokenry.chat.result import Chat
    from tokenry.decoding.stream import Stream
    from tokenry.inputs.batch import Batch
    from tokenry.inputs.chunks import Chunk
    from tokenry.inputs.encoding import Encoding
    from tokenry.inputs.model_inputs import ModelInputs

# Imported on first use, so that `import tokenry` stays quick.
_HOMES = {
    "Batch": "inputs.batch",
    "Chat": "chat.result",
    "ChatCollator": "chat.collator",
    "Chunk": "inputs.chunks",
    "Encoding": "inputs.encoding",
    "ModelInputs": "inputs.model_inputs",
    "Stream": "decoding.stream",
}

__all__ = [
    "Batch",
    "Chat",
    "ChatCollator",
    "Chunk",
    "ConversionError",
    "Encoding",
    "FormatError",
    "InputError",
    "InputTypeError",
    "MissingExtraError",
    "ModelInputs",
    "NotFoundError",
    "StorageError",
    "Stream",
    "Tokenizer",
    "TokenryError",
    "TokenryWarning",
    "load",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tokenry' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tokenry.{_HOMES[name]}"), name)
