"""Cutting inside a piece, where no merge joins the two sides, changes no token."""

import random
from itertools import pairwise

import numpy as np
import pytest
import tokenizers

from tests.support import texts, zoo
from tokenry import Tokenizer, spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.spec.patterns import PATTERNS

# Some share their first two bytes, and some their last.
WIDE = "天夫太丩丫あい。한"


def spelled(data):
    return "".join(ALPHABET[byte] for byte in data)


def assert_as_whole_pieces(tok, samples):
    """Numbering the pieces keeps them whole, which is the oracle here."""
    options = {"add_special_tokens": False, "special": "text", "offsets": "char"}
    assert tok._engine._plan.meta["pipeline"]["bonds"]
    whole, cut = (tok._engine.rows(samples, words=words, **options) for words in (True, False))
    assert np.array_equal(cut.ids, whole.ids) and np.array_equal(cut.offsets, whole.offsets)
    assert np.array_equal(tok.encode_batch(samples, add_special_tokens=False).ids, whole.ids)


@pytest.mark.parametrize("pattern", [PATTERNS["o200k"], r"[^\n]+"], ids=["words", "lines"])
@pytest.mark.parametrize("seed", range(40))
def test_random_merges_over_parts_of_characters(seed, pattern):
    rng, letters = random.Random(seed), WIDE + "ab, é"

    def text(length):
        return "".join(rng.choices(letters, k=length))

    symbols, merges = list(spelled(text(300).encode())), []
    for _ in range(rng.randint(3, 60)):
        merges.append(rng.choice(list(pairwise(symbols))))
        at = 0
        while at < len(symbols) - 1:
            if (symbols[at], symbols[at + 1]) == merges[-1]:
                symbols[at : at + 2] = ["".join(merges[-1])]
            at += 1
    # Only a whole piece gives these.
    unreached = [spelled(text(rng.randint(1, 3)).encode()) for _ in range(seed % 2 * 5)]
    tokens = tuple(dict.fromkeys([*ALPHABET, *map("".join, merges), *unreached]))
    model = s.BPE(tokens=tokens, merges=tuple(merges), ignore_merges=bool(unreached))
    steps = (s.Split(s.Pattern(pattern), "isolated"), s.ByteLevel(use_regex=False))
    samples = [text(rng.choice([1, 2, 3, 5, 40, 3000])) for _ in range(150)]
    assert_as_whole_pieces(Tokenizer(s.Spec(model=model, pre_tokenizers=steps)), samples)


@pytest.mark.parametrize("name", ["gpt2", "o200k-json", "llama3-json", "deepseek"])
def test_real_vocabularies_on_their_own_wide_tokens(name):
    tok, rng = zoo.load(name), random.Random(0)
    decoded = tok.decode_batch([[id] for id in range(tok.vocab_size)])
    wide = [text for text in decoded if text and text[-1] >= "\u3000" and "\ufffd" not in text]
    wide += ["토토", "中文字幕", "しない", "ーション"] * 200  # Llama 3's merges cannot reach these.
    wide += [chr(rng.randrange(0x3000, 0xD7A4)) for _ in range(2000)]
    samples = ["".join(rng.choices(wide, k=rng.randint(1, 6))) for _ in range(5000)]
    samples += texts.sample("world")
    assert_as_whole_pieces(tok, samples)
    reference = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    expected = [each.ids for each in reference.encode_batch(samples, add_special_tokens=False)]
    assert tok.encode_batch(samples, add_special_tokens=False).tolist() == expected


def test_added_tokens_are_found_among_wide_characters():
    tok = zoo.load("deepseek")
    for content in ("<｜User｜>", "<|EOT|>", "｜DSML｜", "</think>"):
        ids = tok.encode(f"好，<｜{content}。", special="parse", add_special_tokens=False)
        assert tok.token_to_id(content) in ids
