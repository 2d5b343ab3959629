"""The record of an unfinished job, from which the same command goes on.

    .progress/job.json        the tokenizer and the options
    .progress/00000.json      the entry of shard 0, written once its files are complete
    .progress/00000.skipped   the bad rows that were skipped meanwhile, if any

Each shard but the last gets an entry, with these keys. The stored word for an input is "piece".

- "shard" is its record for the manifest, and "skipped" the number of its bad rows.
- "pieces" describes each input that was finished meanwhile, with its counts and its checksum.
- "place" is where the next shard starts. It has the input's index ("piece"), its description and
  counts so far, the tokens of its next row that are packed ("offset"), and the lines in the earlier
  ranges of its file ("lines_before").

A disk can lose even what it has confirmed, so resuming checks the shards against their entries.
"""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from typing import IO, Any

from tokenry.base.drafts import is_draft
from tokenry.base.errors import StorageError, warn
from tokenry.corpus import Reader
from tokenry.shards import manifest, ownership
from tokenry.shards.checksums import Checksum
from tokenry.shards.encoding import Input
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import JOB, PROGRESS, SKIPPED, Record

_VERSION = 2
_RECENT_BYTES = 8 << 30  # More than a disk holds in its own cache, and so loses with its power.

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def describe_input(source: Input) -> Record:
    """What the journal stores of an input, to tell later whether it is still the same."""
    if isinstance(source, Reader):
        return {"name": "the texts", "start": 0, "stop": None, "stamp": None, "again": False}
    file = source.file
    return {
        "name": file.name,
        "start": source.start,
        "stop": source.stop,
        "stamp": file.stamp and f"{file.size} {file.stamp}",
        "again": bool(file.path),  # Whether it can be read a second time.
    }


def other_job(folder: Folder, difference: str) -> StorageError:
    """The error for a folder whose shards this job would not have written."""
    return StorageError(
        f"{folder.name} holds another job's shards: {difference}. Name another folder, "
        "or start again in this one with --force (force=True)."
    )


def check_same_job(folder: Folder, old: Record, new: Record, skipped: int) -> None:
    """Refuse a job with another tokenizer or other options than the one that wrote the folder.

    `on_error` may change, unless the old job has skipped rows.
    """
    if old["tokenizer"]["fingerprint"] != new["tokenizer"]["fingerprint"]:
        raise other_job(folder, f"the tokenizer was {old['tokenizer']['name']}, which differs")
    for key, value in new["options"].items():
        if (before := old["options"].get(key)) != value and (key != "on_error" or skipped):
            raise other_job(folder, f"{key} was {before!r}, and is now {value!r}")


class Journal:
    """The entries of one job. It starts empty, and `load` takes over those of an earlier run.

    `check_lock` is called before each new entry, and raises if another job has taken the folder.
    """

    def __init__(self, folder: Folder, job: Record, check_lock: Callable[[], None]) -> None:
        self._folder, self._job, self._check_lock = folder, job, check_lock
        self.entries: list[Record] = []

    @property
    def place(self) -> Record:
        """The place from which the job goes on. It is empty at the start."""
        return self.entries[-1]["place"] if self.entries else {}

    @property
    def finished_ranges(self) -> list[Record]:
        """The record of each input that has been packed to its end, in order."""
        return [record for entry in self.entries for record in entry["pieces"]]

    @property
    def skipped(self) -> int:
        return sum(entry["skipped"] for entry in self.entries)

    def is_under_way(self, sources: Sequence[Input]) -> bool:
        """Whether a job with these options and this first input has finished a shard here."""
        entry = ownership.read_record(self._folder, _entry_file(0))
        old = entry and ownership.read_record(self._folder, JOB)
        if not (old and entry and sources):
            return False
        if [*entry["pieces"], entry["place"]][0]["name"] != describe_input(sources[0])["name"]:
            return False
        try:
            check_same_job(self._folder, old, self._job, skipped=0)
        except StorageError:
            return False
        return True

    def load(self) -> None:
        """Take the entries whose shards are sound, if a job has begun here."""
        if (old := ownership.read_record(self._folder, JOB)) is None:
            return
        if old.get("version") == 1:  # Its places count rows that are no longer documents.
            options = self._job["options"] | old["options"]  # It had fewer.
            check_same_job(self._folder, old | {"options": options}, self._job, skipped=0)
            warn(f"An earlier release began {self._folder.name}, so the job starts again.")
            return
        if old.get("version") != _VERSION:
            raise other_job(self._folder, "a later release of tokenry began it")
        sizes = {f"{PROGRESS}/{name}": size for name, size in self._folder.sizes(PROGRESS).items()}
        # Entries count only up to the first that is missing or damaged.
        names = takewhile(sizes.__contains__, map(_entry_file, range(len(sizes))))
        with ThreadPoolExecutor(16) as pool:  # At a URL, each read waits on the network.
            found = list(pool.map(partial(ownership.read_record, self._folder), names))
        self.entries = [entry for entry in takewhile(bool, found) if entry]
        if self.entries:
            check_same_job(self._folder, old, self._job, self.skipped)
        self._drop_damaged(sizes)

    def _drop_damaged(self, progress: dict[str, int]) -> None:
        """Drop the entries from the first whose files are missing, cut short or altered.

        Every size is checked, and on a disk the checksums of the newest shards too. `progress` has
        the sizes of the journal's own files.
        """
        sizes = self._folder.sizes()
        unchecked = _RECENT_BYTES if self._folder.is_local else 0
        for index, entry in reversed(list(enumerate(self.entries))):
            sound = not entry["skipped"] or progress.get(_skipped_file(index), 0) > 0
            for name, record in entry["shard"]["files"].items():
                sound = sound and sizes.get(name) == record["bytes"]
                if sound and unchecked > 0:
                    unchecked -= record["bytes"]
                    sound = Checksum.of_stored(self._folder, name).record == record
            if not sound:
                del self.entries[index:]

    def check_inputs(self, sources: Sequence[Input], map: Map) -> None:
        """Refuse finished input that has changed, and go back if the input under way may have.

        Input that was not reached is free to change, so that a bad row can be mended. A file with
        another stamp may only have been touched or copied, so its checksum decides. `map` computes
        those, on the cluster if there is one.
        """
        if not self.entries:
            return
        known, to_verify, back = [*self.finished_ranges, self.place], [], None
        for index, old in enumerate(known):
            source = sources[index] if index < len(sources) else None
            new = describe_input(source) if source else {"name": None}
            if new["name"] != old["name"]:
                raise other_job(self._folder, f"it read {old['name']} at this point of the input")
            if old["stamp"] and all(old[key] == value for key, value in new.items()):
                continue
            # The input under way has no checksum yet, and a stream cannot be read to get one.
            if old is self.place or not (old["again"] and new["again"]):
                back = index
                break
            if (old["start"], old["stop"]) != (new["start"], new["stop"]):
                raise other_job(self._folder, f"{old['name']} has changed")
            to_verify.append((old, source))
        checksums = map(Checksum.of_range, [source for _, source in to_verify])
        for (old, _), checksum in zip(to_verify, checksums, strict=True):
            if checksum != Checksum.of_record(old):
                raise other_job(self._folder, f"{old['name']} has changed")
        if back is not None:
            self.entries = [entry for entry in self.entries if entry["place"]["piece"] < back]
            warn(
                f"{known[back]['name']} may have changed since the job stopped, so the job goes "
                f"back to shard {len(self.entries)}."
            )

    def begin(self) -> None:
        """Delete all that lies past the entries. A kill meanwhile leaves a sound journal."""
        folder, count = self._folder, len(self.entries)
        folder.make(PROGRESS)
        kept = {*map(_entry_file, range(count)), *map(_skipped_file, range(count))}
        folder.delete(sorted(set(ownership.journal_files(folder)) - kept - {JOB}))
        kept = {name for entry in self.entries for name in entry["shard"]["files"]}
        _delete_drafts(folder)
        folder.write(JOB, json.dumps({"version": _VERSION, **self._job}).encode())
        folder.delete([name for name in ownership.pack_files(folder) if name not in kept])

    def keep_skipped(self, index: int, rows: IO[bytes]) -> None:
        """Store the bad rows of shard `index`, if any, and close the file that holds them."""
        with rows:
            if rows.tell():
                rows.seek(0)
                with self._folder.new_file(_skipped_file(index)) as file:
                    shutil.copyfileobj(rows, file)

    def add(self, entry: Record, shard: Record | None) -> None:
        """Record a shard whose files are complete. The last is stored only in the manifest."""
        entry = entry | {"shard": shard}
        self._check_lock()
        if entry["place"]:
            self._folder.write(_entry_file(len(self.entries)), json.dumps(entry).encode())
        self.entries.append(entry)

    def finish(self, inputs: list[Record]) -> None:
        """Write the list of skipped rows and the manifest, and then delete the journal."""
        shards = [entry["shard"] for entry in self.entries if entry["shard"]]
        files = {SKIPPED: self._join_skipped().record} if self.skipped else {}
        manifest.write(self._folder, self._job, inputs, shards, files)
        clear(self._folder)

    def _join_skipped(self) -> Checksum:
        """Join every shard's bad rows into the pack's one list of them, and give its checksum."""
        checksum = Checksum()
        with self._folder.new_file(SKIPPED) as joined:
            for index, entry in enumerate(self.entries):
                if entry["skipped"]:
                    with checksum.reading(self._folder.open(_skipped_file(index))) as file:
                        shutil.copyfileobj(file, joined)
        return checksum


def _entry_file(shard: int) -> str:
    return f"{PROGRESS}/{shard:05}.json"


def _skipped_file(shard: int) -> str:
    return f"{PROGRESS}/{shard:05}.skipped"


def clear(folder: Folder) -> None:
    """Delete the folder's journal, if it has one. Other files beside the journal's stay."""
    if ownership.has_journal(folder):
        _delete_drafts(folder)
        folder.delete(ownership.journal_files(folder))
    folder.delete_if_empty(PROGRESS)


def discard(folder: Folder) -> None:
    """Delete an unfinished job: its shards, and then the journal that vouches for them."""
    folder.delete(ownership.pack_files(folder))
    clear(folder)


def _delete_drafts(folder: Folder) -> None:
    """Delete half-written files. This job holds the lock, so whichever job wrote them is dead."""
    folder.delete([name for name in folder.sizes() if is_draft(name)])
    folder.delete([f"{PROGRESS}/{name}" for name in folder.sizes(PROGRESS) if is_draft(name)])
