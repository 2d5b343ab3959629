"""Real tokenizers give the IDs and the text of their format's reference."""

import unicodedata

import pytest
import tiktoken
import tokenizers
from tiktoken.load import load_tiktoken_bpe

import tokenry
from tests.formats.support import assert_same, corpus
from tests.support import zoo
from tokenry.spec.patterns import PATTERNS


@pytest.mark.parametrize("name", zoo.JSON_NAMES)
def test_tokenizer_json(name):
    path = zoo.path(name) / "tokenizer.json"
    ours, theirs = tokenry.load(path), tokenizers.Tokenizer.from_file(str(path))
    theirs.no_truncation()
    theirs.no_padding()
    ids = [encoding.ids for encoding in theirs.encode_batch_fast(corpus())]
    assert_same(ours.encode_batch(corpus(), special="parse").tolist(), ids, corpus())
    assert ours.vocab_size == theirs.get_vocab_size()
    for skip, rows in [(False, ids), (True, ids[:500])]:
        found = ours.decode_batch(rows, skip_special_tokens=skip)
        assert_same(found, theirs.decode_batch(rows, skip), corpus()[: len(rows)])


def compare_with_tiktoken(ours, theirs, prepare=str, **bare):
    ids = [theirs.encode_ordinary(prepare(text)) for text in corpus()]
    assert_same(ours.encode_batch(corpus(), **bare).tolist(), ids, corpus())
    assert_same(ours.decode_batch(ids), map(theirs.decode, ids), corpus())
    cut = [row[1:-1] for row in ids[:500]]
    assert_same(ours.decode_batch(cut), map(theirs.decode, cut), cut)

    some = [*corpus()[:500], " x".join(sorted(theirs.special_tokens_set))]
    ids = [theirs.encode(prepare(text), allowed_special="all") for text in some]
    assert_same(ours.encode_batch(some, special="parse", **bare).tolist(), ids, some)
    assert_same(ours.decode_batch(ids), map(theirs.decode, ids), some)
    assert ours.vocab_size == theirs.n_vocab
    for text in ["a\ud800b", "\ud83d\ude00", "\udc00\ud800"]:
        assert ours.encode(text, **bare) == theirs.encode_ordinary(text)


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_base", "p50k_base", "p50k_edit"])
def test_named_encodings(name):
    compare_with_tiktoken(tokenry.load(name), tiktoken.get_encoding(name))


def test_one_id_of_harmony_has_two_names():
    tok = tokenry.load("gpt-oss-20b")
    ids = tok.encode("<|start|><|reserved_200018|><|endofprompt|>", special="parse")
    assert (ids, tok.vocab_size) == ([200006, 200018, 200018], 201088)
    assert tok.decode([200018]) == "<|endofprompt|>"


@pytest.mark.parametrize(
    ("name", "file", "pattern"),
    [
        ("llama3", "tokenizer.model", "llama3"),
        ("llama4", "tokenizer.model", "o200k"),
        ("qwen", "qwen.tiktoken", "qwen2"),
    ],
)
def test_rank_files(name, file, pattern):
    ours = tokenry.load(zoo.path(name) / file)
    theirs = tiktoken.Encoding(
        name,
        pat_str=PATTERNS[pattern],
        mergeable_ranks=load_tiktoken_bpe(str(zoo.path(name) / file)),
        special_tokens={token.content: token.id for token in ours.spec.added_tokens},
    )
    prepare = (lambda text: unicodedata.normalize("NFC", text)) if name == "qwen" else str
    # Llama's code puts BOS before what tiktoken gives.
    compare_with_tiktoken(ours, theirs, prepare, add_special_tokens=name == "qwen")


def test_tekken():
    from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = zoo.path("tekken") / "tekken.json"
    ours, theirs = tokenry.load(path), Tekkenizer.from_file(path)
    ids = [theirs.encode(text, bos=False, eos=False) for text in corpus()]
    assert_same(ours.encode_batch(corpus(), add_special_tokens=False).tolist(), ids, corpus())
    assert_same(ours.decode_batch(ids), map(theirs.decode, ids), corpus())
    first = list(range(1128))
    assert ours.decode(first) == theirs.decode(first, SpecialTokenPolicy.KEEP)
    assert ours.decode(first, skip_special_tokens=True) == theirs.decode(first)
    assert (ours.vocab_size, ours.bos_id, ours.eos_id, ours.pad_id) == (
        (theirs.n_words, theirs.bos_id, theirs.eos_id, theirs.pad_id)
    )
