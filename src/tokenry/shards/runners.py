"""Runs the encoding and the writing of a pack, in this process or as tasks on Ray.

Both runners answer the same calls. `blocks` gives each encoded block with a handle on its IDs. The
cutter passes stretches of those to `add`, calls `end_shard` at each cut, and at last `wait`.

On Ray the IDs go from task to task through its object store, in bundles of many blocks. This
process sees only the rows' lengths, and from them decides each shard just as it does alone.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

from tokenry.base.errors import StorageError, TokenryError
from tokenry.corpus.cluster import Cluster
from tokenry.corpus.ranges import FileRange, group
from tokenry.shards.encoding import EncodedBlock, InputEncoder, PackedIds, Task
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import JOB, Record
from tokenry.shards.options import PackOptions
from tokenry.shards.writing import Places, ShardWriter

BUNDLE_BYTES = 32 << 20  # Each object in Ray's store has a cost, so blocks travel together.
_BUNDLE_BLOCKS = 4096  # Bounds a bundle of tiny files, each of which is a block.
_PADDING = -1  # In the place of a bundle's number.

OnWritten = Callable[[Record], None]  # It is given a shard's record, once its files are complete.


class LocalRunner(ExitStack):
    """Encodes and writes in this process. An error discards the files of the open shard."""

    def __init__(self, encoder: InputEncoder, folder: Folder) -> None:
        super().__init__()
        self._encoder, self._folder = encoder, folder
        self._writer: ShardWriter | None = None

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        return map(function, items)

    def blocks(self, tasks: Sequence[Task]) -> Iterator[tuple[EncodedBlock, Any]]:
        return self._encoder(tasks)

    def add(self, shard: int, tokens: Any, start: int, stop: int) -> None:
        """Append a block's tokens `start:stop` to a shard."""
        self._writing(shard).add(tokens.part(start, stop))

    def pad(self, shard: int, count: int) -> None:
        self._writing(shard).pad(count)

    def end_shard(self, shard: int, places: Places, done: OnWritten) -> None:
        record = self._writing(shard).finish(places)
        self._writer = None
        self.close()  # This gives the shard's files their names.
        done(record)

    def wait(self) -> None:
        """There is nothing to wait for, since `end_shard` completes its shard."""

    def _writing(self, shard: int) -> ShardWriter:
        if self._writer is None:
            self._writer = ShardWriter(self._folder, self._encoder.options, shard)
            self.enter_context(self._writer)
        return self._writer


class _InBundle(NamedTuple):
    """The handle on a block's IDs: they begin at `start` of a bundle in the object store."""

    bundle: Any
    start: int


class RayRunner(ExitStack):
    """Encodes and writes in tasks. Shards may finish in any order, but are reported in order."""

    def __init__(self, encoder: InputEncoder, folder: Folder, cluster: Cluster) -> None:
        super().__init__()
        self._cluster, self.map = cluster, cluster.map
        self._encode = cluster.remote(partial(_bundles, encoder, BUNDLE_BYTES), yields=True)
        self._write = cluster.remote(partial(_write_shard, folder, encoder.options))
        self._bundles: dict[Any, int] = {}  # Those that hold the open shard's tokens, numbered.
        self._slices: list[list[int]] = []  # A bundle's number, a start and a stop, in order.
        self._writing: deque[tuple[Any, OnWritten]] = deque()
        self.push(self._keep_written)

    def blocks(self, tasks: Sequence[Task]) -> Iterator[tuple[EncodedBlock, Any]]:
        """Each block with the place of its IDs. Only the blocks are fetched to this process."""
        runs = group([task.input for task in tasks if isinstance(task.input, FileRange)])
        batches = (tasks[run.start : run.stop] for run in runs)
        for results in self._cluster.in_order(self._encode, batches):
            for bundle in results:
                start = 0
                # After a failure the stream ends with one result, which raises.
                for block in self._cluster.get(next(results, bundle)):
                    yield block, _InBundle(bundle, start)
                    start += int(block.ends[-1]) if len(block.ends) else 0
                self._collect(most=self._cluster.cores)

    def add(self, shard: int, tokens: Any, start: int, stop: int) -> None:
        """Note that a block's tokens `start:stop` belong to the open shard. Nothing is sent yet."""
        bundle = self._bundles.setdefault(tokens.bundle, len(self._bundles))
        if not self._slices or self._slices[-1][::2] != [bundle, tokens.start + start]:
            self._slices.append([bundle, tokens.start + start, 0])
        self._slices[-1][2] = tokens.start + stop

    def pad(self, shard: int, count: int) -> None:
        self._slices.append([_PADDING, 0, count])

    def end_shard(self, shard: int, places: Places, done: OnWritten) -> None:
        """Start the task that writes the shard."""
        # Ray fetches an object for a task only if it is an argument by itself, and not in a list.
        self._writing.append((self._write(shard, places, self._slices, *self._bundles), done))
        self._bundles, self._slices = {}, []

    def wait(self) -> None:
        self._collect(most=0)

    def _collect(self, most: int) -> None:
        """Report finished shards in order, and wait until at most `most` are under way."""
        writing = self._writing
        while len(writing) > most or (writing and self._cluster.is_done(writing[0][0])):
            task, done = writing[0]
            done(self._cluster.get(task))
            writing.popleft()

    def _keep_written(self, kind: type[BaseException] | None, *_: object) -> None:
        """After an error such as a bad row, let the earlier shards finish, as on one machine."""
        if kind and issubclass(kind, TokenryError):
            with suppress(Exception):  # The first error is the one to report.
                self.wait()


Runner = LocalRunner | RayRunner


def _bundles(encoder: InputEncoder, size: int, tasks: Sequence[Task]) -> Iterator[Any]:
    """The encoding task. It yields the IDs of some blocks, then those blocks, and so on by turns.

    They are two objects so that the blocks can be fetched without the IDs. Only sizes decide where
    a bundle ends, so a task that Ray retries yields the same again.
    """
    blocks: list[EncodedBlock] = []
    parts: list[PackedIds] = []
    filled = 0
    for block, tokens in encoder(tasks):
        blocks.append(block)
        parts.append(tokens)
        # A bad row is counted as 256 bytes, about the size of its message.
        filled += tokens.ids.nbytes + block.ends.nbytes + 256 * len(block.bad_rows)
        is_last = block.summary and block.input_index == tasks[-1].input_index
        if filled >= size or len(blocks) == _BUNDLE_BLOCKS or is_last:
            yield encoder.joined(parts)
            yield blocks
            blocks, parts, filled = [], [], 0


def _write_shard(
    folder: Folder,
    options: PackOptions,
    shard: int,
    places: Places,
    slices: list[list[int]],
    *bundles: PackedIds,
) -> Record:
    """The writing task. The shard's tokens are the `slices` of the `bundles`."""
    if folder.size(JOB) is None:
        raise StorageError(
            f"A worker does not see this job's folder at {folder.name}. "
            "Write to storage that every machine shares, or to a URL."
        )
    with ShardWriter(folder, options, shard) as writer:
        for bundle, start, stop in slices:
            if bundle == _PADDING:
                writer.pad(stop)
            else:
                writer.add(bundles[bundle].part(start, stop))
        return writer.finish(places)
