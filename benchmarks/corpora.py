"""The benchmarks' text: JSON Lines with a "text" field, built here or named by its path."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

NAMES = ("prose", "code", "world")


def path(name: str) -> Path:
    """The file of one of NAMES, of "mixed" (all three), or else the file of that name."""
    if name not in (*NAMES, "mixed"):
        return Path(name).resolve(strict=True)
    from tests.support import zoo

    return zoo.cached(f"corpora/{name}", partial(_build, name)) / f"{name}.jsonl"


def read(file: str | Path) -> list[str]:
    with open(file, "rb") as lines:
        return [json.loads(line)["text"] for line in lines]


def utf8_size(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def _build(name: str, folder: Path) -> None:
    with open(folder / f"{name}.jsonl", "w", encoding="utf-8") as file:
        for kind in NAMES if name == "mixed" else [name]:
            for text in _documents(kind):
                file.write(json.dumps({"text": text}, ensure_ascii=False) + "\n")


def _documents(kind: str) -> Iterator[str]:
    from tests.support import texts, zoo

    yield from texts.documents(kind)
    if kind == "prose":  # Django's manual, since the tests' prose is too short to time.
        for _, content in zoo.members("django==5.2.1", ["*/docs/*.txt"], sdist=True):
            yield content.decode()
