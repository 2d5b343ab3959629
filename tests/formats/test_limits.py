"""A file past a stated limit is refused, and one at the limit loads, in little memory and time."""

import gzip
import json
import os
import re
import subprocess
import sys

import pytest

from tests.formats.gguf.files import USER_DEFINED, byte_level, gguf
from tests.formats.ranks.test_ranks import tekken
from tests.formats.support import added, document, encoded, rank_lines
from tests.formats.test_damaged import model, nested
from tokenry.spec import MAX_ID

LOADS = "loaded"
DOUBLE = {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}

# The cap on data leaves out the address space that threads and libraries merely reserve.
_CAPPED = """
import json, resource, sys, tokenry
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        tokenry.load(path).encode("a" * 3000)
        print("loaded")
    except tokenry.TokenryError as error:
        print(json.dumps(str(error)))
"""


def split(regex):
    step = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    return document(pre_tokenizer=step)


def inserting(ids, times):
    pieces = [{"SpecialToken": {"id": "x", "type_id": 0}}] * times
    pieces.append({"Sequence": {"id": "A", "type_id": 0}})
    step = {"single": pieces, "pair": pieces, "special_tokens": {"x": {"ids": [0] * ids}}}
    return document(post_processor=step)


def t5_with_user_token(text):
    kinds = {text: USER_DEFINED}
    return byte_level(added=kinds, model="t5", unknown_token_id=0)


def packed(text):
    return b"\x89TOKENRY\1\0\0\0" + gzip.compress(text, 1)


CASES = {
    "token at the limit": (lambda: model(vocab={"<unk>": 0, "a" * 8192: 1}, merges=[]), LOADS),
    "token": (lambda: model(vocab={"<unk>": 0, "a" * 8193: 1}), "token 1 .* 8,193 characters"),
    "added token": (lambda: document(added_tokens=[added(5, "a" * 10**6)]), "token 5 .* 8,192"),
    "GGUF token": (lambda: gguf(model="llama", tokens=["a" * 10**6]), "token 0 .* 8,192"),
    "GGUF prefixes": (lambda: t5_with_user_token("x" * 8000), "over 256 characters"),
    "rank": (lambda: rank_lines() + b"YWI= %d\n" % (MAX_ID + 1), "from 0 to 4,194,303"),
    "nesting at the limit": (lambda: nested(64), LOADS),
    "nesting": (lambda: nested(65), "nested over 64"),
    "steps": (
        lambda: document(normalizer={"normalizers": [{"type": "NFC"}] * 201}),
        "more than 200",
    ),
    "regex length": (lambda: split("a" * 200_001), "200,001 characters"),
    "classes at the limit": (lambda: split(r"\p{L}" * 1000 + r"\[" * 1000), LOADS),
    "classes": (lambda: split("(?i)" + r"[\w]" * 40_000), "80,000 character classes"),
    "regex nesting": (lambda: split("(" * 50_000 + ")" * 50_000), "pattern is invalid"),
    "backtracking that a machine avoids": (lambda: split("(a|aa)+$(?<!a)"), LOADS),
    "backtracking": (lambda: split("(a|aa)+$(?<!aa)"), "gave up on this text"),
    "growth": (lambda: document(normalizer={"normalizers": [DOUBLE] * 60}), "100 times as long"),
    "growth in decoding": (lambda: document(decoder={"decoders": [DOUBLE] * 60}), "100 times"),
    "template": (lambda: inserting(100_000, 4000), "limit of 4,096 tokens"),
    "implied tokens": (
        lambda: tekken(default_vocab_size=4_000_257, default_num_special_tokens=4_000_000),
        "from 0 to 65,536",
    ),
    "compression": (lambda: packed(b" " * (60 << 20)), "unpacks to over"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in CASES.items():
        (folder / name).write_bytes(encoded(content()))
    command = [sys.executable, "-c", _CAPPED, *CASES]
    threads = dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], "1")
    done = subprocess.run(
        command, cwd=folder, env=os.environ | threads, capture_output=True, text=True, check=True
    )
    return dict(zip(CASES, done.stdout.splitlines(), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_under_a_cap_on_memory_and_time(name, outcomes):
    expected = CASES[name][1]
    if expected == LOADS:
        assert outcomes[name] == LOADS
    else:
        assert re.search(f"{name}.*{expected}", json.loads(outcomes[name]))
