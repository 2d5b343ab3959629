import bz2
import gzip
import io
import json
import lzma
import random
import tracemalloc
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import texts
from tokenry.base.errors import InputError, InputTypeError, NotFoundError
from tokenry.corpus import Conversation, File, Reader
from tokenry.corpus.readers import streams

zstd = import_module(streams._ZSTD)
AWKWARD = texts.awkward(3, 300)


def read(source, **options):
    return [document.text for document in Reader(source, **options)]


def jsonl(rows, **how):
    return "".join(json.dumps(row, **how) + "\n" for row in rows).encode()


@pytest.fixture(params=[7, 1 << 20], ids=["tiny blocks", "usual blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


def test_a_text_file_is_one_unaltered_document(write):
    text = "one\r\ntwo\rthree\n\n \x00\ufeff"
    assert read(write("a.txt", "\ufeff" + text)) == [text]
    assert read(write("empty.txt", "")) == [""]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_know_their_numbers(write, blocks, end):
    file = write("a.txt", end.join(["abcdef", "", " b\u2028\x0c ", "ééééé", "", "last"]))
    found = [(document.line, document.text) for document in Reader(file, lines=True)]
    assert found == [(1, "abcdef"), (3, " b\u2028\x0c "), (4, "ééééé"), (6, "last")]


def test_line_blocks_equal_splitlines(monkeypatch):
    rng = random.Random(0)
    for _ in range(2000):
        monkeypatch.setattr(streams, "BLOCK_BYTES", rng.randint(1, 9))
        data = bytes(rng.choices(b"aaa\r\n", k=rng.randint(0, 30)))
        raw = io.BytesIO(data)
        blocks = streams.line_blocks(io.BufferedReader(raw), File.of_stream(raw))
        found = [pair for first, lines in blocks for pair in enumerate(lines, first)]
        assert found == list(enumerate(data.splitlines(keepends=True), 1))


def test_parts_join_to_the_file_and_start_at_words(write, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 999)
    text = "x" + "".join(texts.sample("world"))
    parts = list(Reader(write("a.txt", text), parts=True))
    assert len(parts) > 100
    assert "".join(part.text for part in parts) == text
    assert all(part.text[0] == " " and part.text[1].isalnum() for part in parts[1:])
    assert parts[-1].line == 1 + text.count("\n") - parts[-1].text.count("\n")


@pytest.mark.parametrize("escaped", [True, False])
def test_json_lines_keep_any_text(write, blocks, escaped):
    file = write("a.jsonl", jsonl(({"text": text} for text in AWKWARD), ensure_ascii=escaped))
    assert read(file) == AWKWARD


@pytest.mark.parametrize("indent", [None, 2])
def test_json_arrays_keep_any_text(write, blocks, indent):
    rows = [{"n": 1e-5, "ok": False, "text": text} for text in AWKWARD]
    assert read(write("a.json", json.dumps(rows, indent=indent))) == AWKWARD
    assert read(write("b.json", json.dumps(AWKWARD, indent=indent))) == AWKWARD


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '\ufeff{"text": "a"}\r\n\r\n  \r\n{"text": "b"}'),
        ("A.JSONL", '{"Text": "a"}\n{" TEXT ": "b"}\n'),
        ("a.ndjson", '"a"\n"b"\n'),
        ("a.jsonl", '{"text": "a", "score": NaN}\n{"text": "b", "Text": "c"}\n'),
        ("a.json", '{"text": "a"}\n{"text": "b"}\n'),
        ("a.json", '{\n "text": "a"\n}\n{\n "text": "b"\n}'),
        ("a.json", '\ufeff\n[\r\n{"text": "a"},\r\n{"text": "b"},\r\n]\r\n'),
    ],
)
def test_json_as_people_save_it(write, name, content):
    assert read(write(name, content)) == ["a", "b"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b'{"text": null}', "'text' is null"),
        (b"null", "the row is null"),
        (b'{"text": 5}', "a number"),
        (b'{"text": "cut', "not valid JSON"),
        (b'{"body": "x"}', "no column 'text'. Name one of 'body' with --field"),
        (b'{"text": "caf\xe9"}', "--encoding"),
        (b'{"text": "\\ud83d"}', r"\\ud83d is half of a character"),
        (b'{"Text": "a", "TEXT": "b"}', "both 'Text' and 'TEXT'"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"messages": [{"role": "user"}]}', "is a conversation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_or_recorded(write, row, cause):
    good = jsonl([{"text": "fine"}])
    file = write("a.jsonl", good * 10 + row + b"\n" + good * 989)
    with pytest.raises(InputError, match=f"a.jsonl, line 11: .*{cause}"):
        read(file)
    bad = []
    corpus = Reader(file, on_bad_row=bad.append)
    assert [document.line for document in corpus] == [*range(1, 11), *range(12, 1001)]
    assert ([each.line for each in bad], corpus.skipped) == ([11], 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": 1}]', "line 3: 'text' is a number"),
        ('[\n{"text": "a"}\n{"text": "b"}]', "line 3: a comma"),
        ('[\n{"text": "a"},\n{"text":\n"b', "line 4: this is not valid JSON"),
        ('[\n{"text": "a"}', "line 2: .* closing bracket"),
        ('[\n{"text": "a"},', "line 2: this is not valid JSON"),
    ],
)
def test_a_fault_in_a_json_array_is_placed(write, blocks, content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.json", content))


def test_a_json_array_keeps_what_python_writes(write, blocks):
    numbers = [10**30, 0.1, float("inf")]
    rows = [{"text": text, "n": numbers} for text in ("a", "\ud83dA", '\\"' * 40)]
    bad = []
    corpus = Reader(write("a.json", json.dumps(rows)), columns=["n"], on_bad_row=bad.append)
    assert [(each.text, each.row["n"]) for each in corpus] == [
        ("a", numbers),
        ('\\"' * 40, numbers),
    ]
    assert ["half of a character" in each.reason for each in bad] == [True]


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("zst", zstd), ("xz", lzma)])
def test_compressed_files_are_read_to_their_end(write, ending, module):
    packed = module.compress(jsonl({"text": text} for text in AWKWARD))
    corpus = Reader(write(f"a.jsonl.{ending}", packed * 2))
    assert [document.text for document in corpus] == AWKWARD * 2
    assert corpus.bytes_read == corpus.total_bytes == 2 * len(packed)
    assert read(io.BytesIO(packed), format="jsonl") == AWKWARD
    with pytest.raises(InputError, match=f"cut.jsonl.{ending} is damaged or cut short"):
        read(write(f"cut.jsonl.{ending}", packed[:-20]))


def test_an_unknown_compression_is_not_taken_for_text(write):
    with pytest.raises(InputError, match="not UTF-8"):
        read(write("a.bz2", bz2.compress("".join(AWKWARD).encode())))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_other_encodings_must_be_named(write, blocks, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    file = write("a.txt", f"{mark}first\r\ncafé €\r\n".encode(encoding))
    assert read(file, encoding=encoding) == ["first\r\ncafé €\r\n"]
    for options in ({}, {"lines": True}, {"parts": True}):
        line = 2 if encoding == "cp1252" else 1
        with pytest.raises(InputError, match=f"a.txt, line {line}: .*--encoding"):
            read(file, **options)
    with pytest.raises(InputError, match="not ASCII text"):
        read(file, encoding="ascii")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("a.txt", "a.jsonl", "a.json", "a.csv")),
        ("a.txt", {"lines": True}),
        ("a.txt", {"parts": True}),
    ],
)
def test_an_endless_row_is_refused(monkeypatch, name, options):
    class Endless:
        start = b'"'

        def read(self, size):
            start, self.start = self.start, b""
            return start or b"x" * size

    monkeypatch.setattr(streams, "MAX_ROW_BYTES", 3 << 20)
    with pytest.raises(InputError, match=f"{name}.* longer than the limit of 3 MiB"):
        read(File.of_stream(Endless(), name), **options)


def test_folders_are_read_in_order_without_hidden_files(write, tmp_path):
    for name in ("b.txt", "a/z.py", "a/.secret", ".git/config", "a/__pycache__/z.pyc"):
        write(name, name)
    write("c.jsonl", '{"text": "row"}')
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert read(str(tmp_path), include="*") == ["a/z.py", "b.txt", "row"]
    assert read(tmp_path, include=["*.py"]) == ["a/z.py"]
    with pytest.raises(NotFoundError, match=r"no files that match \*.rs"):
        read(tmp_path, include=["*.rs"])


def test_an_iterable_mixes_documents_rows_and_files(write):
    file = write("a.txt", "file")
    documents = list(Reader(iter(["one", {"text": "two"}, file, "three", io.BytesIO(b"stream")])))
    assert [document.text for document in documents] == ["one", "two", "file", "three", "stream"]
    assert documents[3].where == "the texts, item 3"
    with file.open() as lines:
        assert read(lines) == ["file"]


def test_mistaken_corpora_are_refused(write):
    file = write("a.txt", "file")
    with pytest.raises(InputError, match=r"pathlib\.Path"):
        Reader([str(file)])
    with pytest.raises(NotFoundError, match="a list of strings"):
        Reader("Some text to read.\0" * 1000)
    with pytest.raises(NotFoundError, match=r"missing\.txt"):
        Reader([file, Path("missing.txt")])
    for wrong in (5, None, b"bytes", {"train": ["text"]}):
        with pytest.raises(InputTypeError):
            Reader(wrong)
    with pytest.raises(InputError, match="item 2: the row is null"):
        read(["a", None])
    with pytest.raises(InputError, match="plain text, which has no column 'body'"):
        Reader(file, field="body")
    for encoding in ("klingon", "hex"):
        with pytest.raises(InputError, match="no text encoding"):
            Reader(file, encoding=encoding)


def test_documents_carry_other_columns(write):
    row = {"Lang": "hi", "meta": {"body": "text", "n": 3}}
    file = write("a.jsonl", jsonl([row]))
    [document] = Reader(file, field="meta.body", columns=["lang", "meta.n"])
    assert (document.text, document.row) == ("text", {"lang": "hi", "meta.n": 3})
    [document] = Reader(file, field="meta.body", whole_rows=True)
    assert document.row == row
    with pytest.raises(InputError, match="line 1: there is no column 'team'"):
        read(file, field="meta.body", columns=["team"])


MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": None}]
TOOLS = [{"name": "look"}]


@pytest.mark.parametrize(
    ("name", "value", "tools"),
    [
        ("a.json", MESSAGES, None),
        ("a.jsonl", MESSAGES, None),
        ("a.json", [MESSAGES], None),
        ("a.json", {"messages": MESSAGES, "tools": TOOLS}, TOOLS),
        ("a.jsonl", {"messages": MESSAGES, "tools": json.dumps(TOOLS)}, TOOLS),
        ("a.jsonl", {"body": {"messages": MESSAGES, "tools": TOOLS}}, TOOLS),
    ],
)
def test_conversations(write, name, value, tools):
    file = write(name, json.dumps(value, indent=1 if name == "a.json" else None))
    found = [each.conversation for each in Reader(file, conversations=True)]
    assert found == [Conversation(MESSAGES, tools)]


def test_a_column_called_role_makes_no_conversation(write):
    file = write("a.json", json.dumps([{"role": "cook", "content": "a", "bio": "b"}]))
    assert (read(file, field="bio"), read(file, field="content")) == (["b"], ["a"])


def test_batches_are_bounded_and_complete(write):
    documents = ["x" * length for length in random.Random(0).choices(range(1, 900), k=500)]
    file = write("a.jsonl", jsonl(documents))
    batches = list(Reader([file, file]).batches(5000))
    assert [text for batch in batches for text in batch.texts] == documents * 2
    assert [line for batch in batches for line in batch.lines] == [*range(1, 501)] * 2
    assert all(3000 < sum(map(len, batch.texts)) < 5900 for batch in batches[:-1])


def test_a_range_of_a_file_keeps_its_line_numbers():
    part = File("a.jsonl", lambda: io.BytesIO(b'"a"\n"b"\n'), first_line=41)
    assert [document.where for document in Reader(part)] == ["a.jsonl, line 41", "a.jsonl, line 42"]


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [("a.jsonl", "", '"{}"\n', ""), ("a.json", "[", '"{}",', "]"), ("a.csv", "text\n", "{}\n", "")],
)
def test_memory_does_not_follow_the_file(write, name, start, row, end):
    file, seen = write(name, start + row.format("word " * 2000) * 3000 + end), []
    corpus = Reader(file, on_progress=lambda *pair: seen.append(pair))
    tracemalloc.start()
    count = sum(map(len, corpus.batches(1 << 20)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000
    assert peak < 15e6
    assert seen == sorted(seen) and len(seen) > 20 and seen[-1] == (file.stat().st_size,) * 2
