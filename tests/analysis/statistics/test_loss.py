"""Text that a tokenizer changes, drops or does not know is counted, and earns it nothing."""

import json
from collections import Counter

import pytest

import tokenry
from tests.support import texts, zoo
from tests.support.command import tokenry as run
from tokenry import spec as s
from tokenry.analysis import compare, stats, sweep
from tokenry.decoding import loss

CODE = "def f(x):\n\treturn x²"
NAMES = ["gpt2", "smollm2", "qwen", "mistral-json", "mistral-v1", "t5-small", "bert-base-uncased"]


def naive(tok, text):
    """The characters of the text that decoding lacks. An unknown token gives only its space."""
    ids = tok.encode(text, add_special_tokens=False)
    decoded = tok.decode(ids)
    unknown = ids.count(tok.unk_id) if tok.unk_id != tok.eos_id else 0
    name = tok.token_bytes(tok.unk_id).decode().removeprefix(" ") if unknown else ""
    return (Counter(text) - (Counter(decoded) - Counter(name * unknown))).total()


@pytest.mark.parametrize("name", NAMES)
def test_the_figure_is_that_of_decoding(name, monkeypatch):
    monkeypatch.setattr(loss, "_STEP", 100)
    tok, documents = zoo.load(name), [*texts.awkward(5, 300), "a\x04", *texts.sample("world")[:20]]
    rows = [{"text": text, "n": n} for n, text in enumerate(documents)]
    [entry] = stats(tok, rows, by="n")["tokenizers"]
    found = {int(group["group"]): group["lost_characters"] for group in entry["groups"]}
    assert found == {n: naive(tok, text) for n, text in enumerate(documents)}
    assert entry["lost_rate"] == sum(found.values()) / sum(map(len, documents))
    assert tok._engine.keeps_text == (name == "gpt2") == (not entry["lost_rate"])


def test_a_decoder_that_no_table_expresses():
    model = s.BPE(tokens=("a", "a</w>", "?"), merges=(), suffix="</w>", unk_id=2)
    steps = {"pre_tokenizers": (s.WhitespaceSplit(),), "decoders": (s.SuffixDecoder(),)}
    tok = tokenry.Tokenizer(s.Spec(model=model, roles={"unk": 2}, **steps))
    assert stats(tok, ["aa  a", "ba", "a a "])["tokenizers"][0]["lost_characters"] == 3


def test_it_stands_beside_the_count(write):
    t5, gpt2, file = zoo.path("t5-small"), zoo.path("gpt2"), write("a.txt", CODE)
    lines = run("stats", "-t", t5, "-t", gpt2, file).out.splitlines()
    assert ["Text", "lost", "15.0%", "0%"] in map(str.split, lines)
    assert "15.0% → 0%" in run("compare", "-t", t5, "-t", gpt2, file).out
    changes = compare(t5, gpt2, [CODE])["corpus"]
    assert (changes["old"]["lost_characters"], changes["new"]["lost_rate"]) == (3, 0)


def test_a_sweep_shows_it():
    options = {"held_out": [CODE], "algorithm": "unigram"}
    for design, lost in (({}, 0), ({"normalization": "sentencepiece"}, 0.15)):
        [point] = sweep([CODE] * 9, [300], **options, **design)["sizes"]
        assert point["lost_rate"] == lost


def test_bits_per_byte_need_the_whole_text():
    words = tokenry.train(["def f"] * 2, "word", min_frequency=2)
    given = {"word": words, "t5": zoo.load("t5-small"), "bytes": "bytes"}
    entries = stats(given, [CODE], loss=[1, 1, 1])["tokenizers"]
    assert [entry["bits_per_byte"] for entry in entries] == [
        None,
        None,
        pytest.approx(1.4427, 1e-4),
    ]
    assert [len(entry["notes"]) for entry in entries] == [1, 1, 0]


@pytest.mark.parametrize("name", ["t5-small", "bert-base-uncased"])
def test_pack_reports_and_records_it(name, write, tmp_path):
    tok, documents = zoo.load(name), [CODE, "plain text", "a 🦜 </s> b", *texts.sample("world")[:9]]
    file = write("a.jsonl", "\n".join(json.dumps({"text": text}) for text in documents))
    result = run("pack", "-t", zoo.path(name), file, "-o", tmp_path / "o", "--shard-tokens", 500)
    manifest = tokenry.Shards(tmp_path / "o").manifest
    lost, total = sum(naive(tok, text) for text in documents), sum(map(len, documents))
    unknown = sum(tok.encode(text).count(tok.unk_id) for text in documents)
    for record in (manifest, *manifest["inputs"]):
        assert [record[key] for key in loss.Loss._fields] == [total, lost, unknown]
    assert result.out.split()[-1] == f"{lost / total:.1%}"
    assert f"changed or dropped {lost:,} of {total:,} characters, and {unknown:,}" in result.err
