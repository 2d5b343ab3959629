"""Inputs on which other tokenizers go wrong, each with its right value.

Those of one topic, such as chat, streams or damaged files, stand with the tests of that topic.
"""

import json
import random
import string

import pytest
import tiktoken
import tokenizers

import tokenry
from tests.formats.support import added, folder
from tests.support import zoo
from tests.support.command import tokenry as run
from tests.support.zoo import load
from tokenry.analysis import stats
from tokenry.base.errors import InputError


def changed(path, name, change):
    content = json.loads((zoo.path(name) / "tokenizer.json").read_bytes())
    change(content)
    return tokenry.load(folder(path, {"tokenizer.json": content}))


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("smollm2", "qty:   7", [97, 866, 42, 333, 39]),
        ("cl100k_base", "year 2024", [3236, 220, 2366, 19]),
        ("gpt2", b"ab\xfe", [397, 186]),
        ("gpt2", "\t's", [197, 338]),
        ("llama3", " việc", [128000, 100769]),
    ],
)
def test_ids(name, text, ids):
    assert load(name).encode(text) == ids


def test_stored_truncation_and_padding_do_not_falsify_counts(tmp_path):
    theirs = tokenizers.Tokenizer.from_file(str(zoo.path("bert-base-cased") / "tokenizer.json"))
    theirs.enable_truncation(128)
    theirs.enable_padding(length=128)
    tok = tokenry.load(folder(tmp_path, {"tokenizer.json": theirs.to_str()}))
    assert (tok.count("hi"), tok.count("word " * 2000)) == (3, 2002)


def test_an_added_token_decodes_to_its_text(tmp_path):
    tok = changed(tmp_path, "gpt2", lambda c: c["added_tokens"].append(added(60000, "Málaga")))
    assert tok.encode("Málaga") == [50257]
    assert tok.decode([50257]) == "Málaga"


def test_plain_text_yields_no_control_id():
    assert 1 not in load("t5-small").encode("a</s>b", add_special_tokens=False)
    assert 1 in load("t5-small").encode("a</s>b", add_special_tokens=False, special="parse")
    assert 50256 not in load("gpt2").encode("It ends with <|endoftext|>.")
    with pytest.raises(InputError, match="endoftext"):
        load("gpt2").encode("It ends with <|endoftext|>.", special="error")


@pytest.mark.parametrize(("name", "id"), [("cl100k_base", 100270), ("gpt2", 999999), ("gpt2", -1)])
def test_an_unknown_id_is_named(name, id):
    with pytest.raises(InputError, match=str(id)):
        load(name).decode([id])


def test_a_million_tabs():
    tok, text = load("o200k_base"), "\t" * 1_000_000 + "x"
    ids = tok.encode(text)
    assert tok.decode(ids) == text
    assert ids[:50] == tiktoken.get_encoding("o200k_base").encode("\t" * 5000)[:50]


def test_long_runs_are_not_cut():
    theirs = tokenizers.Tokenizer.from_file(str(zoo.path("gpt2") / "tokenizer.json"))
    letters = "".join(random.Random(0).choices(string.ascii_letters, k=1_000_000))
    for text in ["中" * 30001, letters]:
        assert load("gpt2").encode(text) == theirs.encode_batch_fast([text])[0].ids


def test_the_offset_of_a_word_after_an_added_token(tmp_path):
    def change(content):
        content["added_tokens"].append(added(50265, "<sku>", special=True))
        content["pre_tokenizer"]["add_prefix_space"] = True
        content["post_processor"]["add_prefix_space"] = True

    tok = changed(tmp_path, "roberta-base", change)
    encoding = tok.tokenize("<sku>Blue mug", special="parse")
    assert tuple(encoding.offsets[encoding.tokens.index("ĠBlue")]) == (5, 9)


def test_a_new_padding_token_is_not_the_end_of_text():
    tok = tokenry.add_tokens(load("gpt2"), roles={"pad": "[PAD]"}).tokenizer
    assert (tok.pad_id, tok.eos_id) == (50257, 50256)
    assert tok(["a", "a b"], padding=True)["input_ids"][0].tolist() == [64, 50257]


@pytest.mark.parametrize("longest", [1, 2, 3])
def test_training_keeps_to_the_longest_token(longest):
    tok = tokenry.train(["banana bandana"], min_frequency=1, max_token_length=longest)
    assert max(len(tok.token_bytes(id)) for id in range(1, tok.vocab_size)) == longest


@pytest.mark.parametrize("layout", ["flat", "megatron"])
def test_an_id_past_16_bits_is_stored_whole(tmp_path, layout):
    tok = load("cl100k_base")
    shards = tokenry.pack(tok, [tok.decode([82845])], tmp_path, layout=layout, end_token=None)
    assert shards[0].tolist() == [82845]


@pytest.mark.parametrize(
    "call",
    [
        lambda tok: tok.tokenize("a").char_to_token(None),
        lambda tok: tok.tokenize("a").token_to_word("0"),
        lambda tok: tok.tokenize("a").word_to_chars([0]),
        lambda tok: tok(["a"]).word_ids(None),
        lambda tok: tok.encode_batch(["a"])[5],
        lambda tok: stats(tok, ["a"], reply_field=-1),
        lambda tok: stats(tok, ["a"], languages=2),
        lambda tok: stats(tok, ["a"], rows="a\0b"),
        lambda tok: stats(tok, "~a\0b"),
        lambda tok: tok.save("a\ud800"),
        lambda tok: tokenry.pack(tok, ["a"], "a\0b", end_token=0),
        lambda tok: tokenry.Shards("a\0b"),
    ],
)
def test_a_mistaken_argument_is_an_error_of_ours(call):
    with pytest.raises(tokenry.TokenryError):
        call(tokenry.load("bytes"))


def test_a_huge_number_is_no_traceback():
    assert run("show", "-t", "bytes", "--text", "a", "--limit", "9" * 30).code == 2
    assert run("show", "-t", "bytes", "--text", "a", "--limit", 10**19).code == 0
