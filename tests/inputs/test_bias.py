import json

import pytest

import tokenry
from tests.support.shelf import ours


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("gpt2", {"time", "Ġtime", "Time", "ĠTime"}),
        ("mistral-json", {"time", "▁time", "Time", "▁Time"}),
        ("t5-small", {"▁time", "▁Time"}),
        ("bert-base-uncased", {"time"}),
    ],
)
def test_every_form_of_a_word_is_covered(name, tokens):
    bias = ours(name).logit_bias(["time"])
    assert {ours(name).id_to_token(id): value for id, value in bias.items()} == dict.fromkeys(
        tokens, -100
    )
    assert bias.skipped == {}


def test_forms_of_several_tokens_are_reported_and_left_alone():
    tok = ours("gpt2")
    bias = tok.logit_bias("delve", 5)
    assert json.dumps(bias) == f'{{"{tok.token_to_id("Ġdelve")}": 5}}'
    assert bias.skipped == {form: tok.encode(form) for form in ("delve", "Delve", " Delve")}


def test_the_unknown_token_and_control_tokens_get_no_bias():
    with pytest.raises(tokenry.InputError, match=r"no single token for '😀', '\[SEP\]'"):
        ours("bert-base-uncased").logit_bias(["time", "😀", "[SEP]"])
    bias = ours("bert-base-uncased").logit_bias(["😀", "[SEP]"], allow_loss=True)
    assert bias == {}
    assert {"😀", "[SEP]"} <= set(bias.skipped)


def test_each_word_may_have_its_own_bias():
    tok = ours("gpt2")
    bias = tok.logit_bias({"may": -5, "May": 2.5, "\n": 1})
    assert [bias[tok.token_to_id(token)] for token in ("Ġmay", "ĠMay", "Ċ")] == [-5, 2.5, 1]
    with pytest.raises(tokenry.TokenryError, match="different biases"):
        ours("bert-base-uncased").logit_bias({"may": -5, "May": 2.5})


@pytest.mark.parametrize("words", [[""], [3], None, {"a": float("nan")}, {"a": "high"}])
def test_bad_words_and_biases_are_errors(words):
    with pytest.raises(tokenry.TokenryError):
        ours("gpt2").logit_bias(words)
