"""Downloads a repository's tokenizer files, and never its weights, into the hub's own cache.

huggingface_hub does the work: it checks whether a cached copy is current, and falls back on it when
offline. This module chooses the files, and turns each failure into an error with a remedy.

Most repositories have a tokenizer.json, and then their other vocabulary files are never read. So
those are fetched in a second round, only if it is missing.
"""

import os
from typing import Any

from huggingface_hub import errors, snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from tokenry.base.errors import NotFoundError, StorageError
from tokenry.formats.folder import SIDE_FILES, TEMPLATE_FOLDER, VOCABULARIES

_FIRST_FILES = ["tokenizer.json", *SIDE_FILES, f"{TEMPLATE_FOLDER}/*.jinja"]
# These two patterns also match weights, so only the usual names of the first are fetched.
_UNSAFE = ("*.model", "*.gguf")
_OTHER_FILES = [
    *(name for entry in VOCABULARIES for name in entry if name not in _UNSAFE),
    *("spm.model", "sentencepiece.model", "tiktoken.model"),
    *SIDE_FILES,  # Fetched already. The hub warns if nothing matches.
]


class _NoProgress(tqdm):
    """A progress bar that stays hidden. A real one would show on every load, cached or not."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{**options, "disable": True})  # type: ignore[no-untyped-call]


def download(
    repo: str,
    *,
    revision: str | None,
    token: str | bool | None,
    subfolder: str = "",
    **options: Any,
) -> str:
    """The local folder that holds the repository's tokenizer. `options` are the hub's own."""
    options |= {"revision": revision, "token": token, "tqdm_class": _NoProgress}
    prefix = f"{subfolder.strip('/')}/" if subfolder else ""

    def fetch(names: list[str], **more: Any) -> str:
        patterns = [prefix + name for name in names]
        root: str = snapshot_download(repo, allow_patterns=patterns, **options, **more)
        return os.path.join(root, prefix) if prefix else root

    try:
        folder = fetch(_FIRST_FILES)
        if not os.path.exists(os.path.join(folder, "tokenizer.json")):
            # In the hub's patterns a star also matches "/", which would reach into subfolders.
            fetch(_OTHER_FILES, ignore_patterns=f"{prefix}*/*")
    except errors.GatedRepoError as error:
        raise StorageError(
            f"{repo} is a gated repository. Accept its terms on the hub, then run `hf auth login` "
            "or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise NotFoundError(
            f"{repo} has no revision {revision or 'main'!r}. Give a branch, a tag or a commit."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise NotFoundError(
            f"{repo!r} is not a file, a folder, an OpenAI encoding or a repository on the hub. "
            "Check the spelling; for a private repository, run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.LocalEntryNotFoundError as error:
        raise NotFoundError(
            f"{repo!r} is not a file, a folder or an OpenAI encoding, is not in the hub's cache, "
            f"and the hub did not give it ({_reason(error)}). Check the spelling, the connection "
            "and HF_HUB_OFFLINE."
        ) from error
    except Exception as error:  # The HTTP library, and so its errors, varies with the version.
        raise StorageError(
            f"{repo} could not be downloaded ({_reason(error)}). Try again, or name a local folder."
        ) from error
    if not os.path.isdir(folder):
        raise NotFoundError(f"{repo} holds no tokenizer files. Name the model that it is based on.")
    return folder


def _reason(error: BaseException) -> str:
    """The first line of what went wrong beneath the hub's own error."""
    cause = error.__cause__ or error
    return str(cause).strip().partition("\n")[0][:200] or type(cause).__name__
