"""The race's results as a Markdown table and as a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from benchmarks import harness
from benchmarks.harness import OURS, Measurement
from benchmarks.jobs import JOBS, LOADS
from benchmarks.libraries import LIBRARIES

_COLOURS = (
    "#d1410c",
    "#31688e",
    "#35a186",
    "#7a6bb0",
    "#b59a3c",
    "#882255",
    "#999933",
    "#6fa8c7",
    "#8a8a8a",
)


@dataclass(frozen=True)
class Cell:
    """One job, for one tokenizer on one corpus."""

    job: str
    tokenizer: str
    corpus: str
    right: int | None
    results: dict[str, Measurement]
    extras: dict[str, Measurement]  # Figures that do not compete.

    @property
    def ratio(self) -> float | None:
        return harness.ratio(self.results, self.right)

    def is_right(self, library: str) -> bool:
        return library in self.results and self.results[library].checksum == self.right

    def figure(self, name: str) -> float:
        result = {**self.results, **self.extras}[name]
        return result.seconds * 1000 if self.job in LOADS else result.mb_per_second

    def shown(self, name: str) -> str:
        if name not in self.results and name not in self.extras:
            return ""
        figure = self.figure(name)
        text = f"{figure:,.0f}" if figure >= 10 else f"{figure:.1f}"
        return text if name in self.extras or self.is_right(name) else f"{text} wrong"

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {self.shown(name)}" for name in [*self.results, *self.extras])
        return f"{self.job} {self.tokenizer} {self.corpus}: {figures}"


def table(cells: Sequence[Cell]) -> str:
    libraries = [name for name in LIBRARIES if any(name in cell.results for cell in cells)]
    extras = list(dict.fromkeys(name for cell in cells for name in cell.extras))
    rows = [
        [
            f"{cell.job} ({_unit(cell.job)})",
            cell.tokenizer,
            cell.corpus,
            *map(cell.shown, libraries),
            "" if cell.ratio is None else f"**{cell.ratio:.2f}**",
            *map(cell.shown, extras),
            f"{cell.results[OURS].peak_mb:,.0f}",
            f"{cell.results[OURS].added_mb:,.0f}",
        ]
        for cell in cells
    ]
    header = ["Job", "Tokenizer", "Text", *libraries, "Ratio", *extras, "Peak MB", "Added MB"]
    summary = []
    for job in dict.fromkeys(cell.job for cell in cells):
        if ratios := [cell.ratio for cell in cells if cell.job == job and cell.ratio is not None]:
            mean = geometric_mean(ratios) if all(ratios) else 0
            summary.append([job, f"{mean:.2f}", f"{min(ratios):.2f}"])
    means = harness.markdown(["Job", "Geometric mean of the ratios", "Lowest"], summary)
    return f"{harness.markdown(header, rows, labels=3)}\n{means}"


def chart(cells: Sequence[Cell], path: Path) -> None:
    """One job: for each tokenizer, a bar for each library that was right on every corpus."""
    import matplotlib
    from matplotlib.figure import Figure

    colours = dict(zip(LIBRARIES, _COLOURS, strict=True))
    groups = {
        tokenizer: _means([cell for cell in cells if cell.tokenizer == tokenizer])
        for tokenizer in dict.fromkeys(cell.tokenizer for cell in cells)
    }
    height = sum(len(bars) + 1 for bars in groups.values())
    figure = Figure(figsize=(8, 1.2 + 0.19 * height), layout="constrained")
    axes, top, middles = figure.subplots(), 0, []
    for bars in groups.values():
        places = range(top, top + len(bars))
        drawn = axes.barh(places, list(bars.values()), 0.85, color=[colours[name] for name in bars])
        labels = [f"{value:,.0f}  {name}" for name, value in bars.items()]
        axes.bar_label(drawn, labels, padding=4, fontsize=8)
        middles.append(top + (len(bars) - 1) / 2)
        top += len(bars) + 1
    job = cells[0].job
    axes.set_title(f"{job.capitalize()}: {JOBS[job]}", loc="left")
    texts = ", ".join(dict.fromkeys(cell.corpus for cell in cells))
    axes.set_xlabel(_unit(job) + (f", geometric mean over {texts}" if texts else ""))
    axes.set_yticks(middles, list(groups))
    axes.tick_params(left=False)
    axes.margins(x=0.18, y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "tokenry"}):  # Equal figures give an equal file.
        figure.savefig(path, metadata={"Date": None})


def _means(cells: Sequence[Cell]) -> dict[str, float]:
    """Best first."""
    means = {
        name: geometric_mean([cell.figure(name) for cell in cells])
        for name in LIBRARIES
        if all(cell.is_right(name) for cell in cells)
    }
    return dict(sorted(means.items(), key=lambda pair: pair[1], reverse=cells[0].job not in LOADS))


def _unit(job: str) -> str:
    return "ms" if job in LOADS else "MB/s"
