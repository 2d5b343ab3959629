"""Tokenizers and their references, each loaded once."""

import json
from functools import cache

import tiktoken
import tokenizers

from tests.support import texts, zoo
from tests.support.command import tokenry as run

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>\x1b[31m"


ours = zoo.load


@cache
def reference(name):
    return tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))


def ids(name, text):
    """The reference's IDs, without special tokens."""
    if name in zoo.NAMES:
        return reference(name).encode(text, add_special_tokens=False).ids
    return tiktoken.get_encoding(name).encode_ordinary(text)


def rows():
    """Real documents of three kinds."""
    kinds = {"prose": 10, "code": 7, "world": 40}
    return [{"text": t, "kind": k} for k, count in kinds.items() for t in texts.sample(k)[:count]]


def jsonl(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def data(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.code == 0, result.err
    return json.loads(result.out)
