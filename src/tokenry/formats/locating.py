"""Gathers the bytes of a tokenizer from a file, a folder, a named encoding or the hub.

Nothing is parsed here, since a stored plan may make that needless. An existing path always wins
over a name, and a name that can only be a path, such as "x/tokenizer.json", is never sent to the
hub.
"""

import io
import os
import re
from collections.abc import Mapping

from tokenry.base.errors import FormatError, InputError, InputTypeError, NotFoundError, StorageError
from tokenry.base.files import expanded
from tokenry.formats.folder import (
    TEMPLATE_FOLDER,
    companion,
    files_to_read,
    is_rank_file,
)
from tokenry.formats.limits import MAX_FILE_BYTES
from tokenry.formats.source import Source

_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"
_FILE_ENDINGS = (".json", ".model", ".txt", ".tiktoken", ".tokenry", ".gguf")


def locate(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    template: str | os.PathLike[str] | None = None,
    language: str | None = None,
) -> Source:
    """The Source that a user names: an existing path, else an encoding or model, else a hub ID."""
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(
            f"A tokenizer is named by a string or a path, not by {type(source).__name__}."
        )
    if not isinstance(revision, str | None):
        raise InputTypeError(f"revision must be a string, not {type(revision).__name__}.")
    name, path = os.fsdecode(source), expanded(source)
    options = _options(pattern, special_tokens)
    if language is not None:
        if not isinstance(language, str):
            raise InputTypeError(f"language must be a string, not {type(language).__name__}.")
        options["language"] = language
    if os.path.exists(path):
        _refuse_revision(name, revision, "a local path")
        if os.path.isdir(path):
            return _source(name, path, _folder(path, name), {**options, "folder": True})
        return _source(name, os.path.dirname(path), _with_companion(path), options)
    if isinstance(source, str) and not name.endswith(_FILE_ENDINGS):
        if name.lower().startswith(("anthropic:", "claude-")) and "/" not in name:
            raise InputError(
                f"Claude's tokenizer is not published, so {name} has no token IDs. Only the "
                "commands count and stats can use it, as -t anthropic:MODEL, which asks "
                "Anthropic's API for the counts."
            )
        if name == "bytes":
            _refuse_revision(name, revision, "built in")
            return Source(name, {}, {**options, "encoding": name})

        from tokenry.formats.ranks import openai

        if encoding := openai.encoding_name(name):
            _refuse_revision(name, revision, "an OpenAI encoding")
            return Source(name, openai.fetch(encoding), {**options, "encoding": encoding})
        if re.fullmatch(_HUB_ID, name, re.ASCII):
            from tokenry.formats import hub

            try:
                folder = hub.download(name, revision=revision, token=token)
            except (NotFoundError, StorageError) as error:
                raise type(error)(f"{error}{_did_you_mean(name)}") from error.__cause__
            return _source(name, folder, _folder(folder, name), {**options, "folder": True})
    raise NotFoundError(
        f"There is no file or folder {name!r}. Give a path, a hub ID such as "
        f"'openai-community/gpt2', or an encoding such as 'o200k_base'.{_did_you_mean(name)}"
    )


def _did_you_mean(name: str) -> str:
    """A sentence that suggests another name, or nothing if `name` is plainly a file's."""
    from tokenry.formats.suggestions import did_you_mean

    return "" if name.endswith(_FILE_ENDINGS) else did_you_mean(name)


def _source(name: str, folder: str, files: dict[str, bytes], options: dict[str, object]) -> Source:
    """The Source of files that were read from `folder`. Their paths keep `save` off them."""
    paths = tuple(os.path.realpath(os.path.join(folder, file)) for file in files)
    return Source(name, files, options, paths)


def _refuse_revision(name: str, revision: str | None, kind: str) -> None:
    if revision is not None:
        raise InputError(f"{name} is {kind}, and only a hub ID has revisions. Leave revision out.")


def _options(pattern: object, special_tokens: object) -> dict[str, object]:
    """The options that were given for a rank file, checked, and as JSON values."""
    options: dict[str, object] = {}
    if pattern is not None:
        if not isinstance(pattern, str):
            raise InputTypeError(f"pattern must be a string, not {type(pattern).__name__}.")
        options["pattern"] = pattern
    if special_tokens is not None:
        if not isinstance(special_tokens, Mapping) or not all(
            isinstance(text, str) and hasattr(id, "__index__") and not isinstance(id, bool)
            for text, id in special_tokens.items()
        ):
            raise InputTypeError('special_tokens must map text to IDs, as in {"<|end|>": 100256}.')
        options["special_tokens"] = {text: int(id) for text, id in special_tokens.items()}
    return options


def _file(path: str, head: int | None = None) -> bytes:
    """A file's bytes, or the first `head` of them; of a GGUF file, those before its tensors."""
    try:
        with open(path, "rb", buffering=0) as file:
            if head:
                return io.BufferedReader(file).read(head)
            if size := os.fstat(file.fileno()).st_size:
                if file.read(4) == b"GGUF":
                    from tokenry.formats.gguf.header import header

                    return header(path)
                if size <= MAX_FILE_BYTES:
                    file.seek(0)
                    return file.readall()
            # A pipe has no size, and may have no end.
            elif len(data := io.BufferedReader(file).read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
                return data
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror or error}.") from error
    raise FormatError(
        f"{path} is over {MAX_FILE_BYTES >> 20} MB, too large for a tokenizer. "
        "Name the model's folder or its tokenizer.json, not its weights."
    )


def _listing(path: str) -> list[str]:
    """The names in a folder, sorted and without the hidden ones."""
    try:
        return sorted(name for name in os.listdir(path) if not name.startswith("."))
    except OSError as error:
        raise StorageError(f"{path} cannot be listed: {error.strerror}.") from error


def _with_companion(path: str) -> dict[str, bytes]:
    """A file's bytes by its name and, for a rank file, those of its companion if it has one."""
    name, data = os.path.basename(path), _file(path)
    if os.path.isfile(companion(path)) and is_rank_file(data):
        return {name: data, companion(name): _file(companion(path))}
    return {name: data}


def _folder(path: str, name: str) -> dict[str, bytes]:
    """The bytes of a folder's vocabulary and side files, by their names within it."""
    present = _listing(path)
    sizes = files_to_read(present, name)
    main, *wanted = sizes
    if TEMPLATE_FOLDER in present:
        templates = _listing(os.path.join(path, TEMPLATE_FOLDER))
        wanted += [f"{TEMPLATE_FOLDER}/{file}" for file in templates if file.endswith(".jinja")]
    files = _with_companion(os.path.join(path, main))
    return files | {file: _file(os.path.join(path, file), sizes.get(file)) for file in wanted}
