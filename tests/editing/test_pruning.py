"""Pruning against a naive oracle, and on real tokenizers against the reference libraries."""

from collections import Counter

import pytest
import tiktoken
import tiktoken.load

import tokenry
from tests.editing.support import (
    assert_sentencepiece_agrees,
    assert_tokenizers_agrees,
    merged,
    plain,
    probes,
    pruning,
    real,
    small,
    toy,
)
from tests.support import texts
from tokenry import spec as s
from tokenry.editing.vocabulary import lists, named_ids
from tokenry.engine.parts import model_rows
from tokenry.spec.patterns import PATTERNS

NAMES = ["gpt2", "llama3", "mistral-v1", "mistral-json", "t5-small", "bert-base-uncased"]


def naive_prune(tokens, merges, documents, size):
    counts = Counter(t for word in " ".join(documents).split() for t in merged(word, merges)[0])
    tokens, parents = list(tokens), {a + b: (a, b) for a, b in merges}
    while len(tokens) > size:
        needed = {part for pair in parents.values() for part in pair}
        leaf = min(parents.keys() - needed, key=lambda t: (counts[t], -tokens.index(t)))
        for part in parents.pop(leaf):
            counts[part] += counts[leaf]
        tokens.remove(leaf)
    return tokens


@pytest.mark.parametrize("ranked", [False, True])
def test_leaves_go_as_in_the_oracle(ranked):
    for seed in range(25):
        tok, merges, documents = toy(seed, ranked=ranked)
        size = 3 + seed % (tok.vocab_size - 2)
        pruned = tokenry.prune(tok, documents, vocab_size=size).tokenizer
        expected = naive_prune(tok.spec.model.tokens, merges, documents, size)
        assert list(pruned.spec.model.tokens) == expected


@pytest.mark.parametrize("name", NAMES)
def test_real_tokenizers(name, tmp_path):
    old, edit = real(name), pruning(name)
    new, id_map = edit.tokenizer, edit.id_map.tolist()
    assert new.vocab_size in (2500, 5000)
    assert [id for id in id_map if id >= 0] == list(range(new.vocab_size))
    assert len(edit.report.removed) == old.vocab_size - new.vocab_size
    assert all(old.id_to_token(a) == new.id_to_token(b) for a, b in enumerate(id_map) if b >= 0)
    assert new.spec.roles == {role: id_map[id] for role, id in old.spec.roles.items()}
    assert new.encode("") == [id_map[id] for id in old.encode("")]

    model, named = new.spec.model, named_ids(new.spec)
    ids = [id for id, token in enumerate(model.tokens) if token and id not in named]
    assert lists(model_rows(model, [model.tokens[id] for id in ids])) == [[id] for id in ids]

    for text in probes():
        assert new.decode(plain(new, text)) == old.decode(plain(old, text))
    words = sorted({f" {word}" for text in texts.sample("prose")[:20] for word in text.split()})
    before, after = (tok.encode_batch(words).tolist() for tok in (old, new))
    rows = [([id_map[id] for id in a], b) for a, b in zip(before, after, strict=True)]
    survived = [(a, b) for a, b in rows if -1 not in a]
    assert len(survived) > len(words) / 3
    assert all(a == b for a, b in survived)
    assert_tokenizers_agrees(new, tmp_path)


@pytest.mark.parametrize("name", ["mistral-v1", "t5-model"])
def test_sentencepiece_agrees(name, tmp_path):
    assert_sentencepiece_agrees(small(name), tmp_path / "small.model")


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
def test_tiktoken_agrees(tmp_path):
    small("llama3").save(tmp_path / "small.tiktoken")
    ranks = tiktoken.load.load_tiktoken_bpe(str(tmp_path / "small.tiktoken"))
    reference = tiktoken.Encoding(
        "small", pat_str=PATTERNS["llama3"], mergeable_ranks=ranks, special_tokens={}
    )
    for text in probes():
        assert reference.encode(text) == plain(small("llama3"), text)


@pytest.mark.parametrize("name", ["gpt2", "mistral-v1", "t5-small"])
def test_added_words_stay(name):
    grown = tokenry.add_tokens(small(name), ["statin", "C++"]).tokenizer
    new = tokenry.prune(grown, ["other text"], vocab_size=grown.vocab_size - 500).tokenizer
    assert [len(plain(new, word)) for word in ("statin", "C++")] == [1, 1]


def test_a_token_that_alone_covers_a_character_stays():
    model = s.WordPiece(tokens=("?", "a", "##a", "aa", "##ax"), unk_id=0)
    edit = tokenry.prune(tokenry.Tokenizer(s.Spec(model=model)), ["aa"], vocab_size=4)
    assert edit.report.removed == {3: "aa"}


def test_uses_pass_to_the_tokens_that_take_over():
    tokens = (*"abcd", "ab", "cd", "abc", "dd", "da", "db", "dc")
    model = s.Unigram(tokens=tokens, scores=(-5.0,) * len(tokens))
    tok = tokenry.Tokenizer(s.Spec(model=model, pre_tokenizers=(s.WhitespaceSplit(),)))
    corpus = ["abc " * 2 + "ab " * 3 + "cd " * 4 + "dd da db dc"]
    assert tokenry.prune(tok, corpus, vocab_size=5).tokenizer.id_to_token(4) == "ab"


def test_word_affixes():
    tokens = ("a", "b", "a</w>", "b</w>", "ab", "ab</w>", "aba</w>")
    merges = (("a", "b"), ("a", "b</w>"), ("ab", "a</w>"))
    tok = tokenry.Tokenizer(s.Spec(model=s.BPE(tokens=tokens, merges=merges, suffix="</w>")))
    assert tokenry.prune(tok, ["aba"], vocab_size=6).report.removed == {5: "ab</w>"}


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (["a"], {"vocab_size": 100}, "Choose 257 or more"),
        (["a"], {"vocab_size": 9000}, "has 2,500 tokens"),
        (["a"], {"vocab_size": 300.0}, "must be a whole number"),
        (["a"], {}, "Give the size"),
        (["a"], {"method": "leaf"}, "method='leaf' is not known"),
        (["a"], {"method": "residues", "vocab_size": 300}, "keeps every ID"),
        (["a"], {"method": "residues", "max_survival": 5}, "share from 0"),
        ([""], {"vocab_size": 300}, "has no text"),
    ],
)
def test_bad_requests(corpus, options, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        tokenry.prune(small("gpt2"), corpus, **options)


def test_a_merge_with_an_empty_part():
    tokens, merges = ("a", "", "a</w>", "aa</w>"), (("", "a"), ("a", "a</w>"))
    tok = tokenry.Tokenizer(s.Spec(model=s.BPE(tokens=tokens, merges=merges, suffix="</w>")))
    assert tokenry.prune(tok, ["aa"], vocab_size=3).report.removed == {3: "aa</w>"}
