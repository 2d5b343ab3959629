"""Reads and writes the dictionaries of ranks that an Encoding is made from.

A rank file has a line for each token: its bytes in base64, a space and its rank, as in `IHRoZQ==
262` for " the". A download is kept under the name that tiktoken would give it, so a
TIKTOKEN_CACHE_DIR that tiktoken has filled works here too.
"""

import base64
import codecs
import contextlib
import hashlib
import json
import os
from pathlib import Path

from tokenry.base import files
from tokenry.base.alphabet import ALPHABET, unspell
from tokenry.base.errors import FormatError, MissingExtraError, StorageError
from tokenry.compat.errors import MismatchError
from tokenry.formats.ranks.openai import cache_folder

__all__ = [
    "check_hash",
    "data_gym_to_mergeable_bpe_ranks",
    "dump_tiktoken_bpe",
    "load_tiktoken_bpe",
    "read_file",
    "read_file_cached",
]

_TIMEOUT = 30  # Seconds.


def read_file(blobpath: files.StrPath) -> bytes:
    """The bytes at a path or a URL. Storage such as gs:// and az:// needs the package blobfile."""
    path = os.fspath(blobpath)
    with files.storage_errors("read", path):
        if "://" not in path:
            return Path(path).read_bytes()
        if path.startswith(("http://", "https://")):
            from urllib.request import urlopen

            with urlopen(path, timeout=_TIMEOUT) as response:
                return bytes(response.read())
        try:
            import blobfile  # type: ignore[import-not-found]
        except ImportError as error:
            raise MissingExtraError(f"To read {path}, run: pip install blobfile") from error
        return bytes(blobfile.read_bytes(path))


def check_hash(data: bytes, expected_hash: str) -> bool:
    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file_cached(blobpath: files.StrPath, expected_hash: str | None = None) -> bytes:
    """Like `read_file`, but a URL is fetched once. A local file may change, so it is not kept."""
    path = os.fspath(blobpath)
    folder = cache_folder() if "://" in path else ""
    cached = Path(folder, hashlib.sha1(path.encode()).hexdigest())
    if folder and cached.is_file():
        data = read_file(cached)
        if not expected_hash or check_hash(data, expected_hash):
            return data
    data = read_file(path)
    if expected_hash and not check_hash(data, expected_hash):
        raise FormatError(
            f"Hash mismatch: the SHA-256 of {path} is not {expected_hash}, so it is cut short or "
            "is another file. Fetch it again."
        )
    if folder:
        with contextlib.suppress(StorageError):  # The next call fetches it again.
            files.write_file(cached, data, force=True)
    return data


def load_tiktoken_bpe(
    tiktoken_bpe_file: files.StrPath, expected_hash: str | None = None
) -> dict[bytes, int]:
    """The rank of each token in a rank file."""
    data = read_file_cached(tiktoken_bpe_file, expected_hash).removeprefix(codecs.BOM_UTF8)
    ranks = {}
    for number, line in enumerate(data.splitlines(), 1):
        if fields := line.split():
            try:
                token, rank = fields
                ranks[base64.b64decode(token)] = int(rank)
            except ValueError:
                raise FormatError(
                    f"{tiktoken_bpe_file}: line {number} is {line[:80]!r}, but must be a token in "
                    "base64, a space and a rank. Fetch the file again."
                ) from None
    return ranks


def dump_tiktoken_bpe(bpe_ranks: dict[bytes, int], tiktoken_bpe_file: files.StrPath) -> None:
    """Write a rank file, in place of any that is there."""
    if "://" in os.fspath(tiktoken_bpe_file):
        raise StorageError(f"Cannot write {tiktoken_bpe_file}. Write a local file, and upload it.")
    tokens = sorted(bpe_ranks, key=bpe_ranks.__getitem__)
    lines = (b"%b %d\n" % (base64.b64encode(token), bpe_ranks[token]) for token in tokens)
    files.write_file(tiktoken_bpe_file, b"".join(lines), force=True)


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: files.StrPath,
    encoder_json_file: files.StrPath,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
    clobber_one_byte_tokens: bool = False,
) -> dict[bytes, int]:
    """The ranks in a pair of files like GPT-2's, whose IDs must follow the order of the merges.

    With `clobber_one_byte_tokens`, the single bytes may have any IDs.
    """
    # The first line of the merges gives the version of their format.
    merges = read_file_cached(vocab_bpe_file, vocab_bpe_hash).decode().splitlines()[1:]
    vocab: dict[str, int] = json.loads(read_file_cached(encoder_json_file, encoder_json_hash))
    for special in ("<|endoftext|>", "<|startoftext|>"):
        vocab.pop(special, None)
    in_order = [*sorted(ALPHABET), *("".join(merge.split()) for merge in merges if merge.strip())]
    implied = {token: id for id, token in enumerate(in_order)}
    if clobber_one_byte_tokens:
        implied |= {token: id for token, id in vocab.items() if len(token) == 1}
    ranks = {data: id for token, id in vocab.items() if (data := unspell(token)) is not None}
    if implied != vocab or len(ranks) != len(vocab):
        raise MismatchError(
            f"The IDs in {encoder_json_file} are not the bytes and then the merges of "
            f"{vocab_bpe_file} in order, so they are not ranks. Read them with tokenry.load."
        )
    return ranks
