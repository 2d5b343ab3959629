import csv
import gzip
import io
import sys

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tests.corpus.test_reader import AWKWARD, MESSAGES, read
from tokenry.base.errors import InputError, MissingExtraError
from tokenry.corpus import Reader


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_any_text_survives_a_table(write, name, separator):
    cells = [*AWKWARD, "", "long " * 100_000]
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("id", "text"), *enumerate(cells)])
    assert read(write(name, table.getvalue()), keep_empty=True) == cells


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"a, b"\n2,c\n',
        '\ufeffText,id\r\n"a, b",1\r\nc,2',
        "id;TEXT \r1;a, b\r2;c\r",
        "sep=;\nid;text\n1;a, b\n2;c\n",
        'Tickets, May\n\nid,text,,\n,,,\n1,"a, b",,\n\n2,c,,\n\n',
        'The "best" tickets;;\n;id;text\n;1;a, b\n;2;c\n',
        'id, text\n1, "a, b"\n2, c\n',
        '"id", "text"\n"1", "a, b"\n"2", "c"\n',
        '"first\nname",text\n1,"a, b"\n2,c\n',
        'text\n"a, b"\nc\n',
        'id,text\n1,"a, b"\nid,text\n2,c\n',
        'text,Text\n"a, b",x\nc,y\n',
    ],
)
def test_csv_as_people_export_it(write, content):
    assert read(write("a.csv", content)) == ["a, b", "c"]


def test_rows_know_their_line_and_columns(write):
    file = write("a.csv.gz", gzip.compress(b'title\nTeam,body\nx,"two\r\nlines"\n\ny,one\n'))
    found = [(d.line, d.text, d.row) for d in Reader(file, field="Body", columns=["team"])]
    assert found == [(3, "two\r\nlines", {"team": "x"}), (6, "one", {"team": "y"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,body\n1,a\n", "no column 'text'. Name one of 'id', 'body' with --field"),
        (b"id;body\n1;a, b, c\n", "Name one of 'id', 'body'"),
        (b"id,text\n1,a, b\n", "line 2: the number of cells is 3, but 2 in the header"),
        (b"id,text\n1,a\nb\n", "line 3: the number of cells is 1, but 2 in the header"),
        (b'id,text\n1,"a\n2,b\n', "line 2: the row, which runs on to line 3, has a stray"),
        (b"id,text\n1,caf\xe9\n", "line 2: .*--encoding"),
        ("id,text\n1,a\n".encode("utf-16"), "line 1: .*--encoding"),
        (b"text,text\na,b\n", "several columns"),
        (b"\n" * 200 + b"a,b\n", "needs a header"),
    ],
)
def test_an_unclear_table_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", content))


def test_bad_table_rows_can_be_skipped(write):
    bad = []
    file = write("a.csv", b'id,text\n1,a\n2,\xe9\n3,"x"y\n4,b,c\n5,d\n')
    assert read(file, on_bad_row=bad.append) == ["a", "d"]
    assert [each.line for each in bad] == [3, 4, 5]


def test_tsv_without_quoting(write):
    file = write("a.tsv", 'id\ttext\n1\t"No," she said\n')
    with pytest.raises(InputError, match="tsv-unquoted"):
        read(file)
    assert read(file, format="tsv-unquoted") == ['"No," she said']


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_xlsx(tmp_path):
    rows = [
        ["Report"],
        [],
        ["ID", "Text"],
        [1, " a_x000D_\nb "],
        [],
        [2, 42],
        [3],
        [4, "c", "note"],
    ]
    file = workbook(tmp_path / "a.xlsx", Notes=[["About this"]], Data=rows)
    found = [(d.line, d.text, d.row["id"]) for d in Reader(file, columns=["id"])]
    assert found == [(4, " a\r\nb ", "1"), (6, "42", "2"), (8, "c", "4")]
    with pytest.raises(InputError, match="Name one of 'ID', 'Text'"):
        read(file, field="body")


def test_several_fitting_sheets_need_a_choice(tmp_path):
    file = workbook(tmp_path / "a.xlsx", May=[["text"], ["a"]], June=[["text"], ["b"]])
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read(file)
    assert read(file, sheet="june") == ["b"]
    with pytest.raises(InputError, match="no sheet 'July'"):
        read(file, sheet="July")


def test_parquet(tmp_path):
    file = tmp_path / "a.parquet"
    table = pyarrow.table({"Text": [*AWKWARD, None], "n": range(301), "unused": range(301)})
    pyarrow.parquet.write_table(table, file, row_group_size=70)
    with pytest.raises(InputError, match=r"a\.parquet, row 301: 'text' is null"):
        read(file)
    corpus = Reader(file, columns=["n"], on_bad_row=lambda bad: None)
    assert [(document.row["n"], document.text) for document in corpus] == list(enumerate(AWKWARD))
    assert corpus.bytes_read == corpus.total_bytes
    with pytest.raises(InputError, match="Name one of 'Text', 'n', 'unused'"):
        read(file, field="body")


def test_conversations_in_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"messages": [MESSAGES]}), tmp_path / "a.parquet")
    [document] = Reader(tmp_path, conversations=True)
    assert document.conversation.messages == [MESSAGES[0], {"role": "assistant"}]  # No nulls.


@pytest.mark.parametrize(("ending", "module"), [("parquet", "pyarrow"), ("xlsx", "openpyxl")])
def test_a_damaged_container_or_a_missing_extra_is_named(write, monkeypatch, ending, module):
    file = write(f"a.{ending}", "id,text\n1,a\n")
    with pytest.raises(InputError, match=f"a.{ending} cannot be read as"):
        read(file)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=rf"\[{ending}\]"):
        read(file)
