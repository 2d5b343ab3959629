"""Finds a repository in the hub's cache, if the hub confirms that the copy is current and whole.

Importing the hub's client takes longer than all the rest of a short command, so the usual case is
settled here with one request. Anything else, errors included, is left to that client.
"""

import json
import os
import re
import sys
from fnmatch import fnmatchcase
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote
from urllib.request import urlopen

from huggingface_hub import constants

from tokenry.formats.folder import HUB_FILES

_TIMEOUT = 2


def current_folder(repo: str, revision: str | None) -> str | None:
    # A program that has imported the client may have configured it, and has nothing to gain.
    if constants.HF_HUB_OFFLINE or "huggingface_hub.utils" in sys.modules:
        return None
    revision = revision or constants.DEFAULT_REVISION
    root = Path(constants.HF_HUB_CACHE, "--".join(["models", *repo.split("/")]))
    try:
        is_commit = re.fullmatch("[0-9a-f]{40}", revision)
        commit = revision if is_commit else (root / "refs" / revision).read_text()
        folder = root / "snapshots" / commit
        if not (folder / "tokenizer.json").exists():
            return None
        url = f"{constants.ENDPOINT}/api/models/{repo}/revision/{quote(revision, safe='')}"
        with urlopen(url, timeout=_TIMEOUT) as response:
            listing = json.load(response)
        names = [file["rfilename"] for file in listing["siblings"]]
        wanted = [name for name in names if any(fnmatchcase(name, each) for each in HUB_FILES)]
        if listing["sha"] == commit and all((folder / name).exists() for name in wanted):
            return os.fspath(folder)
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        pass
    return None
