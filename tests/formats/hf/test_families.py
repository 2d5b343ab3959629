"""Families with no vocabulary file or with a rank file, and those that are refused."""

import base64
import json
from dataclasses import replace

import pytest
import tiktoken
import transformers

import tokenry
from tests.formats.hf.published import auto, documents, small_json, with_configs
from tests.formats.support import assert_same, folder, spec_of
from tests.support import zoo
from tokenry import FormatError, NotFoundError, formats
from tokenry.compat.transformers import from_pretrained
from tokenry.formats.families import FAMILIES
from tokenry.formats.ranks import reader
from tokenry.formats.source import Source
from tokenry.spec import Slot, Template
from tokenry.spec.patterns import PATTERNS

SENTINELS = [f"<extra_id_{n}>" for n in range(125)]
MARKED = ["a <extra_id_0> b<extra_id_124>", "a </s> b <pad> [MASK] c"]


def byt5(path, layout):
    """The folder as it was first published, with a config alone, or as transformers saves it."""
    folder(path, {"config.json": {"model_type": "t5", "tokenizer_class": "ByT5Tokenizer"}})
    if layout == "published":
        roles = {
            f"{role}_token": {"__type": "AddedToken", "content": content, "normalized": True}
            for role, content in (("eos", "</s>"), ("unk", "<unk>"), ("pad", "<pad>"))
        }
        config = {**roles, "extra_ids": 125, "additional_special_tokens": SENTINELS}
        folder(path, {"tokenizer_config.json": config})
    elif layout == "saved":
        transformers.ByT5Tokenizer().save_pretrained(path)
    return path


@pytest.mark.parametrize("layout", ["published", "config", "saved"])
def test_byt5(tmp_path, layout):
    tok, theirs = tokenry.load(byt5(tmp_path, layout)), auto(tmp_path)
    inputs = [text for text in [*documents(), *MARKED] if not text.rstrip().endswith("</s>")]
    found = tok.encode_batch(inputs, special="parse").tolist()
    assert_same(found, theirs(inputs)["input_ids"], inputs)
    assert tok.encode("hé") == [107, 198, 172, 1] and tok.decode([107, 198, 172]) == "hé"
    assert (tok.vocab_size, tok.pad_id) == (len(theirs), 0) == (384, 0)
    ours = from_pretrained(tmp_path)
    assert dict(ours(MARKED, MARKED, padding=True)) == dict(theirs(MARKED, MARKED, padding=True))
    tok.save(tmp_path / "copy")
    assert auto(tmp_path / "copy")(MARKED)["input_ids"] == theirs(MARKED)["input_ids"]


def test_perceiver(tmp_path):
    theirs = transformers.PerceiverTokenizer()
    theirs.save_pretrained(tmp_path)
    inputs = [*documents(), *MARKED]
    found = tokenry.load(tmp_path).encode_batch(inputs, special="parse").tolist()
    assert_same(found, theirs(inputs)["input_ids"], inputs)


def test_a_config_alone_is_no_tokenizer_of_any_other_model(tmp_path):
    with pytest.raises(NotFoundError, match="holds no tokenizer"):
        tokenry.load(folder(tmp_path, {"config.json": {"model_type": "t5"}}))
    with pytest.raises(NotFoundError, match=r"has vocab.json but no merges.txt"):
        tokenry.load(folder(tmp_path, {"vocab.json": {}}))


def test_the_advice_for_japanese_bert_works(tmp_path):
    # The class's own "basic" segmenter stands in for MeCab, behind the same attribute.
    config = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "basic"}
    words = (zoo.path("bert-base-uncased") / "vocab.txt").read_text("utf-8") + "日本\n##語が\n"
    folder(tmp_path, {"tokenizer_config.json": config, "vocab.txt": words})
    with pytest.raises(FormatError, match=r'MeCab.*fugashi.*"do_word_tokenize": false') as caught:
        tokenry.load(tmp_path)
    assert "save_pretrained" not in str(caught.value)
    theirs = auto(tmp_path)
    folder(tmp_path, {"tokenizer_config.json": {**config, "do_word_tokenize": False}})
    inputs = ["日本語が、café", *documents()[:62]]
    split = [" ".join(theirs.word_tokenizer.tokenize(text)) for text in inputs]
    assert_same(
        tokenry.load(tmp_path).encode_batch(split).tolist(), theirs(inputs)["input_ids"], inputs
    )


@pytest.mark.parametrize(
    ("declared", "model_type", "package"),
    [
        ("RoFormerTokenizer", "roformer", "rjieba"),
        (None, "flaubert", "sacremoses"),
        ("BertJapaneseTokenizer", "bert", "fugashi"),
    ],
)
def test_a_tokenizer_json_cannot_stand_for_a_segmenter(tmp_path, declared, model_type, package):
    with_configs(tmp_path, small_json("qwen2"), declared, model_type)
    with pytest.raises(FormatError, match=f"pip install transformers {package}.*name that file"):
        tokenry.load(tmp_path)
    assert tokenry.load(tmp_path / "tokenizer.json").encode("a")


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"model_type": "esm"}, "vocab.txt": "<unk>\nA\n"},
        {"config.json": {"model_type": "wav2vec2"}, "vocab.json": {"A": 0}},
        {"config.json": {"model_type": "canine"}},
    ],
)
def test_no_advice_asks_for_a_file_that_the_class_cannot_write(tmp_path, files):
    with pytest.raises(FormatError, match=r"writes none. Tokenize with transformers"):
        tokenry.load(folder(tmp_path, files))


def test_which_classes_write_a_tokenizer_json():
    for family in FAMILIES:
        if family.source == "transformers" and not family.segmenter:
            for name in family.classes.split():
                if theirs := getattr(transformers, f"{name}Tokenizer", None):
                    assert issubclass(theirs, transformers.TokenizersBackend) == family.writes_json


@pytest.mark.parametrize(
    ("declared", "model_type"), [("TikTokenTokenizer", "kimi_k2"), ("KimiTokenizer", "kimi_k25")]
)
def test_kimi(tmp_path, monkeypatch, declared, model_type):
    monkeypatch.setitem(PATTERNS, "kimi", PATTERNS.get("kimi", r"\p{Han}+|" + PATTERNS["o200k"]))
    lines = (zoo.path("llama4") / "tokenizer.model").read_bytes().splitlines(True)[:30_000]
    names = {30_000: "[BOS]", 30_001: "[EOS]", 30_002: "<|im_end|>", 30_255: "[PAD]"}
    listed = {id: {"content": name, "special": True} for id, name in names.items()}
    listed[30_022] = {"content": "<think>", "special": False, "normalized": False}
    config = {"bos_token": "[BOS]", "eos_token": "[EOS]", "pad_token": "[PAD]"}
    files = {
        "tiktoken.model": b"".join(lines),
        "tokenizer_config.json": {
            "tokenizer_class": declared,
            "added_tokens_decoder": listed,
            **config,
        },
        "config.json": {"model_type": model_type, "eos_token_id": 30_002},
    }
    tok = tokenry.load(folder(tmp_path, files))
    names[30_022] = "<think>"
    theirs = tiktoken.Encoding(
        "kimi",
        pat_str=PATTERNS["kimi"],
        mergeable_ranks={base64.b64decode(line.split()[0]): n for n, line in enumerate(lines)},
        special_tokens={names.get(n, f"<|reserved_token_{n}|>"): n for n in range(30_000, 30_256)},
    )
    inputs = [*documents(), "a中文b<think>[BOS]<|reserved_token_30100|>"]
    expected = [theirs.encode(text, allowed_special="all") for text in inputs]
    assert_same(tok.encode_batch(inputs, special="parse").tolist(), expected, inputs)
    assert (tok.vocab_size, tok.bos_id, tok.pad_id) == (30_256, 30_000, 30_255)
    assert list(tok.stop_ids) == [30_002]
    assert from_pretrained(tmp_path)(inputs)["input_ids"] == expected
    assert spec_of(tmp_path, pattern="gpt2").pre_tokenizers[0].pattern.source == PATTERNS["gpt2"]
    folder(tmp_path, {"tokenizer_config.json": {"tokenizer_class": declared}})
    with pytest.raises(FormatError, match="added_tokens_decoder is missing"):
        tokenry.load(tmp_path)


BEGIN, END = 128_000, 128_001
CHAT = {"default": "<|start_header_id|>"}


@pytest.mark.parametrize(
    ("config", "around", "chats"),
    [
        ({}, ([BEGIN], []), CHAT),
        ({"add_bos_token": True}, ([BEGIN], []), CHAT),
        ({"add_bos_token": False}, ([], []), CHAT),
        ({"bos_token": None}, ([], []), CHAT),
        ({"add_eos_token": True}, ([BEGIN], [END]), CHAT),
        ({"added_tokens_decoder": {}}, ([BEGIN], []), CHAT),
        ({"added_tokens_decoder": {BEGIN: {"content": "<s>"}}}, ([BEGIN], []), CHAT),
        ({"added_tokens_decoder": {128_006: {"content": "<user>"}}}, ([BEGIN], []), {}),
        ({"chat_template": "own"}, ([BEGIN], []), {"default": "own"}),
    ],
)
def test_side_files_override_a_publisher_only_where_they_speak(monkeypatch, config, around, chats):
    meta = spec_of(zoo.path("llama3") / "tokenizer.model")
    opening = (Slot((BEGIN,)), Slot("A"))
    template = Template(opening, (*opening, Slot((BEGIN,), 1), Slot("B", 1)))
    published = replace(meta, template=template, chat_templates=CHAT, origins={})
    monkeypatch.setattr(reader, "read", lambda data, name: published)
    files = {"tokenizer.model": b"IQ== 0\n", "tokenizer_config.json": json.dumps(config).encode()}
    found = formats.read(Source("model", files, {"folder": True}))
    assert (found.template.around_text, found.chat_templates) == (around, chats)
    assert (found.roles["eos"], found.stop_ids) == (END, meta.stop_ids)
    assert len(found.added_tokens) == 256


@pytest.mark.parametrize("source", ["cl100k_base", "bytes", "smollm2", "llama3"])
def test_the_callers_chat_template_replaces_all_others(source):
    located = formats.locate(zoo.path(source) if source in zoo.NAMES else source)
    found = formats.read(Source(source, located.files, {**located.options, "template": "{{ x }}"}))
    assert found.chat_templates == {"default": "{{ x }}"}
    assert found.origins["chat_templates"] == "the caller"
