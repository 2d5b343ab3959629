"""What `count`, `stats`, `compare` and `sweep` share: their options, and printing a report."""

import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tokenry.base import files
from tokenry.cli import output
from tokenry.cli.conversations import Chats
from tokenry.cli.options import Force, Json, Specials, Tokenizers

if TYPE_CHECKING:
    from tokenry.analysis.statistics.meters import Source
    from tokenry.reports.parts import Items, Part, Report

_WIDEST = 100

By = Annotated[
    str | None,
    Option(metavar="COLUMN", help='Group the documents by a column, by "file" or by "script".'),
]
Context = Annotated[
    list[int] | None,
    Option(metavar="TOKENS", help="The context window: one for all tokenizers, or one for each."),
]


@dataclass(frozen=True)
class Billing:
    price: Annotated[
        list[float] | None,
        Option(
            metavar="AMOUNT",
            help="The price of a million input tokens: one for all tokenizers, or one for each.",
        ),
    ] = None
    reply_price: Annotated[
        list[float] | None,
        Option(
            metavar="AMOUNT",
            help="The same for replies. A model's message that ends a conversation is one.",
        ),
    ] = None
    reply_field: Annotated[
        str | None, Option(metavar="NAME", help="The column that holds each reply.")
    ] = None
    reply_tokens: Annotated[
        float | None, Option(metavar="N", help="Assume a reply of N tokens to each document.")
    ] = None
    cached_price: Annotated[
        list[float] | None, Option(metavar="AMOUNT", help="The price of a million cached tokens.")
    ] = None
    cached_share: Annotated[
        float | None,
        Option(metavar="SHARE", help="Assume that this share, from 0 to 1, is cached."),
    ] = None
    cached_tokens: Annotated[
        int | None,
        Option(metavar="N", help="Assume that each document's first N tokens are cached."),
    ] = None

    @property
    def keywords(self) -> dict[str, Any]:
        return asdict(self)


def sources_of(tokenizers: Tokenizers) -> dict[str, "Source"]:
    """Each tokenizer, and the name of each hosted model. One that is named twice stays twice."""
    from tokenry.analysis.statistics.meters import is_hosted, named

    sources = {name: str(source) for name, source in named(tokenizers.sources).items()}
    return {name: s if is_hosted(s) else tokenizers.load(s) for name, s in sources.items()}


def encoding_options(specials: Specials, chats: Chats) -> dict[str, Any]:
    layout = {"template": chats._template, "add_generation_prompt": chats.generation_prompt}
    return specials.keywords | layout


@dataclass(frozen=True)
class Reporting:
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the report as a page with charts.")
    ] = None
    force: Force = False
    as_json: Json = False

    def prepare(self, *others: Path | None) -> None:
        """Refuses now what would fail after the work. `others` are more files to be written."""
        files.check_outputs(filter(None, (self.html, *others)), force=self.force)
        if self.html:
            from tokenry.reports.page import charting_library

            charting_library()

    def finish(self, data: dict[str, Any], lay_out: Callable[[dict[str, Any]], "Report"]) -> None:
        report = lay_out(data)
        if self.html:
            from tokenry.reports.page import render

            files.write_file(self.html, render(report), force=self.force)
        if self.as_json:
            output.print_json(data)
        else:
            _print(report)
        if self.html:
            sys.stdout.flush()
            output.note(f"Wrote {self.html}")


def _print(report: "Report") -> None:
    from tokenry.reports.parts import Chart, Table

    print(output.printable(report.subtitle))
    for title, parts in report.sections:
        shown = [part for part in parts if not isinstance(part, Chart)]
        if shown:
            print()
        if shown and title:
            print(output.styled(output.printable(title), "1;36", sys.stdout))
        for before, part in zip([None, *shown], shown, strict=False):
            if before is not None and Table in (type(before), type(part)):
                print()
            _print_part(part)


def _print_part(part: "Part") -> None:
    from tokenry.reports.parts import Items, Table

    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    if isinstance(part, Table):
        header, rows = [*map(output.printable, part.header)], part.rows[: part.brief]
        for number, band in enumerate(_bands([header, *rows])):
            print(end="\n" * bool(number))
            output.print_table([header[at] for at in band], [[r[at] for at in band] for r in rows])
        if (rest := len(part.rows) - part.brief) > 0:
            print(output.styled(f"and {rest:,} more; see --json or --html", "2", sys.stdout))
    elif isinstance(part, Items):
        print(_fitted(part, width))
    elif isinstance(part, str):
        text = output.printable(part)
        print(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False))


def _bands(rows: Sequence[Sequence[object]]) -> list[list[int]]:
    """The columns, in runs that fit a terminal. Each run starts with the first column."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    widths = [
        max(map(output.width, map(output.cell, column))) for column in zip(*rows, strict=True)
    ]
    bands = [[0]]
    for at in range(1, len(widths)):
        if len(bands[-1]) > 1 and sum(widths[each] + 2 for each in bands[-1]) + widths[at] > room:
            bands.append([0])
        bands[-1].append(at)
    return bands


def _fitted(part: "Items", width: int) -> str:
    line = output.printable(f"{part.label}:")
    for number, item in enumerate(map(output.printable, part.items)):
        if number and output.width(f"{line}  {item}  …") > width:
            return f"{line}  …"
        line += f"  {item}"
    return line
