"""Tries an installed tokenry: `python -I main_job.py`. It needs the hub, and no other package."""

import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import tokenry
from tokenry import _kernel
from tokenry.compat import tiktoken

GPT2 = "openai-community/gpt2"
TEXT = "Hello world, très bien. 中文 🙂\n"
# From the tokenizers library.
IDS = {
    GPT2: [15496, 995, 11, 491, 14064, 82, 275, 2013, 13, 220, 40792, 23877, 229, 32485, 198],
    "google-bert/bert-base-uncased": [
        101,
        7592,
        2088,
        1010,
        24403,
        29316,
        1012,
        1746,
        1861,
        100,
        102,
    ],
    "google-t5/t5-small": [8774, 296, 6, 1264, 923, 5, 3, 2, 3, 2, 1],
}


def check_package():
    home = Path(tokenry.__file__).parent
    assert home.is_relative_to(sysconfig.get_path("platlib")), f"{home} is not an installed copy"
    assert (home / "py.typed").exists() and (home / "_kernel.pyi").exists()
    for heavy in ("torch", "transformers", "ray", "tiktoken", "tokenizers"):
        assert importlib.util.find_spec(heavy) is None, f"{heavy} came with the base install"


def check_library():
    for name, ids in IDS.items():
        tok = tokenry.load(name)
        assert tok.encode(TEXT) == ids, name
        assert pickle.loads(pickle.dumps(tok)).encode_batch([TEXT] * 9999).tolist() == [ids] * 9999
    tok, long = tokenry.load(GPT2), TEXT * 9999
    assert tok.encode(long) == IDS[GPT2] * 9999
    assert tok.decode(tok.encode(long)) == long
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
    encoding = tiktoken.Encoding("ab", pat_str=r"\w+|.", mergeable_ranks=ranks, special_tokens={})
    assert encoding.encode("ab c") == [256, 32, 99]


def check_command():
    program = shutil.which("tokenry", path=sysconfig.get_path("scripts"))

    def run(*arguments, given=None):
        command = [program, *arguments]
        return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout

    assert b"encode" in run("--help")  # This imports every command.
    ids = run("encode", "-t", GPT2, given=TEXT.encode())
    assert run("decode", "-t", GPT2, given=ids) == TEXT.encode()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["TOKENRY_CACHE_DIR"] = cache
        check_package()
        check_library()
        check_command()
    print(f"Passed on Python {sys.version.split()[0]}, with {', '.join(_kernel.SIMD_LEVELS)}")
