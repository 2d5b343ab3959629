"""Finds the subfolders that hold a tokenizer.

A model made of several parts, such as Stable Diffusion, keeps each tokenizer in a folder of its
own. None is ever chosen for the user, since they differ. An error names them instead:

    These folders have one: 'tokenizer', 'tokenizer_2'. Name one, as in 'sdxl/tokenizer'.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from glob import iglob
from itertools import chain, islice

from tokenry.base.errors import FormatError, NotFoundError, first_few
from tokenry.formats.folder import vocabulary_files

# The search only words an error, so it gives up on a folder as large as a user's home.
_MOST_PATHS = 20_000


def paths_in(folder: str) -> Iterable[str]:
    """The paths in a local folder and in two levels below it, written as the hub writes them."""
    levels = (iglob(pattern, root_dir=folder) for pattern in ("*", "*/*", "*/*/*"))
    return (path.replace(os.sep, "/") for path in islice(chain(*levels), _MOST_PATHS))


def advice(name: str, paths: Iterable[str]) -> str:
    """Sentences to follow an error, on where among the `paths` of `name` a tokenizer lies."""
    folders = defaultdict(list)
    for folder, file in map(posixpath.split, paths):
        folders[folder].append(file)
    found = []
    for folder in sorted(folders):
        with suppress(NotFoundError, FormatError):
            vocabulary_files(folders[folder], folder)
            found.append(folder)
    said = f" {name} itself has one." if "" in found else ""
    if below := [folder for folder in found if folder]:
        said += (
            f" These subfolders have a tokenizer: {first_few(list(map(repr, below)))}. "
            f"Name one, as in {posixpath.join(name, below[0])!r}."
        )
    return said
