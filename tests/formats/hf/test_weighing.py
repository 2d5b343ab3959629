"""Folders whose files are known to differ from what the model was trained on."""

import base64
import json

import pytest
import tokenizers
import transformers
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

import tokenry
from tests.formats.hf.published import (
    auto,
    documents,
    mistral,
    old_mistral_json,
    small_json,
    split_by,
    with_configs,
)
from tests.formats.support import assert_same, folder, spec_of
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry import formats
from tokenry.analysis.inspecting.inspect import describe
from tokenry.base.alphabet import ALPHABET, unspell
from tokenry.compat.transformers import from_pretrained
from tokenry.formats import dispatch
from tokenry.formats.families import FAMILIES
from tokenry.formats.hf.weighing import overruled
from tokenry.spec.fingerprint import fingerprint
from tokenry.spec.patterns import PATTERNS

RIGHT, WRONG = [1, 1039, 1784, 1039], [1, 1039, 1084, 1268, 1039]
ENDS = {"bos_token": "<s>", "eos_token": "</s>"}


def pattern_of(source):
    source = spec_of(source).pre_tokenizers[0].pattern.source
    return next(name for name, regex in PATTERNS.items() if regex == source)


def test_every_correction_has_its_reason_and_source():
    corrections = [each for family in FAMILIES for each in family.corrections]
    assert len(corrections) > 8 and all(each.reason and each.source for each in corrections)


@pytest.mark.parametrize("tekken", [True, False])
def test_mistral_small_gives_the_ids_of_mistral_common(tmp_path, tekken):
    tok = tokenry.load(mistral(tmp_path, tekken=tekken))
    theirs = Tekkenizer.from_file(zoo.path("tekken") / "tekken.json")
    expected = [theirs.encode(text, bos=True, eos=False) for text in documents()]
    assert_same(tok.encode_batch(documents()).tolist(), expected, documents())
    assert tok.encode("'The'") == RIGHT
    assert tok.spec.origins["pre_tokenizers"] == ("tekken.json" if tekken else "known of tekken")


def test_the_file_itself_the_drop_in_and_what_they_save(tmp_path):
    model = mistral(tmp_path)
    as_it_is = tokenry.load(model / "tokenizer.json")
    assert as_it_is.encode("'The'") == WRONG
    assert from_pretrained(model).encode("'The'") == RIGHT
    assert from_pretrained(model, fix_mistral_regex=False).encode("'The'") == WRONG
    from_pretrained(model / "tokenizer.json").save_pretrained(tmp_path / "saved")
    assert pattern_of(tmp_path / "saved") == "llama3"


def toy_tekken(pattern="llama3"):
    """The first 1,300 tokens of Mistral's tokenizer.json."""
    vocab = json.loads(old_mistral_json())["model"]["vocab"]
    model = {"type": "BPE", "vocab": {t: id for t, id in vocab.items() if id < 1300}, "merges": []}
    return {"model": model, "pre_tokenizer": split_by(pattern)}


@pytest.mark.parametrize(
    ("is_tekken", "model_type", "flag", "expected"),
    [
        (True, "mistral", None, "tekken"),
        (True, None, None, "tekken"),
        (True, "llama", True, "tekken"),
        (False, "mistral", True, "tekken"),
        # Another model that took the vocabulary, and one that took the architecture.
        (True, "llama", None, "llama3"),
        (False, "mistral", None, "llama3"),
        # The flag, set to silence a warning; and set to keep the pattern that a model was tuned on.
        (False, "llama", True, "llama3"),
        (False, None, True, "llama3"),
        (True, "mistral", False, "llama3"),
    ],
)
def test_the_evidence_for_mistrals_pattern(tmp_path, is_tekken, model_type, flag, expected):
    file = toy_tekken() if is_tekken else small_json("llama3")
    with_configs(tmp_path, file, "LlamaTokenizer", model_type, fix_mistral_regex=flag)
    assert pattern_of(tmp_path) == expected


def test_pixtral_has_mistrals_type_within_its_own(tmp_path):
    config = {"model_type": "llava", "text_config": {"model_type": "mistral"}}
    folder(tmp_path, {"tokenizer.json": toy_tekken(), "config.json": config})
    assert pattern_of(tmp_path) == "tekken"


def tekken_json(pattern, tokens):
    vocab = [{"token_bytes": base64.b64encode(unspell(token)).decode()} for token in tokens]
    config = {"pattern": PATTERNS[pattern], "default_num_special_tokens": 0}
    return {"config": config, "vocab": vocab}


def test_a_tekken_json_is_believed_if_it_has_the_same_tokens(tmp_path):
    file = small_json("llama3")
    tokens = list(file["model"]["vocab"])
    with_configs(tmp_path, file, None, "llama")
    for witness, expected in [
        (tekken_json("o200k", tokens), "o200k"),
        (tekken_json("tekken", tokens), "tekken"),
        (tekken_json("llama3", tokens), "llama3"),
        (tekken_json("tekken", ALPHABET), "llama3"),
        ("version https://git-lfs.github.com/spec/v1\n", "llama3"),
        ("", "llama3"),
    ]:
        folder(tmp_path, {"tekken.json": witness})
        assert pattern_of(tmp_path) == expected
        # Each of these loads finds the plans of the earlier ones stored.
        assert tokenry.load(tmp_path).fingerprint == fingerprint(spec_of(tmp_path))


def test_only_the_head_of_a_witness_is_read(tmp_path):
    folder(tmp_path, {"tokenizer.json": toy_tekken()}, like="tekken", only=["tekken.json"])
    assert len(formats.locate(tmp_path).files["tekken.json"]) == 1 << 16


@pytest.mark.parametrize("stated", [{"pretokenize_regex": PATTERNS["qwen35"]}, {}])
@pytest.mark.parametrize("bare", [False, True])
def test_qwen_35_as_older_tools_save_it(tmp_path, stated, bare):
    with_configs(tmp_path, small_json("qwen2"), "Qwen2Tokenizer", "qwen3_5", **stated)
    wrong = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    theirs = auto(tmp_path)
    if bare:
        wrong.model.save(str(tmp_path))
        (tmp_path / "tokenizer.json").unlink()
        listed = {n: {"content": t.content} for n, t in wrong.get_added_tokens_decoder().items()}
        config = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": listed, **stated}
        folder(tmp_path, {"tokenizer_config.json": config})
    texts = [*documents(), "नमस्ते दुनिया"]
    assert type(theirs) is transformers.Qwen3_5Tokenizer
    expected = theirs(texts)["input_ids"]
    assert expected[-1] != wrong.encode(texts[-1]).ids
    assert_same(
        tokenry.load(tmp_path).encode_batch(texts, special="parse").tolist(), expected, texts
    )
    assert from_pretrained(tmp_path)(texts)["input_ids"] == expected


@pytest.mark.parametrize(
    ("written", "model_type", "stated", "expected"),
    [
        ("qwen2", "qwen3", None, "qwen2"),
        ("qwen2", None, None, "qwen2"),
        ("qwen2", None, "qwen35", "qwen35"),
        ("qwen2", "qwen4_moe", None, "qwen35"),
        ("qwen2", "qwen3_5", "qwen2", "qwen2"),
        ("qwen35", "qwen3_5", "qwen35", "qwen35"),
        ("o200k", "qwen3_5", None, "o200k"),
    ],
)
def test_the_evidence_for_qwens_pattern(tmp_path, written, model_type, stated, expected):
    config = {"pretokenize_regex": PATTERNS.get(stated)}
    with_configs(tmp_path, small_json(written), "Qwen2Tokenizer", model_type, **config)
    assert pattern_of(tmp_path) == expected
    assert bool(overruled(spec_of(tmp_path))) == (written != expected)


def test_deepseek_starts_with_bos_once(tmp_path):
    config = {
        "add_bos_token": True,
        "add_eos_token": False,
        "bos_token": {"__type": "AddedToken", "content": "<｜begin▁of▁sentence｜>"},
        "eos_token": "<｜end▁of▁sentence｜>",
        "chat_template": "{{ bos_token }}{{ messages[0].content }}",
    }
    file = (zoo.path("deepseek") / "tokenizer.json").read_bytes()
    tok = tokenry.load(with_configs(tmp_path, file, "LlamaTokenizerFast", "deepseek_v3", **config))
    # Told in the call, transformers still does what its version 4 did unasked.
    theirs = transformers.TokenizersBackend.from_pretrained(tmp_path, add_bos_token=True)
    found = tok.encode_batch(documents(), special="parse").tolist()
    assert_same(found, theirs(documents())["input_ids"], documents())
    assert tok(["a"], ["b"])["input_ids"][0].tolist() == theirs("a", "b")["input_ids"]
    assert tok.encode("Hi") == from_pretrained(tmp_path).encode("Hi") == [0, 23166]
    assert list(tok.chat([{"role": "user", "content": "Hi"}]).ids) == [0, 23166]
    assert from_pretrained(tmp_path, add_bos_token=False).encode("Hi") == [23166]
    assert tokenry.load(tmp_path / "tokenizer.json").encode("Hi") == [23166]


@pytest.mark.parametrize(
    ("declared", "model_type", "flags", "expected"),
    [
        ("GemmaTokenizer", "gemma4", {"add_bos_token": True}, "<s>a"),
        ("GemmaTokenizer", "gemma4", {}, "<s>a"),
        ("TokenizersBackend", "gemma4_text", {}, "<s>a"),
        ("PreTrainedTokenizerFast", "deepseek_v3", {"add_bos_token": True}, "<s>a"),
        ("LlamaTokenizerFast", "qwen2", {"add_bos_token": True}, "<s>a"),
        ("LlamaTokenizer", "llama", {"add_bos_token": True, "add_eos_token": True}, "<s>a</s>"),
        ("GPTNeoXTokenizer", "olmo", {"add_eos_token": True}, "a</s>"),
        ("CohereTokenizerFast", "cohere", {"add_bos_token": True}, "<s>a"),
        ("GemmaTokenizer", "gemma4", {"add_bos_token": False}, "a"),
        ("LlamaTokenizerFast", "deepseek_v3", {"add_bos_token": False}, "a"),
        ("LlamaTokenizerFast", "deepseek_v3", {}, "a"),
        ("LlamaTokenizerFast", "llama", {"add_bos_token": True, "bos_token": None}, "a"),
        # No version of transformers inserted one for these.
        ("PreTrainedTokenizerFast", "llama", {"add_bos_token": True}, "a"),
        ("Qwen2Tokenizer", "qwen2", {"add_bos_token": True}, "a"),
    ],
)
def test_the_evidence_for_bos_and_eos(tmp_path, declared, model_type, flags, expected):
    with_configs(tmp_path, small_json("qwen2"), declared, model_type, **{**ENDS, **flags})
    tok = tokenry.load(tmp_path)
    assert tok.decode(tok.encode("a")) == expected


def test_a_bos_that_is_there_is_not_doubled(tmp_path):
    with_configs(
        tmp_path, small_json("qwen2"), "GemmaTokenizer", "gemma4", add_bos_token=True, **ENDS
    )
    tok = tokenry.load(tmp_path)
    assert len(overruled(tok.spec)) == 1  # Though two rows ask for it.
    tok.save(tmp_path / "copy")
    folder(tmp_path, {"tokenizer.json": (tmp_path / "copy/tokenizer.json").read_bytes()})
    again = tokenry.load(tmp_path)
    assert again.fingerprint == tok.fingerprint and not overruled(again.spec)


def test_siglip_2_lower_cases():
    path = zoo.hub("google/siglip2-base-patch16-224", weights=False)
    tok, theirs = tokenry.load(path), transformers.Siglip2Tokenizer.from_pretrained(path)
    found = tok.encode_batch(documents(), special="parse").tolist()
    assert_same(found, theirs(documents())["input_ids"], documents())
    assert tok.encode("A Photo") == tok.encode("a photo")


@pytest.mark.parametrize(
    ("model_type", "flag", "lowers"),
    [
        ("siglip2", None, True),
        ("siglip", True, True),
        ("siglip", None, False),
        ("siglip2", False, False),
        ("gemma", True, False),
    ],
)
def test_the_evidence_for_lower_case(tmp_path, model_type, flag, lowers):
    with_configs(tmp_path, small_json("qwen2"), "GemmaTokenizer", model_type, do_lower_case=flag)
    tok = tokenry.load(tmp_path)
    assert (tok.encode("A") == tok.encode("a")) == lowers


@pytest.mark.parametrize("model_type", ["mistral", "qwen3_5", "gemma4", "siglip2", "nllb"])
def test_what_tokenry_saved_or_edited_is_never_overruled(tmp_path, model_type):
    file = toy_tekken() if model_type == "mistral" else small_json("qwen2")
    original = tokenry.load(
        with_configs(tmp_path, file, "PreTrainedTokenizerFast", "llama", **ENDS)
    )
    for name, tok in [
        ("same", original),
        ("edited", tokenry.add_tokens(original, ["<x>"]).tokenizer),
    ]:
        (target := tmp_path / name).mkdir()
        folder(target, {"config.json": {"model_type": model_type}})
        tok.save(target, force=True)
        assert tokenry.load(target).fingerprint == tok.fingerprint
        assert not overruled(spec_of(target))


def test_inspect_says_what_was_overruled(tmp_path):
    tok = tokenry.load(with_configs(tmp_path, small_json("qwen2"), "Qwen2Tokenizer", "qwen3_5"))
    [record] = describe(tok)["overruled"]
    assert (record["field"], record["origin"]) == ("pre_tokenizers", "tokenizer.json")
    shown = run("inspect", "-t", tmp_path).out
    assert "tokenizer.json has the qwen2 pattern, and the model the qwen35 pattern." in shown
    assert record["reason"] in shown and record["source"] in shown
    tok.save(tmp_path / "copy.tokenry")
    assert describe(tokenry.load(tmp_path / "copy.tokenry"))["overruled"] == []


def test_shards_packed_before_a_mended_fingerprint_still_open(tmp_path):
    (model := tmp_path / "model").mkdir()
    with_configs(model, small_json("qwen2"), "Qwen2Tokenizer", "qwen3_5")
    # The folder used to give what its tokenizer.json gives.
    before, texts = tokenry.load(model / "tokenizer.json"), ["नमस्ते दुनिया", "Hello"]
    assert before.fingerprint == fingerprint(dispatch.as_written(formats.locate(model)))
    tokenry.pack(before, texts, tmp_path / "shards", end_token=False)
    expected = before.encode_batch(texts).tolist()
    for tok in (None, before):
        assert [row.tolist() for row in tokenry.Shards(tmp_path / "shards", tok)] == expected
    with pytest.raises(tokenry.FormatError, match="may give other IDs"):
        tokenry.Shards(tmp_path / "shards", tokenry.load(model))
