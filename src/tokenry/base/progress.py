"""Shows a progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tokenry.base import terminal

if TYPE_CHECKING:
    from rich.progress import Progress

_DELAY_SECONDS = 0.7


@contextmanager
def progress(
    label: str, *, unit: str = "bytes", wanted: bool = True
) -> Iterator[Callable[[int, int | None], None]]:
    """Give a function to call with the amount done and the total, if known.

    The bar shows the rate and the time left. It appears only in a terminal and only after a
    moment, so that short work neither flickers nor pays for importing rich.
    """
    due = time.monotonic() + _DELAY_SECONDS
    wanted = wanted and sys.stderr.isatty()
    bar: Progress | None = None

    def report(done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and wanted and time.monotonic() >= due:
            bar = _bar(unit)
            bar.add_task(terminal.printable(label), completed=done, total=total)
            bar.start()
        if bar is not None:
            [task] = bar.tasks
            bar.update(task.id, completed=done, total=total)

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()


def _bar(unit: str) -> "Progress":
    from rich import progress as bars
    from rich.text import Text

    class Rate(bars.ProgressColumn):
        def render(self, task: bars.Task) -> Text:
            return Text(f"{unit}, {task.speed or 0:,.0f} a second")

    amount = (
        [bars.DownloadColumn(), bars.TransferSpeedColumn()]
        if unit == "bytes"
        else [bars.MofNCompleteColumn(), Rate()]
    )
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        *amount,
        bars.TimeRemainingColumn(),
        console=terminal.console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
