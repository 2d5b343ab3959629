"""Reads one sheet of an Excel workbook through openpyxl, and finds its header as in a CSV file.

A workbook stores each formula with its last value, but programs that write workbooks often leave
the value out. openpyxl shows such a cell as empty, which would lose a document in silence. Here it
is unreadable, as is a cell that holds an error such as #REF!.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any, BinaryIO

from tokenry.base.errors import InputError, TokenryError
from tokenry.base.extras import require
from tokenry.corpus.cells import same_name
from tokenry.corpus.documents import Block, Origin, Unreadable
from tokenry.corpus.readers.columns import Columns
from tokenry.corpus.readers.streams import File
from tokenry.corpus.readers.tables import HEADER_ROWS, Cell, below_header, names_column, no_header

_NOT_COMPUTED = Unreadable(
    "is a formula with no stored value. Open the workbook in a spreadsheet program, and save it."
)


def read_xlsx(
    content: BinaryIO, file: File, columns: Columns, sheet: str | None
) -> Iterator[Block]:
    """The rows of the sheet called `sheet`, or else of the only one that has the text's column."""
    openpyxl = require("openpyxl", extra="xlsx", purpose="Reading xlsx files")

    @cache
    def book(*, values: bool) -> Any:
        """The workbook with its formulas' values or their source. openpyxl never gives both."""
        with warnings.catch_warnings(action="ignore"):  # They concern styles and the like.
            return openpyxl.load_workbook(content, read_only=True, data_only=values)

    def rows(title: str) -> Iterator[tuple[int, list[Cell]]]:
        return _rows(
            book(values=True)[title], lambda: book(values=False)[title], columns.text_field
        )

    try:
        titles = [each.title for each in book(values=True).worksheets]
        chosen = _choose_sheet(titles, rows, file.name, columns, sheet)
        yield from below_header(rows(chosen), Origin(file.name, "row"), columns, ragged=True)
    except TokenryError:
        raise
    except Exception as error:  # openpyxl passes on the errors of zip, XML and its own checks.
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from error


def _choose_sheet(
    titles: list[str],
    rows: Callable[[str], Iterator[tuple[int, list[Cell]]]],
    name: str,
    columns: Columns,
    wanted: str | None,
) -> str:
    """The title of the one sheet to read. It is an error if none fits, or several do."""
    field = columns.text_field
    allowed = [title for title in titles if wanted is None or same_name(title, wanted)]
    if not allowed:
        raise InputError(f"{name} has no sheet {wanted!r}. It has {', '.join(map(repr, titles))}.")
    heads = {title: list(islice(rows(title), HEADER_ROWS)) for title in allowed}
    fitting = [title for title in heads if any(names_column(c, field) for _, c in heads[title])]
    if not fitting:
        raise no_header(Origin(name), columns, heads.values())
    if len(fitting) > 1:
        raise InputError(
            f"{name} has {field!r} on the sheets {', '.join(map(repr, fitting))}. "
            "Choose one with --sheet (sheet=)."
        )
    return fitting[0]


def _rows(sheet: Any, formulas: Callable[[], Any], field: str) -> Iterator[tuple[int, list[Cell]]]:
    """Each row's number and cells.

    `formulas` opens the same sheet with the formulas' source. That is a second pass over the file,
    so it goes only as far as the last cell that may be a formula without a value.
    """
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    def cells_of(each: Any) -> Iterator[tuple[int, Any]]:
        each.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
        return enumerate(each.iter_rows(), 1)

    def value(cell: Any) -> Cell:
        if cell.data_type == "e":
            return Unreadable(f"holds the error {cell.value}. Mend the cell.")
        found = "" if cell.value is None else cell.value
        return unescape(found) if isinstance(found, str) else str(found)

    text_at = None  # The index of the text's column, once the header has passed.
    sources: Iterator[tuple[int, Any]] | None = None
    for number, row in cells_of(sheet):
        cells = list(map(value, row))
        if text_at is None:
            text_at = next((at for at, cell in enumerate(cells) if same_name(cell, field)), None)
        # A program that writes a formula without computing it stores nothing, or 0, which is no
        # text. A formula that gave an empty text has the type "str".
        maybe_formulas = [
            at
            for at, cell in enumerate(row)
            if cell is not EMPTY_CELL and cell.data_type == "n"
            if cell.value is None or (cell.value == 0 and at == text_at)
        ]
        if maybe_formulas:
            sources = sources or cells_of(formulas())
            source = next(found for at, found in sources if at == number)
            for at in maybe_formulas:
                if source[at].data_type == "f":
                    cells[at] = _NOT_COMPUTED
        yield number, cells
