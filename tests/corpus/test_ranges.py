"""Ranges give what the whole file gives, and the kernel's JSON what Python's does."""

import gzip
import json
import random
from pathlib import Path

import fsspec
import pyarrow
import pyarrow.parquet
import pytest

from tests.support import texts
from tokenry import _kernel
from tokenry.base.errors import InputError, NotFoundError, StorageError
from tokenry.corpus import Reader, map_parts
from tokenry.corpus.ranges import FileRange, divide, group
from tokenry.corpus.readers import json_rows


def found(corpus):
    bad = []
    corpus.on_bad_row = bad.append
    return [(each.line, each.text) for each in corpus], [(each.line, each.reason) for each in bad]


def in_ranges(corpus, size):
    documents, bad, content, line = [], [], b"", 1
    ranges = divide(corpus, corpus.files, size)
    for file_range in ranges:
        part = Reader.part([file_range.to_read(line)], corpus.options)
        more = found(part)
        documents, bad = documents + more[0], bad + more[1]
        if file_range.is_lines:
            assert part.last_line == line + file_range.count_lines() - 1
            line = part.last_line + 1
        with file_range.open() as file:
            content += file.read()
    assert content == Path(corpus.files[0].path).read_bytes()
    return (documents, bad), len(ranges)


@pytest.mark.parametrize(("name", "options"), [("a.jsonl", {}), ("a.txt", {"lines": True})])
def test_ranges_of_lines(write, name, options):
    rng = random.Random(1)
    bits = [
        b'{"text": "a"}',
        b'"\xc3\xa9"',
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b"\xef\xbb\xbf",
        b"\x1f\x8b",
    ]
    for _ in range(150):
        start = rng.choice([b"", b"\xef\xbb\xbf"]) + b'"first"\n'
        corpus = Reader(write(name, start + b"".join(rng.choices(bits, k=30))), **options)
        result, count = in_ranges(corpus, rng.randint(1, 30))
        assert (result, count > 1) == (found(corpus), True)


def test_row_groups(tmp_path):
    rows = [None if index == 77 else f"row {index}" for index in range(100)]
    pyarrow.parquet.write_table(pyarrow.table({"text": rows}), tmp_path / "a.parquet", 7)
    corpus = Reader(tmp_path / "a.parquet")
    result, count = in_ranges(corpus, 300)
    assert result == found(corpus)
    assert 3 < count < 15 and result[1][0][0] == 78


def test_what_cannot_be_split_stays_whole(write):
    rows = '{"text": "a"}\n' * 100
    for file, options in [
        (write("a.jsonl", gzip.compress(rows.encode(), 0)), {}),
        (write("b.jsonl", rows.encode("utf-16")), {"encoding": "utf-16"}),
        (write("a.csv", 'text\n"a\nb"\n' * 100), {}),
        (write("a.txt", rows), {}),
    ]:
        corpus = Reader(file, **options)
        assert divide(corpus, corpus.files, 50) == [FileRange(corpus.files[0])]


def test_small_files_share_a_task(write):
    files = [write(f"{n}.jsonl", '"a"\n' * (40_000 if n == 2 else 1)) for n in range(5)]
    corpus = Reader(files)
    runs = group(divide(corpus, corpus.files, 100_000), 100_000)
    assert list(map(list, runs)) == [[0, 1], [2], [3], [4, 5]]


def test_without_a_cluster_the_corpus_is_one_part():
    assert list(map_parts(lambda part: len(list(part)), Reader(["a", "b"]))) == [2]
    with pytest.raises(InputError, match="not standard input or texts in memory"):
        list(map_parts(len, Reader(["a"]), ray="auto"))


def test_the_kernel_takes_plain_lines_and_leaves_the_rest():
    lines = [
        (rb'{"id": [1, {"text": 2}], "text": "a\n\u00e9\ud83d\ude00\\\/"}', "a\né😀\\/"),
        (rb' {"te\u0078t": ""} ', ""),
        (rb'{"text": "a", "text": "b"}', None),
        (rb'{"text": "\ud800"}', None),
        (rb'{"text": "a"} {}', None),
        (b'{"id": "\xff", "text": "a"}', None),
        (b"", None),
        (b'{"a": ' + b"[" * 100_000, None),
    ]
    block = b"\r\n".join(line for line, _ in lines)
    assert _kernel.json_strings(block, "text", False) == [text for _, text in lines]
    assert _kernel.json_strings(block, "text", True)[0] == lines[0][1].encode()


def test_the_kernel_changes_no_result(write, monkeypatch):
    rng, lines = random.Random(2), []
    for text in texts.awkward(4, 3000):
        row = {"id": rng.choice([1, -0.5e3, None, [text], {"a": True}]), "text": text}
        line = bytearray(json.dumps(row, ensure_ascii=rng.random() < 0.5).encode())
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(line))
            line[at : at + rng.randint(0, 1)] = rng.choices(b'\\"u{}[],: \r\t0d\x00\xff', k=1)
        lines.append(bytes(line))
    corpus = Reader(write("a.jsonl", b"\n".join(lines)))
    quick = found(corpus)
    monkeypatch.setattr(json_rows, "_plain_texts", lambda *_: None)
    assert quick == found(corpus)
    assert min(map(len, quick)) > 500


def test_urls_are_listed_like_folders(tmp_path):
    system, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    for name in ("b.txt", "a/z.py", "a.txt", "a/.secret", ".git/config"):
        system.pipe_file(f"{root}/{name}", name.encode())

    def read(source, **options):
        return [document.text for document in Reader(source, **options)]

    assert read(root) == read(Path(root)) == ["a/z.py", "a.txt", "b.txt"]
    assert read(root, include=["*.py"]) == read(f"{root}/a/z.py") == ["a/z.py"]
    assert read(f"{root}/*.txt") == ["a.txt", "b.txt"]
    for missing in ("none.txt", "*.rs"):
        with pytest.raises(NotFoundError, match=tmp_path.name):
            read(f"{root}/{missing}")
    with pytest.raises(StorageError, match="nothing://a"):
        read("nothing://a")
    with pytest.raises(InputError, match=r"pathlib\.Path"):
        Reader(["s3://bucket/a.jsonl", "s3://bucket/b.jsonl"])


@pytest.mark.parametrize(
    "row",
    [
        {"system": "Be brief", "messages": [{"role": "user"}]},
        {"params": {"system": "Be brief", "messages": [{"role": "user"}]}},
        {"request": {"instructions": "Be brief", "messages": [{"role": "user"}]}},
        {
            "system": "Be brief",
            "messages": [{"role": "system", "content": "Be brief"}, {"role": "user"}],
        },
    ],
)
def test_a_request_keeps_its_system_prompt(row):
    [document] = Reader([row], conversations=True)
    opening = {"role": "system", "content": "Be brief"}
    assert document.conversation.messages == [opening, {"role": "user"}]


def test_a_document_that_the_work_refuses_is_a_bad_row():
    def work(batch):
        if "c" in batch.texts:
            raise InputError("no c.")
        return "".join(batch.texts)

    bad = []
    done = Reader(list("abcde"), on_bad_row=bad.append).map_batches(work)
    assert "".join(result for _, result in done) == "abde"
    assert list(map(str, bad)) == ["the texts, item 3: no c."]
