"""The lints that hold a tokenizer against a model's weights, a corpus or another tokenizer."""

import json
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
import tokenizers
from safetensors import safe_open
from safetensors.numpy import save_file

import tokenry
from tests.analysis.checking.support import (
    END,
    EOS,
    START,
    WITH_BOS,
    changed,
    codes,
    finding,
    real,
    sound,
)
from tests.chat.support import CHATML, reply, user
from tests.support import zoo
from tokenry import spec as s
from tokenry.analysis import check
from tokenry.base.alphabet import ALPHABET

KNOWN_GLITCHES = {
    *("InstoreAndOnline", "rawdownload", "quickShip", "embedreportprint"),
    *(" RandomRedditor", " externalToEVA", " TheNitrome"),
}
PAIRS = [(a, b) for a in "abcdefghij" for b in "klmnopqrst"]
ROWS = 261 + len(PAIRS)
INPUT = "model.embed_tokens.weight"


def with_words():
    tokens = (*ALPHABET, *(None,) * 5, *map("".join, PAIRS))
    return sound(model=s.BPE(tokens=tokens, merges=tuple(PAIRS)))


def matrix(seed=0, rows=ROWS):
    return np.random.default_rng(seed).normal(size=(rows, 32)).astype(np.float32)


@pytest.fixture
def weights(tmp_path):
    def weights(tensors, name="model.safetensors"):
        save_file(tensors, tmp_path / name)
        return tmp_path / name

    return weights


def test_gpt2s_glitch_tokens_come_first():
    path = zoo.hub("openai-community/gpt2")
    ranked = finding("glitch-candidates", real("gpt2"), weights=path).details["candidates"]
    assert {each["text"] for each in ranked[:10]} >= KNOWN_GLITCHES
    assert 900 < len(ranked) <= 50257 * 0.02
    with safe_open(path / "model.safetensors", "np") as file:
        rows = file.get_tensor("wte.weight")
    unused = rows[177:188].mean(axis=0)
    for each in ranked[::100]:
        row = rows[each["id"]]
        cosine = row @ unused / np.linalg.norm(row) / np.linalg.norm(unused)
        assert each["indicator"] == pytest.approx(1 - cosine, abs=1e-5)


@pytest.mark.parametrize("kind", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_untied_weights_rank_short_rows_also_in_shards(weights, tmp_path, kind):
    rows = matrix()
    rows[300] *= 0.01
    rows[280] *= 0.02
    weights({INPUT: rows.astype(kind)}, "one.safetensors")
    weights({"lm_head.weight": matrix(1).astype(kind)}, "three.safetensors")
    shards = {INPUT: "one", "model.norm.weight": "absent", "lm_head.weight": "three"}
    index = {"weight_map": {key: f"{name}.safetensors" for key, name in shards.items()}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    [found] = check(with_words(), weights=tmp_path).findings
    assert [each["id"] for each in found.details["candidates"][:2]] == [300, 280]


def test_tied_weights_that_are_stored_twice(weights):
    rows = matrix()
    rows[0xF5:0x100] = rows[0xF5]
    rows[333] = 5 * rows[0xF5]
    path = weights({INPUT: rows, "lm_head.weight": rows.copy()})
    assert (
        finding("glitch-candidates", with_words(), weights=path).details["candidates"][0]["id"]
        == 333
    )


def test_rows_that_are_missing_or_damaged_or_untrained(weights):
    rows = matrix(rows=ROWS - 2)
    rows[7, 3], rows[START], rows[END] = np.nan, 0, rows[0xFF]
    found = check(with_words(), weights=weights({"transformer.wte.weight": rows}))
    ids = {each.code: each.details.get("ids") for each in found.findings}
    assert ids["ids-beyond-embeddings"] == [ROWS - 2, ROWS - 1]
    assert ids["embeddings-not-finite"] == [7]
    assert ids["untrained-marker"] == [START, END]
    assert not found.ok


def test_weights_that_cannot_be_used(weights, write, tmp_path):
    whole = weights({INPUT: matrix()}).read_bytes()
    cases = {
        "no embedding matrix": weights({"lora_A.weight": matrix()}, "adapter.safetensors"),
        "before quantization": weights({INPUT: matrix().astype(np.int8)}, "int8.safetensors"),
        "not a whole safetensors file": write("cut.safetensors", whole[:-100]),
        "download it again": write("pointer.safetensors", "version 1\noid sha256:00\n"),
        "holds no .safetensors": write("empty/notes.txt", "").parent,
        "no file or folder": tmp_path / "absent.safetensors",
        "not int": 7,
    }
    for message, source in cases.items():
        with pytest.raises(tokenry.TokenryError, match=message):
            check(sound(), weights=source)


def test_a_corpus_is_read_once_and_counted_as_tokenizers_does():
    texts = ["plain words", "a {b} and {c}", "two  spaces", "more plain words"]
    theirs = tokenizers.Tokenizer.from_file(str(zoo.path("t5-small") / "tokenizer.json"))
    rows = [each.ids for each in theirs.encode_batch(texts, add_special_tokens=False)]
    ids = [id for row in rows for id in row]
    found = {each.code: each for each in check(real("t5-small"), iter(texts)).findings}
    unknown = {"unknown": ids.count(2), "tokens": len(ids), "commonest": {"{": 2, "}": 2}}
    assert found["unknown-in-corpus"].details == unknown
    assert "item 2" in found["unknown-in-corpus"].message
    assert found["lossy-in-corpus"].details["changed"] == 2
    unreachable = found["unreachable-tokens"].details["ids"]
    assert set(found["unseen-tokens"].details["ids"]) == {*range(3, 32000)} - {*ids, *unreachable}


def test_conversations_in_a_corpus():
    rows = [{"messages": [user("ak"), reply("bl")]}, "cm"]
    unseen = finding("unseen-tokens", with_words(), rows).details["ids"]
    assert not {with_words().token_to_id(word) for word in ("ak", "bl", "cm")} & set(unseen)
    assert with_words().token_to_id("dn") in unseen
    plain, said = sound(chat_templates={}), ["ak", "bl", "cm"]
    assert check(plain, rows).findings == check(plain, said).findings
    with pytest.raises(tokenry.InputError, match='item 1: Message 0 has no "role"'):
        check(plain, [{"messages": [{"content": "ak"}]}])
    with pytest.raises(tokenry.InputError, match="no documents"):
        check(sound(), [])


def test_the_same_tokenizer_in_another_format_matches(tmp_path):
    with_words().save(tmp_path / "copy", format="hf")
    assert codes(with_words(), against=tokenry.load(tmp_path / "copy")) == []


def test_two_swapped_merges_among_fifty_thousand_are_found():
    tok = real("gpt2")
    merges = list(tok.spec.model.merges)
    first, second = merges.index(("h", "e")), merges.index(("e", "r"))
    merges[first], merges[second] = merges[second], merges[first]
    other = changed(tok, model=replace(tok.spec.model, merges=tuple(merges)))
    facts = finding("mismatch-ids", tok, against=other).details
    assert len(facts["text"]) == 3
    assert tok.encode(facts["text"]) == facts["a"] != facts["b"] == other.encode(facts["text"])


def test_a_mismatch_that_only_the_corpus_shows():
    rare = s.Replace(s.Pattern(r"[q]{2}[0-9]{7}[z]"), "")
    tok, other = sound(), sound(normalizers=(rare,))
    found = finding("mismatch-ids", tok, ["It is qq1234567z, I think."], against=other)
    assert found.details["text"] == "qq1234567z" and "normalizers" in found.message


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"template": WITH_BOS}, "mismatch-inserted"),
        ({"chat_templates": {"default": CHATML.replace("end|>\n", "end|>")}}, "mismatch-chat"),
        ({"chat_templates": {"default": CHATML.replace(" | tojson", ".name")}}, "mismatch-chat"),
        ({"chat_templates": {}}, "mismatch-roles"),
        ({"stop_ids": (EOS,)}, "mismatch-roles"),
        ({"roles": {"pad": EOS}}, "mismatch-roles"),
    ],
)
def test_mismatches_beside_the_ids(fields, expected):
    assert codes(sound(), against=sound(**fields), ignore="mismatch-ids") == [expected]
