"""Says which files of a folder make up its tokenizer.

A model's folder often holds the same vocabulary several times over, as tokenizer.json and as
vocab.json with merges.txt. Only the best of them is read, together with the side files, which give
roles, limits and chat templates, and the few files that complete it or can overrule it. The choice
goes by names alone, so nothing else is opened.
"""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from tokenry.base.errors import FormatError, InputError, InputTypeError, NotFoundError

TEMPLATE_FOLDER = "additional_chat_templates"
SIDE_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "target_vocab.json",
)

# What can hold a folder's vocabulary, best first. Every file of an entry must be there.
VOCABULARIES = (
    ("tokenizer.json",),
    ("*.tokenry",),
    ("tekken.json",),
    ("tokenizer.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
    ("source.spm", "target.spm"),
    ("vocab.json", "merges.txt"),
    ("encoder.json", "vocab.bpe"),
    ("vocab.txt",),
    ("tiktoken.model",),
    ("*.tiktoken",),
    ("tokenizer.model.v*",),
    ("*.model",),
    ("*.gguf",),
)

# The files that are read with a vocabulary if they are there, and how many bytes of each at most.
# A tekken.json states its pattern at the top, and reading all 15 MB would slow down every load.
_BESIDE: dict[str, dict[str, int | None]] = {
    "tokenizer.json": {"tekken.json": 1 << 16},
    "sentencepiece.bpe.model": {"vocab.json": None},
    "source.spm": {"vocab.json": None},
}

# It also takes a comma or a semicolon as the separator, so that the reader can name such a line.
_RANK_LINE = rb"(?:^|[\r\n])[ \t]*(?:[\w+/]{4})*[\w+/]{2}[\w+/=]{2}[ \t,;]+\d+[ \t]*(?:[\r\n]|$)"
# Of a GGUF model in parts, only the first part has the tokenizer.
_LATER_SHARD = r"-(?!00001)\d{5}-of-\d{5}\.gguf$"


def is_rank_file(data: bytes) -> bool:
    """Whether one of the first lines is base64 and a number, as in no other format."""
    return bool(re.search(_RANK_LINE, data[:256].removeprefix(b"\xef\xbb\xbf")))


def companion(name: str) -> str:
    """The file beside a rank file in which `save` keeps its pattern and special tokens."""
    return name + ".json"


def checked_subfolder(subfolder: object) -> str:
    """A subfolder as "a/b", or "" for none."""
    if not isinstance(subfolder, str | os.PathLike | None):
        raise InputTypeError(f"subfolder must be a string, not {type(subfolder).__name__}.")
    name = os.fsdecode(subfolder or "")
    parts = [part for part in name.replace(os.sep, "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise InputError(f"subfolder is {name!r}, but must lie inside the repository or folder.")
    return "/".join(parts)


def files_to_read(names: Collection[str], folder: str) -> dict[str, int | None]:
    """The files that decide a folder's tokenizer, each with a limit if only its head is needed.

    The vocabulary comes first. A model such as ByT5 has none, which only its config can tell.
    """
    side = [name for name in SIDE_FILES if name in names]
    try:
        found = vocabulary_files(names, folder)
    except NotFoundError:
        if not {"tokenizer_config.json", "config.json"}.intersection(side):
            raise
        # The half of a pair is kept, so that the same error can be raised once the class is known.
        return dict.fromkeys([*(n for entry in VOCABULARIES for n in entry if n in names), *side])
    beside = {name: size for name, size in _BESIDE.get(found[0], {}).items() if name in names}
    return dict.fromkeys(found) | beside | dict.fromkeys(side)


def vocabulary_files(names: Collection[str], folder: str) -> list[str]:
    """Those of a folder's files that hold its vocabulary."""
    for entry in VOCABULARIES:
        if "*" not in entry[0]:
            if all(name in names for name in entry):
                return list(entry)
            continue
        found = [
            name
            for name in names
            if fnmatchcase(name, entry[0])
            # "tokenizer.model.v*" also matches that file's companion.
            and not name.endswith(".json")
            and not re.search(_LATER_SHARD, name)
        ]
        if len(found) > 1:
            listed = ", ".join(map(repr, found[:5]))
            raise FormatError(f"{folder} holds several tokenizers: {listed}. Name one file.")
        if found:
            return found
    for entry in VOCABULARIES:
        # No entry is complete, so a file that is found here is one half of a pair.
        for has, lacks in zip(entry, reversed(entry), strict=True):
            if has in names:
                raise NotFoundError(
                    f"{folder} has {has} but no {lacks}. Such a model needs both; any other kind "
                    "needs a tokenizer.json."
                )
    raise NotFoundError(
        f"{folder} holds no tokenizer: no tokenizer.json, tekken.json, vocab.txt, vocab.json with "
        "merges.txt, or .model, .tiktoken, .tokenry or .gguf file. Name the folder that has one, "
        "or the file itself."
    )
