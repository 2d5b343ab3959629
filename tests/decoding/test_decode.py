import dataclasses
import json
import pickle
import random

import numpy as np
import pytest
import tokenizers

import tokenry
from tests.decoding import chains
from tests.support import texts, zoo
from tokenry.base.errors import InputError, InputTypeError
from tokenry.spec import AddedToken


def reference_text(reference, ids, skip):
    """What tokenizers decodes, or None if it panics, so that there is nothing to compare with."""
    try:
        return reference.decode(ids, skip)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return None


def test_random_chains_equal_tokenizers():
    compared = 0
    for seed in range(500):
        rng = random.Random(seed)
        file = chains.file(chains.chain(rng))
        tok, reference = chains.load(file), tokenizers.Tokenizer.from_str(json.dumps(file))
        for _ in range(20):
            ids, skip = chains.tidy_ids(rng), rng.random() < 0.5
            text = tok.decode(ids, skip_special_tokens=skip)
            expected = reference_text(reference, ids, skip)
            if expected is not None:
                compared += 1
                assert text == expected, (file["decoder"], [chains.TOKENS[i] for i in ids], skip)
                assert tok.decode(np.array(ids), skip_special_tokens=skip) == text
                data = tok.decode_bytes(ids, skip_special_tokens=skip)
                assert data == text.encode() or "\ufffd" in data.decode(errors="replace")
    assert compared > 9000


@pytest.mark.parametrize(
    "name", ["gpt2", "modernbert", "bert-base-cased", "t5-small", "mistral-json", "deepseek"]
)
def test_real_tokenizers_equal_tokenizers(name):
    tok = zoo.load(name)
    reference = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    rows = tok.encode_batch(texts.awkward(1, 200) + texts.sample("world")[:10], special="parse")
    every = [id for id in range(reference.get_vocab_size()) if "<0x" not in tok.id_to_token(id)]
    rows = [*rows.tolist(), every]
    for skip in (False, True):
        expected = [reference.decode(row, skip) for row in rows]
        assert tok.decode_batch(rows, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("content", ["Málaga", "Ġx Ġ", "Ġxyzzy", "<é>", "中é"])
@pytest.mark.parametrize("special", [False, True])
def test_an_added_token_is_not_garbled(content, special):
    spec = zoo.load("gpt2").spec
    added = (*spec.added_tokens, AddedToken(50257, content, special=special))
    tok = tokenry.Tokenizer(dataclasses.replace(spec, added_tokens=added))
    assert tok.decode([64, 50257, 64]) == f"a{content}a"
    assert tok.token_bytes(50257) == content.encode()


def test_an_added_token_that_is_also_a_byte_stays_a_byte():
    file = chains.file({"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False})
    file["added_tokens"].append(chains.added_token(*chains.ids_of("©"), "©"))
    assert chains.load(file).decode(chains.ids_of("Ã", "©")) == "é"


@pytest.mark.parametrize("name", ["mistral-json", "mistral-v1"])
def test_valid_bytes_survive_beside_invalid_ones(name):
    tok = zoo.load(name)
    assert tok.decode([13, 162, 264]) == "\n\ufffd a"
    assert tok.decode([227, 167]) == "\ufffd\ufffd"
    assert tok.decode_bytes([227, 167]) == b"\xe0\xa4"


def test_raw_bytes_survive_every_kind_of_chain():
    fallback, fuse = {"type": "ByteFallback"}, {"type": "Fuse"}
    regex = {"type": "Replace", "pattern": {"Regex": "▁+"}, "content": " "}
    ids = chains.ids_of("a", "<0xE4>", "<0xB8>", "▁▁", "b")
    for decoders in ([regex, fallback], [fallback, regex], [fallback, fuse, regex]):
        assert chains.of(*decoders).decode_bytes(ids) == b"a\xe4\xb8 b"


def test_token_bytes():
    assert zoo.load("gpt2").token_bytes(262) == b" the"
    assert zoo.load("gpt2").token_bytes(np.int64(186)) == b"\xfe"
    bert = zoo.load("bert-base-cased")
    assert [bert.token_bytes(bert.token_to_id(t)) for t in ("the", "##ing")] == [b" the", b"ing"]
    assert [zoo.load("mistral-json").token_bytes(id) for id in (264, 227)] == [b" a", b"\xe0"]
    swap = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    for before in ("Fuse", "ByteFallback"):
        assert chains.of({"type": before}, swap).token_bytes(*chains.ids_of("▁a")) == b" a"


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased", "mistral-json"])
@pytest.mark.parametrize("times", [1, 50])
def test_ids_come_in_any_container(name, times):
    import torch

    tok = zoo.load(name)
    ids = tok.encode("Hello there, world" * times)
    text = tok.decode(ids)
    shapes = [
        *(tuple(ids), iter(ids), list(np.array(ids)), torch.tensor(ids), list(torch.tensor(ids))),
        *(np.array(ids, kind) for kind in ("u2", "u4", ">u4", "i4", "i8", "u8", object)),
        np.repeat(np.array(ids, np.uint32), 2)[::2],
    ]
    assert [tok.decode(shape) for shape in shapes] == [text] * len(shapes)
    assert tok.decode(ids[1]) == tok.decode(torch.tensor(ids[1])) == tok.decode(ids[1:2])
    assert tok.decode([]) == tok.decode(np.array([])) == ""
    for rows in ([ids, ids], np.array([ids, ids]), torch.tensor([ids, ids])):
        assert tok.decode_batch(rows) == [text, text]
    assert tok.decode_batch(tok.encode_batch(["Hello there, world" * times])) == [text]


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased"])
@pytest.mark.parametrize("id", [999999, -1, -100, 2**32 + 5, 2**70])
def test_an_unknown_id_is_named(name, id):
    tok = zoo.load(name)
    for ids in ([id], [500, id], np.array([500, id]), np.array([500] * 200 + [id]), (id, 500)):
        for call in (tok.decode, tok.decode_bytes, tok.stream, tok.stream().push):
            with pytest.raises(InputError, match=f"ID {id} "):
                call(ids)
    with pytest.raises(InputError, match=f"ID {id} "):
        tok.token_bytes(id)
    with pytest.raises(InputError, match=f"Row 1: .*ID {id} "):
        tok.decode_batch([[500], [id]], skip_special_tokens=True)


def test_an_unassigned_id_is_named():
    with pytest.raises(InputError, match=r"ID 100270 .* No token has that ID"):
        tokenry.load("cl100k_base").decode([100270])
    file = chains.file(None)
    file["model"]["vocab"], file["added_tokens"] = {"a": 0, "b": 2}, []
    for decoder in (None, {"type": "Fuse"}, {"type": "CTC", **CTC}):
        with pytest.raises(InputError, match=r"ID 1 .* No token has that ID"):
            chains.load({**file, "decoder": decoder}).decode([0, 1, 2])


CTC = {"pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": True}


@pytest.mark.parametrize("name", ["gpt2", "bert-base-cased"])
@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("text", "not str"),
        (None, "not NoneType"),
        ({"input_ids": [1]}, "not dict"),
        ([1, 2.0], "position 1 is float"),
        (["1"], "position 0 is str"),
        (np.array([1.5]), "position 0 is float"),
        ([[1], [2, 3]], "decode_batch"),
        (np.ones((2, 2), int), "decode_batch"),
    ],
)
def test_ids_of_the_wrong_type(name, ids, message):
    with pytest.raises(InputTypeError, match=message):
        zoo.load(name).decode(ids)


@pytest.mark.parametrize("rows", [[1, 2], np.array([1, 2]), 5, "text", {"input_ids": [[1]]}])
def test_a_batch_of_the_wrong_type(rows):
    with pytest.raises(InputTypeError, match="decode"):
        zoo.load("gpt2").decode_batch(rows)


@pytest.mark.parametrize("before", [[], [{"type": "Fuse"}]])
@pytest.mark.parametrize("kind", ["String", "Regex"])
def test_a_chain_that_could_fill_memory_is_refused(before, kind):
    doubling = {"type": "Replace", "pattern": {kind: "a"}, "content": "aa"}
    assert chains.of(*before, *[doubling] * 3).decode(chains.ids_of("a")) == "a" * 8
    with pytest.raises(tokenry.FormatError, match="100 times as long"):
        chains.of(*before, *[doubling] * 60)


def test_a_chain_of_too_many_steps_is_refused():
    with pytest.raises(tokenry.FormatError, match="200 steps"):
        chains.of(*[{"type": "WordPiece", "prefix": "##", "cleanup": True}] * 20)


def test_a_tokenizer_that_has_decoded_still_pickles():
    tok = chains.of({"type": "Fuse"})
    assert tok.decode([0, 1]) == "ab"
    assert pickle.loads(pickle.dumps(tok)).decode([0, 1]) == "ab"
