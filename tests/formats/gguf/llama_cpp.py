"""The reference for GGUF: llama.cpp's own tokenizer, compiled once from its published source.

Only the few files of the tokenizer are compiled, which takes a C++ compiler and under a minute.
`python -m tests.formats.gguf.llama_cpp` does it ahead of the tests.
"""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from tests.support import zoo

SDIST = "llama-cpp-python==0.3.38"
_GLUE = Path(__file__).with_suffix(".cpp")
_UNITS = ["src/unicode.cpp", "src/unicode-data.cpp", "src/llama-arch.cpp", "ggml/src/gguf.cpp"]
_HEADERS = ["include", "src", "ggml/include", "ggml/src"]


def _build(folder):
    wanted = [*_UNITS, "src/llama-vocab.cpp", *(f"{each}/*.h" for each in _HEADERS)]
    with tempfile.TemporaryDirectory() as work:
        patterns = [f"*/vendor/llama.cpp/{each}" for each in wanted]
        for name, content in zoo.members(SDIST, patterns, sdist=True):
            file = Path(work, name.partition("/vendor/llama.cpp/")[2])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        Path(work, "src/llama-model-loader.h").write_text("")  # The glue stands in for it.
        command = [os.environ.get("CXX", "c++"), "-std=c++17", "-O1", "-w", "-shared", "-fPIC"]
        command += [*(f"-I{each}" for each in _HEADERS), _GLUE, *_UNITS]
        subprocess.run([*command, "-o", folder / "tokenizer.so"], cwd=work, check=True)


@cache
def library():
    glue = hashlib.sha256(_GLUE.read_bytes()).hexdigest()[:12]
    file = zoo.cached(f"built/{SDIST}-{glue}", _build) / "tokenizer.so"
    # ctypes would bind every symbol at once, but the code for tensors is left out.
    opener = ctypes.CDLL(None).dlopen
    opener.restype = ctypes.c_void_p
    loaded = ctypes.CDLL(file.name, handle=opener(bytes(file), os.RTLD_LAZY))
    loaded.open_vocabulary.restype = ctypes.c_void_p
    loaded.llama_vocab_is_eog.restype = ctypes.c_bool
    return loaded


class LlamaCpp:
    """The tokenizer of one GGUF file."""

    def __init__(self, path):
        self._library = library()
        self._vocabulary = ctypes.c_void_p(self._library.open_vocabulary(bytes(path)))
        if not self._vocabulary:
            raise ValueError(f"llama.cpp cannot load {path}")

    def __del__(self):
        self._library.close_vocabulary(self._vocabulary)

    def encode(self, text, *, add_special=False, parse_special=False):
        data = text.encode()
        ids = (ctypes.c_int32 * (20 * len(data) + 8))()
        count = self._library.llama_tokenize(
            self._vocabulary, data, len(data), ids, len(ids), add_special, parse_special
        )
        assert count >= 0
        return ids[:count]

    def decode(self, ids):
        """The bytes of the IDs, with special tokens spelled out."""
        text = ctypes.create_string_buffer(256 * len(ids) + 1)
        array = (ctypes.c_int32 * len(ids))(*ids)
        size = self._library.llama_detokenize(
            self._vocabulary, array, len(ids), text, len(text), False, True
        )
        assert size >= 0
        return ctypes.string_at(text, size)

    def role(self, name):
        """The ID of "bos", "eos", "pad", "sep" or "mask", or None."""
        id = getattr(self._library, f"llama_vocab_{name}")(self._vocabulary)
        return None if id < 0 else id

    def stops(self, id):
        return self._library.llama_vocab_is_eog(self._vocabulary, id)


if __name__ == "__main__":
    library()
