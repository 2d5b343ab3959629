"""Gathers the bytes of a tokenizer from a file, a folder, a named encoding or the hub."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from tokenry.errors import FormatError, InputError, InputTypeError, NotFoundError, StorageError
from tokenry.source import Source

MAX_BYTES = 512 << 20

TEMPLATE_FOLDER = "additional_chat_templates"
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
)

# What can hold a folder's vocabulary, best first. Every file of an entry must be there.
VOCABULARIES = (
    ("tokenizer.json",),
    ("*.tokenry",),
    ("tekken.json",),
    ("tokenizer.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
    ("vocab.json", "merges.txt"),
    ("encoder.json", "vocab.bpe"),
    ("vocab.txt",),
    ("*.tiktoken",),
    ("tokenizer.model.v*",),
    ("*.model",),
    ("*.gguf",),
)

_HUB_ID = r"\w[\w.-]*(/\w[\w.-]*)?"
_FILE_ENDINGS = (".json", ".model", ".txt", ".tiktoken", ".tokenry", ".gguf")


def locate(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
) -> Source:
    """Tries an existing path, then a named encoding or model, then the hub."""
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(
            f"A tokenizer is named by a string or a path, not by {type(source).__name__}."
        )
    name = os.fsdecode(source)
    options = _options(pattern, special_tokens)
    path = os.path.expanduser(name)
    if os.path.exists(path):
        _refuse_revision(name, revision, "a local path")
        if os.path.isdir(path):
            return Source(name, _folder(path, name), {**options, "folder": True})
        return Source(name, {os.path.basename(path): _file(path)}, options)
    if isinstance(source, str):
        if name == "bytes":
            _refuse_revision(name, revision, "built in")
            return Source(name, {}, {**options, "encoding": name})

        from tokenry.formats import openai

        if encoding := openai.encoding_name(name):
            _refuse_revision(name, revision, "an OpenAI encoding")
            return Source(name, openai.fetch(encoding), {**options, "encoding": encoding})
        if re.fullmatch(_HUB_ID, name, re.ASCII) and not name.endswith(_FILE_ENDINGS):
            from tokenry.formats import hub

            folder = hub.download(name, revision=revision, token=token)
            return Source(name, _folder(folder, name), {**options, "folder": True})
    raise NotFoundError(
        f"There is no file or folder {name!r}. Give a path, a hub ID such as "
        "'openai-community/gpt2', or an encoding such as 'o200k_base'."
    )


def _refuse_revision(name: str, revision: str | None, kind: str) -> None:
    if revision is not None:
        raise InputError(f"{name} is {kind}, and only a hub ID has revisions. Leave revision out.")


def _options(pattern: object, special_tokens: object) -> dict[str, object]:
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


def _file(path: str) -> bytes:
    """A file's bytes; of a GGUF file, only those before its tensors."""
    try:
        with open(path, "rb") as file:
            if file.peek(4)[:4] == b"GGUF" and file.seekable():
                from tokenry.formats import gguf

                return gguf.header(path)
            if (size := os.fstat(file.fileno()).st_size) <= MAX_BYTES:
                data = file.read(size or MAX_BYTES + 1)  # A pipe's size is 0.
                if len(data) <= MAX_BYTES:
                    return data
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror or error}.") from error
    raise FormatError(
        f"{path} is over {MAX_BYTES >> 20} MB, too large for a tokenizer. "
        "Name the model's folder or its tokenizer.json, not its weights."
    )


def _listing(path: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(path) if not name.startswith("."))
    except OSError as error:
        raise StorageError(f"{path} cannot be listed: {error.strerror}.") from error


def vocabulary_files(names: Iterable[str], folder: str) -> list[str]:
    """Those of a folder's files that hold its vocabulary, or none."""
    names = list(names)
    for entry in VOCABULARIES:
        if "*" in entry[0]:
            found = [name for name in names if fnmatchcase(name, entry[0])]
            if len(found) > 1:
                listed = ", ".join(map(repr, found[:5]))
                raise FormatError(f"{folder} holds several tokenizers: {listed}. Name one file.")
            if found:
                return found
        elif all(name in names for name in entry):
            return list(entry)
    return []


def _folder(path: str, name: str) -> dict[str, bytes]:
    present = _listing(path)
    wanted = vocabulary_files(present, name)
    if not wanted:
        for entry in VOCABULARIES:
            if len(entry) == 2 and (found := set(entry) & set(present)):
                (missing,) = set(entry) - found
                raise NotFoundError(f"{name} has {found.pop()} but no {missing}. It needs both.")
        raise NotFoundError(
            f"{name} holds no tokenizer: no tokenizer.json, tekken.json, vocab.txt, vocab.json "
            "with merges.txt, or .model, .tiktoken, .tokenry or .gguf file. Name the folder that "
            "has one, or the file itself."
        )
    wanted += [file for file in SIDE_FILES if file in present]
    if TEMPLATE_FOLDER in present:
        templates = _listing(os.path.join(path, TEMPLATE_FOLDER))
        wanted += [f"{TEMPLATE_FOLDER}/{file}" for file in templates if file.endswith(".jinja")]
    return {file: _file(os.path.join(path, file)) for file in wanted}
