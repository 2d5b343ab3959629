"""Runs the two units of work, encoding and writing, in this process or as tasks on Ray.

On Ray the tokens go from task to task through its object store. This process sees only the rows'
lengths, and from them decides each shard just as it does alone.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenry.base.errors import StorageError, TokenryError
from tokenry.corpus.cluster import Cluster
from tokenry.corpus.ranges import Piece, group
from tokenry.shards.encoding import Chunk, Encoder, Task, Tokens
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import JOB, Record
from tokenry.shards.options import Options
from tokenry.shards.writing import ShardWriter

BUNDLE_BYTES = 32 << 20
_BUNDLE_CHUNKS = 4096

Done = Callable[[Record], None]


class LocalRunner(ExitStack):
    def __init__(self, encoder: Encoder, folder: Folder) -> None:
        super().__init__()
        self._encoder, self._folder = encoder, folder
        self._writer: ShardWriter | None = None

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return map(function, items)

    def chunks(self, tasks: Sequence[Task]) -> Iterator[tuple[Chunk, Any]]:
        return self._encoder(tasks)

    def add(self, shard: int, tokens: Any, start: int, stop: int) -> None:
        self._writing(shard).add(tokens.part(start, stop))

    def end_shard(self, shard: int, bounds: NDArray[np.int64], done: Done) -> None:
        record = self._writing(shard).finish(bounds)
        self._writer = None
        self.close()
        done(record)

    def wait(self) -> None:
        """Each shard is complete when it is ended."""

    def _writing(self, shard: int) -> ShardWriter:
        if self._writer is None:
            self._writer = ShardWriter(self._folder, self._encoder.options, shard)
            self.enter_context(self._writer)
        return self._writer


class _Stored(NamedTuple):
    """A chunk's tokens, which start at `start` of a bundle in the object store."""

    bundle: Any
    start: int


class RayRunner(ExitStack):
    def __init__(self, encoder: Encoder, folder: Folder, cluster: Cluster) -> None:
        super().__init__()
        self._cluster, self.map = cluster, cluster.map
        self._encode = cluster.remote(partial(_bundles, encoder, BUNDLE_BYTES), yields=True)
        self._write = cluster.remote(partial(_write_shard, folder, encoder.options))
        self._bundles: list[Any] = []
        self._spans: list[list[int]] = []  # The open shard's part of each.
        self._writing: deque[tuple[Any, Done]] = deque()
        self.push(self._keep_written)

    def chunks(self, tasks: Sequence[Task]) -> Iterator[tuple[Chunk, Any]]:
        runs = group([task.piece for task in tasks if isinstance(task.piece, Piece)])
        batches = (tasks[run.start : run.stop] for run in runs)
        for results in self._cluster.in_order(self._encode, batches):
            for bundle in results:
                start = 0
                # After a failure the stream ends with one result, which raises.
                for chunk in self._cluster.get(next(results, bundle)):
                    yield chunk, _Stored(bundle, start)
                    start += int(chunk.ends[-1]) if len(chunk.ends) else 0
                self._collect(most=self._cluster.cores)

    def add(self, shard: int, tokens: Any, start: int, stop: int) -> None:
        if not self._bundles or self._bundles[-1] != tokens.bundle:
            self._bundles.append(tokens.bundle)
            self._spans.append([tokens.start + start, 0])
        self._spans[-1][1] = tokens.start + stop

    def end_shard(self, shard: int, bounds: NDArray[np.int64], done: Done) -> None:
        self._writing.append((self._write(shard, bounds, self._spans, *self._bundles), done))
        self._bundles, self._spans = [], []

    def wait(self) -> None:
        self._collect(most=0)

    def _collect(self, most: int) -> None:
        """Reports finished shards in order, and waits until at most `most` are under way."""
        writing = self._writing
        while len(writing) > most or (writing and self._cluster.is_done(writing[0][0])):
            task, done = writing[0]
            done(self._cluster.get(task))
            writing.popleft()

    def _keep_written(self, kind: type[BaseException] | None, *_: object) -> None:
        """The shards before a bad row count, as they do on one machine."""
        if kind and issubclass(kind, TokenryError):
            with suppress(Exception):  # The first error is the one to report.
                self.wait()


Runner = LocalRunner | RayRunner


def _bundles(encoder: Encoder, size: int, tasks: Sequence[Task]) -> Iterator[Any]:
    """By turns, the tokens of some chunks and those chunks. A retry gives the same again."""
    chunks: list[Chunk] = []
    parts: list[Tokens] = []
    filled = 0
    for chunk, tokens in encoder(tasks):
        chunks.append(chunk)
        parts.append(tokens)
        filled += tokens.ids.nbytes + chunk.ends.nbytes + 256 * len(chunk.bad_rows)
        is_last = chunk.ending and chunk.piece == tasks[-1].number
        if filled >= size or len(chunks) == _BUNDLE_CHUNKS or is_last:
            yield encoder.joined(parts)
            yield chunks
            chunks, parts, filled = [], [], 0


def _write_shard(
    folder: Folder,
    options: Options,
    shard: int,
    bounds: NDArray[np.int64],
    spans: list[list[int]],
    *bundles: Tokens,
) -> Record:
    if folder.size(JOB) is None:
        raise StorageError(
            f"A worker does not see this job's folder at {folder.name}. "
            "Write to storage that every machine shares, or to a URL."
        )
    with ShardWriter(folder, options, shard) as writer:
        for bundle, span in zip(bundles, spans, strict=True):
            writer.add(bundle.part(*span))
        return writer.finish(bounds)
