"""GGUF files, read and written, against `llama-tokenize` of conda-forge's llama.cpp.

This needs micromamba, so pytest runs it only when it is named.
"""

import json
import subprocess
import unicodedata

import pytest

import tokenry
from tests.formats.comparing import awkward_for_llama_cpp, real
from tests.formats.gguf.test_gguf import ZOO
from tests.formats.gguf.test_writer import DESIGNS, saved, train
from tests.support import zoo

BUILD = "9222"


def _install(folder):
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / "env"]
    subprocess.run([*command, "-c", "conda-forge", f"llama.cpp={BUILD}=cpu*"], check=True)


def llama_tokenize(path, text):
    program = zoo.cached(f"built/llama.cpp-{BUILD}", _install) / "env/bin/llama-tokenize"
    command = [program, "--model", path, "--stdin", "--ids", "--no-escape", "--log-disable"]
    result = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    return json.loads(result.stdout)


def long_text(*, is_wordpiece):
    text = "\n".join(real(20) + awkward_for_llama_cpp(7, 500))
    if is_wordpiece:  # This build is older than the reference, and keeps combining marks.
        text = "".join(char for char in text if unicodedata.category(char)[0] != "M")
    return text


@pytest.mark.filterwarnings("ignore:.*does not say how its text is split")
@pytest.mark.parametrize("name", ZOO)
def test_real_files(name):
    path = zoo.path("gguf") / f"ggml-vocab-{name}.gguf"
    text = long_text(is_wordpiece=name == "bert-bge")
    assert tokenry.load(path).encode(text, special="parse") == llama_tokenize(path, text)


@pytest.mark.parametrize(
    "name",
    [
        *("gpt2", "smollm2", "llama3", "deepseek", "mistral-v1"),
        *(
            f"gguf/ggml-vocab-{name}.gguf"
            for name in ("bert-bge", "gemma-4", "nomic-bert-moe", "phi-3")
        ),
    ],
)
def test_converted_files(name, tmp_path):
    folder, _, file = name.partition("/")
    tok = tokenry.load(zoo.path(folder) / file)
    text = long_text(is_wordpiece="bge" in name)
    if name == "deepseek":  # This build does not count the tilde among the symbols.
        text = text.replace("~", "")
    text += " a".join(token.content for token in tok.spec.added_tokens)
    assert tok.encode(text, special="parse") == llama_tokenize(saved(tok, tmp_path), text)


# This build lacks SuperBPE's pattern, and lower-cases for every WordPiece.
@pytest.mark.parametrize(
    "design", sorted(DESIGNS.keys() - {"--algorithm superbpe", "--algorithm wordpiece"})
)
def test_trained_files(design, tmp_path):
    assert train(tmp_path, design).code == 0
    path, text = tmp_path / "out.gguf", long_text(is_wordpiece="wordpiece" in design)
    assert tokenry.load(path).encode(text, special="parse") == llama_tokenize(path, text)
