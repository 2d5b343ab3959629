"""The record of an unfinished job, from which the same command goes on.

Each shard but the last gets an entry once its files are complete. An entry has the shard's record,
the pieces of input that were finished meanwhile, and the place of the next token. A disk can lose
even what it has confirmed, so resuming checks the shards against their entries.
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
    return StorageError(
        f"{folder.name} holds another job's shards: {difference}. Name another folder, "
        "or start again in this one with --force (force=True)."
    )


def check_same_job(folder: Folder, old: Record, new: Record, skipped: int) -> None:
    """`on_error` may change, unless the old job has skipped rows."""
    if old["tokenizer"]["fingerprint"] != new["tokenizer"]["fingerprint"]:
        raise other_job(folder, f"the tokenizer was {old['tokenizer']['name']}, which differs")
    for key, value in new["options"].items():
        if (before := old["options"].get(key)) != value and (key != "on_error" or skipped):
            raise other_job(folder, f"{key} was {before!r}, and is now {value!r}")


class Journal:
    def __init__(self, folder: Folder, job: Record, check_lock: Callable[[], None]) -> None:
        self._folder, self._job, self._check_lock = folder, job, check_lock
        self.entries: list[Record] = []

    @property
    def place(self) -> Record:
        return self.entries[-1]["place"] if self.entries else {}

    @property
    def finished_ranges(self) -> list[Record]:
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
        """Takes the entries whose shards are sound, if a job has begun here."""
        if (old := ownership.read_record(self._folder, JOB)) is None:
            return
        if old.get("version") == 1:  # Its places count rows that are no longer documents.
            check_same_job(self._folder, old, self._job, skipped=0)
            warn(f"An earlier release began {self._folder.name}, so the job starts again.")
            return
        if old.get("version") != _VERSION:
            raise other_job(self._folder, "a later release of tokenry began it")
        sizes = {f"{PROGRESS}/{name}": size for name, size in self._folder.sizes(PROGRESS).items()}
        names = takewhile(sizes.__contains__, map(_entry_file, range(len(sizes))))
        with ThreadPoolExecutor(16) as pool:
            found = list(pool.map(partial(ownership.read_record, self._folder), names))
        self.entries = [entry for entry in takewhile(bool, found) if entry]
        if self.entries:
            check_same_job(self._folder, old, self._job, self.skipped)
        self._drop_damaged(sizes)

    def _drop_damaged(self, progress: dict[str, int]) -> None:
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
        """Refuses if finished input has changed, and goes back if the piece under way may have.

        Input that was not reached is free to change, so that a bad row can be mended.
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
        """Removes all that lies past the entries. A kill meanwhile leaves a sound journal."""
        folder, count = self._folder, len(self.entries)
        folder.make(PROGRESS)
        kept = {*map(_entry_file, range(count)), *map(_skipped_file, range(count))}
        folder.delete(sorted(set(ownership.journal_files(folder)) - kept - {JOB}))
        kept = {name for entry in self.entries for name in entry["shard"]["files"]}
        _delete_drafts(folder)
        folder.write(JOB, json.dumps({"version": _VERSION, **self._job}).encode())
        folder.delete([name for name in ownership.pack_files(folder) if name not in kept])

    def keep_skipped(self, index: int, rows: IO[bytes]) -> None:
        with rows:
            if rows.tell():
                rows.seek(0)
                with self._folder.new_file(_skipped_file(index)) as file:
                    shutil.copyfileobj(rows, file)

    def add(self, entry: Record, shard: Record | None) -> None:
        entry = entry | {"shard": shard}
        self._check_lock()
        if entry["place"]:
            self._folder.write(_entry_file(len(self.entries)), json.dumps(entry).encode())
        self.entries.append(entry)

    def finish(self, inputs: list[Record]) -> None:
        shards = [entry["shard"] for entry in self.entries if entry["shard"]]
        files = {SKIPPED: self._join_skipped().record} if self.skipped else {}
        manifest.write(self._folder, self._job, inputs, shards, files)
        clear(self._folder)

    def _join_skipped(self) -> Checksum:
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
    """The job holds the folder's lock, so these are a killed job's, on whatever machine it ran."""
    folder.delete([name for name in folder.sizes() if is_draft(name)])
    folder.delete([f"{PROGRESS}/{name}" for name in folder.sizes(PROGRESS) if is_draft(name)])
