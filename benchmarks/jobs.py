"""The jobs of the race. Each call runs in a process of its own, so no cache starts warm."""

import os
import zlib
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks import corpora
from benchmarks.harness import Measurement, checksum, timed
from benchmarks.libraries import LIBRARIES, Library

JOBS = {
    "bulk": "every document in one call, for the first time",
    "warm": "the same call a second time",
    "document": "all the text as one document",
    "offsets": "bulk, with each token's span",
    "calls": "one call for each 200 characters, giving lists",
    "decode": "one call for each document's list of IDs",
    "load": "from a file never seen before to the first token",
    "reload": "the same, for a file that an earlier process loaded",
}
LOADS = ("load", "reload")

_CALL_CHARACTERS = 200
_MOST_CALLS = 40_000
_MOST_DECODED = 1_500
_REFERENCE_BATCH = 200  # The reference needs gigabytes for a large batch.


def run(name: str, job: str, tokenizer: str, corpus: str) -> Measurement:
    library = LIBRARIES[name]()
    if job in LOADS:
        return _load(library, tokenizer, first=job == "load")
    _start(library, tokenizer)
    texts = _texts(job, corpus)
    size = corpora.utf8_size(texts)
    if job == "calls":
        rows, measured = timed(lambda: library.calls(texts))
        return measured.of(size=size, checksum=checksum(rows))
    if job == "decode":
        rows = library.calls(texts)
        decoded, measured = timed(lambda: library.decode(rows))
        return measured.of(size=size, checksum=_text_checksum(decoded))
    encode = library.offsets if job == "offsets" else library.bulk
    if job == "warm":
        encode(texts)
        texts = _texts(job, corpus)  # New strings, because Python keeps their UTF-8.
    made, measured = timed(lambda: encode(texts))
    return measured.of(size=size, checksum=checksum(library.rows(made)))


def expect(name: str, job: str, tokenizer: str, corpus: str) -> Measurement:
    """The checksum that `run` should give, with the number of tokens as the size."""
    library = LIBRARIES[name]()
    first = _start(library, tokenizer)
    if job in LOADS:
        return Measurement(0, checksum=checksum(first))
    texts = _texts(job, corpus)
    if job == "decode":
        return Measurement(0, checksum=_text_checksum(library.decode(library.calls(texts))))
    count = 0

    def rows() -> Iterator[list[int]]:
        nonlocal count
        for start in range(0, len(texts), _REFERENCE_BATCH):
            for ids in library.rows(library.bulk(texts[start : start + _REFERENCE_BATCH])):
                count += len(ids)
                yield ids

    total = checksum(rows())
    return Measurement(0, size=count, checksum=total)


def floor(_: str, corpus: str, tokens: int) -> Measurement:
    """What any tokenizer must do, on one core: make UTF-8 of the text, and write the IDs."""
    import numpy as np

    texts = corpora.read(corpus)

    def work() -> object:
        for text in texts:
            if not text.isascii():  # ASCII text is UTF-8 as it stands.
                text.encode()
        return np.ones(tokens, np.uint32)

    return timed(work)[1].of(size=corpora.utf8_size(texts))


def _start(library: Library, tokenizer: str) -> list[list[int]]:
    library.load(tokenizer)
    return library.calls(["Hello"])


def _load(library: Library, tokenizer: str, *, first: bool) -> Measurement:
    with TemporaryDirectory() as empty:
        if first:
            os.environ["TOKENRY_CACHE_DIR"] = empty
        rows, measured = timed(lambda: _start(library, tokenizer))
    return measured.of(checksum=checksum(rows))


def _texts(job: str, corpus: str) -> list[str]:
    texts = corpora.read(corpus)
    if job == "document":
        return ["\n\n".join(texts)]
    if job == "calls":
        starts = [(text, at) for text in texts for at in range(0, len(text), _CALL_CHARACTERS)]
        spread = starts[:: max(1, len(starts) // _MOST_CALLS)][:_MOST_CALLS]
        return [text[at : at + _CALL_CHARACTERS] for text, at in spread]
    return texts[:_MOST_DECODED] if job == "decode" else texts


def _text_checksum(texts: list[str]) -> int:
    return zlib.crc32("".join(text or "" for text in texts).encode())
