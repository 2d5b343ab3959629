"""What every benchmark shares: a fresh process for each measurement, in interleaved runs.

A benchmark is a module with a function `job(library, *arguments) -> Measurement`, which prepares,
calls `timed`, and checks the result. `compete` runs it for several libraries. Peers run it in an
environment without tokenry, so the module imports little at its top, and the arguments are JSON.
"""

import argparse
import gc
import importlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).parent.parent
OURS = "tokenry"

T = TypeVar("T")


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float = 0  # The process's most resident memory during the call. Linux only.
    added_mb: float = 0  # How far that is above what it held before the call.
    size: int = 0  # Bytes of text.
    checksum: int | None = None  # Of the result, where it must agree with a reference's.

    @property
    def mb_per_second(self) -> float:
        return self.size / self.seconds / 1e6

    def of(self, *, size: int = 0, checksum: int | None = None) -> "Measurement":
        return replace(self, size=size, checksum=checksum)


class FailedError(Exception):
    """A measurement's process failed."""


def timed(call: Callable[[], T]) -> tuple[T, Measurement]:
    gc.collect()
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _memory("VmRSS")
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    peak = _memory("VmHWM")
    return result, Measurement(seconds, peak, peak - before)


def _memory(key: str) -> float:
    if sys.platform != "linux":
        return 0
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{key}:")[2].split()[0]) * 1024 / 1e6


def checksum(rows: Iterable[Any]) -> int:
    """Of all the IDs in order, however they are cut into lists or arrays."""
    import numpy as np

    total = 0
    for row in rows:
        total = zlib.crc32(np.ascontiguousarray(row, "<u4").data, total)
    return total


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options that `measure` and `compete` read. `env` holds variables for the processes."""
    parser.set_defaults(env={})
    parser.add_argument("--runs", type=int, default=3, help="runs to take the median of")
    parser.add_argument("--timeout", type=int, default=600, help="seconds for one run (POSIX)")
    parser.add_argument("--cores", type=int, help="use only this many cores (Linux)")
    parser.add_argument(
        "--peers",
        type=Path,
        default=ROOT / ".peers" / "env",
        help="the peers' virtual environment; `make peers` builds the default",
    )
    parser.add_argument(
        "--tokenizers-1",
        type=Path,
        default=ROOT / ".peers" / "tokenizers-1",
        help="a folder with tokenizers 1.0, which cannot share an environment with 0.23",
    )


def measure(
    job: Callable[..., Measurement],
    library: str,
    arguments: Sequence[object],
    options: argparse.Namespace,
) -> Measurement:
    """Run `job(library, *arguments)` in a fresh process.

    A library whose name starts with "tokenry" runs in this environment, and so does every other
    if the peers have none.
    """
    python, paths = Path(sys.executable), [ROOT]
    if not library.startswith(OURS) and options.peers.exists():
        python = options.peers.absolute() / "bin" / "python"
    if library == "tokenizers-1":
        paths.append(options.tokenizers_1.absolute())
    module = sys.modules[job.__module__].__spec__  # Its real name, also when it is __main__.
    assert module is not None, "run the benchmark with python -m"
    call = [module.name, job.__name__, options.cores, options.timeout, library, *arguments]
    done = subprocess.run(
        [python, "-m", "benchmarks.harness", json.dumps(call, default=str)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **options.env},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        reason = done.stderr.strip() if library.startswith(OURS) else _last_line(done.stderr)
        raise FailedError(f"{library} failed with status {done.returncode}: {reason}")
    return Measurement(**json.loads(_last_line(done.stdout)))


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def compete(
    job: Callable[..., Measurement],
    libraries: Sequence[str],
    arguments: Sequence[object],
    options: argparse.Namespace,
) -> dict[str, Measurement]:
    """Each library's median. They take turns, so that a drift in the machine's speed hits all.

    A peer that fails is reported and left out. Runs that disagree get the checksum -1.
    """
    runs: dict[str, list[Measurement]] = {library: [] for library in libraries}
    for _ in range(options.runs):
        for library in list(runs):
            try:
                runs[library].append(measure(job, library, arguments, options))
            except FailedError as error:
                if library.startswith(OURS):
                    raise
                print(error, file=sys.stderr)
                del runs[library]
    return {library: median(each) for library, each in runs.items()}


def median(runs: Sequence[Measurement]) -> Measurement:
    return Measurement(
        seconds=statistics.median(run.seconds for run in runs),
        peak_mb=statistics.median(run.peak_mb for run in runs),
        added_mb=statistics.median(run.added_mb for run in runs),
        size=runs[0].size,
        checksum=runs[0].checksum if len({run.checksum for run in runs}) == 1 else -1,
    )


def ratio(results: Mapping[str, Measurement], right: int | None) -> float | None:
    """The time of the best peer over ours, of those whose checksum is `right`; 0 if ours is not."""
    if results[OURS].checksum != right:
        return 0.0
    peers = [
        result.seconds
        for library, result in results.items()
        if not library.startswith(OURS) and result.checksum == right
    ]
    return min(peers) / results[OURS].seconds if peers else None


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]], *, labels: int = 1) -> str:
    """A table whose first `labels` columns are words, and the others figures."""
    rule = ["---" if index < labels else "---:" for index in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def _work(module: str, function: str, cores: int | None, timeout: int, *arguments: object) -> None:
    if sys.platform != "win32":
        signal.alarm(timeout)
    if cores:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    print(json.dumps(asdict(getattr(importlib.import_module(module), function)(*arguments))))


if __name__ == "__main__":
    _work(*json.loads(sys.argv[1]))
