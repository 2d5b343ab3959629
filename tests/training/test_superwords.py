"""BoundlessBPE and SuperBPE, against their naive oracles."""

import math
import random

import pytest

import tokenry
from tests.support import texts
from tests.training import oracles
from tokenry.spec import patterns
from tokenry.training.sample import TextSample

pytestmark = pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")

DESIGNS = [("boundless", {}), ("boundless", {"deletions": 0.9}), ("superbpe", {})]


@pytest.mark.parametrize("threshold", [None, 0.9, 0.5])
def test_boundless_matches_the_oracle(threshold):
    pattern, seen = patterns.PATTERNS["o200k"], [0, 0]
    for seed in range(30):
        rng, corpus = random.Random(seed), oracles.corpus(seed, "abé"[: 2 + seed % 2])
        size, least = rng.randint(260, 310), rng.choice([1, 2, 4])
        options = {"vocab_size": size, "min_frequency": least, "deletions": threshold}
        tok = tokenry.train(corpus, "boundless", special_tokens=[], **options)
        model = tok.spec.model
        tokens, *rules = oracles.boundless(corpus, pattern, size, least, threshold or math.inf)
        assert [list(model.merges), list(model.deletions), list(model.supermerges)] == rules, seed
        assert sorted(model.tokens) == sorted(tokens), seed
        for text in (*corpus[:2], oracles.corpus(seed + 1, "abé")[0]):
            assert tok.tokenize(text).tokens == oracles.encode_boundless(text, pattern, *rules)
        seen = [seen[0] + len(model.supermerges), seen[1] + len(model.deletions)]
    assert seen[0] > 100
    assert seen[1] > 100 if threshold else seen[1] == 0


def test_superbpe_matches_the_oracle():
    pattern = patterns.cased(r"\p{N}{1,3}", contractions=False)
    for seed in range(30):
        rng, corpus = random.Random(seed), oracles.corpus(seed)
        transition, least = rng.randint(256, 280), rng.choice([1, 2, 4])
        size = transition + rng.randint(0, 40)
        options = {"vocab_size": size, "min_frequency": least, "transition": transition}
        tok = tokenry.train(corpus, "superbpe", special_tokens=[], **options)
        tokens, merges = oracles.superbpe(corpus, pattern, transition, size, least)
        assert (list(tok.spec.model.tokens), list(tok.spec.model.merges)) == (tokens, merges), seed
        pieces = oracles.pieces(corpus[0], oracles.SECOND_PATTERN)
        expected = [token for piece in pieces for token in oracles.encode(piece, merges)]
        assert tok.tokenize(corpus[0]).tokens == expected


def test_only_whole_words_join_in_boundless():
    tok = tokenry.train(["x of the"] * 50, "boundless")
    assert tok.tokenize("y of theta").tokens == ["y", "Ġof", "Ġthe", "t", "a"]
    assert tok.tokenize("x of the").tokens == ["xĠofĠthe"]


@pytest.mark.parametrize(("algorithm", "options"), DESIGNS)
def test_they_need_fewer_tokens_and_lose_no_text(algorithm, options):
    documents = list(texts.documents("prose"))
    held_out, seen = documents[::5], [text for at, text in enumerate(documents) if at % 5]
    tok = tokenry.train(seen, algorithm, vocab_size=3000, **options)
    plain = tokenry.train(seen, vocab_size=3000)
    assert tok.vocab_size == 3000
    assert len(plain.encode_batch(held_out).ids) > 1.03 * len(tok.encode_batch(held_out).ids)
    others = [*held_out, *texts.awkward(2, 200)]
    assert tok.decode_batch(tok.encode_batch(others).tolist()) == others
    assert tok.decode_bytes(tok.encode(b"of the \xff\xfe")) == b"of the \xff\xfe"


@pytest.mark.parametrize("algorithm", ["boundless", "superbpe"])
def test_the_sample_is_seeded_and_of_the_size_asked(algorithm):
    def trained(documents, seed):
        return tokenry.train(documents, algorithm, vocab_size=900, sample_bytes=50_000, seed=seed)

    documents = texts.sample("prose")
    first = trained(documents, 1)
    assert 50_000 <= first.training.sample_bytes < 54_000
    assert first.vocab_size == 900
    assert first.spec == trained(iter(documents[::-1]), 1).spec != trained(documents, 2).spec


def test_a_sample_does_not_depend_on_how_the_text_was_shared_out():
    long = ["".join(texts.sample("world")).encode(), "中".encode() * 30_000]
    documents = [*long, *(text.encode() for text in texts.sample("code"))]
    whole, gathered = TextSample(60_000, 3), TextSample(60_000, 3)
    whole.add(documents)
    for start in range(0, len(documents), 7):
        part = TextSample(60_000, 3)
        part.add(documents[start : start + 7])
        gathered.absorb(part)
    [(_, passages)] = whole.groups()
    assert list(gathered.groups()) == [(1, passages)]
    assert whole.seen == gathered.seen == sum(map(len, documents))
    assert all(0 < len(passage.decode()) <= 16_384 for passage in passages)
