"""Kimi's pattern, on a stand-in: a real rank file that has many tokens with Han characters."""

import hashlib
import sys

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import tokenry
from tests.formats.support import assert_same, corpus, rank_lines, read
from tests.support import zoo
from tokenry.formats.ranks import published

# As tokenization_kimi.py has it.
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
PATTERN = (
    r"[\p{Han}]+"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Han is a script, and has letters, modifiers, numbers, symbols and marks.
MIXED = [
    f"{before}{han}{after}"
    for han in ["中国", "々", "〇", "⺀", "\U00016ff0", "𠀀", "、", "の", "ー"]
    for before in ["", " ", "，", "A", "a", "1", "の", "\n"]
    for after in ["", "'s", "App", "的", "\u0301", "2", "!\n/"]
]


def test_ids_are_tiktokens():
    path = zoo.path("llama4") / "tokenizer.model"
    ranks = load_tiktoken_bpe(str(path))
    theirs = tiktoken.Encoding("kimi", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    texts = [*corpus(), *MIXED]
    tok = tokenry.load(path, pattern="kimi", special_tokens={})
    found = tok.encode_batch(texts).tolist()
    assert_same(found, map(theirs.encode_ordinary, texts), texts)
    assert found != zoo.load("llama4").encode_batch(texts, add_special_tokens=False).tolist()


@pytest.fixture
def revealing(tmp_path):
    """A rank file in which "a" joins any byte, so that the IDs show each cut beside an "a"."""
    pairs = {pair for n in range(256) for pair in (bytes([97, n]), bytes([n, 97]))}
    (tmp_path / "tiktoken.model").write_bytes(rank_lines(*sorted(pairs)))
    return tmp_path / "tiktoken.model"


def test_every_character_is_classed_as_in_tiktoken(revealing):
    ranks = load_tiktoken_bpe(str(revealing))
    theirs = tiktoken.Encoding("kimi", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    codes = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200), sys.maxunicode]
    blocks = (codes[at : at + 64] for at in range(0, len(codes), 64))
    texts = ["".join(f"a{chr(code)}a\n" for code in block) for block in blocks]
    found = tokenry.load(revealing, pattern="kimi").encode_batch(texts).tolist()
    assert_same(found, map(theirs.encode_ordinary, texts), texts)


def test_tokenizers_reads_the_pattern_alike(revealing, tmp_path):
    tok = tokenry.load(revealing, pattern="kimi")
    tok.save(tmp_path / "out")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert_same(map(tok.encode, MIXED), (theirs.encode(text).ids for text in MIXED), MIXED)


def test_the_published_file_needs_no_pattern(monkeypatch):
    data = rank_lines(b"ab")
    assert "kimi" in published.DIGESTS.values()
    monkeypatch.setitem(published.DIGESTS, hashlib.sha256(data).hexdigest(), "kimi")
    spec = read(data)
    assert spec.pre_tokenizers[0].pattern.source == PATTERN
    assert [token.id for token in spec.added_tokens] == list(range(163584, 163840))
    assert spec.roles == {"bos": 163584, "eos": 163585, "unk": 163838, "pad": 163839}
    assert spec.template.around_text == ([], [])
