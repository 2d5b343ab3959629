"""Tells a file's format from its content, and says what a file is that holds no tokenizer.

A name cannot be trusted: Llama 2's tokenizer.model is a SentencePiece model, and Llama 3's is a
rank file. The tests run from the surest sign, a magic number, to the weakest, a line with [UNK].
"""

import codecs
import re
from typing import Literal

from tokenry.base.errors import FormatError
from tokenry.formats.fields import RESTORE, text_of
from tokenry.formats.folder import is_rank_file

Kind = Literal["json", "ranks", "sentencepiece", "gguf", "tokenry", "wordpiece"]

_LFS = b"version https://git-lfs"
# A byte-order mark and white space, either of which may come before text.
_START = rb"(?:\xef\xbb\xbf)?\s*"
_NAME_FOLDER = "Name the model's folder or its tokenizer.json."
# How each file begins that is often given in a tokenizer's place, and what to say of it.
_NOT_TOKENIZERS = {
    _START + rb"(?i:<!doctype html|<html|<head|<\?xml)": (
        "is a web page, not a tokenizer. Download the raw file: on the hub, its address has "
        "/resolve/ in place of /blob/."
    ),
    # gzip, zstd, xz and bzip2.
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY": "is compressed. Unpack it first.",
    rb"PK\x03\x04|\x80[\x02-\x05]": f"is an archive or a pickle, not a tokenizer. {_NAME_FOLDER}",
    # safetensors: the length of a JSON header in 8 bytes, then that header.
    rb'(?s).{4}\0{4}\{"': f"holds weights, not a tokenizer. {_NAME_FOLDER}",
    _START + rb'(?:```|//|/\*).*\n\s*\{\s*"\w+"': (
        "has a comment or a code fence above its JSON. Keep only what lies from { to }."
    ),
    _START + rb"\Z": f"is empty. {RESTORE}",
}


def _is_json(data: bytes) -> bool:
    """Whether `data` opens as a JSON object does.

    This lies on the path of most first loads, so it compiles no regex.
    """
    head = data[:4096].removeprefix(codecs.BOM_UTF8).lstrip()
    # The length that opens a safetensors file may begin with "{", but it ends in four zeros.
    return head.startswith(b"{") and head[1:].lstrip()[:1] in b'"}' and data[4:8] != bytes(4)


def check_fetched(data: bytes, name: str) -> None:
    """Refuses the small text that Git LFS leaves in place of a file that it has not fetched."""
    if data.startswith(_LFS):
        raise FormatError(
            f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its "
            "repository, or load the hub ID."
        )


def check_plausible(data: bytes, name: str) -> None:
    """Refuses the things that are commonly saved in a tokenizer's place."""
    if _is_json(data):
        return
    check_fetched(data, name)
    for pattern, problem in _NOT_TOKENIZERS.items():
        if re.match(pattern, data):
            raise FormatError(f"{name} {problem}")


def kind_of(data: bytes, name: str, *, vocab_txt: bool = False) -> Kind:
    """The format of a file. One that is in none is refused, with the likeliest cause.

    With `vocab_txt`, the file's name has vouched that plain lines are a WordPiece vocabulary.
    """
    if data.startswith(b"GGUF"):
        return "gguf"
    # One byte is tested before each of these two imports, which most loads can then skip.
    if data.startswith(b"\x89"):
        from tokenry.formats import native

        if data.startswith(native.MAGIC):
            return "tokenry"
    if _is_json(data):
        return "json"
    check_plausible(data, name)
    if data.startswith(b"\n"):
        from tokenry.formats.sentencepiece import reader as sentencepiece

        if sentencepiece.looks_like(data):
            return "sentencepiece"
    if is_rank_file(data):
        return "ranks"
    if re.match(_START + b"#version", data):
        raise FormatError(
            f"{name} holds only merges. Name the folder that also has its vocab.json."
        )
    if vocab_txt or re.search(rb"\[UNK\][ \t]*(?:[\r\n]|\Z)", data):
        return "wordpiece"
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        # It has UTF-16's byte-order mark, so this raises the error that asks for UTF-8.
        text_of(data, name)
    raise FormatError(
        f"{name} is in no format that tokenry reads: it is not tokenizer.json, tekken.json, a rank "
        "file, a SentencePiece model, GGUF, tokenry's own format, or a vocab.txt with an [UNK] "
        f"line. If it should be, it is cut short or damaged. {_NAME_FOLDER}"
    )
