"""The lints that need only a tokenizer. What they say of a library is tried on that library."""

import re
import shutil
import unicodedata
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
import tokenizers

import tokenry
from tests.analysis.checking.support import (
    BOS,
    END,
    EOS,
    WITH_BOS,
    changed,
    codes,
    finding,
    folder,
    real,
    sound,
)
from tests.chat.support import CHATML, markers, templates, tiny
from tests.support import zoo
from tokenry import spec as s
from tokenry.analysis import check
from tokenry.analysis.checking.registry import LINTS
from tokenry.base.alphabet import ALPHABET

MPNET = "sentence-transformers/all-mpnet-base-v2"


def reference(name):
    path = zoo.hub(name, weights=False) if "/" in name else zoo.path(name)
    return tokenizers.Tokenizer.from_file(str(path / "tokenizer.json"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "sound"
    sound().save(path, format="hf")
    return path


@pytest.fixture
def variant(saved, tmp_path):
    return lambda edit=None, **files: folder(shutil.copytree(saved, tmp_path / "t"), edit, **files)


def test_a_sound_tokenizer_has_no_findings(saved):
    for tok in (sound(), tokenry.load(saved)):
        found = check(tok)
        assert found.ok and found.findings == () and "missing-bytes" in found.ran
        assert "mismatch-ids" not in found.ran


def test_gpt2_lacks_only_a_padding_token():
    assert codes(real("gpt2")) == ["no-pad-token"]


def test_mpnet_stores_truncation_and_padding():
    found = {each.code: each for each in check(real(MPNET)).findings}
    theirs = reference(MPNET)
    assert len(theirs.encode("word " * 510).ids) == len(theirs.encode("hi").ids) == 128
    assert found["stored-truncation"].example == "A text of 512 tokens counts as 128."
    assert found["stored-padding"].example == "'hi' has 3 tokens, and counts as 128."
    assert all(each.message and each.example and each.remedy for each in found.values())


def test_smollm2_lacks_bytes_and_its_class_drops_a_step(tmp_path):
    found = {each.code: each for each in check(real("smollm2")).findings}
    assert list(found) == ["pad-is-eos", "class-disagrees", "missing-bytes"]
    theirs = reference("smollm2")
    lacking = [byte for byte in range(256) if theirs.token_to_id(ALPHABET[byte]) is None]
    assert found["missing-bytes"].details["bytes"] == lacking and len(lacking) == 21
    assert theirs.decode(theirs.encode("a\x04b").ids) == "ab"
    assert found["missing-bytes"].example == "'a\\x04b' comes back as 'ab'."

    from transformers import AutoTokenizer

    facts = found["class-disagrees"].details
    assert theirs.encode(facts["text"]).ids == facts["file"]
    assert (
        AutoTokenizer.from_pretrained(zoo.path("smollm2")).encode(facts["text"]) == facts["class"]
    )
    remedy = {"tokenizer_class": "PreTrainedTokenizerFast"}
    mended = folder(shutil.copytree(zoo.path("smollm2"), tmp_path / "t"), tokenizer_config=remedy)
    assert AutoTokenizer.from_pretrained(tmp_path / "t").encode(facts["text"]) == facts["file"]
    assert finding("class-disagrees", mended) is None


@pytest.mark.parametrize("byte", [0x00, 0x41, 0x80, 0xBF, 0xC2, 0xE0, 0xED, 0xF0, 0xF4])
def test_any_missing_byte_gets_an_example_that_holds_it(byte):
    tokens = tuple(None if at == byte else name for at, name in enumerate(ALPHABET))
    tok = sound(model=s.BPE(tokens=tokens, merges=()))
    assert finding("missing-bytes", tok).details["bytes"] == [byte]


def test_bytes_that_utf8_never_uses_are_not_missed():
    assert real("modernbert").token_to_id(ALPHABET[0xFF]) is None
    assert finding("missing-bytes", real("modernbert")) is None


def test_a_missing_fallback_byte():
    tok = real("mistral-v1")
    assert finding("missing-bytes", tok) is None
    tokens = tuple("<gone>" if token == "<0xF0>" else token for token in tok.spec.model.tokens)
    broken = changed(tok, model=replace(tok.spec.model, tokens=tokens))
    assert finding("missing-bytes", broken).details["bytes"] == [0xF0]


def test_t5_has_unknown_text_and_control_tokens_in_its_model():
    found = {each.code: each.details for each in check(real("t5-small")).findings}
    theirs = reference("t5-small")
    assert set("{}<~^`\\") <= set(found["unknown-text"]["characters"]["code"])
    for character in "".join(map("".join, found["unknown-text"]["characters"].values())):
        assert 2 in theirs.encode(character).ids
    for change in found["lossy-round-trip"]["changes"].values():
        ids = theirs.encode(change["text"], add_special_tokens=False).ids
        assert theirs.decode(ids) == change["decoded"] != change["text"]
    assert "letter case" not in found["lossy-round-trip"]["changes"]
    theirs.encode_special_tokens = True
    for id in found["control-from-text"]["ids"]:
        assert id in theirs.encode(f"a{theirs.id_to_token(id)}b", add_special_tokens=False).ids
    # Each loses to a split of its own text.
    assert found["unreachable-tokens"]["ids"] == [6385, 8853]
    assert [len(theirs.model.tokenize(word)) for word in ("▁Its", "▁mes")] == [2, 2]


def test_a_character_map_that_drops_marks():
    facts = finding("marks-dropped", real("xlm-roberta-base")).details
    assert facts == {"text": unicodedata.normalize("NFD", "phở"), "decoded": "phơ"}
    assert finding("marks-dropped", real("mistral-v1")) is None


def test_a_decoder_that_is_missing_or_wrong():
    for decoders in (None, (s.Fuse(),)):
        assert codes(sound(decoders=decoders)) == ["broken-decoder"]
    assert not check(sound(decoders=None)).ok
    assert finding("broken-decoder", real("bert-base-uncased")) is None


def test_unreachable_tokens_are_the_published_number():
    """ModernBERT has GPT-NeoX's vocabulary, for which "Fishing for Magikarp" counts 221."""
    assert len(finding("unreachable-tokens", real("modernbert")).details["ids"]) == 221


def test_unreachable_tokens_against_every_short_text():
    merges = (("a", "b"), ("b", "c"), ("a", "bc"), ("ab", "a"), ("c", "ab"), ("bc", "a"))
    tokens = (*ALPHABET, *(None,) * 5, *map("".join, merges), "cc")
    tok = sound(model=s.BPE(tokens=tokens, merges=merges))
    texts = ["".join(letters) for n in range(1, 7) for letters in product("abc", repeat=n)]
    never = set(range(261, len(tokens))) - set(tok.encode_batch(texts).ids.tolist())
    assert set(finding("unreachable-tokens", tok).details["ids"]) == never
    assert {tok.id_to_token(id) for id in never} == {"abc", "cc"}


def test_word_pieces_that_go_on_a_word_are_reachable():
    tok = real("bert-base-uncased")
    names = map(tok.id_to_token, finding("unreachable-tokens", tok).details["ids"])
    assert not [name for name in names if re.fullmatch("(##)?[a-z0-9]+", name)]


def test_unassigned_ids():
    found = finding("unassigned-ids", tokenry.load("cl100k_base"))
    assert found.details["ids"] == [100256, *range(100261, 100276)]


def test_an_added_token_that_cuts_words():
    def gpt2_with(**flags):
        tok = real("gpt2")
        return changed(
            tok, added_tokens=(*tok.spec.added_tokens, s.AddedToken(50257, "statin", **flags))
        )

    [word] = finding("added-token-cuts-words", gpt2_with()).details["words"]
    assert "statin" in word != "statin"
    assert finding("added-token-cuts-words", gpt2_with(single_word=True)) is None


def test_stored_dropout(variant):
    assert codes(variant(lambda data: data["model"].update(dropout=0.1))) == ["stored-dropout"]


def test_a_renumbered_token(variant):
    tok = variant(
        lambda d: d["added_tokens"].append({**d["added_tokens"][0], "id": 900, "content": "<x>"})
    )
    assert finding("renumbered-token", tok).example == "'<x>' is stored as 900 and gets 261"


@pytest.mark.parametrize(
    "key", ["add_bos_token", "add_eos_token", "do_lower_case", "add_prefix_space"]
)
@pytest.mark.parametrize("value", [True, False])
def test_a_flag_that_the_pipeline_does_not_follow(variant, key, value):
    assert codes(variant(tokenizer_config={key: value})) == ["config-disagrees"] * value


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"special_tokens_map": {"eos_token": "<|im_end|>"}}, ["roles-disagree"]),
        ({"config": {"pad_token_id": 0}}, ["roles-disagree"]),
        ({"generation_config": {"eos_token_id": [END]}}, ["roles-disagree"]),
        ({"generation_config": {"eos_token_id": [EOS]}}, ["turn-end-not-stop"]),
        ({"config": {"bos_token_id": BOS, "vocab_size": 320}}, []),
        ({"config": {"vocab_size": 259}}, ["ids-beyond-embeddings"]),
        ({"tokenizer_config": {"tokenizer_class": "Qwen2Tokenizer"}}, ["class-disagrees"]),
        ({"vocab": dict(zip(ALPHABET, range(256), strict=True))}, []),
        ({"vocab": dict(zip(ALPHABET, range(255), strict=False))}, ["stale-vocabulary"]),
        ({"vocab": {"a": "b"}}, ["stale-vocabulary"]),
        (
            {"tokenizer_config": {"model_max_length": 600}, "config": {"n_positions": 512}},
            ["length-beyond-model"],
        ),
    ],
)
def test_side_files(variant, files, expected):
    assert codes(variant(**files)) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"roles": {"eos": EOS}}, ["no-pad-token"]),
        ({"roles": {"eos": EOS, "pad": EOS}}, ["pad-is-eos"]),
        ({"template": WITH_BOS}, []),
        ({"template": WITH_BOS, "chat": "{{ bos_token }}" + CHATML}, ["double-bos"]),
        ({"chat": "{{ bos_token }}" + CHATML}, []),
        ({"chat": "{{ bos_token * 2 }}" + CHATML}, ["inserted-twice"]),
        ({"template": s.Template(single=(s.Slot((BOS, BOS)), s.Slot("A")))}, ["inserted-twice"]),
        ({"chat": "{{ messages[0].content.nothing() }}"}, ["chat-template-fails"]),
        ({"chat": "{% for %}"}, ["chat-template-fails"]),
        ({"chat": CHATML.replace("im_start", "turn")}, ["marker-not-a-token"]),
        ({"stop_ids": (EOS,)}, ["turn-end-not-stop"]),
    ],
)
def test_roles_and_templates(fields, expected):
    if "chat" in fields:
        fields["chat_templates"] = {"default": fields.pop("chat")}
    assert codes(sound(**fields)) == expected


def test_a_template_of_another_model():
    found = finding(
        "marker-not-a-token", real("smollm2"), template=templates()["google-gemma-2-2b-it"]
    )
    assert found.details["markers"] == ["<start_of_turn>", "<end_of_turn>"]
    assert (
        finding(
            "marker-not-a-token", tiny(*markers()), template=templates()["google-gemma-2-2b-it"]
        )
        is None
    )


def test_bad_arguments():
    with pytest.raises(tokenry.InputError, match="Did you mean pad-is-eos"):
        check(sound(), ignore=["pad-is-eso"])
    with pytest.raises(tokenry.InputError, match="no chat template named 'other'"):
        check(sound(), template="other")
    with pytest.raises(tokenry.InputTypeError, match="against must be a Tokenizer"):
        check(sound(), against="gpt2")


def test_the_manual_lists_every_lint_with_its_severity():
    manual = (Path(__file__).parents[3] / "docs/checking.md").read_text("utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` \| (error|warning|note) \|", manual, re.MULTILINE)
    assert sorted(rows) == sorted((lint.code, lint.severity) for lint in LINTS.values())
