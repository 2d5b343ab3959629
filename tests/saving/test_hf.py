"""Folders that we write, opened by tokenizers and transformers."""

import json
from dataclasses import replace

import pytest
import tokenizers
from transformers import AutoTokenizer

import tokenry
from tests.saving.samples import byte_bpe
from tests.support import texts, zoo
from tokenry import formats, spec as s
from tokenry.base.errors import ConversionError, TokenryWarning
from tokenry.formats.hf import writer as hf_writer
from tokenry.formats.source import Source

TEXTS = [
    *texts.awkward(4, 300),
    *(text for n in ("code", "world") for text in texts.sample(n)[:15]),
]


def opened(spec):
    return tokenizers.Tokenizer.from_str(hf_writer.write(spec)["tokenizer.json"].decode())


def assert_auto_agrees(tok, folder, more=()):
    auto = AutoTokenizer.from_pretrained(folder)
    sample = [*TEXTS, *more]
    assert auto(sample).input_ids == [tok.encode(text, special="parse") for text in sample]
    # transformers would cut a token with a role out of the text, so only added tokens get theirs.
    added = {token.id for token in tok.spec.added_tokens}
    roles = {role: id if id in added else None for role, id in tok.spec.roles.items()}
    assert {role: getattr(auto, f"{role}_token_id") for role in roles} == roles
    return auto


def test_cl100k_keeps_every_number_and_every_special_id(tmp_path):
    tok = tokenry.load("cl100k_base")
    tok.save(tmp_path / "out")
    auto = assert_auto_agrees(tok, tmp_path / "out", map(str, range(10_000)))
    assert auto.encode("year 2024") == [3236, 220, 2366, 19]
    specials = "<|endoftext|><|fim_prefix|><|fim_middle|><|fim_suffix|><|endofprompt|>"
    assert auto.encode(specials) == [100257, 100258, 100259, 100260, 100276]
    assert auto.batch_decode(auto(TEXTS).input_ids) == TEXTS


def test_sentencepiece_bpe_merges_by_score_and_keeps_user_defined_pieces(tmp_path):
    tok = tokenry.load(zoo.path("mistral-v7") / "tokenizer.model")
    with pytest.warns(TokenryWarning, match="the role unk"):
        tok.save(tmp_path)
    more = ["a  b", "if a:\n    return b", " a", "a" + " " * 37, "a[REF]b[/REF]<0x41>", "a[INST]b"]
    auto = assert_auto_agrees(tok, tmp_path, more)
    assert (auto.bos_token_id, auto.backend_tokenizer.model.unk_token) == (1, "<unk>")
    assert auto.batch_decode(auto(more[:5], add_special_tokens=False).input_ids) == more[:5]


def test_smollm2_keeps_its_digits_step_and_chat_template(tmp_path):
    tok = tokenry.load(zoo.path("smollm2"))
    tok.save(tmp_path)
    auto = assert_auto_agrees(tok, tmp_path)
    assert auto.encode("qty:   7") == [97, 866, 42, 333, 39]
    messages = [{"role": "user", "content": "Hello"}]
    assert auto.apply_chat_template(messages)["input_ids"] == list(tok.chat(messages).ids)
    assert auto.model_max_length == tok.max_length
    assert tokenry.load(tmp_path).fingerprint == tok.fingerprint


def test_bert_from_vocab_txt_keeps_type_ids(tmp_path):
    tok = tokenry.load(zoo.path("bert-base-cased") / "vocab.txt")
    tok.save(tmp_path)
    auto = assert_auto_agrees(tok, tmp_path)
    assert auto("a", "b").token_type_ids == [0, 0, 0, 1, 1]


def test_sentencepiece_unigram_is_refused_and_then_close(tmp_path):
    tok = tokenry.load(zoo.path("t5-small") / "spiece.model")
    with pytest.raises(ConversionError, match="shortest differing text"):
        tok.save(tmp_path / "out")
    assert not any(tmp_path.iterdir())
    library = opened(tok.spec)
    for text in ["  Hello,\tworld  again ", "ﬁ²", "a ▁", " ", "The 3 cats."]:
        assert library.encode(text).ids == tok.encode(text)


@pytest.mark.parametrize("name", ["roberta-base", "t5-small", "modernbert"])
def test_a_tokenizer_json_comes_back_as_it_was(name):
    spec = formats.read(formats.locate(zoo.path(name)))
    written = hf_writer.write(spec)
    copy = formats.read(Source(name, written, {"folder": True}))
    assert replace(copy, added_tokens=()) == replace(spec, added_tokens=())
    assert set(copy.added_tokens) == set(spec.added_tokens)
    original = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    library = tokenizers.Tokenizer.from_str(written["tokenizer.json"].decode())
    for text in TEXTS[:100]:
        ours, theirs = library.encode(text, "b c"), original.encode(text, "b c")
        assert (ours.ids, ours.offsets, ours.type_ids) == (
            theirs.ids,
            theirs.offsets,
            theirs.type_ids,
        )
        assert library.decode(ours.ids) == original.decode(ours.ids)


def test_every_component_is_one_that_tokenizers_reads_as_we_do():
    spec = byte_bpe(
        normalizers=(
            s.UnicodeForm("NFKD"),
            s.Lowercase(),
            s.Strip(False, True),
            s.StripAccents(),
            s.Replace(s.Pattern("a+"), "b"),
            s.Prepend("_"),
            s.Nmt(),
            s.ByteMap(),
            s.BertNormalizer(False, True, True, False),
        ),
        pre_tokenizers=(
            s.Split(s.Pattern("-", "literal"), "merged_with_next", True),
            s.Metaspace("_", "first", False),
            s.Whitespace(),
            s.WhitespaceSplit(),
            s.BertPreTokenizer(),
            s.Punctuation("merged_with_previous"),
            s.Digits(True),
            s.CharDelimiterSplit("-"),
            s.UnicodeScripts(),
            s.FixedLength(2),
            s.ByteLevel(True, False),
        ),
        decoders=(
            s.ByteLevelDecoder(),
            s.ByteFallback(),
            s.Fuse(),
            s.StripDecoder(" ", 1, 2),
            s.WordPieceDecoder("@@", False),
            s.SuffixDecoder("@@"),
            s.CTCDecoder("_", "/", False),
            s.Metaspace("_", "never", True),
        ),
        template=s.Template((s.Slot((6, 9), 1), s.Slot("A")), (s.Slot("B"), s.Slot("A", 2))),
    )
    rewritten = opened(spec).to_str().encode()
    assert formats.read(Source("x", {"tokenizer.json": rewritten})) == spec


def test_unigram_scores_arrive_to_the_last_bit():
    scores = tuple(-n / 7 for n in range(1, 60))
    model = s.Unigram(tokens=tuple(map(str, range(59))), scores=scores, unk_id=0)
    read = json.loads(opened(s.Spec(model=model)).to_str())["model"]["vocab"]
    assert tuple(score for _, score in read) == scores


@pytest.mark.parametrize(
    "model",
    [
        s.Unigram(tokens=("?", "a", None, "b"), scores=(0.0, -1.0, 0.0, -1.0), unk_id=0),
        s.WordLevel(tokens=("?", "a", None, "b"), unk_id=0),
        s.WordPiece(tokens=("?", "a", None, "b"), unk_id=0, max_chars=None),
    ],
    ids=lambda model: type(model).__name__,
)
def test_added_tokens_keep_their_ids_across_holes(model):
    added = (s.AddedToken(9, "<y>", special=True), s.AddedToken(6, "<x>", special=True))
    assert opened(s.Spec(model=model, added_tokens=added)).encode("a<x>b<y>").ids == [1, 6, 3, 9]


def test_named_chat_templates_and_stop_ids_survive(tmp_path):
    templates = {"default": "A", "../tool_use": "B"}
    added = (s.AddedToken(256, "<a>", special=True), s.AddedToken(257, "<b>", special=True))
    spec = byte_bpe(
        added_tokens=added, roles={"eos": 256}, stop_ids=(256, 257), chat_templates=templates
    )
    tokenry.Tokenizer(spec).save(tmp_path / "out")
    assert AutoTokenizer.from_pretrained(tmp_path / "out").chat_template == templates
    assert set(tokenry.load(tmp_path / "out").stop_ids) == {256, 257}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_role_on_an_ordinary_token_is_kept_from_transformers(tmp_path):
    image = s.AddedToken(257, "<i>", special=True)
    roles = {"pad": ord("a"), "image": 257}
    tok = tokenry.Tokenizer(byte_bpe("a b", added_tokens=(image,), roles=roles))
    with pytest.warns(TokenryWarning, match="the role pad"):
        tok.save(tmp_path)
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert (auto.encode("ab"), auto.image_token_id) == ([256], 257)
    assert tokenry.load(tmp_path).spec.roles == roles
