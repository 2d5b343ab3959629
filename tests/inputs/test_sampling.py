"""Dropout, Unigram sampling and n-best, against their definitions and the references."""

import math
from collections import Counter

import pytest
import sentencepiece
import tokenizers

import tokenry
from tests.support import texts, zoo
from tokenry.spec import Spec, Unigram, WhitespaceSplit

SCORES = {"a": -1.0, "b": -1.3, "ab": -2.1, "ba": -1.7, "aba": -3.5, "bab": -2.9}
TINY = tokenry.Tokenizer(
    Spec(
        model=Unigram(tokens=tuple(SCORES), scores=tuple(SCORES.values())),
        pre_tokenizers=(WhitespaceSplit(),),
    )
)


def segmentations(text):
    """Every one, with its score."""
    if not (text := text.lstrip()):
        yield (), 0.0
    for id, (token, score) in enumerate(SCORES.items()):
        if text.startswith(token):
            yield from (((id, *ids), score + s) for ids, s in segmentations(text[len(token) :]))


def distance(draws, weights):
    """The total variation between the draws and a distribution."""
    found, total = Counter(map(tuple, draws)), sum(weights.values())
    return (
        sum(abs(found[k] / len(draws) - weights.get(k, 0) / total) for k in {*found, *weights}) / 2
    )


@pytest.mark.parametrize("alpha", [0, 0.5, 3])
def test_unigram_draws_in_proportion(alpha):
    weights = {ids: math.exp(alpha * score) for ids, score in segmentations("abab ba")}
    assert (
        distance(TINY.sample_batch(["abab ba"] * 20_000, alpha=alpha, seed=1).tolist(), weights)
        < 0.02
    )


def test_nbest_lists_the_best_and_samples_among_them():
    expected = sorted(segmentations("ababa bab"), key=lambda path: -path[1])
    found = TINY.nbest("ababa bab", 512)
    assert [score for _, score in found] == pytest.approx([score for _, score in expected])
    assert {tuple(ids) for ids, _ in found} == {ids for ids, _ in expected}
    assert TINY.nbest("ababa bab", 3) == found[:3]
    draws = [TINY.sample("ababa bab", alpha=2, nbest=3, seed=seed) for seed in range(1500)]
    assert distance(draws, {tuple(ids): math.exp(2 * score) for ids, score in found[:3]}) < 0.05


def test_nbest_equals_sentencepiece():
    path = zoo.path("t5-small") / "spiece.model"
    tok, reference = tokenry.load(path), sentencepiece.SentencePieceProcessor(str(path))
    for text in ("Tokenizers are wonderful", "ﬁne 中文 day", ""):
        found = [ids for ids, _ in tok.nbest(text, 8, add_special_tokens=False)]
        assert found == reference.nbest_encode(text, nbest_size=8)


def test_dropout_draws_as_tokenizers_does():
    reference = tokenizers.Tokenizer.from_file(str(zoo.path("gpt2") / "tokenizer.json"))
    reference.model.dropout = 0.3
    expected = Counter(tuple(row.ids) for row in reference.encode_batch([" there"] * 20_000))
    draws = zoo.load("gpt2").sample_batch([" there"] * 20_000, dropout=0.3, seed=0).tolist()
    assert distance(draws, expected) < 0.04


@pytest.mark.parametrize(
    ("name", "option"), [("gpt2", "dropout"), ("mistral-v1", "dropout"), ("t5-small", "alpha")]
)
def test_a_seed_decides_the_draw_and_no_text_changes(name, option):
    tok, samples = zoo.load(name), [text[:3000] for text in texts.sample("prose")[:20]]
    first = tok.sample_batch(samples, seed=7, threads=1, **{option: 0.1}).tolist()
    again = tok.sample_batch(samples, seed=7, threads=4, offsets=True, **{option: 0.1})
    assert again.tolist() == first != tok.sample_batch(samples, seed=8, **{option: 0.1}).tolist()
    assert tok.sample(samples[0], seed=7, **{option: 0.1}) == first[0]
    plain = tok.encode_batch(samples).tolist()
    assert first != plain
    assert tok.decode_batch(first) == tok.decode_batch(plain)
    if option == "dropout":
        assert tok.sample_batch(samples, dropout=0).tolist() == plain


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gpt2", {}, "by dropout alone"),
        ("gpt2", {"dropout": 2}, "from 0 to 1"),
        ("gpt2", {"dropout": 0.1, "nbest": 2}, "no Unigram"),
        ("t5-small", {"dropout": 0.1}, "by alpha alone"),
        ("t5-small", {"alpha": 1, "nbest": 0}, "from 1 to 512"),
        ("t5-small", {"alpha": 1, "seed": "x"}, "seed must be"),
        ("bert-base-cased", {"dropout": 0.1}, "Only BPE and Unigram"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        zoo.load(name).sample("text", **options)


def test_a_model_with_no_unknown_token_takes_only_paths_that_it_can_spell():
    tok = tokenry.Tokenizer(Spec(model=Unigram(tokens=("ab", "a", "c"), scores=(-1.0,) * 3)))
    assert tok.nbest("ab", 2) == [([0], -1.0)]
    assert tok.sample_batch(["ab"] * 50, alpha=0).tolist() == [[0]] * 50
    with pytest.raises(tokenry.InputError, match="no unknown token") as raised:
        tok.encode_batch(["a", "z", "a", "a"])
    assert raised.value.index == 1
