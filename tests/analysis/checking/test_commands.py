"""The commands check and prefix."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.analysis.checking.support import EOS, WITH_BOS, sound
from tests.chat.support import system, user
from tests.support import zoo
from tests.support.command import tokenry
from tokenry.spec import Lowercase

ESCAPE = "\x1b]0;title\x07\x1b[2J"
MANUAL = (Path(__file__).parents[3] / "docs/checking.md").read_text("utf-8")


def test_only_errors_fail_unless_strict(tmp_path):
    sound(roles={"eos": EOS}).save(tmp_path / "a.tokenry")
    unpadded = ("check", "-t", tmp_path / "a.tokenry")
    done = tokenry(*unpadded)
    assert done.code == 0 and done.out.startswith("warning no-pad-token\n")
    assert tokenry(*unpadded, "--strict").code == 1
    done = tokenry(*unpadded, "--strict", "--ignore", "NO-PAD-TOKEN, pad-is-eos")
    assert done.code == 0 and "nothing found" in done.out


def test_against_shows_the_shortest_text_and_exits_1(tmp_path):
    sound().save(tmp_path / "a.tokenry")
    sound(normalizers=(Lowercase(),)).save(tmp_path / "b.tokenry")
    checked = ("check", "-t", tmp_path / "a.tokenry", "--against")
    done = tokenry(*checked, tmp_path / "b.tokenry", "--json")
    report = json.loads(done.out)
    assert (done.code, report["ok"]) == (1, False)
    [found] = report["findings"]
    assert found["code"] == "mismatch-ids" and re.fullmatch("[A-Z]", found["details"]["text"])
    done = tokenry(*checked, tmp_path / "a.tokenry")
    assert done.code == 0 and "No text was found" in done.out


def test_prompts_come_as_text_or_ids_in_place_or_from_files(write, tmp_path):
    sound(template=WITH_BOS, chat_templates={}).save(tmp_path / "a.tokenry")
    checked = ("check", "-t", tmp_path / "a.tokenry")
    for given in (
        ("--prompt", "<B>Hi"),
        ("--prompt-file", write("prompt.txt", "\ufeff<B>Hi")),
        ("--prompt-file", "-"),
        ("--ids", "[256, 256, 72]"),
        ("--ids", "256 256 72"),
        ("--ids", write("ids.jsonl", '{"input_ids": [256, 256, 5]}\r\n')),
    ):
        done = tokenry(*checked, *given, stdin="<B>Hi")
        assert done.code == 1 and "error prompt-double-bos" in done.out, given
    assert tokenry(*checked, "--prompt", "<B>Hi", "--no-special-tokens").code == 0
    assert "rows.txt, line 2 does not" in " ".join(
        tokenry(*checked, "--ids", write("rows.txt", "256 5\n5 6\n")).out.split()
    )
    many = tokenry(*checked, "--ids", write("many.txt", "5 6\n" * 99)).out
    assert many.count("error prompt-missing-bos") == 5 and "found 99 times" in many
    assert "holds no IDs" in tokenry(*checked, "--ids", write("none.txt", "\n")).err


def test_escape_codes_do_not_reach_the_terminal(write):
    corpus = write(f"a{ESCAPE}.txt", f"Text {ESCAPE}")
    talk = [{"role": f"user{ESCAPE}", "content": "a"}]
    log = write("log.jsonl", "\n".join(json.dumps({"messages": m}) for m in ([user("a")], talk)))
    for arguments in (
        ("check", "-t", zoo.path("bert-base-uncased"), corpus),
        ("check", "-t", zoo.path("smollm2"), "--prompt", f"<|im_start|>user\n{ESCAPE}"),
        ("prefix", "-t", "bytes", "--text", f"{ESCAPE}a{ESCAPE}", "--text", f"{ESCAPE}{ESCAPE}"),
        ("prefix", "-t", zoo.path("smollm2"), log),
    ):
        shown = tokenry(*arguments, terminal=True).out
        assert "\\x1b" in shown
        assert not re.search("[\x1b\x07]", re.sub("\x1b\\[[0-9;]*m", "", shown))


def test_prefix_takes_two_prompts_from_anywhere(write):
    gpt2 = ("prefix", "-t", zoo.path("gpt2"), "--json")
    for given in (
        ("--text", "Answer: ", "--text", "Answer: yes"),
        (write("a.txt", "Answer: "), write("b.txt", "Answer: yes")),
        (write("both.csv", 'Text;n\n"Answer: ";1\nAnswer: yes;2\n'),),
        ("--ids", "33706 25 220", "--ids", "[33706, 25, 3763]"),
        ("--ids", "33706 25 220", "--text", "Answer: yes"),
    ):
        report = json.loads(tokenry(*gpt2, *given).out)
        assert (report["shared"], report["cause"], report["b"]["id"]) == (2, "merge", 3763), given
    for given, amount in ((("--text", "a"), "one"), (("--text", "a") * 3, "more")):
        done = tokenry(*gpt2, *given)
        assert done.code == 1 and f"was given {amount}" in done.err


def test_prefix_reads_a_requests_template_variables(write):
    template = write("t.jinja", "{{ today }} {% for m in messages %}{{ m.content }}{% endfor %}")
    rows = [
        {"body": {"messages": [system("Hi")], "chat_template_kwargs": {"today": f"2026-05-0{day}"}}}
        for day in (1, 2)
    ]
    log = write("log.jsonl", "\n".join(map(json.dumps, rows)))
    done = tokenry("prefix", "-t", "bytes", "--template", template, log, "--json")
    assert json.loads(done.out)["cause"] == "template-date"


@pytest.mark.parametrize(
    ("line", "shown"), re.findall(r"```console\n\$ tokenry ([^\n]*)\n(.*?)```", MANUAL, re.DOTALL)
)
def test_the_manual_shows_real_output(line, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"`(\S+\.jsonl)`[^`]*```json\n(.*?)```", MANUAL, re.DOTALL):
        Path(name).write_text(content, "utf-8")
    arguments = shlex.split(line)
    for repo in set(re.findall(r"(?:-t|--against|--weights) ([\w-]+/\S+)", line)):
        Path(repo).parent.mkdir(exist_ok=True)
        Path(repo).symlink_to(zoo.hub(repo, weights="--weights" in arguments))
    assert tokenry(*arguments).out == shown
