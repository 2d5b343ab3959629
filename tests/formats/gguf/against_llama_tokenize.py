"""GGUF tokenizers against the `llama-tokenize` program of conda-forge's llama.cpp.

This needs micromamba, so pytest runs it only when it is named.
"""

import json
import subprocess
import unicodedata

import pytest

import tokenry
from tests.formats.comparing import awkward_for_llama_cpp, real
from tests.formats.gguf.test_gguf import ZOO
from tests.support import zoo

BUILD = "9222"


def _install(folder):
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "env"]
    subprocess.run([*command, "-c", "conda-forge", f"llama.cpp={BUILD}=cpu*"], check=True)


@pytest.mark.filterwarnings("ignore:.*does not say how its text is split")
@pytest.mark.parametrize("name", ZOO)
def test_real_files(name):
    program = zoo.cached(f"built/llama.cpp-{BUILD}", _install) / "env/bin/llama-tokenize"
    path = zoo.path("gguf") / f"ggml-vocab-{name}.gguf"
    text = "\n".join(real(20) + awkward_for_llama_cpp(7, 500))
    if name == "bert-bge":  # This build is older than the reference, and keeps combining marks.
        text = "".join(char for char in text if unicodedata.category(char)[0] != "M")
    command = [program, "--model", path, "--stdin", "--ids", "--no-escape", "--log-disable"]
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    assert tokenry.load(path).encode(text, special="parse") == json.loads(result.stdout)
