"""Continued training against a naive oracle, and on real tokenizers against the references."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

import tokenry
from tests.editing.support import (
    assert_sentencepiece_agrees,
    assert_tokenizers_agrees,
    merged,
    plain,
    probes,
    real,
    small,
    toy,
)
from tests.support import texts
from tokenry import spec as s
from tokenry.editing.vocabulary import lists
from tokenry.engine.parts import model_rows

NAMES = ["gpt2", "llama3", "mistral-v1", "mistral-json", "t5-small", "bert-base-uncased"]


@cache
def extension(name):
    return tokenry.extend(small(name), texts.sample("world"), new_tokens=600)


def naive_extend(tokens, merges, documents, count):
    tokens, merges = list(tokens), list(merges)
    for _ in range(count):
        words = (merged(word, merges)[0] for word in " ".join(documents).split())
        pairs = Counter(pair for symbols in words for pair in pairwise(symbols))
        if not pairs:
            break
        merges.append(min(pairs, key=lambda pair: (-pairs[pair], *map(tokens.index, pair))))
        tokens.append("".join(merges[-1]))
    return tokens


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
@pytest.mark.parametrize("ranked", [False, True])
def test_merges_continue_as_in_the_oracle(ranked):
    for seed in range(20):
        tok, merges, documents = toy(seed, ranked=ranked)
        new = tokenry.extend(tok, documents, new_tokens=8, min_frequency=1).tokenizer
        expected = naive_extend(tok.spec.model.tokens, merges, documents, 8)
        assert list(new.spec.model.tokens) == expected


@pytest.mark.parametrize("name", NAMES)
def test_real_tokenizers(name, tmp_path):
    old, edit = small(name), extension(name)
    new, added = edit.tokenizer, edit.report.added
    assert list(added) == list(range(old.vocab_size, old.vocab_size + 600))
    assert all(new.id_to_token(id) == old.id_to_token(id) for id in range(old.vocab_size))
    model = new.spec.model
    model = replace(model, ignore_merges=False) if isinstance(model, s.BPE) else model
    assert lists(model_rows(model, added.values())) == [[id] for id in added]

    world = texts.sample("world")
    if name in ("t5-small", "bert-base-uncased"):
        unknown = [(tok.encode_batch(world).ids == tok.unk_id).sum() for tok in (old, new)]
        assert unknown[1] < 0.9 * unknown[0]
    else:
        effect = edit.effect(world)
        assert effect.tokens_after < 0.85 * effect.tokens_before
        for text in probes():
            assert new.decode(plain(new, text)) == old.decode(plain(old, text))
    assert_tokenizers_agrees(new, tmp_path)


@pytest.mark.parametrize("name", ["mistral-v1", "t5-model"])
def test_sentencepiece_agrees(name, tmp_path):
    assert_sentencepiece_agrees(extension(name).tokenizer, tmp_path / "more.model")


def test_sentencepiece_rules_hold():
    with pytest.warns(tokenry.TokenryWarning, match="Only .* of the 99 new tokens"):
        edit = tokenry.extend(small("mistral-v1"), ["zqжы, 2024 ⵣⵣ\n" * 3], new_tokens=99)
    assert set(edit.report.added.values()) <= {"zq", "▁z", "▁zq", "жы", "ⵣ", "ⵣⵣ", "▁ⵣ", "▁ⵣⵣ"}
    assert {"жы", "▁ⵣⵣ"} <= set(edit.report.added.values())


def test_gpt2_needs_far_fewer_tokens_for_held_out_text():
    documents = list(texts.documents("world"))
    corpus = [text for n, text in enumerate(documents) if n % 4 == 0]
    effect = tokenry.extend(real("gpt2"), corpus, new_tokens=4000).effect(documents[1::20])
    assert effect.tokens_after < 2 / 3 * effect.tokens_before  # 100 languages share the 4,000.


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
def test_no_new_token_spells_a_special_one():
    old = tokenry.add_tokens(tokenry.load("bytes"), ["END"], special=True).tokenizer
    edit = tokenry.extend(old, ["END", "END", "ENDS"], new_tokens=5)
    assert "EN" in edit.report.added.values()
    assert "END" not in edit.report.added.values()


def test_word_affixes():
    model = s.BPE(tokens=("a", "b", "a</w>", "b</w>"), merges=(), suffix="</w>")
    tok = tokenry.Tokenizer(s.Spec(model=model, pre_tokenizers=(s.WhitespaceSplit(),)))
    new = tokenry.extend(tok, ["aba aba"], new_tokens=2).tokenizer
    assert [new.id_to_token(id) for id in new.encode("aba")] == ["aba</w>"]


@pytest.mark.parametrize(
    ("corpus", "count", "message"),
    [([""], 5, "no text"), (["a"], 0, "from 1 to"), (["a"], "5", "must be a whole number")],
)
def test_bad_requests(corpus, count, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        tokenry.extend(small("gpt2"), corpus, new_tokens=count)


def test_a_count_that_can_rise_is_explained():
    edit = tokenry.extend(small("t5-small"), ["किताब किताब"], new_tokens=5)
    assert "unknown and now have a token: 5" in edit.report.notes[0]
    assert not tokenry.extend(small("mistral-v1"), ["ꦲꦲ ꦲꦲ"], new_tokens=1).report.notes
