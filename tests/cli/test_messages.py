"""Messages speak the terminal's language, and options take numbers as people type them."""

import ast
import json
import re
from pathlib import Path

import pytest

import tokenry
from tests.support.command import tokenry as run
from tests.surface import public
from tokenry.cli.output import width, without_keywords
from tokenry.formats import hub


def test_add_names_its_own_option_for_the_column(write, tmp_path):
    for file in (write("t.csv", "id,term\n1,statin\n"), write("t.jsonl", '{"term": "statin"}')):
        line = ["add", "-t", "bytes", "--from", file, "-o", tmp_path / "o.tokenry", "--force"]
        said = run(*line).err
        assert "with --column." in said and "--field" not in said
        assert run(*line, "--column", "term").code == 0


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        *((name, "gpt-4o") for name in ("GPT-4o", "gpt4o", "openai/gpt-4o", "gpt 4o")),
        ("o200k", "o200k_base"),
        ("cl100k_bsae", "cl100k_base"),
        ("llama3", "meta-llama/Llama-3.1-8B-Instruct"),
        ("google/t5-smal", "google-t5/t5-small"),
        ("someone/llama-notes", None),
    ],
)
def test_did_you_mean(name, meant, monkeypatch):
    def missing(repo, **_):
        raise tokenry.NotFoundError(f"There is no {repo}.")

    monkeypatch.setattr(hub, "download", missing)
    said = run("count", "-t", name, "--text", "a").err
    assert re.findall("Did you mean '(.*)'", said) == [meant] * bool(meant)


def test_numbers_as_people_type_them(write, tmp_path):
    file = write("a.txt", " ".join(map(str, range(3000))) * 2)
    for size in ("1K", "1,000", "1e3"):
        result = run("train", file, "--vocab-size", size, "-o", tmp_path / size, "--json")
        assert json.loads(result.out)["vocab_size"] == 1000
    line = ["stats", "-t", "bytes", "--text", "abcd", "--json", "--context", "128k"]
    cached = ["--cached-price", "0.5€", "--cached-share", "50%"]
    [entry] = json.loads(run(*line, "--price", "$2.50", *cached).out)["tokenizers"]
    assert (entry["context"], entry["cost"]["total"]) == (128_000, pytest.approx(6e-6))
    for wrong in (["--price", "2,500"], ["--threads", "0"], ["--cached-tokens", "1.5"]):
        assert run(*line, *wrong).code == 2


def messages():
    """Every string of the source that can reach a terminal, with a hole for each value."""
    for file in Path(tokenry.__file__).parent.rglob("*.py"):
        if "compat" not in file.parts:
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                if isinstance(node, ast.Raise) or "warn" in getattr(
                    getattr(node, "func", 0), "attr", ""
                ):
                    parts = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant))
                    yield file.name, "_".join(part for part in parts if isinstance(part, str))


def test_an_option_is_named_for_each_face(write):
    with pytest.raises(tokenry.InputError, match=r"--field \(field=\)"):
        tokenry.train(write("a.csv", "id,body\n"))
    assert run("count", "-t", "bytes", write("a.csv", "id,body\n")).err.count("--field.") == 1
    flags = {
        f for c in public.commands().values() for p in c.params for f in p.opts + p.secondary_opts
    }
    for file, message in messages():
        for flag in re.findall(r"(--[a-z-]+)(?: \S+)? \(\w+=", message):
            assert flag in flags, (file, message)
        assert not re.search(r"\(\w+=\)", without_keywords(message)), (file, message)


def test_a_table_fits_the_terminal_without_breaking_a_number(write, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    file = write("報告" * 20 + "/" + "long-name-" * 9 + ".txt", "a" * 1_234_567)
    lines = run("count", "-t", "bytes", file, "--by-file", terminal=True).out.splitlines()
    assert max(map(width, lines)) <= 80
    assert sum("1,234,567" in line for line in lines) == 2
    assert str(file) in run("count", "-t", "bytes", file, "--by-file").out
