"""Maps a function over the parts of a corpus, here or on a cluster.

A part is a Reader of some ranges of the corpus's files: about one task's worth. The caller adds up
the results, and must get the same total however the corpus was divided.

A worker that starts in the middle of a file cannot know its line number. So it counts from 1, and
sends its bad rows back with the number of lines that it read. Since results arrive in order, the
true lines are worked out here.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from tokenry.base.errors import InputError
from tokenry.corpus.documents import BadRow
from tokenry.corpus.ranges import FileRange, divide, group
from tokenry.corpus.reader import Reader
from tokenry.corpus.readers.streams import File, TooLongError

if TYPE_CHECKING:
    from tokenry.corpus.cluster import Cluster

Result = TypeVar("Result")


def map_parts(
    work: Callable[[Reader], Result],
    corpus: Reader,
    *,
    ray: str | None = None,
    line_numbers: bool = False,
) -> Iterator[Result]:
    """What `work` makes of each part, in order. Without `ray`, the whole corpus is one part.

    Bad rows and progress reach `corpus` as if it were read here. In a part that is a range of a
    file, documents' lines count from its start, unless `line_numbers` pays for another read.
    """
    if ray is None:
        yield work(corpus)
        return
    from tokenry.corpus.cluster import connect

    ranges = divide(corpus, shared_files(corpus))
    runs = [ranges[run.start : run.stop] for run in group(ranges)]
    corpus.bytes_read = corpus.skipped = corpus.empty = before = 0
    with connect(ray) as cluster:
        firsts = _first_lines(cluster, runs) if line_numbers else [1] * len(runs)
        task = partial(_run, work, corpus.options, corpus.on_bad_row is None)
        done = cluster.map(task, zip(runs, firsts, strict=True))
        for run, (results, bad_rows, last_line, empty) in zip(runs, done, strict=True):
            # A worker that began in the middle of a file numbered its lines from 1.
            if line_numbers or not run[0].follows_lines:
                before = 0
            for bad in bad_rows:
                corpus.reject(bad._replace(line=bad.line + before))
            before += last_line
            corpus.empty += empty
            corpus.bytes_read += sum(file_range.size for file_range in run)
            if corpus.on_progress:
                corpus.on_progress(corpus.bytes_read, corpus.total_bytes)
            yield from results


def shared_files(corpus: Reader) -> list[File]:
    """The corpus's files. It is an error if another machine could not open them all."""
    if corpus.files is None or not all(file.path for file in corpus.files):
        raise InputError(
            "A cluster reads files and URLs, not standard input or texts in memory. "
            "Save them where every machine can read them, or leave out --ray (ray=)."
        )
    return corpus.files


@contextmanager
def explaining_line_numbers(file_range: FileRange | None, first_line: int = 1) -> Iterator[None]:
    """Add to the error for an overlong row where its line number was counted from.

    Such a row ends the work at once, so its line cannot be corrected as a bad row's is.
    """
    try:
        yield
    except TooLongError as error:
        if not (file_range and file_range.follows_lines and first_line == 1):
            raise
        raise TooLongError(
            f"{error} Line 1 is the first that starts at or after byte {file_range.start:,}."
        ) from None


class _StopError(Exception):
    """Ends a worker's task at its first bad row, which the caller then reports."""


def _run(
    work: Callable[[Reader], Any],
    options: dict[str, Any],
    strict: bool,
    task: tuple[Sequence[FileRange], int],
) -> tuple[list[Any], list[BadRow], int, int]:
    """Do one task in a worker. If `strict`, the first bad row ends it.

    It returns a list with the result (or without, after such an end), the bad rows, the number of
    the last line and the count of empty rows.
    """
    ranges, first_line = task
    bad_rows: list[BadRow] = []

    def note(bad: BadRow) -> None:
        bad_rows.append(bad)
        if strict:
            raise _StopError

    part = Reader.part([file_range.to_read(first_line) for file_range in ranges], options)
    part.on_bad_row = note
    try:
        with explaining_line_numbers(ranges[0], first_line):
            results = [work(part)]
    except _StopError:
        results = []
    return results, bad_rows, part.last_line, part.empty


def _first_lines(cluster: "Cluster", runs: list[list[FileRange]]) -> list[int]:
    """The true number of each task's first line, for which the cluster counts all the lines."""
    counts = cluster.map(FileRange.count_lines, [run[0] for run in runs if run[0].is_lines])
    firsts, line = [], 1
    for file_range, *_ in runs:
        line = line if file_range.follows_lines else 1
        firsts.append(line)
        line += next(counts) if file_range.is_lines else 0
    return firsts
