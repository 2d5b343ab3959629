"""Cuts a long text into passages, which join to the text again.

A corpus may be one huge document, but threads, samples and held-out text need many small ones. The
caller says where a cut may fall, by one of two rules:

- BETWEEN_WORDS is before a single space between two letters. Every usual split pattern cuts there
  too, so the passages give the very words of the whole text. A text with no such place stays whole.
- ANYWHERE prefers the start of a line, and then the end of a word. It always finds a place.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import AnyStr

from tokenry.corpus.documents import Batch

Rule = tuple[str, ...]
"""Regexes that match the empty text at a cut, the best first."""

BETWEEN_WORDS: Rule = (r"(?<=[^\W\d_])(?= [^\W\d_])",)
# In UTF-8, the last keeps the bytes of a character together.
ANYWHERE: Rule = (r"(?<=\n)(?=\S)", r"(?<=\S)(?= )", r"(?=[^\x80-\xbf])")

_LAST_BETWEEN_WORDS = re.compile(f"(?s:.*){BETWEEN_WORDS[0]}")


def passages(text: AnyStr, size: int, rule: Rule = ANYWHERE) -> Iterator[AnyStr]:
    """The text in passages of `size` to twice that, or longer where the rule finds no cut."""
    cuts, start = _compiled(rule, isinstance(text, bytes)), 0
    while len(text) - start > 2 * size:
        near = (cut.search(text, start + size, start + 2 * size) for cut in cuts)
        if not (found := next(filter(None, near), None) or cuts[-1].search(text, start + size)):
            break
        yield text[start : found.start()]
        start = found.start()
    yield text[start:]


def in_passages(batch: Batch, size: int, rule: Rule = ANYWHERE) -> Batch:
    """The batch with each long document as several, which keep its place and columns."""
    if max(map(len, batch.texts), default=0) <= 2 * size:
        return batch
    cut = Batch()
    for document in batch:
        for passage in passages(document.text, size, rule):
            cut.append(document._replace(text=passage))
    return cut


def last_cut(text: str) -> int | None:
    """The last place BETWEEN_WORDS, for a reader that has seen only the start of its text."""
    found = _LAST_BETWEEN_WORDS.match(text)
    return found.end() if found else None


@cache
def _compiled(rule: Rule, for_bytes: bool) -> list[re.Pattern]:  # type: ignore[type-arg]
    return [re.compile(cut.encode()) if for_bytes else re.compile(cut) for cut in rule]
