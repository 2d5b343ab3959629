"""Real tokenizers for tests and benchmarks, fetched on first use into the user's cache folder.

`python -m tests.support.zoo` fetches them all. TOKENRY_ZOO names another folder for the cache.
A folder appears only when it is complete, so any number of processes may share the cache.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

import platformdirs
from filelock import FileLock

ROOT = Path(os.environ.get("TOKENRY_ZOO") or platformdirs.user_cache_dir("tokenry-zoo"))

_MANIFEST = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_TOKENIZER_FILES = ["*token*.json", "*config.json", "vocab.*", "merges.txt", "*.model", "*.jinja"]
_O200K = "fb374d419588a4632f3f557e76b4b70aebbca790"


def path(name: str) -> Path:
    """The folder of one of NAMES."""
    if name in _DERIVED:
        return cached(name, _DERIVED[name])
    entry = _MANIFEST[name]
    if "hub" in entry:
        return cached(name, partial(_download, entry["hub"], _TOKENIZER_FILES))
    return cached(name, partial(_extract, entry))


@cache
def load(name: str) -> Any:
    """The Tokenizer of one of NAMES, or of any other source, loaded once in each process."""
    import tokenry

    return tokenry.load(path(name) if name in NAMES else name)


def hub(repo: str, *, weights: bool = True) -> Path:
    """The folder of any hub repository: its tokenizer, its settings and its safetensors."""
    patterns = [*_TOKENIZER_FILES, "*.safetensors"] if weights else _TOKENIZER_FILES
    return cached(f"{'models' if weights else 'hub'}/{repo}", partial(_download, repo, patterns))


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder `name`, which `fill` makes the content of if it is not there yet."""
    folder = ROOT / name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                draft = Path(f"{folder}.draft")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                fill(draft)
                draft.rename(folder)
    return folder


def members(requirement: str, patterns: list[str], *, sdist: bool = False) -> Iterator[tuple]:
    """The name and bytes of each file in a published package that matches a pattern."""
    folder = cached(f"packages/{requirement}", partial(_fetch, requirement, sdist))
    [package] = folder.iterdir()

    def wanted(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    if sdist:
        with tarfile.open(package) as tar:
            yield from ((m.name, tar.extractfile(m).read()) for m in tar if wanted(m.name))
    else:
        with zipfile.ZipFile(package) as wheel:
            yield from ((n, wheel.read(n)) for n in sorted(wheel.namelist()) if wanted(n))


def _fetch(requirement: str, sdist: bool, folder: Path) -> None:
    # pip would run a source distribution's build backend; unearth only downloads.
    index = os.environ.get("PIP_INDEX_URL")
    command = [sys.executable, "-m", "unearth", "--no-binary" if sdist else "--only-binary"]
    command += ["--download", str(folder), *(["--index-url", index] if index else []), requirement]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def _extract(entry: dict[str, Any], folder: Path) -> None:
    requirement = entry.get("wheel") or entry["sdist"]
    for name, content in members(requirement, entry["files"], sdist="sdist" in entry):
        (folder / entry.get("rename", PurePosixPath(name).name)).write_bytes(content)
    if not any(folder.iterdir()):
        raise LookupError(f"{requirement} has none of {entry['files']}")


def _download(repo: str, patterns: list[str], folder: Path) -> None:
    from huggingface_hub import snapshot_download

    snapshot_download(repo, allow_patterns=patterns, ignore_patterns="*/*", local_dir=folder)
    shutil.rmtree(folder / ".cache", ignore_errors=True)


# Most libraries read only tokenizer.json, so transformers converts three popular tokenizers.


def _convert_ranks(source: str, file: str, pattern: str, folder: Path) -> None:
    from transformers.convert_slow_tokenizer import TikTokenConverter

    from tokenry.spec.patterns import PATTERNS

    ranks = str(path(source) / file)
    converter = TikTokenConverter(ranks, PATTERNS[pattern], extra_special_tokens=[])
    converter.converted().save(str(folder / "tokenizer.json"))


def _convert_mistral(folder: Path) -> None:
    from transformers import LlamaTokenizer

    LlamaTokenizer.from_pretrained(path("mistral-v1")).save_pretrained(folder)


_DERIVED: dict[str, Callable[[Path], None]] = {
    "o200k-json": partial(_convert_ranks, "tiktoken_cache", _O200K, "o200k"),
    "llama3-json": partial(_convert_ranks, "llama3", "tokenizer.model", "llama3"),
    "mistral-json": _convert_mistral,
}

NAMES = [*_MANIFEST, *_DERIVED]

JSON_NAMES = [
    *(name for name, entry in _MANIFEST.items() if "hub" in entry),
    "claude-legacy",
    "deepseek",
    *_DERIVED,
]
"""The folders that hold a tokenizer.json."""

if __name__ == "__main__":
    for each in NAMES:
        print(path(each))
