"""The kernel's reading of a vocabulary and its merges gives what Python's does, or leaves it."""

import json
import random

import pytest

from tests.support import texts, zoo
from tokenry import FormatError, Tokenizer
from tokenry.formats.fields import parse
from tokenry.formats.hf.tokenizer_json import from_fields, parsed

VOCAB = (
    '{"a": 0, "b": 1, "ab": 2, "\\u00e9": 4, "b\\u00e9": 5, " ": 6, "#version": 7, "#versiona": 8}'
)
MERGES = ['["a b", "b é"]', '[["a", "b"], ["b", "é"]]', '["#version a", "a b"]', "[]"]
SCORED = '[["a", -1.5], ["b" , -2 ], ["a", -1e-3], ["é", 0.0]]'
SCRAPS = [
    '"',
    ",",
    "[",
    "]",
    "{",
    "}",
    " ",
    "0",
    "1",
    "a",
    "-",
    ".5",
    "null",
    "\\ud800",
    '"vocab":{},',
]


def outcome(read):
    try:
        return read()
    except FormatError as error:
        return str(error)


def test_damaged_files_give_the_same_spec_or_the_same_error():
    models = [f'{{"type": "BPE", "vocab": {VOCAB}, "merges": {each}}}' for each in MERGES]
    models += [f'{{"type": "Unigram", "vocab": {SCORED}}}', f'{{"vocab": {VOCAB}}}']
    models += [
        f'{{"merges": {MERGES[0]}, "vocab": {VOCAB}}}',
        f'{{"type": "BPE", "vocab": {SCORED}}}',
    ]
    rng, taken = random.Random(0), 0
    for _ in range(6000):
        text = f'{{"model": {rng.choice(models)}}}'
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *SCRAPS]) + text[at + rng.randrange(2) :]
        data = text.encode()
        quick = outcome(lambda data=data: from_fields(*parsed(data, "f")))
        assert quick == outcome(lambda data=data: from_fields(parse(data, "f"))), text
        taken += not isinstance(quick, str) and parsed(data, "f")[1] is not None
    assert taken > 1000


@pytest.mark.parametrize("name", ["gpt2", "mistral-json", "bert-base-cased", "t5-small"])
def test_real_files(name):
    data = (zoo.path(name) / "tokenizer.json").read_bytes()
    root, tables = parsed(data, name)
    quick, slow = from_fields(root, tables), from_fields(parse(data, name))
    assert tables and quick == slow and type(zoo.load(name).spec.model.tokens) is tuple
    assert type(getattr(zoo.load(name).spec.model, "merges", ())) is tuple
    sample = texts.sample("world")[:20]
    assert (
        Tokenizer(quick).encode_batch(sample).tolist()
        == Tokenizer(slow).encode_batch(sample).tolist()
    )


def test_a_prefix_is_left_out_of_a_merges_result():
    vocab = {"a": 0, "##b": 1, "ab": 2, "a##b": 3}
    model = {"vocab": vocab, "merges": ["a ##b"], "continuing_subword_prefix": "##"}
    spec = from_fields(*parsed(json.dumps({"model": model}).encode(), "f"))
    assert Tokenizer(spec).encode("ab") == [2]
