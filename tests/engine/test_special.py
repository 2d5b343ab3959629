"""Special-token text in the input, under each of the three modes."""

import random

import pytest

import tokenry
from tests.decoding import chains
from tests.engine import files
from tests.engine.compare import expect, reference_of
from tests.support import zoo
from tokenry.base.errors import InputError

BARE = {"add_special_tokens": False}


def check(seed):
    """Check one random file, and count its texts and those compared with the reference."""
    file, samples = files.case(random.Random(seed))
    vocab = file["model"]["vocab"]
    in_model = set(vocab) if isinstance(vocab, dict) else {token for token, _ in vocab}
    contents = {token["content"] for token in file["added_tokens"] if token["special"]}
    if not contents or not files.is_sound(file):
        return 0, 0
    tok, reference = chains.load(file), reference_of(file)
    special = set(map(reference.token_to_id, contents))
    compared = 0
    for text in samples:
        plain = tok.encode(text, special="text", **BARE)
        parsed = tok.encode(text, special="parse", **BARE)
        assert not special & set(plain), (seed, text)
        try:
            strict = tok.encode(text, special="error", **BARE)
        except InputError:
            assert special & set(parsed), (seed, text)
        else:
            assert strict == plain, (seed, text)
            assert contents & in_model or parsed == plain, (seed, text)
        reference.encode_special_tokens = True
        if not contents & in_model and (expected := expect(reference, text, **BARE)):
            assert plain == expected["ids"], (seed, text)
            compared += 1
    return len(samples), compared


def test_random_files():
    checked, compared = map(sum, zip(*map(check, range(250)), strict=True))
    assert checked > 1000 and compared > 650


@pytest.mark.parametrize(
    ("name", "token"),
    [
        ("gpt2", "<|endoftext|>"),
        ("smollm2", "<|im_end|>"),
        ("bert-base-cased", "[SEP]"),
        ("t5-small", "</s>"),
        ("t5-small", "<extra_id_0>"),
        ("mistral-json", "<s>"),
    ],
)
def test_real_tokenizers(name, token):
    tok = zoo.load(name)
    id = tok.token_to_id(token)
    for text in (token, f"a{token}b", f"a {token} b", token * 2):
        # Twice, because one mode must not be served what another left in the cache.
        for _ in range(2):
            assert id in tok.encode(text, special="parse", **BARE)
            assert id not in tok.encode(text, **BARE)
            assert id not in tok.encode_batch([text], **BARE).ids
            with pytest.raises(InputError) as raised:
                tok.encode(text, special="error")
            assert token in str(raised.value)
    assert tok.encode("a b", special="error") == tok.encode("a b")


def test_text_that_normalizes_to_a_special_token_stays_text():
    tok = zoo.load("t5-small")
    for special in ("text", "error"):
        assert 1 not in tok.encode("a＜/s＞b", special=special, **BARE)


def test_protected_spans_follow_text_that_is_repaired():
    engine, pairs = tokenry.load("cl100k_base")._engine, "\ud83d\ude00" * 4
    for text, span, kept in [
        (pairs + "<|endoftext|><|endoftext|> tail", (21, 34), "<|endoftext|> tail"),
        (pairs + "<|endoftext|>", (0, 8), ""),
        (pairs + "<|endoftext|><|endoftext|>", (21, 34), "<|endoftext|>"),
    ]:
        ids = engine.rows([text], special="parse", protected=[[span]], **BARE).ids.tolist()
        assert ids[ids.index(100257) + 1 :] == engine.encode(kept, special="text", **BARE)
