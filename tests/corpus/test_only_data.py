"""Only data becomes documents. Where the meaning is unclear, the error names the cause."""

import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

import tokenry
from tests.support.command import tokenry as run
from tokenry import InputError
from tokenry.corpus import Reader
from tokenry.corpus.readers import streams

ROWS = '{"text": "one"}\n{"text": "two"}\n'
CARD = "---\nlanguage: en\nlicense: mit\n---\n# A data set\n"


def texts(source, **options):
    return [document.text for document in Reader(source, **options)]


@pytest.fixture
def pack(tmp_path):
    def pack(*arguments, **more):
        options = ["-t", "bytes", "--no-end-token", "-o", tmp_path / "o", "--force"]
        result = run("pack", *options, *arguments, **more)
        shards = () if result.code else tokenry.Shards(tmp_path / "o")
        return [bytes(list(ids)).decode() for ids in shards], result.err

    return pack


def test_a_card_and_markers_are_no_documents(pack, write, tmp_path):
    for name in ("README.md", "LICENSE", "dataset_infos.json", "data/_SUCCESS", "data/_metadata"):
        write(f"set/{name}", "not data")
    write("set/data/_temporary/0/part.jsonl", ROWS)
    write("set/data/train.jsonl", ROWS)
    documents, said = pack(tmp_path / "set")
    assert documents == ["one", "two"] and "Left out, as not data:" in said and "LICENSE" in said
    assert texts(tmp_path / "set", field="text") == texts(f"file://{tmp_path}/set") == documents


def test_files_with_no_ending_and_a_named_format(write, tmp_path):
    for name, content in {"part-00000": ROWS, "_SUCCESS": "", "README.md": "# Data"}.items():
        write(name, content)
    assert texts(tmp_path, format="jsonl") == ["one", "two"]


def test_among_plain_texts_only_a_card_is_left_out(write, tmp_path):
    write("a.txt", "one")
    write("README.md", "---\ntitle: Notes\n---\nlicense: none")
    assert len(texts(tmp_path)) == 2
    write("README.md", CARD)
    assert texts(tmp_path) == ["one"]


def test_any_other_file_among_data_is_named(write, tmp_path):
    write("a.jsonl", ROWS)
    write("sums.sha256", "00ff")
    with pytest.raises(
        InputError, match=r"data files \(.*a\.jsonl\) and others \(.*sums\.sha256\)"
    ):
        texts(tmp_path)
    assert texts(tmp_path, include=["*.jsonl"]) == ["one", "two"]
    assert texts(tmp_path, include=["*"]) == ["one", "two", "00ff"]
    assert texts(tmp_path, format="text") == [ROWS, "00ff"]


def test_a_shell_that_names_them_all(pack, write):
    named = [write("set/README.md", CARD), write("set/a.jsonl", ROWS)]
    assert "README.md may only describe the data" in pack(*named)[1]
    assert pack(*named, "--include", "*")[0] == [CARD, "one", "two"]
    assert texts([write("other/README.md", "mine"), named[1]]) == ["mine", "one", "two"]


def test_a_pack_inside_its_input_is_not_read(write, tmp_path):
    write("a.jsonl", ROWS + "broken\n")
    for folder in (tmp_path, tmp_path, tmp_path / "below"):
        options = {"end_token": None, "on_error": "skip", "force": True}
        assert len(tokenry.pack(tokenry.load("bytes"), tmp_path, folder, **options)) == 2


@pytest.mark.parametrize(
    ("content", "format"),
    [
        (ROWS, "jsonl"),
        ('\ufeff\r\n{"Text": "one"}\r\n', "jsonl"),
        ('{"body": "a"}\nbroken\n{"body": "b"}\n', "jsonl"),
        ('{"messages": [{"role": "user", "content": "a"}]}', "jsonl"),
        (json.dumps({"text": "a" * 2 * streams.BLOCK_BYTES}) + "\n" + ROWS, "jsonl"),
        ('[\n {\n  "text": "one"\n }\n]', "json"),
        ("id,text\n1,one\n", "csv"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize("lines", [[], ["--lines"]])
def test_rows_are_not_taken_for_plain_text(content, format, lines, pack, write):
    for arguments, stdin in (([], content), ([write("part-00000", content)], "")):
        documents, said = pack(*arguments, *lines, stdin=stdin)
        assert not documents and f"--input-format {format}, and --field if" in said
    assert pack("--input-format", "text", stdin=content)[0] == [content.removeprefix("\ufeff")]


@pytest.mark.parametrize(
    "text", ['{"a": 1}', '{\n "text": "a"\n}', "{x}\n{y}\n", "Images, text, audio\n", "a,b\n1,2\n"]
)
def test_text_that_only_resembles_them_is_text(text, write):
    assert texts(io.BytesIO(text.encode())) == texts(write("a.txt", text)) == [text]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "every text in it is empty"),
        ("a.jsonl", "\n", "it has no rows"),
        ("a.jsonl", '{"text": ""}\n', "every text in it is empty"),
        ("a.csv", "id,text\n", "it has no rows"),
        ("a.csv", "id,text,body\n1,,one\n2,,two\n", "the column 'text' is empty in every row"),
    ],
)
def test_nothing_to_pack_is_an_error(name, content, cause, pack, write, tmp_path):
    assert cause in pack(write(name, content))[1]
    assert not (tmp_path / "o/manifest.json").exists()


def test_a_row_with_no_text_is_no_document(pack, write, tmp_path):
    file = write("a.csv", "id,text,n\n1,one,5\n2,two,6\nTotal,,11\n")
    assert pack(file, write("empty.txt", "")) == (
        ["one", "two"],
        "Rows with no text, and so no document: 2.\n",
    )
    assert tokenry.Shards(tmp_path / "o").manifest["empty"] == 2
    for command in ("count", "stats"):
        report = json.loads(run(command, "-t", "bytes", file, "--json").out)
        assert report.get("counts", [report])[0]["documents"] == 2
    # `encode` gives a line for each row, so that its output stays aligned with the table.
    assert run("encode", "-t", "bytes", file).out == "111 110 101\n116 119 111\n\n"


def workbook(path, rows, *swaps):
    """`swaps` are pairs of texts to change in the sheet's XML, as other programs would write it."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            for old, new in swaps if "worksheets/sheet" in name else ():
                assert old in content
                content = content.replace(old, new)
            target.writestr(name, content)
    return Path(path)


def test_a_cell_that_cannot_be_read_is_a_bad_row(tmp_path):
    rows = [["text", "n"], ["one", "=1+1"], ["=A2"], ["#REF!"], ["=A3"], ["=A4"], ["=A5"]]
    file = workbook(
        tmp_path / "a.xlsx",
        rows,
        (b"<f>A3</f><v></v>", b"<f>A3</f><v>0</v>"),
        (b'<c r="A6"><f>A4</f><v></v>', b'<c r="A6" t="str"><f>A4</f><v>two</v>'),
        (b'<c r="A7">', b'<c r="A7" t="str">'),
    )
    bad = []
    assert texts(file, on_bad_row=bad.append) == ["one", "two"]
    assert [(row.line, row.reason[:30]) for row in bad] == [
        (3, "'text' is a formula with no st"),
        (4, "'text' holds the error #REF!. "),
        (5, "'text' is a formula with no st"),
    ]
    with pytest.raises(InputError, match="row 2: 'n' is a formula"):
        texts(file, columns=["n"])


def test_what_is_named_beside_its_data_under_any_spelling(pack, write, tmp_path):
    card, text = write("set/README.md", CARD), write("set/part-0.txt", "one")
    write("set/data/train.jsonl", ROWS)
    for paths in (
        [card, f"{tmp_path}/./set/data/train.jsonl"],
        [card, text],
        [write("set/_committed_123", '{"added": []}'), text],
    ):
        assert "may only describe the data" in pack(*paths)[1]
    assert pack(write("set/README.md", "notes"), text)[0] == ["notes", "one"]


@pytest.mark.parametrize(
    "content",
    [
        (json.dumps({"content": "word " * 120_000}) + "\n") * 5,
        "Review ID,text,Star rating\n1,hello,5\n",
        "text\tGröße (cm)\nhello\t5\n",
    ],
    ids=["long rows", "spaces", "accents"],
)
def test_more_rows_in_disguise(content, write):
    with pytest.raises(InputError, match="looks like"):
        texts(write("rows.txt", content))
    assert texts(write("prose.txt", "Words, text, and more\nof them"))


def test_a_tokenizer_in_its_corpus_is_left_out(pack, write, tmp_path):
    write("books/a.txt", "one two")
    assert run("train", tmp_path / "books", "-o", tmp_path / "books/tok").code == 0
    documents, said = pack(tmp_path / "books")
    assert documents == ["one two"] and "tokenizer.json" in said


def test_a_mixed_folder_gets_a_remedy_that_works(pack, write, tmp_path):
    write("books/a.txt", "one"), write("books/metadata.csv", "title\nOne\n")
    assert "'*.txt'" in pack(tmp_path / "books")[1]
    write("books/data-00000.arrow", "")
    assert "data-00000.arrow" in pack(tmp_path / "books")[1]
    assert "cannot be read as Arrow" in pack(tmp_path / "books/data-00000.arrow")[1]
    assert pack(tmp_path / "books", "--include", "*.txt")[0] == ["one"]
