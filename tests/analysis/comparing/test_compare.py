"""`compare` and the translation of IDs, against tiktoken and tokenizers."""

import json
from collections import Counter

import pytest
import tiktoken
from pytest import approx

from tests.analysis.support import data, ids, jsonl, ours, reference, rows
from tests.support import zoo
from tests.support.command import tokenry
from tokenry import InputError
from tokenry.analysis import compare, translate_ids, translate_logit_bias

NAMES = OLD, NEW = "cl100k_base", "o200k_base"
PAIR = ("compare", "-t", "gpt-4", "-t", "gpt-4o")


@pytest.fixture(scope="module")
def report():
    return compare(ours(OLD), ours(NEW), rows(), by="kind", price=[30, 2.5], context=[600, 450])


def test_the_vocabularies(report):
    old, new = (tiktoken.get_encoding(name)._mergeable_ranks for name in NAMES)
    found = report["vocabulary"]
    assert found["same_id"] == sum(new.get(token) == id for token, id in old.items()) == 265
    sets = old.keys() & new.keys(), old.keys() - new.keys(), new.keys() - old.keys()
    assert [found[key] for key in ("kept", "lost", "new")] == list(map(len, sets))
    uses = Counter(id for row in rows() for id in ids(OLD, row["text"]))
    lost = [uses[old[token]] for token in sets[1]]
    assert found["lost_share"] == approx(sum(lost) / uses.total())
    assert [each["count"] for each in found["lost_tokens"]] == sorted(lost, reverse=True)[:20]
    changes = {
        t["token"]: (t["old_id"], t["new_id"], t["change"]) for t in report["special_tokens"]
    }
    assert changes["<|endoftext|>"] == (100257, 199999, "moved")
    assert changes["<|fim_prefix|>"] == (100258, None, "lost")
    assert not report["digits"]["changed"] and not report["identical"]


def test_tokens_cost_and_limits(report):
    corpus = report["corpus"]
    for found in [corpus, *corpus["groups"]]:
        texts = [row["text"] for row in rows() if found.get("group") in (None, row["kind"])]
        old, new = (sum(len(ids(name, text)) for text in texts) for name in NAMES)
        assert (found["old"]["tokens"], found["new"]["tokens"]) == (old, new)
        assert found["tokens_change"] == approx(new / old - 1)
        assert found["cost_change"] == approx(2.5 * new / (30 * old) - 1)
    sizes = [(n, *(len(ids(name, r["text"])) for name in NAMES)) for n, r in enumerate(rows(), 1)]
    for kind, right in [
        ("now_over", [s for s in sizes if s[1] <= 600 and s[2] > 450]),
        ("now_within", [s for s in sizes if s[1] > 600 and s[2] <= 450]),
    ]:
        found = corpus["limit"][kind]
        assert [(d["line"], d["old"], d["new"]) for d in found["documents"]] == right
        assert found["count"] == len(right) > 0


def test_across_families():
    found = compare(ours("gpt2"), ours("mistral-v1"))
    number = found["digits"]["numbers"][0]
    assert number["old"] == reference("gpt2").encode("1234567").tokens
    assert number["new"] == list("1234567") and found["digits"]["new_longest"] == 1
    assert {"setting": "bos token", "old": "<|endoftext|>", "new": "<s>"} in found["settings"]
    framed = {"setting": "template", "old": "TEXT", "new": "TEXT </s>"}
    to_t5 = compare("bytes", ours("t5-small"))
    assert framed in to_t5["settings"]
    assert to_t5["digits"]["numbers"][0]["new"] == ["123", "45", "67"]  # After a lone ▁.
    # " the" is spelled Ġthe and ▁the, and "A" is also there as <0x41>.
    bias = translate_logit_bias(ours("gpt2"), ours("mistral-v1"), {262: 1, 32: 2, 198: 3, 50256: 4})
    assert list(map(ours("mistral-v1").id_to_token, bias["bias"])) == [
        "▁the",
        "A",
        "<0x0A>",
        "</s>",
    ]
    assert compare("bytes", "bytes")["identical"]


def test_a_logit_bias(write, tmp_path):
    [hello], [lost] = ids(OLD, "Hello"), ids(OLD, "окумент")
    bias = {str(hello): -100, str(lost): 5, "100258": 1}
    found = translate_logit_bias(ours(OLD), ours(NEW), bias)
    assert found["bias"] == {ids(NEW, "Hello")[0]: -100}
    pieces = [tiktoken.get_encoding(NEW).decode([id]) for id in ids(NEW, "окумент")]
    assert [(e["id"], e["pieces"]) for e in found["missing"]] == [(lost, pieces), (100258, [])]
    request, saved = (
        write("a.json", "\ufeff" + json.dumps({"logit_bias": bias})),
        tmp_path / "b.json",
    )
    result = tokenry(*PAIR, "--logit-bias", request, "--save-logit-bias", saved)
    assert json.loads(saved.read_text()) == {"13225": -100}
    assert "With no counterpart: 2." in result.out


@pytest.mark.parametrize("bias", [{"a": 1}, {"-1": 1}, {1: "x"}, {1: float("nan")}, {999: 1}])
def test_a_bad_logit_bias(bias):
    with pytest.raises(InputError):
        translate_logit_bias("bytes", "bytes", bias)


def test_stored_ids(write, tmp_path):
    texts = [row["text"] for row in rows()[::5]]
    stored = [[*ids(OLD, text), 100257] for text in texts] + [[9906, 100258]]
    file, saved = write("a.jsonl", jsonl(stored)), tmp_path / "b.jsonl"
    found = data(*PAIR, "--ids", file, "--save-ids", saved)["stored_ids"]
    right = [[*ids(NEW, text), 199999] for text in texts] + [[13225]]
    assert [json.loads(line)["ids"] for line in saved.read_text().splitlines()] == right
    [missing] = found["missing"]
    assert (missing["where"], missing["index"]) == (f"{file}, line {len(stored)}", 1)
    refused = tokenry("compare", "-t", "bytes", "-t", "bytes", "--ids", write("c", "1\n999"))
    assert refused.code == 1 and "line 2" in refused.err


def test_what_cannot_be_carried_over_is_flagged():
    gpt2, t5, bert = map(ours, ["gpt2", "t5-small", "bert-base-cased"])
    found = translate_ids(gpt2, t5, ids("gpt2", "a {b"))
    assert found["ids"] == ids("t5-small", "a {b") and found["missing"][0]["text"] == "{"
    [lost] = translate_ids(t5, gpt2, found["ids"])["missing"]
    assert lost["id"] == 2 and "lost" in lost["reason"]
    half = ids("gpt2", "😀")[:1]
    assert "part of a character" in translate_ids(gpt2, bert, half)["missing"][0]["reason"]
    assert translate_ids(gpt2, "bytes", half) == {"ids": list("😀".encode()[:3]), "missing": []}


def test_usage():
    assert tokenry("compare", "-t", "bytes").code == 2
    with pytest.raises(InputError, match="need text"):
        compare("bytes", "bytes", price=1)
    piped = data("compare", "-t", "bytes", "-t", zoo.path("gpt2"), stdin="Hello world")["corpus"]
    assert (piped["old"]["tokens"], piped["new"]["tokens"]) == (11, 2)
