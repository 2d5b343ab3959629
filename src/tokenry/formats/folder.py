"""Says which files of a folder make up its tokenizer.

A model's folder often holds the same vocabulary several times over, as tokenizer.json and as
vocab.json with merges.txt. Only the best of them is read, together with the side files, which give
roles, limits and chat templates. The choice goes by names alone, so nothing else is opened.
"""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from tokenry.base.errors import FormatError, NotFoundError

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
                    f"{folder} has {has} but no {lacks}. A BPE model needs both; any other kind "
                    "needs a tokenizer.json."
                )
    raise NotFoundError(
        f"{folder} holds no tokenizer: no tokenizer.json, tekken.json, vocab.txt, vocab.json with "
        "merges.txt, or .model, .tiktoken, .tokenry or .gguf file. Name the folder that has one, "
        "or the file itself."
    )
