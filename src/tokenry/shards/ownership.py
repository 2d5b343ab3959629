"""Tells the files that `pack` wrote from a user's files with the same names.

A name proves nothing. A file is tokenry's only if a manifest lists it, or if the journal of an
unfinished job lies beside it: a job begins only in a folder with no other file of such a name.
"""

import json
import re

from tokenry.base import guard
from tokenry.base.errors import StorageError
from tokenry.corpus.non_data import PACK_FILE
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import FORMAT, JOB, MANIFEST, PROGRESS, Record

_JOURNAL_FILE = re.compile(r"job\.json|\d{5,}\.(json|skipped)")
_MANIFEST_OPENING = re.compile(rf'\s*\{{\s*"format":\s*"{FORMAT}"')


def pack_files(folder: Folder) -> list[str]:
    """The files that are named as a pack's are, whoever wrote them."""
    return sorted(filter(PACK_FILE.fullmatch, folder.sizes()))


def journal_files(folder: Folder) -> list[str]:
    """The files that are named as a journal's are.

    job.json sorts last, so it is deleted after the files that it vouches for.
    """
    names = sorted(filter(_JOURNAL_FILE.fullmatch, folder.sizes(PROGRESS)))
    return [f"{PROGRESS}/{name}" for name in names]


def refuse_inputs(folder: Folder) -> None:
    """Raise if the work under way reads a file that packing into `folder` could replace."""
    for name in (*pack_files(folder), *journal_files(folder)):
        guard.writes(folder.path_of(name), f"{folder.name}/{name}")


def refuse_foreign_files(folder: Folder) -> None:
    """Raise if packing into `folder` could replace a file that tokenry did not write."""
    names, own = [*pack_files(folder), *journal_files(folder)], _listed(folder)
    if has_journal(folder):
        own |= set(names) - {MANIFEST}  # A manifest must vouch for itself.
    for name in names:
        if name not in own:
            raise foreign_file(folder, name)


def foreign_file(folder: Folder, name: str) -> StorageError:
    """The error for a user's file that is in the way."""
    return StorageError(
        f"{folder.name}/{name} has a name that pack needs, and there is no record that tokenry "
        "wrote it. Move it away, or name another folder."
    )


def read_record(folder: Folder, name: str) -> Record | None:
    """The JSON object in a file, or None if the file is missing or holds anything else."""
    try:
        record = None if folder.size(name) is None else json.loads(folder.read(name))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def has_journal(folder: Folder) -> bool:
    """Whether the folder has a job.json that tokenry wrote."""
    return {"version", "tokenizer", "options"} <= (read_record(folder, JOB) or {}).keys()


def has_manifest(folder: Folder) -> bool:
    """Whether the folder has a manifest that tokenry wrote, even a damaged one."""
    return bool(_listed(folder))


def _listed(folder: Folder) -> set[str]:
    """The names of the manifest and of the files that it lists.

    They are found by a pattern and not by parsing, so that a damaged pack can be replaced.
    """
    if folder.size(MANIFEST) is None:
        return set()
    text = folder.read(MANIFEST).decode(errors="replace")
    if not _MANIFEST_OPENING.match(text):
        return set()
    return {MANIFEST, *re.findall(r'"([\w.-]+)":\s*\{', text)}
