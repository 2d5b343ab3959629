"""Small tokenizer files, and the texts on which real ones are compared."""

import base64
import functools
import json

from tests.support import texts, zoo
from tokenry import formats
from tokenry.formats.source import Source


def spec_of(source, **options):
    return formats.read(formats.locate(source, **options))


def document(**fields):
    """A tokenizer.json with five tokens."""
    vocab = {"<unk>": 0, "a": 1, "b": 2, "ab": 3, "c": 4}
    model = {"type": "BPE", "vocab": vocab, "merges": [["a", "b"]], "unk_token": "<unk>"}
    return {"version": "1.0", "model": model, **fields}


def added(id, content, **flags):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": id, "content": content, **dict.fromkeys(names, False), **flags}


def encoded(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def read(content, **options):
    """The Spec of one file, which is called "file"."""
    return formats.read(Source("file", {"file": encoded(content)}, options))


def folder(path, files, *, like=None, only=()):
    """Writes `files` into `path`, with the files `only` of the zoo's folder `like`."""
    for name in only:
        (path / name).write_bytes((zoo.path(like) / name).read_bytes())
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(encoded(content))
    return path


def rank_lines(*tokens):
    """A rank file of the 256 bytes and then `tokens`."""
    every = [*(bytes([byte]) for byte in range(256)), *tokens]
    return b"".join(b"%b %d\n" % (base64.b64encode(t), n) for n, t in enumerate(every))


@functools.cache
def corpus():
    real = [text for kind in ("prose", "code", "world") for text in texts.sample(kind)[:25]]
    return ["", *texts.awkward(2, 700), *real]


def assert_same(found, expected, inputs):
    """Compares row by row, and shows the shortest input that differs."""
    rows = zip(inputs, found, expected, strict=True)
    if wrong := [row for row in rows if row[1] != row[2]]:
        text, ours, theirs = min(wrong, key=lambda row: len(row[0]))
        assert ours == theirs, f"{len(wrong)} differ, the shortest being {text!r}"
