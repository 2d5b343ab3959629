"""What `check` says of transformers, against what transformers does."""

import json
import shutil

import pytest
import tokenizers
from transformers.models.auto import tokenization_auto

import tokenry
from tests.analysis.checking.support import finding
from tests.formats.hf.published import auto, documents, mistral, small_json, with_configs
from tests.formats.hf.test_translation import fairseq
from tests.formats.support import added, assert_same, folder
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry.analysis.checking import samples
from tokenry.analysis.checking.serving import served
from tokenry.analysis.checking.subject import Subject
from tokenry.chat.request import Request
from tokenry.engine import engine_of
from tokenry.formats.families import FAMILIES, family_of, serving
from tokenry.spec.patterns import PATTERNS

ENDS = {"bos_token": "<s>", "eos_token": "</s>"}
# The config of a model whose tokenizer.json has since gained a third token.
LISTED = {3000: {"content": "<|endoftext|>"}, 3001: {"content": "<s>"}}


def subject_of(tok):
    return Subject(tok, Request(engine_of(tok)), None)


def test_the_lists_are_those_of_transformers():
    names = tokenization_auto.TOKENIZER_MAPPING_NAMES

    def types_of(name):
        return {model_type for model_type in names if names[model_type] == name}

    generic, mistral_types = types_of("TokenizersBackend"), types_of("MistralCommonBackend")
    assert set(serving.GENERIC_TYPES.split()) == generic
    assert set(serving.MISTRAL_TYPES.split()) == mistral_types
    forced = tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS - generic
    assert set(serving.FORCED_TYPES.split()) == forced
    assert serving.GENERIC_NAMES.split() == tokenization_auto.MODEL_IDS_TO_TOKENIZERS_BACKEND
    for family in filter(lambda family: family.pipeline, FAMILIES):
        for model_type in set(family.model_types.split()) - generic - mistral_types:
            expected = None if model_type in serving.CLASSLESS_TYPES.split() else family
            assert family_of(names.get(model_type), None) is expected, model_type


def assert_tells_the_truth(path, differs):
    """The description has transformers' IDs, and there is a finding exactly if those are others."""
    tok, theirs = tokenry.load(path), auto(path)
    subject = subject_of(tok)
    texts = [
        *samples.ALL,
        # A Unigram's class reads scores a bit differently, which decides ties such as in a rule.
        *(text for text in documents()[:40] if "----" not in text),
        *(f"a{t.content}The" for t in tok.spec.added_tokens[-3:]),
    ]
    expected = theirs(texts)["input_ids"]
    if described := served(subject.engine.source, tok.spec, subject.side_files):
        found = tokenry.Tokenizer(described.spec).encode_batch(texts, special="parse").tolist()
        assert_same(found, expected, texts)
    found = finding("class-disagrees", tok)
    assert bool(found) == differs
    if found:
        facts = found.details
        options = {"add_special_tokens": facts["add_special_tokens"]}
        split = {"split_special_tokens": facts["special"] == "text"}
        assert theirs.encode(facts["text"], **options, **split) == facts["class"] != facts["file"]
        assert tok.encode(facts["text"], **options, special=facts["special"]) == facts["file"]
    else:
        assert_same(tok.encode_batch(texts, special="parse").tolist(), expected, texts)
    return found


@pytest.mark.parametrize(
    ("pattern", "declared", "model_type", "config", "differs"),
    [
        # Qwen 3.5 as published, saved again, and saved again with no config.json to tell its type.
        ("qwen35", "Qwen2Tokenizer", "qwen3_5", {}, False),
        ("qwen2", "Qwen2Tokenizer", "qwen3_5", {}, False),
        ("qwen2", "Qwen2Tokenizer", None, {"pretokenize_regex": PATTERNS["qwen35"]}, True),
        ("qwen2", "TokenizersBackend", "qwen4", {}, True),
        ("qwen2", "Qwen2TokenizerFast", "qwen3", {}, False),
        ("qwen2", "Qwen2Tokenizer", "qwen3", {"add_prefix_space": True}, True),
        ("o200k", "PreTrainedTokenizerFast", "qwen2", {}, True),
        ("o200k", "PreTrainedTokenizerFast", "qwen3", {}, False),
        ("o200k", None, "qwen3", {}, True),
        ("o200k", None, "llama", {}, False),
        ("o200k", "GPT2Tokenizer", "llama", {}, True),
        ("o200k", "GPT2Tokenizer", "granite", {}, False),
        ("o200k", "LlamaTokenizerFast", "llama", {}, False),
        ("o200k", "GPTNeoXTokenizer", "olmo", {}, True),
        ("o200k", "CohereTokenizer", "cohere", {}, True),
        ("o200k", "LlamaTokenizerFast", "deepseek_v3", {"add_bos_token": True}, True),
        ("o200k", "TokenizersBackend", "gemma4", {}, True),
        (
            "qwen2",
            "Qwen2Tokenizer",
            "qwen3",
            {"added_tokens_decoder": LISTED, "eos_token": "<s>"},
            True,
        ),
    ],
)
def test_byte_level_folders(tmp_path, pattern, declared, model_type, config, differs):
    with_configs(tmp_path, small_json(pattern), declared, model_type, **{**ENDS, **config})
    if found := assert_tells_the_truth(tmp_path, differs):
        # The remedy works.
        if "convert" in found.remedy:
            run("convert", "-t", tmp_path, "-o", tmp_path / "sound")
            assert_tells_the_truth(tmp_path / "sound", False)
        else:
            with_configs(tmp_path, small_json(pattern), "PreTrainedTokenizerFast", model_type)
            assert_tells_the_truth(tmp_path, False)


def phi_3():
    """A tokenizer.json as converters wrote it for Llama 2 and Phi-3, with one added marker."""
    file = json.loads((zoo.path("mistral-json") / "tokenizer.json").read_bytes())
    steps = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    file["added_tokens"].append(added(32_000, "<|user|>", special=True, rstrip=True))
    return {**file, "normalizer": {"type": "Sequence", "normalizers": steps}, "pre_tokenizer": None}


@pytest.mark.parametrize(
    ("declared", "model_type", "config", "differs"),
    [
        ("LlamaTokenizer", None, {"legacy": False}, True),
        ("LlamaTokenizer", "llama", {"legacy": True}, True),
        ("LlamaTokenizer", "phi3", {"legacy": False}, False),
        ("CodeLlamaTokenizer", "llama", {"fill_token": None}, True),
        ("GemmaTokenizer", "gemma", ENDS, True),
    ],
)
def test_a_space_after_a_special_token(tmp_path, declared, model_type, config, differs):
    with_configs(tmp_path, phi_3(), declared, model_type, **config)
    tok = tokenry.load(tmp_path)
    ids = tok.encode("<|user|>\nT", special="parse", add_special_tokens=False)
    assert list(map(tok.id_to_token, ids)) == ["<|user|>", "▁T"]
    assert_tells_the_truth(tmp_path, differs)


@pytest.mark.parametrize(
    ("name", "bare", "differs"),
    [
        ("bert-base-cased", False, False),
        ("bert-base-cased", True, False),
        ("roberta-base", False, False),
        ("gpt2", True, False),
        ("modernbert", False, False),
        ("t5-small", False, False),
        ("mistral-json", False, False),
        ("smollm2", False, True),
    ],
)
def test_real_folders(tmp_path, name, bare, differs):
    skipped = shutil.ignore_patterns(*["tokenizer.json"] * bare)
    assert_tells_the_truth(shutil.copytree(zoo.path(name), tmp_path / "t", ignore=skipped), differs)


@pytest.mark.parametrize(
    ("like", "file", "model_type", "config"),
    [
        ("mistral-v1", "tokenizer.model", "llama", {"tokenizer_class": "LlamaTokenizer"}),
        ("mistral-v1", "tokenizer.model", "gemma", {"unk_token": "<unk>", **ENDS}),
        ("t5-small", "spiece.model", "t5", {}),
        ("t5-small", "tokenizer.json", "albert", {"tokenizer_class": "AlbertTokenizer"}),
        ("bert-base-cased", "vocab.txt", "bert", {}),
    ],
)
def test_other_classes(tmp_path, like, file, model_type, config):
    files = {"tokenizer_config.json": config, "config.json": {"model_type": model_type}}
    folder(tmp_path, files, like=like, only=[file])
    if model_type == "albert":  # Its unknown token has the ID 1, and it has a [CLS] and a [SEP].
        data = json.loads((tmp_path / file).read_bytes())
        vocab = data["model"]["vocab"][:5000]
        vocab[1:5] = [[token, 0.0] for token in ("<unk>", "[CLS]", "[SEP]", "[MASK]")]
        tokens = [added(id, token, special=True) for id, (token, _) in enumerate(vocab[:5])]
        model = {"type": "Unigram", "vocab": vocab, "unk_id": 1}
        folder(tmp_path, {file: {**data, "model": model, "added_tokens": tokens}})
    assert_tells_the_truth(tmp_path, True)


@pytest.mark.parametrize(
    ("name", "code"), [("Nllb", "deu_Latn"), ("MBart", "de_DE"), ("MBart50", "de_DE")]
)
def test_a_language_is_no_disagreement(tmp_path, name, code):
    assert_tells_the_truth(fairseq(tmp_path, name), False)
    assert finding("class-disagrees", tokenry.load(tmp_path, language=code)) is None


@pytest.mark.parametrize(
    ("config", "tekken", "differs"),
    [({}, False, True), ({"fix_mistral_regex": True}, False, False), ({}, True, False)],
)
def test_mistral_small(tmp_path, config, tekken, differs):
    tok = tokenry.load(mistral(tmp_path, config, tekken=tekken))
    assert (auto(tmp_path).encode("'The'") != tok.encode("'The'")) == differs
    assert bool(finding("class-disagrees", tok)) == differs


@pytest.mark.parametrize(
    ("model_type", "config", "differs"),
    [
        ("phi3", {"legacy": False, "add_bos_token": False}, True),
        ("mistral", {"legacy": True, "add_bos_token": True}, False),
        ("mistral", {}, True),
    ],
)
def test_a_sentencepiece_file_under_the_generic_class(tmp_path, model_type, config, differs):
    listed = {id: {"content": t, "special": True} for id, t in enumerate(["<unk>", "<s>", "</s>"])}
    config = {"tokenizer_class": "LlamaTokenizer", "added_tokens_decoder": listed, **config}
    files = {"tokenizer_config.json": config, "config.json": {"model_type": model_type}}
    folder(tmp_path, files, like="mistral-v1", only=["tokenizer.model"])
    assert_tells_the_truth(tmp_path, differs)


@pytest.mark.parametrize(
    "family",
    [each for each in FAMILIES if each.pipeline and not each.languages],
    ids=lambda f: f.name,
)
def test_whether_a_class_keeps_the_files_template(tmp_path, family):
    names = list(dict.fromkeys(["x", "y", "z", "w", *family.roles.values()]))
    vocab = {name: id for id, name in enumerate(names)}
    model = {
        "BPE": tokenizers.models.BPE(vocab, []),
        "WordPiece": tokenizers.models.WordPiece(vocab, unk_token="x"),
        "Unigram": tokenizers.models.Unigram([(name, 0.0) for name in names], 0),
    }[family.pipeline.model.__name__]
    file = tokenizers.Tokenizer(model)
    file.post_processor = tokenizers.processors.TemplateProcessing(
        single="y $A z", special_tokens=[("y", 1), ("z", 2)]
    )
    declared = f"{family.classes.split()[0]}Tokenizer"
    tok = tokenry.load(with_configs(tmp_path, file.to_str(), declared, None))
    described = served(subject_of(tok).engine.source, tok.spec, subject_of(tok).side_files)
    before, after = described.spec.template.around_text
    assert before + after == auto(tmp_path).encode("")


def test_a_class_for_another_kind_of_model(tmp_path):
    tok = tokenry.load(with_configs(tmp_path, small_json("qwen2"), "BertTokenizer", None))
    assert "cannot read its vocabulary" in finding("class-disagrees", tok).message


def test_a_class_that_needs_a_tokenizer_json(tmp_path):
    config = {"config.json": {"model_type": "qwen3_5"}}
    tok = tokenry.load(folder(tmp_path, config, like="gpt2", only=["vocab.json", "merges.txt"]))
    assert auto(tmp_path).encode("Hello") != tok.encode("Hello") == [15496]
    assert "cannot read its vocabulary" in finding("class-disagrees", tok).message


def test_check_says_what_was_overruled(tmp_path):
    config = {"add_bos_token": True, **ENDS}
    tok = tokenry.load(
        with_configs(tmp_path, small_json("o200k"), "LlamaTokenizer", None, **config)
    )
    found = finding("file-overruled", tok)
    assert "tokenizer.json was overruled: it has no BOS, where the model has BOS" in found.message
    assert "by tokenry: '<s>'" in found.example and found.details["source"]
    assert finding("config-disagrees", tok) is None
    for sound in (
        tokenry.load(tmp_path / "tokenizer.json"),
        tokenry.add_tokens(tok, ["x1"]).tokenizer,
    ):
        assert finding("file-overruled", sound) is None
