"""OpenAI's encodings and model names, and their files, fetched from the publisher.

A file is used only if its SHA-256 is the published one, wherever it came from.

The cache uses tiktoken's variables and its name for each file, the SHA-1 of the URL. So a cache
that tiktoken filled works here with no network.
"""

import hashlib
import os
import re
from pathlib import Path

from tokenry.base import files
from tokenry.base.errors import InputError, StorageError, warn

PUBLISHER = "https://openaipublic.blob.core.windows.net/"

# Several times the largest file. Anything longer is cut here, and fails its checksum.
_MOST_BYTES = 16 << 20
_TIMEOUT = 30

_P50K = (
    "encodings/p50k_base.tiktoken",
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
)
_O200K = (
    "encodings/o200k_base.tiktoken",
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
)
FILES = {
    "gpt2": (
        "gpt-2/encodings/main/encoder.json",
        "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    ),
    "r50k_base": (
        "encodings/r50k_base.tiktoken",
        "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    ),
    "p50k_base": _P50K,
    "p50k_edit": _P50K,
    "cl100k_base": (
        "encodings/cl100k_base.tiktoken",
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    ),
    "o200k_base": _O200K,
    "o200k_harmony": _O200K,
}
"""Each encoding's file at the publisher, and its SHA-256."""

_VARIANT = r"(-[\w.-]+)?"  # A date, a size or a speciality.
_SIZE = "(ada|babbage|curie|davinci)"
# For each encoding, a regex for the names of the models that use it.
_MODELS = {
    "o200k_harmony": r"gpt-oss-[\w.-]+",
    "o200k_base": rf"(o1|o3|o4-mini|(chat)?gpt-4o|gpt-4\.[15]|gpt-5(\.\d+)?){_VARIANT}",
    "cl100k_base": (
        rf"(gpt-4|gpt-3\.?5-turbo){_VARIANT}|gpt-3\.5|(davinci|babbage)-002"
        "|text-embedding-(ada-002|3-small|3-large)"
    ),
    "p50k_edit": "(text|code)-davinci-edit-001",
    "p50k_base": "text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex",
    "r50k_base": (
        f"{_SIZE}|text-(similarity-)?{_SIZE}-001|text-search-{_SIZE}-doc-001"
        "|code-search-(ada|babbage)-code-001"
    ),
    "gpt2": "gpt-2",
}
# The models whose encoding OpenAI has not published.
_UNPUBLISHED = r"(?i:(chat)?gpt-6[\w.-]*)"


def encoding_name(name: str) -> str | None:
    """The encoding that an encoding's, a model's or a fine-tuned model's name stands for.

    An unpublished encoding has no name, so it goes by its model's, and `fetch` refuses it.
    """
    if name in FILES:
        return name
    if "/" in name:
        return None
    # A fine-tuned model is named like "ft:gpt-4o:acme::7p4l".
    model = name.removeprefix("ft:").partition(":")[0] if name.startswith("ft:") else name
    if re.fullmatch(_UNPUBLISHED, model):
        return model
    return next((key for key, models in _MODELS.items() if re.fullmatch(models, model)), None)


def fetch(encoding: str) -> dict[str, bytes]:
    """The encoding's file by its name, from the cache if it is there and sound."""
    if encoding not in FILES:
        raise InputError(
            f"OpenAI has not published the encoding of {encoding}, so its token IDs are not known. "
            "For an estimate of counts, use o200k_base, which is GPT-5's. Exact counts come only "
            "from OpenAI's API."
        )
    path, digest = FILES[encoding]
    url = PUBLISHER + path
    folder = cache_folder()
    cached = folder and os.path.join(folder, hashlib.sha1(url.encode()).hexdigest())
    try:
        with open(cached, "rb") as file:
            data = file.read(_MOST_BYTES)
    except OSError:
        data = b""
    if hashlib.sha256(data).hexdigest() != digest:
        data = _download(encoding, url, digest, cached)
        if cached:
            try:
                with files.replacing(Path(cached), durable=False) as copy:
                    copy.write(data)
            except OSError as error:
                warn(f"{error} So every load will download.")
    return {path.rpartition("/")[2]: data}


def cache_folder() -> str:
    """The folder for downloaded files. As in tiktoken, an empty variable turns the cache off."""
    for variable in ("TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR"):
        if variable in os.environ:
            return os.environ[variable]
    import platformdirs

    root = os.environ.get("TOKENRY_CACHE_DIR") or platformdirs.user_cache_dir("tokenry")
    return os.path.join(root, "encodings")


def _download(encoding: str, url: str, digest: str, cached: str) -> bytes:
    """The file at `url`, checked. `cached` is where an error tells the user to put a copy."""
    from http.client import HTTPException
    from urllib.request import urlopen

    remedy = f"Fetch it elsewhere and save it as {cached}" if cached else "Try again"
    remedy += ", or use the hub's 'openai-community/gpt2'." if encoding == "gpt2" else "."
    try:
        with urlopen(url, timeout=_TIMEOUT) as response:
            data: bytes = response.read(_MOST_BYTES)
    except (OSError, HTTPException) as error:
        raise StorageError(
            f"{encoding} could not be downloaded from {url} ({error}). {remedy}"
        ) from error
    if (found := hashlib.sha256(data).hexdigest()) != digest:
        raise StorageError(
            f"{encoding}: what came from {url} has the SHA-256 {found}, not {digest}, so it was "
            f"cut short or replaced on the way. {remedy}"
        )
    return data
