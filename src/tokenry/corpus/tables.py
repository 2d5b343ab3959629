"""CSV, TSV and xlsx as people export them.

The header is the first row that names the text's column. Rows above it are titles, and empty rows
are nothing. Any other row gives a document or is reported.
"""

import csv
import io
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from tokenry.corpus import streams
from tokenry.corpus.columns import no_column, same_name
from tokenry.corpus.documents import Block, Origin, Unreadable
from tokenry.corpus.streams import File, Format
from tokenry.errors import InputError, TokenryError
from tokenry.extras import require

HEADER_ROWS = 100
"""The header must be among this many first rows."""

_SEPARATORS = ",;\t|"

Record = tuple[int, list[str] | Unreadable]


def read_csv(stream: io.BufferedReader, file: File, field: str, format: Format) -> Iterator[Block]:
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_ROW_BYTES))
    origin = Origin(file.name)
    lines = chain.from_iterable(block for _, block in streams.line_blocks(stream, file))
    head = list(islice(lines, HEADER_ROWS))
    if not any(line.strip() for line in head):
        head += islice((line for line in lines if line.strip()), 1)
        if not any(line.strip() for line in head):
            return
    dialect = _dialect(head, origin, field, format)
    yield from _below_header(_records(chain(head, lines), file.first_line, dialect), origin, field)


def _dialect(head: list[bytes], origin: Origin, field: str, format: Format) -> dict[str, Any]:
    """The separator under which the header comes first. With one column, the format's own."""
    quoting = csv.QUOTE_NONE if format == "tsv-unquoted" else csv.QUOTE_MINIMAL
    separators = _SEPARATORS if format == "csv" else f"\t{_SEPARATORS}"
    trials = [
        {"delimiter": separator, "quoting": quoting, "skipinitialspace": padded}
        for padded in (False, True)
        for separator in separators
    ]
    tables = [list(_records(head, 1, dialect)) for dialect in trials]
    found = [
        (line, -len(cells), index, cells)
        for index, table in enumerate(tables)
        for line, cells in table
        if isinstance(cells, list) and _names(cells, field)
    ]
    if not found:
        raise _no_header(origin, field, tables)
    *_, index, header = min(found)
    # In `id, text` the spaces are layout, so they are in the rows too.
    padded = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    return trials[index] | ({"skipinitialspace": True} if padded else {})


def _records(lines: Iterable[bytes], first_line: int, dialect: dict[str, Any]) -> Iterator[Record]:
    undecodable: list[Unreadable] = []

    def decode(line: bytes) -> str:
        try:
            return line.decode()
        except UnicodeDecodeError as error:
            undecodable.append(Unreadable(streams.undecodable(error)))
            return line.decode(errors="replace")

    reader = csv.reader(map(decode, lines), strict=True, **dialect)
    while True:
        line = first_line + reader.line_num
        cells: list[str] | Unreadable
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = first_line + reader.line_num - 1
            span = f", which runs on to line {last}," if last > line else ""
            plain = ", or use --input-format tsv-unquoted" if dialect["delimiter"] == "\t" else ""
            cells = Unreadable(
                f"the row{span} has a stray or unclosed quote ({error!r}). "
                f"Put the cell in quotes and double those inside it{plain}."
            )
        yield line, undecodable[0] if undecodable else cells
        undecodable.clear()


def read_xlsx(content: BinaryIO, file: File, field: str, sheet: str | None) -> Iterator[Block]:
    openpyxl = require("openpyxl", extra="xlsx", purpose="Reading xlsx files")
    try:
        with warnings.catch_warnings(action="ignore"):  # They concern styles and the like.
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        chosen = _choose_sheet(book.worksheets, file.name, field, sheet)
        yield from _below_header(_cells(chosen), Origin(file.name, "row"), field, ragged=True)
    except TokenryError:
        raise
    except Exception as error:  # openpyxl passes on the errors of zip, XML and its own checks.
        raise InputError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from error


def _choose_sheet(sheets: list[Any], name: str, field: str, wanted: str | None) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if wanted is not None:
        sheets = [sheet for sheet in sheets if same_name(sheet.title, wanted)]
        if not sheets:
            raise InputError(f"{name} has no sheet {wanted!r}. It has {titles}.")
    heads = {sheet: list(islice(_cells(sheet), HEADER_ROWS)) for sheet in sheets}
    fitting = [sheet for sheet in sheets if any(_names(cells, field) for _, cells in heads[sheet])]
    if not fitting:
        raise _no_header(Origin(name), field, heads.values())
    if len(fitting) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in fitting)
        raise InputError(f"{name} has {field!r} on the sheets {titles}. Choose one with --sheet.")
    return fitting[0]


def _cells(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    from openpyxl.utils.escape import unescape

    def text(value: object) -> str:
        return "" if value is None else unescape(value) if isinstance(value, str) else str(value)

    sheet.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, list(map(text, values))


def _names(cells: list[str], field: str) -> bool:
    return any(same_name(cell, field) for cell in cells)


def _no_header(origin: Origin, field: str, tables: Iterable[Iterable[Record]]) -> InputError:
    """Offers the earliest row with several cells as the header, or else the first row."""
    rows = []
    for line, cells in chain.from_iterable(tables):
        if isinstance(cells, Unreadable):
            if "--encoding" in cells.reason:
                return InputError(f"{origin.at(line)}: {cells.reason}")
        elif filled := [cell.strip() for cell in cells if cell.strip()]:
            rows.append((len(filled) == 1, line, -len(filled), filled))
    names = min(rows)[-1] if rows else []
    return InputError(
        f"{origin.name}: {no_column(field, names)} The table needs a header that names it."
    )


def _below_header(
    records: Iterator[Record], origin: Origin, field: str, *, ragged: bool = False
) -> Iterator[Block]:
    """`ragged` rows end at their last cell with a value, and cannot be split wrongly."""
    line, header = next((n, c) for n, c in records if isinstance(c, list) and _names(c, field))
    names = [name.strip() for name in header]
    while not names[-1]:
        names.pop()
    places = [index for index, name in enumerate(names) if name == field]
    places = places or [index for index, name in enumerate(names) if same_name(name, field)]
    if len(places) > 1:
        raise InputError(f"{origin.at(line)}: several columns are called {field!r}. Rename one.")
    names[places[0]] = field
    width, block, size = len(names), Block(origin, [], []), 0
    for line, cells in records:
        row: Any = cells
        if isinstance(cells, list):
            joined = "".join(cells)
            if not joined.strip() or (width > 1 and cells == header):
                continue
            size += len(joined) + 64 * width
            if not ragged and (len(cells) <= places[0] or "".join(cells[width:]).strip()):
                row = Unreadable(
                    f"the number of cells is {len(cells)}, but {width} in the header. "
                    "A cell that holds a separator or a line break must be in quotes."
                )
            else:
                row = dict(zip(names, cells + [""] * (width - len(cells)), strict=False))
        else:
            size += len(cells.reason)
        block.lines.append(line)
        block.rows.append(row)
        if size > streams.BLOCK_BYTES:
            yield block
            block, size = Block(origin, [], []), 0
    yield block
