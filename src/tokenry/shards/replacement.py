"""Replaces a pack only once its successor is complete.

The new job runs as an ordinary one in a hidden subfolder, the stage, so a failure leaves the old
pack as it was. Its manifest there is the point of no return. From then on, the files change places
by steps that can each be repeated, and the next job finishes whatever a kill has left undone.
"""

import json

from tokenry.shards import journal, ownership
from tokenry.shards.folders import Folder
from tokenry.shards.manifest import MANIFEST, STAGE

_OLD_FILES = "replaces.json"  # Lists the old files, for when their own manifest is gone.


def swap(target: Folder) -> None:
    """If the stage holds a finished pack, put it in the place of the old one."""
    stage = target.subfolder(STAGE)
    if stage.size(MANIFEST) is not None:
        if stage.size(_OLD_FILES) is None:
            ownership.refuse_foreign_files(target)
            new = set(ownership.pack_files(stage))
            old = [name for name in ownership.pack_files(target) if name not in new]
            stage.write(_OLD_FILES, json.dumps({"version": 1, "files": old}).encode())
        # The old manifest goes first and the new one comes last, so no reader finds a mixture.
        target.delete([MANIFEST])
        journal.clear(target)
        target.delete(json.loads(stage.read(_OLD_FILES))["files"])
        journal.clear(stage)
        target.move_up(STAGE, [name for name in ownership.pack_files(stage) if name != MANIFEST])
        target.move_up(STAGE, [MANIFEST])
    if stage.size(_OLD_FILES) is not None:
        stage.delete([_OLD_FILES])
    target.delete_if_empty(STAGE)


def discard(target: Folder) -> None:
    """Delete an unfinished replacement."""
    if ownership.has_journal(stage := target.subfolder(STAGE)):
        journal.discard(stage)
    target.delete_if_empty(STAGE)
