"""Each word matches as its own script needs, in lists of any size, before and after saving."""

import random
import re
import unicodedata
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
import regex

import tokenry
from tests.editing.support import assert_tokenizers_agrees, plain, real, small
from tests.support import texts
from tokenry import _kernel, add_tokens, spec as s
from tokenry.compile import Switches
from tokenry.engine import Engine
from tokenry.spec import frozen_splits, whole_words, word_lists

FAMILIES = ["gpt2", "llama3", "mistral-json", "t5-small", "prefix", "characters"]
WORDS = [
    "statin",
    "他汀类药物",
    "维生素C",
    "スタチン",
    "ยาลด",
    "스타틴",
    "acid",
    "amino acid",
    "x-ray",
]
MATCHES = {
    "我服用他汀类药物很久": ["他汀类药物"],
    "服用statin药物": ["statin"],
    "restating statins": [],
    "补充维生素C和维生素CD": ["维生素C"],
    "これはスタチンです": ["スタチン"],
    "กินยาลดไขมัน": ["ยาลด"],
    "ยาลดี เยาลด": [],  # A vowel belongs to the word's last letter, and then to its first.
    "스타틴은 고스타틴": ["스타틴"],
    "an amino acid, an acid": ["amino acid", "acid"],
    "diamino acid": [],
    "max-ray (x-ray)": ["x-ray"],
}


@cache
def base(name):
    if name == "prefix":
        spec = replace(small("gpt2").spec, pre_tokenizers=(s.ByteLevel(add_prefix_space=True),))
        return tokenry.Tokenizer(spec)
    if name == "characters":
        return tokenry.train(texts.sample("prose"), "unigram", vocab_size=1000)
    return small(name)


def matched(old, new, text):
    return [new.decode([id]).strip() for id in plain(new, text) if id >= old.vocab_size]


@cache
def real_words():
    pattern = regex.compile(r"\p{L}[\w\u200c]{1,13}(?:[-'’.]\w{1,10})*")
    return sorted({word for text in texts.documents("world") for word in pattern.findall(text)})


@pytest.mark.parametrize("name", FAMILIES)
def test_each_word_matches_as_its_script_needs(name, tmp_path):
    old = base(name)
    new = add_tokens(old, WORDS).tokenizer
    for text, words in MATCHES.items():
        # A lookup leaves no mark that a longer token could take for its own.
        allowed = [words, ["acid"]] if text == "diamino acid" else [words]
        assert matched(old, new, text) in allowed, text
        assert name == "t5-small" or new.decode(plain(new, text)).strip() == text
    assert_tokenizers_agrees(new, tmp_path, MATCHES)


@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-cased"])
def test_in_wordpiece_too(name):
    old = small(name)
    new = add_tokens(old, ["statin", "他汀类药物", "スタチン"]).tokenizer
    for text in list(MATCHES)[:3] + list(MATCHES)[4:5]:
        assert matched(old, new, text) == MATCHES[text]


@pytest.mark.parametrize("whole", [True, False])
def test_words_that_a_byte_level_decoder_would_misread(whole, tmp_path):
    words = ["Müller-Lüdenscheidt", "Baden-Württemberg", "÷", *(f"é-{n}" for n in range(300))]
    new = add_tokens(small("gpt2"), words, whole_words=whole).tokenizer
    text = " ".join(words) + " \ufdd0 \U0001f7f7"  # The last has the byte that "÷" spells.
    reference = assert_tokenizers_agrees(new, tmp_path, [text])
    assert reference.decode(new.encode(text)) == new.decode(new.encode(text)) == text
    assert new.count(" ".join(words)) == len(words)


@pytest.mark.parametrize("name", [*FAMILIES, "bert-base-uncased"])
def test_any_list_of_real_words(name, tmp_path):
    old, words = base(name), random.Random(name).sample(real_words(), 800)
    new = add_tokens(old, words).tokenizer
    assert {new.count(f"of {word}") - old.count("of") for word in words} == {1}
    documents = texts.sample("world")[:60]
    assert_tokenizers_agrees(new, tmp_path, [*documents, " ".join(words)])
    if name not in ("t5-small", "bert-base-uncased"):
        assert [new.decode(plain(new, d)) for d in documents] == [
            old.decode(plain(old, d)) for d in documents
        ]


def test_fifty_thousand_words(tmp_path):
    words = random.Random(0).sample(real_words(), 50_000)
    new = add_tokens(small("gpt2"), words).tokenizer
    assert_tokenizers_agrees(new, tmp_path, [" ".join(words[::50])])
    assert tokenry.load(tmp_path).count(" " + " ".join(words)) == len(words)


def test_words_that_the_normalizers_change():
    old = small("t5-small")
    new = add_tokens(old, ["ﬁnq", "finq", "Zoë", "می\u200cخواهم", "New York"]).tokenizer
    for text, word in [
        ("ﬁnq", "finq"),
        ("finq", "finq"),
        ("می\u200cخواهم", "می خواهم"),
        ("in New York.", "New York"),
    ]:
        assert matched(old, new, text) == [word]
    composing = tokenry.Tokenizer(replace(small("gpt2").spec, normalizers=(s.UnicodeForm("NFC"),)))
    new = add_tokens(composing, [unicodedata.normalize("NFD", "Zoë-1")]).tokenizer
    assert new.encode("Zoë-1") == new.encode("Zoe\u0308-1") == [composing.vocab_size]


@pytest.mark.parametrize("name", ["mistral-json", "mistral-v1"])
def test_a_saved_copy_runs_the_same_plan(name, tmp_path):
    """Its speed follows from that: the cuts are found, and no regex runs over the text."""
    words = [f"drug-{n}" for n in range(100)]
    new = add_tokens(real(name), words).tokenizer
    reference = assert_tokenizers_agrees(new, tmp_path, [" ".join(words)])
    again = tokenry.load(tmp_path)
    before, after = (each._engine._plan.meta["pipeline"] for each in (new, again))
    assert after["scanner"]["rows"] == before["scanner"]["rows"]
    assert all(step["op"] != "split" for step in (*after["head"], *after["tail"]))
    prose = "\n".join(texts.documents("prose")) * 2
    assert again.encode(prose) == new.encode(prose)
    for text in ("a drug-1 drug-2,drug-3 b", "drug-7"):
        assert again.tokenize(text).word_ids == reference.encode(text).word_ids
    # A second edit, of the copy, may hold a word of the first.
    twice = add_tokens(again, ["old drug-1"]).tokenizer
    assert matched(real(name), twice, "old drug-1 drug-1") == ["old drug-1", "drug-1"]


def test_a_token_that_merging_never_gives_is_not_found_once_saved(tmp_path):
    """Gemma has such tokens: "YYY" is the result of a merge, but "YY" and "Y" are what it gives."""
    merges = (("Y", "Y"), ("Y", "YY"))
    model = s.BPE(tokens=(*"Y a,", "YY", "YYY"), merges=merges)
    new = add_tokens(tokenry.Tokenizer(s.Spec(model=model, decoders=(s.Fuse(),))), ["aY"]).tokenizer
    assert assert_tokenizers_agrees(new, tmp_path, ["YYY", "aY YYY"]).encode("YYY").ids == [4, 0]


def test_unfolding_changes_no_id():
    """Random splits of the writer's shapes, over models on which they may or may not be exact."""
    unfolded = 0
    for seed in range(300):
        rng = random.Random(seed)
        some = lambda: "".join(rng.choices("abc", k=rng.randint(2, 4)))  # noqa: B023, E731
        tokens, merges = list("abc"), []
        for _ in range(rng.randint(1, 3)):
            merges.append((rng.choice(tokens), rng.choice(tokens)))
            tokens.append("".join(merges[-1]))
        words, cut = list({some(), some()}), some()
        tokens = tuple(dict.fromkeys([*tokens, *words, cut, some()]))
        splits = [word_lists.any_of(words), rf"\A(?:{cut[0]}(?=(?:{cut[1:]})\z))"]
        spec = s.Spec(
            model=s.BPE(tokens=tokens, merges=tuple(merges), ignore_merges=True),
            pre_tokenizers=tuple(s.Split(s.Pattern(each)) for each in splits),
        )
        unfolded += frozen_splits.unfolded(spec) is not spec
        quick, slow = (Engine.from_spec(spec, Switches(cuts=cuts)) for cuts in (True, False))
        documents = [*tokens, *(some() + some() for _ in range(30))]
        ours, theirs = (tokenry.Tokenizer(each).encode_batch(documents) for each in (quick, slow))
        assert ours.tolist() == theirs.tolist(), seed
    assert 50 < unfolded < 300


def test_a_list_is_read_back_and_matches_the_longest():
    for seed in range(60):
        rng = random.Random(seed)
        chars = rng.choice(["ab", "ab|(.\\ \n", "".join(map(chr, range(0x4E00, 0x4E60)))])
        longest = rng.choice([3, 40])
        words = {"".join(rng.choices(chars, k=rng.randint(1, longest))) for _ in range(80)}
        words |= {"a" * size for size in range(1, longest)}
        source = word_lists.any_of(words)
        assert sorted(word_lists.texts_of(source)) == sorted(words)
        assert set(whole_words.marked(whole_words.marking(words))) == words
        text = "".join(rng.choices([*sorted(words), *chars], k=40))
        flat = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        assert _kernel.replace(source, "oniguruma", "#", [text]) == [re.sub(flat, "#", text)]


@pytest.mark.parametrize("source", ["a+", "(?:a|b", "a)", r"\Aa|b", "[ab]", "(?:a|b)" * 99])
def test_other_regexes_are_no_lists(source):
    assert word_lists.texts_of(source) is None


@pytest.mark.parametrize("name", ["bytes", "marker"])
def test_words_from_the_first_release(name):
    """The fixtures are small trained tokenizers to which that release added these words."""
    words, text = ["statin", "Müller-X", "x-ray", "chest x-ray"], "a chest x-ray, Müller-X statin"
    old = tokenry.load(Path(__file__).with_name("version_1") / name)
    assert len(old.encode(" ".join(words))) == 4 and old.decode(old.encode(text)) == text
    pipeline = old._engine._plan.meta["pipeline"]
    assert pipeline["head"][-1]["op"] != "split" and (pipeline["scanner"] or name == "marker")
    new = add_tokens(old, ["Lüden-Y", "head scan"]).tokenizer
    assert new.encode(text) == old.encode(text)
    assert new.decode(new.encode(text)) == text
    assert matched(old, new, "Lüden-Y head scan") == ["Lüden-Y", "head scan"]


@pytest.mark.parametrize("name", ["bert-base-cased", "bert-base-uncased"])
def test_in_wordpiece_each_end_of_a_word_follows_its_own_script(name, tmp_path):
    old = real(name)
    tok = add_tokens(old, ["กร", "학교", "Tシャツ"]).tokenizer
    cases = {"เกร กรุง 대학교 ATシャツ": 0, "กร 학교에 Tシャツだ": 3}
    for text, count in cases.items():
        assert sum(id >= old.vocab_size for id in tok.encode(text)) == count
        assert "\ufdd0" not in tok.decode(tok.encode(text))
    assert_tokenizers_agrees(tok, tmp_path, list(cases))


@pytest.mark.parametrize("name", ["t5-small", "characters"])
def test_words_that_run_into_the_trial_sentences(name):
    tok = add_tokens(base(name), [",", "v[i];", "v[i]", "a", "of", "to"]).tokenizer
    assert len(plain(tok, "v[i]")) == 1
