import os
import shlex
import signal
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from tests.support.command import tokenry
from tokenry.base import progress as bars
from tokenry.cli import frame, output

COMMANDS = frame._Commands()
PROGRAM = [sys.executable, "-m", "tokenry"]
MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


def test_version_and_help():
    assert tokenry("--version") == (0, f"tokenry {version('tokenry')}\n".encode(), "")
    listed = tokenry("--help").out
    assert [name for name in COMMANDS if f"\n  {name} " not in listed] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_that_parse(name):
    examples = import_module(f"tokenry.cli.commands.{name}").EXAMPLES
    assert examples and examples[0] in tokenry(name, "-h").out
    for example in examples:
        words = shlex.split(example[example.rindex(f"tokenry {name}") :])[2:]
        end = next((at for at, word in enumerate(words) if word in ("|", ">")), None)
        COMMANDS[name].make_context(name, words[:end])
    assert f"`{name}`" in MANUAL.read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["cont"], 2, "Did you mean 'count'"),
        (["count", "--text", "a"], 2, "--tokenizer"),
        (["encode", "-t", "bytes", "-t", "gpt2", "--text", "a"], 2, "takes one tokenizer"),
        (["count", "-t", "bytes", "--special", "x"], 2, "'parse'"),
        (["count", "-t", "bytes", "--special-token", "x"], 2, "=100256"),
        (["count", "-t", "bytes", "--\x1b[2J"], 2, "\\x1b[2J"),
        (["count", "-t", "./absent.json", "--text", "a"], 1, "error: There is no file"),
        (["count", "-t", "bytes", "absent\x1b[2J"], 1, "absent\\x1b[2J"),
        (["count", "-t", "bytes", ""], 1, "There is no file or folder ''"),
    ],
)
def test_mistakes_get_a_message_and_a_code(arguments, code, message):
    result = tokenry(*arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err and "\x1b" not in result.err


def test_a_short_command_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "count", "-t", "bytes"],
        input="Zoë".encode(),
        capture_output=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert done.stdout == b"4\n" and "typer" in imported
    assert not imported & {"rich", "jinja2", "huggingface_hub", "pydantic", "msgspec", "csv"}


def test_importing_the_package_leaves_the_rest_for_later():
    code = "import sys, tokenry; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    later = {"tokenry.spec", "tokenry.compile.compiler", "typer", "jinja2", "huggingface_hub"}
    assert "tokenry.engine" in imported and not later & set(imported.split())


def test_a_closed_pipe_ends_quietly(write):
    command = [*PROGRAM, "encode", "-t", "bytes", write("a.txt", "x" * 500_000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(4) == b"120 "
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*PROGRAM, "count", "-t", "bytes"],
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # Background jobs ignore it.
        **pipes,
    ) as process:
        process.stdin.write(b"x" * 500_000)  # More than a pipe holds, so the command is reading.
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30), process.returncode) == ((b"", b""), 130)


def test_completion_offers_commands(monkeypatch):
    typer.completion.completion_init()
    asked = {"_TOKENRY_COMPLETE": "complete_bash", "COMP_WORDS": "tokenry dec", "COMP_CWORD": "1"}
    monkeypatch.setattr(os, "environ", {**os.environ, **asked})
    assert tokenry().out.split() == ["decode"]


def test_printed_text_cannot_drive_the_terminal(capsys):
    text = "a\x1b[2J\x9b\x7f\r\u202e\ud800 é\u200d"
    assert output.printable(text) == "a\\x1b[2J\\x9b\\x7f\\r\\u202e\\ud800 é\u200d"
    output.print_json([text], indent=None)
    assert capsys.readouterr().out == '["a\\u001b[2J\\u009b\\u007f\\r\\u202e\\ud800 é\u200d"]\n'


def test_tables_align_wide_characters(capsys):
    output.print_table(["Name", "N"], [["中文字", 1200], ["\n", 3]])
    assert capsys.readouterr().out == "Name        N\n中文字  1,200\n\\n          3\n"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(capsys, monkeypatch, terminal):
    monkeypatch.setattr(bars, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    with bars.progress("Reading") as report:
        report(2_000_000, 5_000_000)
    printed = capsys.readouterr()
    assert (printed.out, "2.0/5.0 MB" in printed.err) == ("", terminal)
