"""Reading only the header of a GGUF file, and refusing a damaged one."""

import random
import struct
import tracemalloc

import numpy as np
import pytest

import tokenry
from tests.formats.gguf.files import USER_DEFINED, byte_level, gguf
from tokenry.base.errors import FormatError
from tokenry.formats.gguf.header import header
from tokenry.formats.gguf.reader import read

SMALL = gguf(
    {"general.name": "small", "llama.rope.scaling": np.ones(3, np.float32)},
    model="gpt2",
    pre="gpt-2",
    tokens=["a", "b", "ab"],
    token_type=np.ones(3, np.int32),
    merges=["a b"],
    add_bos_token=False,
)


def test_the_tensors_of_a_huge_file_are_not_read(tmp_path):
    path = tmp_path / "weights.bin"
    with path.open("wb") as file:
        file.write(SMALL)
        file.truncate(40 << 30)
    tokenry.load(path)  # For the imports.
    tracemalloc.start()
    try:
        assert tokenry.load(path).encode("aba") == [2, 0]
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
        path.unlink()


def test_the_header_holds_only_what_decides_the_tokenizer(tmp_path):
    for bits in (4, 8):
        (tmp_path / f"q{bits}.gguf").write_bytes(byte_level(others={"general.file_type": bits}))
    assert header(tmp_path / "q4.gguf") == header(tmp_path / "q8.gguf") == byte_level()


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = tmp_path / "cut.gguf"
    for size in range(len(SMALL)):
        path.write_bytes(SMALL[:size])
        with pytest.raises(FormatError, match=r"cut\.gguf .*(cut short|empty)"):
            tokenry.load(path)


def _patched(after, value):
    at = SMALL.index(after) + len(after)
    return SMALL[:at] + value + SMALL[at + len(value) :]


_LLAMA = {"model": "llama", "tokens": ["a", "b", "c"]}
DAMAGE = {
    "has version 1": _patched(b"GGUF", struct.pack("<I", 1)),
    "is big-endian": _patched(b"GGUF", struct.pack(">I", 3)),
    "claims 1,099,511,627,776 keys": _patched(b"GGUF", struct.pack("<IQQ", 3, 0, 1 << 40)),
    "tokens' claims .* entries": _patched(b".tokens", struct.pack("<IIQ", 9, 8, 1 << 60)),
    "damaged in .*tokens": _patched(b".tokens", struct.pack("<IIQQ", 9, 8, 3, (1 << 64) - 1)),
    "damaged in .*token_type": _patched(b".token_type", struct.pack("<IIQ", 9, 5, 1 << 61)),
    "has the unknown type 77": _patched(b".model", struct.pack("<I", 77)),
    "has the key .*tokens' twice": SMALL.replace(b".merges", b".tokens"),
    "holds no tokenizer.*first part": gguf({"split.no": 1}),
    "model is 'rwkv'": gguf(model="rwkv"),
    "pre is 'next-year'": byte_level(pre="next-year"),
    "tokens is missing": gguf(model="llama"),
    "tokens is not a list of strings": gguf(model="llama", tokens=7),
    "entry 1 of .*tokens is not UTF-8": gguf(model="llama", tokens=["a", b"\xff"]),
    "tokens 0 and 2 are both 'a'": gguf(model="llama", tokens=["a", "b", "a"]),
    "scores has 2 entries for 3": gguf(**_LLAMA, scores=np.zeros(2, np.float32)),
    "score of token 1 is nan": gguf(**_LLAMA, scores=np.array([0, np.nan, 0], np.float32)),
    "token_type is not a list of int32": gguf(**_LLAMA, token_type=["a"]),
    "add_bos_token' is not of type bool": gguf(**_LLAMA, add_bos_token="yes"),
    "needs a bos token": byte_level(add_bos_token=True, bos_token_id=999),
    "merges is missing": gguf(model="gpt2", pre="gpt-2", tokens=["a"]),
    "merge 1 .'b a'.": byte_level(["a b", "b a"], tokens=["a", "b", "ab"]),
    "merge 0 .'ab'.": byte_level(["ab"]),
    "charsmap is damaged": gguf(
        **_LLAMA | {"model": "t5"}, precompiled_charsmap=np.ones(9, np.uint8)
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(cause, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(DAMAGE[cause])
    with pytest.raises(FormatError, match=rf"bad\.gguf.*{cause}"):
        tokenry.load(tmp_path / "bad.gguf")


def test_a_merge_whose_result_was_respelled_as_an_added_token():
    kinds = np.array([1, 1, USER_DEFINED], np.int32)
    data = byte_level(["Ġ Ġ"], tokens=["a", "Ġ", "  "], token_type=kinds)
    assert tokenry.Tokenizer(read(data, "neox.gguf")).encode("a   ") == [0, 2, 1]


def test_a_changed_byte_gives_an_error_or_a_working_tokenizer():
    rng = random.Random(0)
    refused = 0
    for _ in range(500):
        changed = bytearray(SMALL)
        changed[rng.randrange(len(SMALL))] = rng.choice([0, 1, 2, 3, 8, 9, 0x80, 0xFF])
        try:
            tok = tokenry.Tokenizer(read(bytes(changed), "bad.gguf"))
        except FormatError as error:
            assert "bad.gguf" in str(error)
            refused += 1
        else:
            assert isinstance(tok.decode(tok.encode("ab ba")), str)
    assert 100 < refused < 500
