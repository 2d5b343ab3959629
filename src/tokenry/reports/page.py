"""Writes a report as one HTML page, with Plotly inside it. The page asks the network for nothing.

Users' text is escaped once for the page, and once more for Plotly, which reads tags in labels.
"""

import base64
import hashlib
import html
from importlib import resources
from itertools import groupby
from typing import Any

import jinja2
from markupsafe import Markup

from tokenry.base import extras
from tokenry.base.terminal import printable
from tokenry.reports.parts import Chart, Figure, Report, Table

_MOST_ROWS = 2000  # Of a table.
_LONGEST_LABEL = 40


def charting_library() -> str:
    """The source of Plotly's script, from its Python package."""
    plotly = extras.require("plotly", extra="reports", purpose="An HTML report")
    return (resources.files(plotly) / "package_data" / "plotly.min.js").read_text("utf-8")


def render(report: Report) -> bytes:
    """The whole page, in UTF-8."""
    here = resources.files(__package__)
    scripts = [charting_library(), (here / "charts.js").read_text("utf-8")]
    # The page's security policy lets only the scripts with these hashes run.
    hashes = (base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"shown": _shown, "chart": _chart, "runs": _runs, "numeric": _numeric}
    page = environment.from_string((here / "page.html").read_text("utf-8")).render(
        report=report,
        scripts=[Markup(script) for script in scripts],
        allowed=Markup(" ".join(f"'sha256-{digest}'" for digest in hashes)),
        most_rows=_MOST_ROWS,
    )
    return page.encode()


def _shown(cell: object) -> str:
    return "" if cell is None else printable(str(cell))


def _runs(parts: list[object]) -> list[tuple[str, list[object]]]:
    """The parts in runs of one kind, by its name, so that charts can stand side by side."""
    return [(kind, list(run)) for kind, run in groupby(parts, lambda part: type(part).__name__)]


def _numeric(table: Table) -> list[bool]:
    """For each column, whether it holds numbers."""
    columns = range(len(table.header))
    return [any(isinstance(row[at], Figure) for row in table.rows) for at in columns]


def _label(text: str) -> str:
    """A label for Plotly. A long one loses its middle, since paths differ most at their ends."""
    text = printable(text)
    if len(text) > _LONGEST_LABEL:
        text = text[:10] + "…" + text[11 - _LONGEST_LABEL :]
    return html.escape(text, quote=False)


def _chart(chart: Chart) -> dict[str, Any]:
    """The data from which charts.js draws a chart.

    Bars stand at numbered places, so that labels that look alike stay apart.
    """
    labels = list(dict.fromkeys(x for s in chart.series for x in s.x if chart.kind == "bars"))
    series = [
        {"name": _label(s.name), "x": [*map(labels.index, s.x)] if labels else s.x, "y": s.y}
        for s in chart.series
    ]
    return {
        "kind": chart.kind,
        "format": chart.format,
        "xTitle": chart.x_title,
        "marks": chart.marks,
        "labels": [_label(label) for label in labels],
        "series": series,
    }
