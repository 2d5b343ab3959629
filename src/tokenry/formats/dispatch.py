"""Chooses the reader for a source."""

from tokenry.formats import tokenizer_json
from tokenry.source import Source
from tokenry.spec import Spec


def read(source: Source) -> Spec:
    return tokenizer_json.read(next(iter(source.files.values())), source.name)
