"""Downloads a repository's tokenizer files, and never its weights, into the hub's own cache.

huggingface_hub makes every request. This module decides which are needed, how long to wait for
them, and what each failure means:

    in the cache             asked of the hub              if the hub fails or is slow
    whole, a pinned commit   nothing
    whole                    whether the branch moved      the cached copy
    without a side file      the list, then that file      the cached copy, with a warning
    less than that           the list, then the files      an error with the cause

So a cached tokenizer loads within a few seconds whatever the network does, and a copy that may
give other IDs is never used in silence.
"""

import os
import posixpath
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import constants

from tokenry.base.errors import NotFoundError, StorageError, TokenryError, first_few, warn
from tokenry.formats import subfolders
from tokenry.formats.folder import checked_subfolder, vocabulary_files
from tokenry.formats.snapshot import Snapshot, is_commit

T = TypeVar("T")

# The seconds to wait for an answer, and then for newer files, when a cached copy would do.
_ANSWER_SECONDS, _UPDATE_SECONDS = 3.0, 4.0
# The seconds to wait for an answer when none would. The download then takes as long as it needs.
_FIRST_ANSWER_SECONDS = 30.0

_LOG_IN = "run `hf auth login` or set HF_TOKEN"
_NOT_LOCAL = "is not a file, a folder or an OpenAI encoding"


@dataclass(frozen=True)
class _Wanted:
    """A folder of a repository, and how to reach it."""

    repo: str
    revision: str
    subfolder: str
    token: str | bool | None
    cache: Path

    @property
    def name(self) -> str:
        return f"{self.repo}/{self.subfolder}" if self.subfolder else self.repo

    @property
    def root(self) -> Path:
        return self.cache / "--".join(["models", *self.repo.split("/")])


def download(
    name: str,
    *,
    revision: str | None,
    token: str | bool | None,
    subfolder: str = "",
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
    force_download: bool = False,
) -> str:
    """The local folder that holds the tokenizer of "owner/name" or "owner/name/subfolder"."""
    parts = name.split("/")
    wanted = _Wanted(
        "/".join(parts[:2]),
        revision or "main",
        checked_subfolder("/".join([*parts[2:], checked_subfolder(subfolder)])),
        token,
        Path(cache_dir or constants.HF_HUB_CACHE).expanduser().absolute(),
    )
    seen = None if force_download else Snapshot.find(wanted.root, wanted.revision, wanted.subfolder)
    if seen and seen.is_whole and is_commit(wanted.revision):
        return str(seen.folder)
    if local_files_only or constants.HF_HUB_OFFLINE:
        switch = "local_files_only" if local_files_only else "HF_HUB_OFFLINE"
        failure = NotFoundError(
            f"{wanted.name!r} {_NOT_LOCAL}, and its tokenizer is not in the hub's cache. Check the "
            f"spelling, or load it once without {switch}."
        )
        return _from_cache(wanted, seen, failure, f"{switch} is set")
    return _from_hub(wanted, seen, force_download)


def _from_hub(wanted: _Wanted, seen: Snapshot | None, force: bool) -> str:
    """The folder of the revision as it is now, or else the cached one."""
    # The client is imported before any wait begins, so that a slow disk is not taken for the hub.
    from huggingface_hub import errors, file_download  # noqa: F401

    current = None
    try:
        seconds = _ANSWER_SECONDS if seen and seen.is_usable else _FIRST_ANSWER_SECONDS
        current = _within(seconds, partial(_current, wanted, seen, seconds))
        if current is not seen:
            _check_has_tokenizer(wanted, current)
            if seen and seen.commit == current.commit:
                seen = current  # The list may show that the cached copy would not do after all.
            patience = _UPDATE_SECONDS if seen and seen.is_usable else None
            _within(patience, partial(_fetch, wanted, current, force))
        return str(current.folder)
    except TokenryError:
        raise
    except errors.RevisionNotFoundError as error:
        raise NotFoundError(
            f"{wanted.repo} has no revision {wanted.revision!r}. Give a branch, a tag or a commit."
        ) from error
    except Exception as error:  # The HTTP library, and so its errors, varies with the version.
        failure = _explain(wanted, error)
        failure.__cause__ = error
        folder = _from_cache(wanted, seen, failure, _reason(error))
        if seen and current and current.commit != seen.commit:
            warn(
                f"{wanted.name} has changed on the hub, but the new files did not arrive "
                f"({_reason(error)}), so the cached ones are used. To wait for them, run "
                f"`hf download {wanted.repo} {' '.join(map(current.path_of, current.needed))}`."
            )
        return folder


def _from_cache(wanted: _Wanted, seen: Snapshot | None, failure: Exception, why: str) -> str:
    """The cached folder, now that the hub gives nothing. Without one, `failure` is raised."""
    if seen and seen.is_usable:
        if gaps := seen.gaps:
            warn(
                f"The cached copy of {wanted.name} lacks {first_few(gaps)}"
                f"{'' if seen.listing else ', which the repository may have'}, and the hub gave "
                f"nothing ({why}). Its IDs, stop IDs or chat template may not be the model's. Load "
                "it once while the hub can be reached."
            )
        return str(seen.folder)
    if seen and seen.essential:
        raise type(failure)(
            f"The cached copy of {wanted.name} lacks {first_few(seen.missing)}, on which its IDs "
            f"depend, and the hub gave nothing ({why}). Load it once while the hub can be reached."
        ) from failure.__cause__
    if seen and seen.listing:
        _check_has_tokenizer(wanted, seen)
    raise failure


def _within(seconds: float | None, work: Callable[[], T]) -> T:
    """The result of `work`, or a TimeoutError.

    The client's own timeouts cannot promise that. They start anew with each byte and each retry,
    they leave out the look-up of the host, and HF_HUB_ETAG_TIMEOUT overrides them. The thread is a
    daemon, and not a pool's, so that a request which hangs does not keep the program from ending.
    """
    if seconds is None:
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, name="tokenry-hub", daemon=True)
    thread.start()
    thread.join(seconds)
    if not outcome.done():
        raise TimeoutError(f"no answer within {seconds:g} seconds")
    return outcome.result()


def _current(wanted: _Wanted, seen: Snapshot | None, timeout: float) -> Snapshot:
    """The snapshot that the revision is at now, which is `seen` itself if that needs nothing."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    repo, access = wanted.repo, dict[str, Any](token=wanted.token, timeout=timeout)
    if seen and seen.is_whole:
        # This one request answers the usual case, and spares the slow import of HfApi.
        url = hf_hub_url(repo, seen.path_of(seen.essential[0]), revision=wanted.revision)
        with suppress(errors.EntryNotFoundError):
            if get_hf_file_metadata(url, **access).commit_hash == seen.commit:
                return seen

    from huggingface_hub import HfApi

    api = HfApi()
    commit = api.model_info(repo, revision=wanted.revision, **access).sha or ""
    if not is_commit(commit):
        raise ValueError("its answer names no commit")
    tree = api.list_repo_tree(repo, revision=commit, recursive=True, token=wanted.token)
    listing = {entry.path: entry.size for entry in tree if hasattr(entry, "size")}
    return Snapshot(wanted.root, commit, wanted.subfolder, listing)


def _check_has_tokenizer(wanted: _Wanted, snapshot: Snapshot) -> None:
    """Refuse a folder whose list of files has no vocabulary, and say where one is."""
    try:
        if "tokenizer_config.json" not in snapshot.essential:
            vocabulary_files(snapshot.own_names, wanted.name)
    except NotFoundError as error:
        paths = snapshot.listing or {}
        if any(posixpath.dirname(p) == wanted.subfolder and p.endswith(".gguf") for p in paths):
            raise NotFoundError(
                f"{wanted.name} has its tokenizer only in GGUF files, which hold the weights too "
                "and are not fetched. Name a local copy of one, or the model that it is based on."
            ) from None
        advice = subfolders.advice(wanted.repo, paths)
        raise NotFoundError(
            f"{error}{advice or ' For an adapter, name the model that it is based on.'}"
        ) from None


def _fetch(wanted: _Wanted, snapshot: Snapshot, force: bool) -> None:
    """Download what the snapshot lacks.

    `snapshot_download` will not do: a program cannot end while a thread of its pool hangs.
    """
    from huggingface_hub import hf_hub_download

    def fetch(name: str, revision: str, force: bool) -> None:
        access: dict[str, Any] = {"token": wanted.token, "cache_dir": wanted.cache}
        path = snapshot.path_of(name)
        hf_hub_download(wanted.repo, path, revision=revision, force_download=force, **access)

    snapshot.keep_listing()
    for name in snapshot.needed if force else snapshot.missing:
        fetch(name, snapshot.commit, force)
    # Asking by the branch's name moves the cache's branch. That comes last, so that an update
    # which is cut short leaves the earlier copy in use.
    fetch(snapshot.essential[0], wanted.revision, False)


def _explain(wanted: _Wanted, error: BaseException) -> TokenryError:
    """The error for a request that failed, with its true cause."""
    from huggingface_hub import errors

    repo, response = wanted.repo, _response(error)
    status = response.status_code if response is not None else 0
    failed = f"{repo} could not be downloaded"
    if isinstance(error, errors.GatedRepoError):
        return StorageError(
            f"{repo} is a gated repository. Accept its terms on the hub, then {_LOG_IN}."
        )
    # To a visitor with no token, the hub says 401 of a repository that does not exist, too.
    if status == 401 and "authorization" in response.request.headers:
        return StorageError(
            f"{failed}: the hub does not accept the access token ({_reason(error)}). It may have "
            f"expired. With a new one, {_LOG_IN}; a public repository needs none."
        )
    if status in (401, 404) or isinstance(error, errors.HFValidationError):
        return NotFoundError(
            f"{wanted.name!r} is not a file, a folder, an OpenAI encoding or a repository on the "
            f"hub. Check the spelling; for a private repository, {_LOG_IN}."
        )
    if status == 403:
        return StorageError(
            f"{failed}: access is forbidden ({_reason(error)}). Check the permissions of your "
            "access token, and any proxy or mirror (HF_ENDPOINT) on the way."
        )
    if status == 429:
        return StorageError(
            f"{failed}: the hub's rate limit is reached ({_reason(error)}). Try again in a few "
            f"minutes. For a higher limit, {_LOG_IN}."
        )
    if status >= 500:
        return StorageError(
            f"{failed}: the hub is out of service ({_reason(error)}). Try again later, or name a "
            "local folder."
        )
    return StorageError(
        f"{wanted.name!r} {_NOT_LOCAL}, and could not be downloaded ({_reason(error)}). Check the "
        "connection to the hub, or name a local folder."
    )


def _response(error: BaseException) -> Any:
    """The hub's answer behind an error, if it gave one. The client wraps some in another error."""
    answers = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((answer for answer in answers if answer is not None), None)


def _reason(error: BaseException) -> str:
    """What went wrong, in a few words: the hub's status and message, or the deepest error."""
    if (response := _response(error)) is not None:
        said = response.headers.get("X-Error-Message")
        return f"HTTP {response.status_code}" + (f": {said[:200]}" if said else "")
    cause = error.__cause__ or error
    return str(cause).strip().partition("\n")[0][:200] or type(cause).__name__
