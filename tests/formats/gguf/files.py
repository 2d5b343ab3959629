"""Small GGUF files, made to order."""

import struct

import numpy as np

from tokenry.base.alphabet import ALPHABET

_KINDS = {"uint8": 0, "uint32": 4, "int32": 5, "float32": 6, "bool": 7}
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)


def _string(text):
    data = text if isinstance(text, bytes) else text.encode()
    return struct.pack("<Q", len(data)) + data


def _value(value):
    if isinstance(value, str | bytes):
        return struct.pack("<I", 8) + _string(value)
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(_string, value))
    if isinstance(value, np.ndarray):
        return struct.pack("<IIQ", 9, _KINDS[value.dtype.name], len(value)) + value.tobytes()
    number = np.bool_(value) if isinstance(value, bool) else np.uint32(value)
    return struct.pack("<I", _KINDS[number.dtype.name]) + number.tobytes()


def gguf(others=None, **settings):
    """A file with `settings` under tokenizer.ggml, and `others` by their full keys."""
    pairs = (others or {}) | {f"tokenizer.ggml.{key}": value for key, value in settings.items()}
    pairs = {key: value for key, value in pairs.items() if value is not None}
    data = struct.pack("<4sIQQ", b"GGUF", 3, 0, len(pairs))
    return data + b"".join(_string(key) + _value(value) for key, value in pairs.items())


def byte_level(merges=(), added=None, others=None, **settings):
    """A model of all bytes, the results of `merges`, and `added` tokens with their types."""
    added = added or {}
    tokens = [*ALPHABET, *dict.fromkeys(merge.replace(" ", "") for merge in merges)]
    kinds = np.array([NORMAL] * len(tokens) + list(added.values()), np.int32)
    usual = {"model": "gpt2", "pre": "gpt-2", "bos_token_id": 1, "eos_token_id": 2}
    usual |= {"tokens": [*tokens, *added], "token_type": kinds, "merges": list(merges)}
    return gguf(others, **usual | settings)
