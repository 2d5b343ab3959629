"""What `stats`, `compare` and `sweep` share: their options, and where their report goes.

Each calls `Reporting.prepare`, gets its data from `analysis`, and hands that to `Reporting.finish`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tokenry.base import files
from tokenry.cli import output
from tokenry.cli.options import Force, Json

if TYPE_CHECKING:
    from tokenry.reports.parts import Report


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
    """The options on prices, by their names in `analysis.stats` and `analysis.compare`."""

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


@dataclass(frozen=True)
class Reporting:
    """The options that say where a report goes."""

    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the report as a page with charts.")
    ] = None
    force: Force = False
    as_json: Json = False

    def prepare(self, *others: Path | None) -> None:
        """Refuse now what would fail after the work. `others` are more files to be written."""
        files.check_outputs(filter(None, (self.html, *others)), force=self.force)
        if self.html:
            from tokenry.reports.page import charting_library

            charting_library()

    def finish(
        self, data: dict[str, Any], make_report: Callable[[dict[str, Any]], "Report"]
    ) -> None:
        """Print the data as JSON or as a report, and write the page if one was asked for."""
        from tokenry.cli.report_text import print_report

        report = make_report(data)
        if self.html:
            from tokenry.reports.page import render

            files.write_file(self.html, render(report), force=self.force)
        if self.as_json:
            output.print_json(data)
        else:
            print_report(report)
        if self.html:
            sys.stdout.flush()
            output.note(f"Wrote {self.html}")
