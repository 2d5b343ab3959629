"""A damaged file gives an error that names the file and the cause, and never another exception."""

import contextlib
import copy
import gzip
import json
import random

import pytest

import tokenry
from tests.formats.hf.test_tokenizer_json import BERT, TEMPLATE, TRIM
from tests.formats.ranks.test_ranks import tekken
from tests.formats.support import added, document, encoded, folder, rank_lines, read, spec_of
from tests.support import zoo
from tokenry import formats
from tokenry.base.errors import FormatError, TokenryError
from tokenry.formats.source import Source

LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 1355256\n"


def model(**fields):
    return document(model={**document()["model"], **fields})


def nested(depth):
    chain = '{"type":"Sequence","normalizers":[' * depth + "]}" * depth
    return json.dumps(document(normalizer="here")).replace('"here"', chain)


def unigram(*vocab, **fields):
    return {"model": {"type": "Unigram", "vocab": vocab, **fields}}


CASES = {
    "is empty": "",
    "Git LFS pointer": LFS,
    "web page": "\n<!DOCTYPE html>\n<html>",
    "compressed": gzip.compress(b"{}"),
    "archive or a pickle": b"PK\x03\x04",
    "holds weights": b'\x10\0\0\0\0\0\0\0{"__metadata__":1}',
    "comment or a code fence": f"```json\n{json.dumps(document())}\n```",
    "not UTF-8": json.dumps(document()).encode("utf-16"),
    "no format that tokenry reads": "Dear reader,\n",
    "holds only merges": "#version: 0.2\na b\n",
    "holds only a vocabulary": {str(n): n for n in range(99)},
    "JSON but not a tokenizer": {"model_max_length": 512},
    "cut short at line 1": json.dumps(document())[:-9],
    "not valid at line 2": '{"model":\n{,}}',
    "nested too deeply": nested(100_000),
    "normalizer is nested over 64": nested(70),
    "number that is too long": '{"model":' + "9" * 5000 + "}",
    r"lone surrogate '\\ud800'": document(added_tokens=[added(5, "\ud800")]),
    "version is '2.0'": document(version="2.0"),
    "model.type is 'Neural'": model(type="Neural"),
    "normalizer.type is 'Rot13'": document(normalizer={"type": "Rot13"}),
    r"pretokenizers\[0\].type is 'Jieba'": document(
        pre_tokenizer={"type": "Sequence", "pretokenizers": [{"type": "Jieba"}]}
    ),
    r"decoder.type is '\\x1b\[2J'": document(decoder={"type": "\x1b[2J"}),
    "post_processor.type is 'Mine'": document(post_processor={"type": "Mine"}),
    "special_tokens.x is missing": document(post_processor={**TEMPLATE, "special_tokens": {}}),
    "follows another template": document(
        post_processor={"type": "Sequence", "processors": [TEMPLATE, TEMPLATE]}
    ),
    "precompiled_charsmap is cut short": document(
        normalizer={"type": "Precompiled", "precompiled_charsmap": "AAAB"}
    ),
    "'b' has the ID 4000000000": model(vocab={"a": 0, "b": 4_000_000_000}),
    "'b' has the ID -1": model(vocab={"a": 0, "b": -1}),
    "'b' has the ID true": model(vocab={"a": 0, "b": True}),
    "'b' has the ID 1.0": model(vocab={"a": 0, "b": 1.0}),
    "'a' and 'b' both have the ID 0": model(vocab={"a": 0, "b": 0}),
    "'<x>' the ID 2, which belongs to 'b'": {
        "model": {"vocab": {"a": 0, "b": 2}, "merges": []},
        "added_tokens": [added(1, "<x>")],
    },
    "entry 1 is 'a b c'": model(merges=["a b", "a b c"]),
    r"merges\[1\] is \['a', 2\]": model(merges=[["a", "b"], ["a", 2]]),
    r"merges\[1\] is 'ab'": model(merges=[["a", "b"], "ab"]),
    "unk_token is 'X', which is not in the vocabulary": model(unk_token="X"),
    "dropout is 1.5": model(dropout=1.5),
    r"vocab\[1\] is \['b', NaN\]": unigram(["a", 0.5], ["b", float("nan")]),
    "whose score is too large": unigram(["a", 10**400]),
    "unk_id is 1": unigram(["a", 0.5], unk_id=1),
    "line 257 is 'YWI'": rank_lines() + b"YWI",
    "line 257 is 'YWI 256'": rank_lines() + b"YWI 256\n",
    "line 1 is '# My ranks'": b"# My ranks\n" + rank_lines(),
    "'ab' has two IDs, 256 and 257": rank_lines(b"ab", b"ab"),
    "'Ā' and 'ab' both have the ID 0": rank_lines() + b"YWI= 0\n",
    "'ab' has the ID 4000000000": rank_lines() + b"YWI= 4000000000\n",
    "no token for the byte 0x64": b"".join(rank_lines().splitlines(True)[:100]),
    "vocab has 257 entries, but config asks for 970": tekken(default_vocab_size=1000),
    "special_tokens is missing": tekken(version="v11"),
    "line 2 is empty": "[PAD]\n\n[UNK]\n",
    "line 3 is empty": "[PAD]\n[UNK]\n \na\n",
    "line 1 is 'My vocabulary'": "My vocabulary\n[UNK]\n",
    "no cls token": "[UNK]\na\n",
}


@pytest.mark.parametrize("cause", CASES)
def test_the_error_names_the_file_and_the_cause(cause):
    with pytest.raises(FormatError, match=f"^file.*{cause}"):
        read(CASES[cause])


def test_a_merge_of_a_missing_token(tmp_path):
    folder(tmp_path, {"mine.json": model(merges=[["a", "zz"]])})
    with pytest.raises(FormatError, match=r"mine\.json.*zz"):
        tokenry.load(tmp_path / "mine.json")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("bert-base-cased", "tokenizer.json"),
        ("t5-small", "tokenizer.json"),
        ("qwen", "qwen.tiktoken"),
        ("tekken", "tekken.json"),
        ("mistral-v1", "tokenizer.model"),
    ],
)
def test_real_files_cut_short(name, file):
    data = (zoo.path(name) / file).read_bytes()
    for end in [7, 1000, data.find(b"\n", 20_000) + 1 or 20_000, 100_001]:
        with pytest.raises(FormatError, match=r"^file.*(cut short|truncated|damaged)"):
            read(data[:end])


@pytest.mark.parametrize("lines", [1, 3000, 49_000])
def test_merges_cut_at_the_end_of_a_line(tmp_path, lines):
    merges = (zoo.path("gpt2") / "merges.txt").read_bytes().splitlines(True)[:lines]
    folder(tmp_path, {"merges.txt": b"".join(merges)}, like="gpt2", only=["vocab.json"])
    with pytest.raises(FormatError, match=r"merges\.txt is cut short"):
        spec_of(tmp_path)


@pytest.mark.parametrize("file", ["tokenizer.json", "config.json", "chat_template.jinja"])
def test_a_pointer_in_a_folder(tmp_path, file):
    with pytest.raises(FormatError, match=f"{file} is a Git LFS pointer"):
        spec_of(folder(tmp_path, {"tokenizer.json": document(), file: LFS}))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value[:3])):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


SPLIT = {"type": "Split", "pattern": {"Regex": "a"}, "behavior": "Removed", "invert": False}
FOLDERS = [
    {
        "tokenizer.json": document(
            added_tokens=[added(5, "<x>")],
            normalizer={"type": "Precompiled", "precompiled_charsmap": "AAAAAA=="},
            pre_tokenizer={"type": "Sequence", "pretokenizers": [SPLIT]},
            post_processor={"type": "Sequence", "processors": [TRIM, BERT, TEMPLATE]},
            decoder={"type": "Strip", "content": " ", "start": 1, "stop": 0},
            padding={"direction": "Left", "pad_token": "a"},
        )
    },
    {"tokenizer.json": unigram(["a", -1.5], ["b", 0], unk_id=0)},
    {"tekken.json": {**tekken(), "special_tokens": [{"rank": 0, "token_str": "<s>"}]}},
    {
        "vocab.txt": "[UNK]\n[CLS]\n[SEP]\n",
        "tokenizer_config.json": {
            "added_tokens_decoder": {"3": {"content": "<x>", "special": True}},
            "pad_token": {"content": "<p>"},
            "extra_special_tokens": {"image_token": "<i>"},
            "additional_special_tokens": ["<a>"],
            "chat_template": [{"name": "default", "template": "t"}],
            "model_max_length": 9,
            "padding_side": "left",
            "do_lower_case": True,
        },
        "config.json": {"model_type": "bert", "text_config": {"eos_token_id": [1]}},
    },
    {
        "vocab.json": {"Ġ": 0, "a": 1, "Ġa": 2},
        "merges.txt": "Ġ a",
        "added_tokens.json": {"<x>": 3},
        "special_tokens_map.json": {"eos_token": "<x>"},
    },
]


@pytest.mark.parametrize("files", FOLDERS)
def test_any_value_in_any_place_is_read_or_refused(files):
    def attempt(files):
        data = {name: encoded(content) for name, content in files.items()}
        return formats.read(Source("folder", data, {"folder": True}))

    files = json.loads(json.dumps(files))
    assert attempt(files).model.tokens
    values = [None, True, -1, 2**70, 0.5, float("inf"), "", "é", [], [[]], [1.5], {}, {"a": []}]
    for holder, key in list(places(files)):
        before = holder[key]
        for value in values:
            holder[key] = copy.deepcopy(value)
            with contextlib.suppress(TokenryError):
                attempt(files)
        holder[key] = before


@pytest.mark.parametrize("content", [document(), rank_lines(b"ab"), "[UNK]\n[CLS]\n[SEP]\na\n"])
def test_any_flipped_byte_is_read_or_refused(content):
    rng, refused = random.Random(0), 0
    options = {"pattern": "gpt2"} if isinstance(content, bytes) else {}
    for _ in range(300):
        data = bytearray(encoded(content))
        data[rng.randrange(len(data))] = rng.choice(b'\0\n\r =-"{[1A\xff')
        try:
            read(bytes(data), **options)
        except TokenryError:
            refused += 1
    assert refused > 100
