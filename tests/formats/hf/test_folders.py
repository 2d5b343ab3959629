"""Side files, and folders that have no tokenizer.json."""

import dataclasses
import inspect
import json

import pytest
import sentencepiece
import tokenizers
import transformers

import tokenry
from tests.formats.support import added, assert_same, document, folder, rank_lines, read, spec_of
from tests.support import texts, zoo
from tokenry.base.errors import FormatError
from tokenry.formats.families import FAMILIES
from tokenry.formats.hf.side_files import ROLES

TEXTS = texts.awkward(5, 300)


def roles(theirs):
    found = {role: getattr(theirs, f"{role}_token_id") for role in ROLES}
    return {role: id for role, id in found.items() if id is not None}


@pytest.mark.parametrize(
    "name", ["gpt2", "bert-base-cased", "modernbert", "smollm2", "t5-small", "mistral-json"]
)
def test_side_files_say_what_they_say_to_transformers(name):
    ours, theirs = (
        spec_of(zoo.path(name)),
        transformers.AutoTokenizer.from_pretrained(zoo.path(name)),
    )
    assert ours.roles == roles(theirs)
    assert {t.content: t.id for t in ours.added_tokens} == theirs.get_added_vocab()
    assert (ours.max_length or int(1e30)) == theirs.model_max_length
    assert (ours.padding_side, ours.truncation_side) == (
        theirs.padding_side,
        theirs.truncation_side,
    )
    assert ours.chat_templates.get("default") == theirs.chat_template


@pytest.mark.parametrize(
    "family", [each for each in FAMILIES if each.roles], ids=lambda family: family.name
)
def test_class_defaults_are_those_of_transformers(family):
    theirs = getattr(transformers, f"{family.classes.split()[0]}Tokenizer")
    parameters = inspect.signature(theirs.__init__).parameters
    defaults = {r: parameters[f"{r}_token"].default for r in ROLES if f"{r}_token" in parameters}
    assert family.roles == {role: token for role, token in defaults.items() if token}
    assert family.padding_side == theirs.padding_side


def with_config(path, config, **others):
    files = {f"{name}.json": content for name, content in others.items()}
    return spec_of(
        folder(path, {"tokenizer.json": document(), "tokenizer_config.json": config, **files})
    )


def test_tokens_that_only_the_config_names_are_added(tmp_path):
    config = {
        "added_tokens_decoder": {"9": {"content": "<b>"}, "5": {"content": "<a>", "lstrip": True}},
        "pad_token": "<pad>",
        "eos_token": {"__type": "AddedToken", "content": "c", "normalized": False},
        "extra_special_tokens": {"image_token": "<image>"},
    }
    ours = with_config(tmp_path, config, special_tokens_map={"bos_token": "<stale>"})
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(tmp_path)
    assert {t.id: (t.content, t.special, t.lstrip, t.normalized) for t in ours.added_tokens} == {
        id: (t.content, t.special, t.lstrip, t.normalized)
        for id, t in theirs.added_tokens_decoder.items()
    }
    assert ours.roles == {**roles(theirs), "unk": 0, "image": theirs.image_token_id}
    assert ours.origins["roles.pad"] == "tokenizer_config.json"
    assert ours.origins["model"] == "tokenizer.json"


def test_the_older_side_files(tmp_path):
    found = with_config(
        tmp_path,
        {"eos_token": "a"},
        special_tokens_map={"eos_token": "<e>", "additional_special_tokens": ["<s>"]},
        added_tokens={"word": 6, "<e>": 5},
    )
    assert [(t.id, t.content, t.special) for t in found.added_tokens] == [
        (5, "<e>", True),
        (6, "word", False),
        (7, "<s>", True),
    ]
    assert (found.roles["eos"], found.origins["roles.eos"]) == (5, "special_tokens_map.json")


def test_null_takes_away_a_default_role(tmp_path):
    files = {
        "tokenizer.json": document(added_tokens=[added(5, "<|endoftext|>", special=True)]),
        "tokenizer_config.json": {"bos_token": None},
        "config.json": {"model_type": "gpt2"},
    }
    assert spec_of(folder(tmp_path, files)).roles == {"eos": 5, "unk": 5}


@pytest.mark.parametrize(
    ("value", "expected"), [(512, 512), (512.0, 512), (1e30, None), (int(1e30), None), (None, None)]
)
def test_max_length(tmp_path, value, expected):
    assert with_config(tmp_path, {"model_max_length": value}).max_length == expected


def test_stop_ids(tmp_path):
    config = {"eos_token": "c"}
    assert with_config(tmp_path, config).stop_ids == (4,)
    folder(tmp_path, {"config.json": {"text_config": {"eos_token_id": 3}}})
    assert with_config(tmp_path, config).stop_ids == (3,)
    stops = {"eos_token_id": [2, 1, 2, -1]}
    assert with_config(tmp_path, config, generation_config=stops).stop_ids == (2, 1)


def test_chat_templates(tmp_path):
    assert with_config(tmp_path, {}, chat_template={"chat_template": "p"}).chat_templates == {
        "default": "p"
    }
    listed = [{"name": "default", "template": "d"}, {"name": "rag", "template": "r"}]
    config = {"chat_template": listed}
    assert with_config(tmp_path, config).chat_templates == {"default": "d", "rag": "r"}
    files = {"chat_template.jinja": "\ufeffa\r\n", "additional_chat_templates/tool_use.jinja": "t"}
    assert spec_of(folder(tmp_path, files)).chat_templates == {"default": "a\n", "tool_use": "t"}


def without_json(path, name):
    files = [f.name for f in zoo.path(name).iterdir() if f.is_file() and f.name != "tokenizer.json"]
    return folder(path, {}, like=name, only=files)


@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-cased", "gpt2", "roberta-base"])
def test_vocabulary_files_give_what_tokenizer_json_gives(tmp_path, name):
    ours, expected = spec_of(without_json(tmp_path, name)), spec_of(zoo.path(name))
    assert {t.id: (t.content, t.lstrip) for t in ours.added_tokens} == {
        t.id: (t.content, t.lstrip) for t in expected.added_tokens
    }
    assert dataclasses.replace(ours, added_tokens=expected.added_tokens) == expected


@pytest.mark.parametrize("name", ["bert-base-uncased", "bert-base-cased"])
def test_vocab_txt_alone_and_as_windows_saves_it(tmp_path, name):
    text = (zoo.path(name) / "vocab.txt").read_text("utf-8")
    folder(tmp_path, {"words": "\ufeff" + text.replace("\n", " \r\n") + "\r\n"})
    ours, expected = spec_of(tmp_path / "words"), spec_of(zoo.path(name))
    assert ours.model.tokens[0] == "[PAD]"
    assert ours == dataclasses.replace(expected, max_length=None, added_tokens=ours.added_tokens)


def test_lines_that_end_in_a_carriage_return():
    for content, options in [(b"[UNK]\n[CLS]\n[SEP]\nHi\n", {}), (rank_lines(), {"pattern": "."})]:
        assert read(content.replace(b"\n", b"\r"), **options) == read(content, **options)


@pytest.mark.parametrize("end", ["\r\n\r\n", "\r"])
def test_merges_txt_with_other_line_ends(tmp_path, end):
    text = (zoo.path("gpt2") / "merges.txt").read_text("utf-8")
    merges = {"merges.txt": "\ufeff" + text.replace("\n", end)}
    ours = spec_of(folder(tmp_path, merges, like="gpt2", only=["vocab.json"]))
    assert ours.model == spec_of(zoo.path("gpt2")).model


def test_an_empty_line_counts_where_the_model_counts_it(tmp_path):
    config = {"model_type": "bert", "vocab_size": 4}
    folder(tmp_path, {"vocab.txt": "[UNK]\n\n[CLS]\n[SEP]\n", "config.json": config})
    assert spec_of(tmp_path).roles["sep"] == 3


def trained(path, suffix):
    """A small byte-level vocab.json and merges.txt."""
    tokenizer = tokenizers.ByteLevelBPETokenizer(end_of_word_suffix=suffix)
    specials = ["<|endoftext|>", "<|startoftext|>", "[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]"]
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=800, special_tokens=specials, end_of_word_suffix=suffix, show_progress=False
    )
    tokenizer._tokenizer.train_from_iterator([" ", *TEXTS[:150]], trainer)
    tokenizer.save_model(str(path))


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("Qwen2", {}),
        ("CLIP", {}),
        ("Deberta", {}),
        ("GPT2", {"add_bos_token": True, "add_prefix_space": True}),
        ("MPNet", {}),
    ],
)
def test_a_class_gives_the_ids_that_it_gives_in_transformers(tmp_path, name, config):
    if name == "MPNet":
        words = (zoo.path("bert-base-uncased") / "vocab.txt").read_text("utf-8")
        folder(tmp_path, {"vocab.txt": f"<s>\n<pad>\n</s>\n<unk>\n{words}<mask>\n"})
    else:
        trained(tmp_path, "</w>" if name == "CLIP" else "")
    folder(tmp_path, {"tokenizer_config.json": {"tokenizer_class": f"{name}Tokenizer", **config}})
    theirs = getattr(transformers, f"{name}Tokenizer").from_pretrained(tmp_path)
    ours = tokenry.load(tmp_path)
    assert ours.spec.roles == roles(theirs)
    found = ours.encode_batch(TEXTS, special="parse").tolist()
    assert_same(found, theirs(TEXTS)["input_ids"], TEXTS)
    pair, expected = (
        ours(["a b"], ["c"], return_token_type_ids=True),
        theirs("a b", "c", return_token_type_ids=True),
    )
    if name == "Deberta":  # The class doubles [SEP]. Its converter has the model's layout.
        a, b = (theirs.encode(text) for text in ("a b", "c"))
        expected = {"input_ids": a + b[1:], "token_type_ids": [0] * len(a) + [1] * len(b[1:])}
    for key in ("input_ids", "token_type_ids"):
        assert pair[key][0].tolist() == expected[key]


@pytest.mark.parametrize(
    ("name", "file", "renumber"),
    [
        ("t5-small", "spiece.model", lambda ids: [*ids, 1]),
        (
            "xlm-roberta-base",
            "sentencepiece.bpe.model",
            lambda ids: [0, *(n + 1 if n else 3 for n in ids), 2],
        ),
    ],
)
def test_a_model_file_gives_its_models_ids(tmp_path, name, file, renumber):
    ours = tokenry.load(without_json(tmp_path, name))
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / file))
    assert_same(ours.encode_batch(TEXTS).tolist(), map(renumber, theirs.encode(TEXTS)), TEXTS)
    entries = json.loads((zoo.path(name) / "tokenizer.json").read_bytes())["added_tokens"]
    assert {t.content: t.id for t in ours.spec.added_tokens} == {
        e["content"]: e["id"] for e in entries
    }
    assert (
        ours.decode(ours.encode("Hello, wide world"), skip_special_tokens=True)
        == "Hello, wide world"
    )


def test_llamas_class_inserts_bos_unless_told_not_to(tmp_path):
    folder(
        tmp_path,
        {"config.json": {"model_type": "mistral"}},
        like="mistral-v1",
        only=["tokenizer.model"],
    )
    assert tokenry.load(tmp_path).encode("a") == [1, 264]
    config = {
        "add_bos_token": False,
        "add_eos_token": True,
        "added_tokens_decoder": {"32004": {"content": "<x>", "normalized": True}},
    }
    tok = tokenry.load(folder(tmp_path, {"tokenizer_config.json": config}))
    assert tok.encode("a<x>") == [264, 32004, 2]


@pytest.mark.parametrize(
    ("like", "only", "files", "cause"),
    [
        ("t5-small", ["spiece.model"], {"config.json": {"model_type": "pegasus"}}, "'pegasus'"),
        ("bert-base-cased", ["vocab.txt"], {"config.json": {"model_type": "esm"}}, "'esm'"),
        ("xlm-roberta-base", ["sentencepiece.bpe.model"], {}, "usually shift its IDs"),
        (None, [], {"vocab.json": {"Ġ": 0, ".": 1, "Ċ": 2, ".Ċ": 3}, "merges.txt": ". Ċ"}, "'.Ċ'"),
        (None, [], {"vocab.json": {"a": 0, "aa": 1}, "merges.txt": "a a"}, "not byte-level"),
    ],
)
def test_an_unknown_model_is_refused(tmp_path, like, only, files, cause):
    with pytest.raises(FormatError, match=cause):
        spec_of(folder(tmp_path, files, like=like, only=only))
