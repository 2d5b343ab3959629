"""The same calls on tiktoken and on the drop-in."""

import copy
import hashlib
import inspect
import json
import os
import pickle
import random
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import tiktoken as real
import tiktoken.load

from benchmarks import dropins
from tests.compat.support import same, same_result
from tests.support import texts, zoo
from tokenry import TokenryError
from tokenry.compat import tiktoken
from tokenry.formats.ranks.openai import FILES, PUBLISHER

END, FIM, PROMPT = "<|endoftext|>", "<|fim_prefix|>", "<|endofprompt|>"
BYTES = {bytes([byte]): byte for byte in range(256)}
SMALL = {
    "pat_str": r"\w+|\s+|[^\w\s]",
    "mergeable_ranks": {**BYTES, b"ab": 256, b"abab": 257, b"  ": 258, b"xyz": 259},
    "special_tokens": {"<a>": 300, "<b>": 260},
}


def pair(name="cl100k_base"):
    return tiktoken.get_encoding(name), real.get_encoding(name)


@pytest.fixture(scope="module", autouse=True)
def gpt2_files():
    """Two encodings' files can be made from others, and their published hashes prove it."""

    def keep(path, content):
        name = hashlib.sha1((PUBLISHER + path).encode()).hexdigest()
        Path(os.environ["TIKTOKEN_CACHE_DIR"], name).write_bytes(content)

    p50k = real.load.read_file_cached(PUBLISHER + FILES["p50k_base"][0])
    made = {
        "r50k_base": b"".join(p50k.splitlines(keepends=True)[:50256]),
        "gpt2": (zoo.path("gpt2") / "vocab.json").read_bytes(),
    }
    for name, content in made.items():
        assert hashlib.sha256(content).hexdigest() == FILES[name][1]
        keep(FILES[name][0], content)
    keep("gpt-2/encodings/main/vocab.bpe", (zoo.path("gpt2") / "merges.txt").read_bytes())


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [(each.name, each.kind, each.default) for each in listed]


def test_every_name_and_signature_is_there():
    for module in (real, real.core, real.load, real.model, real.registry):
        ours = tiktoken if module is real else getattr(tiktoken, module.__name__.split(".")[1])
        for name, value in vars(module).items():
            if callable(value) and name[0] != "_" and value.__module__.startswith("tiktoken"):
                assert parameters(getattr(ours, name)) == parameters(value), name
    ours, theirs = pair()
    for name in set(dir(theirs)) - {"_core_bpe"}:
        value = getattr(ours, name)
        if inspect.ismethod(value) and not name.startswith("__"):
            assert parameters(value) == parameters(getattr(theirs, name)), name
    assert tiktoken.__version__ == real.__version__
    assert tiktoken.list_encoding_names() == real.list_encoding_names()


@pytest.mark.parametrize("name", real.list_encoding_names())
def test_each_encoding(name):
    ours, theirs = pair(name)
    names = "name n_vocab max_token_value eot_token special_tokens_set _special_token_values"
    for attribute in [*names.split(), "_pat_str", "_special_tokens", "_mergeable_ranks"]:
        assert getattr(ours, attribute) == getattr(theirs, attribute), attribute
    assert repr(ours) == repr(theirs)
    assert tiktoken.get_encoding(name) is ours
    sample = [
        *texts.awkward(1, 150),
        "".join(sorted(theirs.special_tokens_set)),
        "\ud83d\ude00\ud800",
    ]
    same_result(lambda e: e.encode_ordinary_batch(sample), ours, theirs)
    same_result(lambda e: e.encode_batch(sample, allowed_special="all"), ours, theirs)


def test_every_choice_of_special_tokens():
    chance = random.Random(0)
    parts = [END, FIM, PROMPT, "<|endoftext", "|>", " ", "  ", "a", "é", "\n", "bad"]
    allowed = ["all", set(), {END}, frozenset({END, FIM}), {"bad"}, [END], END]
    disallowed = ["all", (), {END}, [FIM, PROMPT], ["bad"], frozenset({PROMPT, "bad"})]
    errors = 0
    for _ in range(1500):
        options = {"allowed_special": chance.choice(allowed)}
        options["disallowed_special"] = chance.choice(disallowed)
        rows = ["".join(chance.choices(parts, k=chance.randrange(5))) for _ in range(2)]
        if not isinstance(options["allowed_special"], set | frozenset):
            rows = rows if options["allowed_special"] == "all" else ["a"]
        method = chance.choice(["encode"] * 3 + ["encode_to_numpy", "encode_batch"])
        text = rows if method == "encode_batch" else rows[0]
        errors += bool(same(lambda e: getattr(e, method)(text, **options), *pair()))  # noqa: B023
    assert 300 < errors < 1200


@pytest.mark.parametrize(
    "call",
    f"""encode("a{END}")
    encode_batch(["a", "{END}"])
    encode_with_unstable("{END}")
    encode(None)
    encode(b"a")
    encode_ordinary(b"a")
    encode_to_numpy(5)
    encode_batch(["a", b"a"])
    encode_batch(None)
    encode_ordinary_batch([None])
    encode_batch(["a"], num_threads=0)
    decode_batch([[1]], num_threads=0)
    encode_single_token("not one token")
    encode_single_token(b"\\xff\\xfe")
    encode_single_token(3)
    decode([100256])
    decode([5, 10**6])
    decode([-100])
    decode(np.array([-1]))
    decode([2**32])
    decode("ab")
    decode(5)
    decode(None)
    decode([1.0])
    decode([[1]])
    decode({{1}})
    decode(iter([1]))
    decode([187], errors="strict")
    decode_bytes_batch([1])
    decode_single_token_bytes(10**6)
    decode_single_token_bytes(-1)
    decode_single_token_bytes([1])
    decode_tokens_bytes([1, 100256])
    decode_with_offsets([187])""".split("\n    "),
)
def test_the_same_errors(call):
    assert same(lambda e: eval(f"e.{call}", {"e": e, "np": np}), *pair())


def test_errors_are_also_ours():
    with pytest.raises(TokenryError, match=r"disallowed special token '<\|endoftext"):
        pair()[0].encode(END)
    with pytest.raises(TokenryError, match="100256"):
        pair()[0].decode([100256])


@pytest.mark.parametrize(
    "call",
    f"""encode("")
    encode("a{END}", disallowed_special=None)
    encode(np.str_("a"))
    encode_to_numpy("")
    encode_batch([])
    encode_batch(iter(["a", ""]), num_threads=1)
    encode_ordinary_batch(("a", "{END}"), num_threads=500)
    encode_single_token("hello")
    encode_single_token("{END}")
    encode_single_token(b"\\xff")
    decode([])
    decode((1, 100257))
    decode(range(300))
    decode(np.arange(300))
    decode([187, 5], errors="ignore")
    decode_bytes([187, np.int64(5)])
    decode_batch([[187], [], [5]], errors="backslashreplace")
    decode_bytes_batch(np.ones((2, 2), int))
    decode_single_token_bytes(100257)
    decode_with_offsets([])
    is_special_token(100257)
    is_special_token(5)
    token_byte_values()
    _encode_single_piece("helloqqqq, world")
    _encode_single_piece(b"\\xe4\\xb8 \\xff")
    _encode_only_native_bpe("it's 12345")
    _encode_bytes(b"valid text")
    _encode_bytes(b"\\xff")
    _encode_bytes(b"one\\n \\xec\\x8b two three")""".split("\n    "),
)
def test_the_same_results(call):
    same_result(lambda e: eval(f"e.{call}", {"e": e, "np": np}), *pair())


def test_decoding_real_text():
    ours, theirs = pair()
    for ids in theirs.encode_ordinary_batch(texts.awkward(2, 100)):
        for method in ("decode", "decode_tokens_bytes", "decode_with_offsets"):
            assert getattr(ours, method)(ids) == getattr(theirs, method)(ids)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello fanta",
        "a\n\n",
        "x\n\t",
        "日本語",
        "1234",
        f"a{END}",
        f"{END}b?!",
        "é\u3000\u3000",
    ],
)
def test_unstable_endings(text):
    def call(encoding):
        stable, completions = encoding.encode_with_unstable(text, allowed_special="all")
        return stable, sorted(completions)

    same_result(call, *pair())


def test_an_encoding_of_ones_own():
    ours, theirs = tiktoken.Encoding("small", **SMALL), real.Encoding("small", **SMALL)
    text = "ababab   xyz xyzx<a>é<b>"
    for encoding in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        same_result(lambda e: e.encode(text, allowed_special="all"), encoding, theirs)
        same_result(lambda e: (e.n_vocab, e._pat_str, e.__getstate__()), encoding, theirs)
    assert same(lambda e: e.eot_token, ours, theirs)
    assert same(lambda m: m.Encoding("n", **SMALL, explicit_n_vocab=262), tiktoken, real)
    assert same(lambda m: m.Encoding("n", **{**SMALL, "pat_str": "("}), tiktoken, real)
    bare = {**SMALL, "special_tokens": {}, "explicit_n_vocab": 260}
    same_result(lambda m: m.Encoding("n", **bare).encode(text), tiktoken, real)


def test_a_named_encoding_pickles_as_its_name():
    data = pickle.dumps(pair()[0])
    assert len(data) < 200
    assert pickle.loads(data).encode("hello world") == [15339, 1917]


def test_models_and_names():
    for table in ("MODEL_TO_ENCODING", "MODEL_PREFIX_TO_ENCODING"):
        assert getattr(tiktoken.model, table) == getattr(real.model, table)
    prefixes = real.model.MODEL_PREFIX_TO_ENCODING
    for name in [*real.model.MODEL_TO_ENCODING, *(f"{p}x" for p in prefixes), "llama", "", None]:
        same(lambda m: m.encoding_name_for_model(name), tiktoken, real)  # noqa: B023
    assert tiktoken.encoding_for_model("gpt-4") is pair()[0]
    for name in ("gpt-4", "bytes", None, []):
        assert same(lambda m: m.get_encoding(name), tiktoken, real)  # noqa: B023


def test_rank_files(tmp_path, write):
    ranks, path = SMALL["mergeable_ranks"], str(tmp_path / "ranks.tiktoken")
    tiktoken.load.dump_tiktoken_bpe(ranks, path)
    assert real.load.load_tiktoken_bpe(path) == tiktoken.load.load_tiktoken_bpe(path) == ranks
    as_saved = b"\xef\xbb\xbf" + Path(path).read_bytes().replace(b"\n", b"\r\n \r\n")
    assert tiktoken.load.load_tiktoken_bpe(write("windows", as_saved)) == ranks
    tiktoken.load.dump_tiktoken_bpe(BYTES, path)
    assert tiktoken.load.load_tiktoken_bpe(path) == BYTES  # tiktoken serves its stale copy.
    for arguments in [(path, "0" * 64), (path + "-not",), (str(write("cut", "YQ== 0\nYg==")),)]:
        assert same(lambda m: m.load.load_tiktoken_bpe(*arguments), tiktoken, real)  # noqa: B023


def test_gpt2s_pair_of_files(write):
    merges, vocab = (str(zoo.path("gpt2") / name) for name in ("merges.txt", "vocab.json"))
    ranks = tiktoken.load.data_gym_to_mergeable_bpe_ranks(merges, vocab)
    assert ranks == real.get_encoding("gpt2")._mergeable_ranks
    files = str(write("merges", "#version\na b\n")), str(write("vocab", '{"ab": 0}'))
    assert same(lambda m: m.load.data_gym_to_mergeable_bpe_ranks(*files), tiktoken, real)


def test_a_url_is_fetched_once(tmp_path, write):
    write("ranks", "YQ== 0\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/ranks"
        try:
            assert tiktoken.load.load_tiktoken_bpe(url) == {b"a": 0}
            with pytest.raises(OSError, match="ranks-not"):
                tiktoken.load.load_tiktoken_bpe(url + "-not")
            write("ranks", "Yg== 0\n")
            assert tiktoken.load.load_tiktoken_bpe(url) == {b"a": 0}
            assert real.load.load_tiktoken_bpe(url) == {b"a": 0}  # They share the cache.
            digest = hashlib.sha256(b"Yg== 0\n").hexdigest()
            assert tiktoken.load.load_tiktoken_bpe(url, digest) == {b"b": 0}
        finally:
            server.shutdown()


def test_without_tiktoken_beside_a_plugin_and_a_folder_of_the_same_name(tmp_path, write):
    write("cl100k_base/vocab.txt", "[UNK]\n")
    write(
        "tiktoken_ext/mine.py",
        f"ENCODING_CONSTRUCTORS = {{'mine': lambda: {SMALL | {'name': 'mine'}}}}",
    )
    code = """
import sys
sys.modules["tiktoken"] = sys.modules["regex"] = None
from tokenry.compat import tiktoken
named, plugged = map(tiktoken.get_encoding, ["cl100k_base", "mine"])
print(named.encode("hello"), plugged.encode("ab"))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "[15339] [256]\n", done.stderr


def test_the_benchmark_runs_and_its_ids_agree(write, capsys):
    corpus = write("few.jsonl", json.dumps({"text": texts.sample("world")[0][:2000]}))
    options = "--tokenizers cl100k_base --jobs sentences --runs 1 --corpus"
    assert dropins.main([*options.split(), str(corpus)]) == 0
    assert "| tiktoken | cl100k_base | sentences |" in capsys.readouterr().out
