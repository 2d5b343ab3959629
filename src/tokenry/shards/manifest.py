"""The names of a pack's files, and its manifest.

The manifest is written last, so a folder that has one is complete. It holds no date, unless a
chat template writes one, so the same job gives the same bytes. It is checked as it is read, since a
pack may be copied from anywhere and its numbers become offsets into files. docs/scaling.md lists
its keys.
"""

import json
from collections.abc import Iterable
from typing import Any

from tokenry.base.errors import FormatError, NotFoundError
from tokenry.corpus.non_data import PACK_FILE
from tokenry.shards.checksums import Checksum
from tokenry.shards.folders import Folder

FORMAT = "tokenry-shards"
# Only packs of conversations need the second, so the first release can still open all others.
VERSIONS = TEXTS, EXAMPLES = 1, 2
MANIFEST, SKIPPED, PROGRESS = "manifest.json", "skipped.jsonl", ".progress"
JOB = f"{PROGRESS}/job.json"
STAGE = ".tokenry-new"  # The subfolder in which a pack's replacement is made.

# Every manifest has the first four. Those of the earliest release lack the rest.
_REQUIRED = ("rows", "documents", "skipped", "tokens")
COUNTS = (*_REQUIRED, "empty", "characters", "lost_characters", "unknown")

Record = dict[str, Any]  # A JSON object, as the manifest and the journal store it.


def file_name(kind: str, index: int, layout: str) -> str:
    """The name of one of a shard's files. `kind` is "shard", "bounds", "mask" or "examples"."""
    if layout == "megatron":
        return f"shard-{index:05}.{'bin' if kind == 'shard' else 'idx'}"
    return f"{kind}-{index:05}.npy"


def inputs_of(ranges: Iterable[Record]) -> list[Record]:
    """One record for each input file, from the records of its ranges in order."""
    inputs: list[Record] = []
    for part in ranges:
        if not part["start"]:
            inputs.append({key: part[key] for key in ("name", "bytes", "crc32", *COUNTS)})
            continue
        whole = inputs[-1]
        whole |= (Checksum.of_record(whole) + Checksum.of_record(part)).record
        whole |= {key: whole[key] + part[key] for key in COUNTS}
    return inputs


def files_of(manifest: Record) -> Record:
    """The size and checksum of every file but the manifest, by name."""
    groups = [*(shard["files"] for shard in manifest["shards"]), manifest["files"]]
    return {name: record for files in groups for name, record in files.items()}


def write(
    folder: Folder, job: Record, inputs: list[Record], shards: list[Record], files: Record
) -> None:
    """Write the manifest, which completes the pack. `files` are those beside the shards."""
    totals = {key: sum(each[key] for each in inputs) for key in COUNTS}
    for key in ("documents", "tokens"):
        if totals[key] != sum(shard[key] for shard in shards):
            raise AssertionError(f"the shards do not hold the inputs' {key}")
    version = EXAMPLES if job["options"]["layout"] == "chat" else TEXTS
    manifest = {"format": FORMAT, "version": version, **job, **totals}
    manifest |= {"inputs": inputs, "shards": shards, "files": files}
    folder.write(MANIFEST, json.dumps(manifest, indent=1).encode() + b"\n")


def read(folder: Folder) -> Record:
    """The folder's manifest, checked. If there is none, the error tells of an unfinished job."""
    place = f"{folder.name}/{MANIFEST}"
    if folder.size(MANIFEST) is None:
        if folder.size(JOB) is not None or folder.subfolder(STAGE).size(MANIFEST) is not None:
            raise NotFoundError(
                f"The job that writes {folder.name} has not finished. "
                "Wait for it, or run the same command again."
            )
        raise NotFoundError(f"There is no {place}. Name a folder that `tokenry pack` wrote.")
    content = folder.read(MANIFEST)
    try:
        manifest: Record = json.loads(content)
        if manifest["format"] != FORMAT:
            raise ValueError("it has another format")
        if (version := manifest["version"]) in VERSIONS:
            _check(manifest)
            return manifest
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(
            f"{place} is damaged, or is not a pack's manifest ({error!r}). Copy or pack it again."
        ) from error
    raise FormatError(f"{place} has version {version!r} of the format. Upgrade tokenry to read it.")


def _check(manifest: Record) -> None:
    """Raise a built-in error, which `read` words, if the manifest could mislead a reader."""
    options, shards = manifest["options"], manifest["shards"]
    if options["dtype"] not in ("uint8", "uint16", "uint32", "int32"):
        raise ValueError("the type of the IDs is unknown")
    numbers = [manifest[key] for key in _REQUIRED] + [options["row_length"] or 0]
    numbers += [each[key] for each in manifest["inputs"] for key in _REQUIRED]
    numbers += [shard[key] for shard in shards for key in ("documents", "tokens", "padding")]
    numbers += [Checksum.of_record(record).size for record in files_of(manifest).values()]
    if not all(type(number) is int and 0 <= number < 1 << 62 for number in numbers):
        raise ValueError("a count is not a whole number")
    if any(sum(shard[key] for shard in shards) != manifest[key] for key in ("documents", "tokens")):
        raise ValueError("the shards do not add up to the totals")
    if not all(map(PACK_FILE.fullmatch, files_of(manifest))):
        raise ValueError("it names a file that no pack has")
    kinds = ["shard", "bounds", *["mask"] * (options["layout"] == "chat")]
    kinds += ["examples"] * (manifest["version"] == EXAMPLES)
    for index, shard in enumerate(shards):
        if set(shard["files"]) != {file_name(kind, index, options["layout"]) for kind in kinds}:
            raise ValueError(f"shard {index} has the wrong files")
    if not isinstance(manifest["tokenizer"]["fingerprint"], str):
        raise TypeError("the fingerprint is not text")
