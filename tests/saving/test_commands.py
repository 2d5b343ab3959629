"""`tokenry convert` and `tokenry inspect`."""

import json
from dataclasses import replace

import pytest

from tests.saving.samples import byte_bpe
from tests.support import texts, zoo
from tests.support.command import tokenry
from tokenry import Tokenizer, load, spec as s
from tokenry.analysis.inspecting import inspect as inspection
from tokenry.formats import native


@pytest.fixture
def stored(tmp_path):
    def store(spec):
        (tmp_path / "in.tokenry").write_bytes(native.write(spec))
        return tmp_path / "in.tokenry"

    return store


def test_convert_reports_the_files_and_the_proof(stored, tmp_path):
    (tmp_path / "rows.csv").write_text("id,body\n1,ab\n2,abab\n")
    source, out = stored(byte_bpe("a b")), tmp_path / "a.TIKTOKEN"
    result = tokenry("convert", "-t", source, "-o", out, tmp_path / "rows.csv", "--field", "body")
    assert (result.code, result.err) == (0, "")
    assert f"Wrote {out}\nWrote {out}.json\n" in result.out
    assert "probes and 2 of your texts" in result.out
    assert load(out).fingerprint in result.out


def test_convert_fails_on_a_difference_unless_it_is_accepted(stored, tmp_path):
    source = stored(byte_bpe(extra=["qrs"]))
    command = ["convert", "-t", source, "-o", tmp_path / "out", "--format", "tiktoken"]
    refused = tokenry(*command)
    assert (refused.code, refused.out) == (1, "")
    assert "'qrs'" in refused.err and "--allow-loss" in refused.err
    assert not (tmp_path / "out").exists()
    report = json.loads(tokenry(*command, "--allow-loss", "--json").out)
    assert (report["same_ids"], report["difference"]["b"]) == (False, [256])


def test_convert_does_not_make_a_folder_named_like_a_file(tmp_path):
    result = tokenry("convert", "-t", "bytes", "-o", tmp_path / "tokenizer.json")
    assert (result.code, "is a folder" in result.err) == (1, True)


def test_inspect_says_where_each_fact_came_from():
    data = json.loads(tokenry("inspect", "-t", zoo.path("smollm2"), "--json").out)
    assert [step["type"] for step in data["pre_tokenizers"]] == ["Digits", "ByteLevel"]
    assert (data["sizes"]["vocab_size"], data["model"]["merges"]) == (49152, 48900)
    assert data["roles"]["eos"] == {"id": 2, "token": "<|im_end|>"}
    shown = tokenry("inspect", "-t", zoo.path("smollm2")).out
    rows = [line.split() for line in shown.splitlines()]
    assert ["Pre-tokenizers", "tokenizer.json", "Digits", "individual=True"] in rows
    assert ["eos", "2", "<|im_end|>", "tokenizer_config.json"] in rows
    assert ["Fingerprint", data["fingerprint"]] in rows


def test_inspect_searches_by_text_name_and_id():
    def found(query):
        result = tokenry("inspect", "-t", zoo.path("gpt2"), "--search", query, "--json")
        return [match["id"] for match in json.loads(result.out)["matches"]]

    assert found(" hello") == found("Ġhello") == [23748, 18435]
    assert found("15496") == [15496]
    assert found("no such token") == []


def test_inspect_traces_each_merge_with_its_rank():
    shown = tokenry("inspect", "-t", zoo.path("gpt2"), "--text", "a the").out
    merges = [line.split() for line in shown.splitlines() if "rank" in line]
    assert merges == [
        ["rank", "0", "'Ġ'", "+", "'t'", "->", "'Ġt'"],
        ["rank", "2", "'h'", "+", "'e'", "->", "'he'"],
        ["rank", "6", "'Ġt'", "+", "'he'", "->", "'Ġthe'"],
    ]
    assert shown.split()[-4:] == ["64", "a", "262", "Ġthe"]


@pytest.mark.parametrize("special", ["text", "parse"])
@pytest.mark.parametrize("name", ["smollm2", "mistral-v7/tokenizer.model", "mistral-json"])
def test_the_traced_merges_end_in_the_real_tokens(name, special):
    folder, _, file = name.partition("/")
    tok = load(zoo.path(folder) / file)
    text = "".join(texts.awkward(6, 40))[:1500] + " a[REF]b<s>c<|im_end|>  d <0x41>"
    trace = inspection.trace(tok, text, add_special_tokens=False, special=special)
    symbols = [symbol for piece in trace["pieces"] for symbol in piece["symbols"]]
    assert symbols == [token["token"] for token in trace["tokens"]]


def test_a_trace_of_too_much_text_is_refused():
    result = tokenry("inspect", "-t", "bytes", "--text", "a" * 2001)
    assert (result.code, "at most 2,000 characters" in result.err) == (1, True)


@pytest.mark.parametrize("options", [(), ("--search", "31"), ("--text", "\x1b[31m")])
def test_a_tokenizers_text_cannot_drive_the_terminal(stored, options):
    red = "\x1b[31m"
    spec = byte_bpe(added_tokens=(s.AddedToken(256, red),), roles={red: 256})
    spec = replace(spec, normalizers=(s.Replace(s.Pattern("\x1b!"), red),))
    assert Tokenizer(spec).encode(red) == [256]
    result = tokenry("inspect", "-t", stored(spec), *options)
    assert (result.code, "\x1b" in result.out, r"\x1b[31m" in result.out) == (0, False, True)
