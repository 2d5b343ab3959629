"""The parts of a report, and how its numbers are written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from tokenry.analysis.wording import counted

Json = dict[str, Any]


class Figure(float):
    """A number with its spelling, so that a table aligns it as a number."""

    text: str

    def __new__(cls, value: float, text: str) -> Self:
        figure = super().__new__(cls, value)
        figure.text = text
        return figure

    def __format__(self, format: str) -> str:
        return self.text

    def __str__(self) -> str:
        return self.text


Cell = Figure | str | None
Spelling = Callable[[Any], Cell]


def _spelling(write: Callable[[float], str]) -> Spelling:
    return lambda value: Figure(0, "-") if value is None else Figure(value, write(value))


def _percent(value: float) -> str:
    if 0 < value < 0.001:
        return "<0.1%"
    if 0.999 < value < 1:
        return ">99.9%"
    return f"{value:.1%}" if value else "0%"


def _short(value: float) -> str:
    for unit, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K")):
        if value >= 0.9995 * unit:
            return f"{float(f'{value / unit:.3g}'):g}{letter}"
    return f"{value:.0f}"


def _size(value: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "KB")):
        if value >= unit:
            return f"{value / unit:.1f} {name}"
    return counted(int(value), "byte")


whole = _spelling("{:,.0f}".format)
bare = _spelling("{:.0f}".format)  # An ID, which people copy.
decimal = _spelling("{:,.2f}".format)
fine = _spelling("{:.3f}".format)
percent = _spelling(_percent)
change = _spelling(lambda value: f"{value:+.1%}" if value else "0%")
short = _spelling(_short)
size = _spelling(_size)


def money(amounts: Iterable[float | None]) -> Spelling:
    """For amounts that stand together: cents, or enough places to tell the largest from nothing."""
    largest = max(filter(None, amounts), default=1)
    return _spelling(f"{{:,.{2 if largest >= 10 else 4 if largest >= 0.01 else 6}f}}".format)


def quoted(text: str) -> str:
    """In quotes. A character that cannot be seen is spelled out."""
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text) + '"'


def listing(entries: Iterable[Json]) -> list[str]:
    """Texts, each with its count if it has one."""
    return [quoted(e["text"]) + (f" ×{e['count']:,}" if e["count"] else "") for e in entries]


def note_lines(name: str, notes: Iterable[Json]) -> list[str]:
    return [f"{name}: {note['note']} (×{note['count']:,})." for note in notes]


def with_loss(name: str, rate: float | None) -> str:
    """For a chart, in which a tokenizer that loses text would look cheap."""
    return f"{name} ({percent(rate)} of text lost)" if rate else name


def group_label(by: str) -> str:
    name = by.removeprefix("column:")
    return name[:1].upper() + name[1:]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    brief: int = 30  # The rows that a terminal shows.


class Items(NamedTuple):
    """A terminal shows as many as fit on a line or two."""

    label: str
    items: Sequence[str]


class Series(NamedTuple):
    name: str
    x: Sequence[Any]
    y: Sequence[Any]


@dataclass(frozen=True)
class Chart:
    """Bars have a label in `x` and its value in `y`. Lines have a logarithmic `x`."""

    title: str
    kind: Literal["bars", "lines", "steps"]
    series: Sequence[Series]
    format: str = ",.2f"  # Of `y`, in d3's notation.
    x_title: str = ""
    marks: dict[str, float] = field(default_factory=dict)  # Upright lines.


Part = str | Table | Items | Chart


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]


class Report(NamedTuple):
    title: str
    subtitle: str
    sections: Sequence[Section]
