"""Added words stay on the cached, threaded path."""

import random

import pytest
import tokenizers

import tokenry
from tests.support import zoo
from tokenry.compile import Switches
from tokenry.engine import Engine
from tokenry.formats.hf import writer as hf_writer

WORDS = ["statin", "covid-19", "c++17", "u.s.a.", "my_func", "x86", "привіт", "COVID-20"]
PARTS = [*WORDS, *map(str.upper, WORDS), "státin", "stat\0in", *"  -+._‿,(s1\n中、\u0301\0\u037e"]


@pytest.mark.parametrize("name", ["bert-base-uncased", "mistral-json", "gpt2"])
def test_added_words_keep_the_cuts_and_the_seams(name):
    old = tokenry.load(zoo.path(name))
    tok = tokenry.add_tokens(old, WORDS).tokenizer
    pipeline = tok._engine._plan.meta["pipeline"]
    assert all(step["op"] == "added" or "starts" in step for step in pipeline["head"])
    assert " " in pipeline["seams"] and not pipeline["tracks"]
    reference = tokenizers.Tokenizer.from_str(hf_writer.write(tok.spec)["tokenizer.json"].decode())
    uncut = tokenry.Tokenizer(Engine.from_spec(tok.spec, Switches(cache=False, cuts=False)))
    rng, parts = random.Random(0), [*PARTS, old.id_to_token(old.unk_id)]
    texts = ["".join(rng.choices(parts, k=rng.randint(1, 8))) for _ in range(500)]
    for text in texts:
        ours, slow = (each.tokenize(text, special="parse") for each in (tok, uncut))
        assert tok.encode(text, special="parse") == list(ours.ids) == reference.encode(text).ids
        if not tok.spec.model.frozen:
            assert list(ours.word_ids) == list(slow.word_ids), text
        assert list(map(tuple, ours.offsets)) == list(map(tuple, slow.offsets)), text
    long = [" ".join(texts) * 100]
    one, two = (tok.encode_batch(long, special="parse", offsets=True, threads=n) for n in (1, 2))
    assert (one.ids == two.ids).all() and (one.offsets == two.offsets).all()


def test_a_protected_word_is_not_served_from_the_cache():
    tok = tokenry.add_tokens(tokenry.load(zoo.path("bert-base-uncased")), ["statin"]).tokenizer
    options = {"add_special_tokens": False, "special": "text", "protected": [[(2, 8)]]}
    ids = tok._engine.rows(["a statin statin"], **options).ids.tolist()
    assert list(map(tok.id_to_token, ids)) == ["a", "stat", "##in", "statin"]
