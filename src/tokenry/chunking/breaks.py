"""Where a text may be cut, from the end of a paragraph down to the end of a character.

A cut falls after a line break but before a space, which is where tokenizers split too.
"""

import re
import unicodedata

_CLOSERS = r"""["'”’»)\]」』）]*+"""
_NEWLINES = r"(?:\s*\n)?"
_NOT_A_TITLE = r"(?<!\b[A-Z]\.)(?<!\b[DJMS][rst]\.)(?<!\bMrs\.)"
_STOP = rf"[.!?…]{_NOT_A_TITLE}{_CLOSERS}(?=\s)"

_PREFERRED = [
    re.compile(pattern)
    for pattern in (
        r"\n\s*\n|\u2029",
        # A stop that surely ends a sentence: no small letter follows it.
        rf"(?:{_STOP}(?! *+[a-z])|[。！？।॥؟۔።။។]{_CLOSERS}){_NEWLINES}",
        r"\n",
        _STOP,
    )
]
_SPACE = r"[^\S\xa0\u2007\u202f]"  # White space, other than the kinds that forbid a break.
_WORD_END = re.compile(rf"\S(?={_SPACE})|[\n，、；：\u200b]")
_WORD_START = re.compile(rf"\S(?= +\S)|{_SPACE}(?=\S)|[。！？，、；：]")

# Joiners, skin tones, the tags of flags, and the vowels and finals of decomposed Hangul.
_EXTENDS = re.compile(
    "[\u200c\u200d\u0e33\u0eb3\u1160-\u11ff\uff9e\uff9f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
)
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_JOINER = "\u200d"
_VIRAMA = 9  # The combining class of the marks that join consonants.
_LONGEST_CLUSTER = 64


def best_end(text: str, after: int, worthwhile: int, limit: int) -> int:
    """The best place past `after` and up to `limit` to end a chunk.

    A paragraph, sentence or line must end past `worthwhile`, so that chunks do not become tiny.
    """
    for pattern, floor in [*((found, worthwhile) for found in _PREFERRED), (_WORD_END, after)]:
        # A little is read on either side, as a match may start early or look ahead.
        matches = pattern.finditer(text, max(floor - 8, after), limit + 8)
        for end in reversed([match.end() for match in matches]):
            if floor < end <= limit and between_characters(text, end):
                return end
    nearby = range(limit, max(after, limit - _LONGEST_CLUSTER), -1)
    return next((end for end in nearby if between_characters(text, end)), limit)


def best_start(text: str, earliest: int, end: int) -> int:
    """The first good place from `earliest` on to start a chunk, or `end` if there is none."""
    for match in _WORD_START.finditer(text, earliest - 1, end):
        if match.end() < end and between_characters(text, match.end()):
            return match.end()
    nearby = range(earliest, min(end, earliest + _LONGEST_CLUSTER))
    return next((start for start in nearby if between_characters(text, start)), end)


def between_characters(text: str, place: int) -> bool:
    """Whether a cut here leaves whole what a reader sees as one character."""
    if not 0 < place < len(text):
        return True
    before, after = text[place - 1], text[place]
    if after in _FLAG_LETTERS:
        lead = text[max(place - _LONGEST_CLUSTER, 0) : place]
        return (len(lead) - len(lead.rstrip(_FLAG_LETTERS))) % 2 == 0
    if after.isspace():
        return before + after != "\r\n"
    if unicodedata.category(after)[0] == "M" or _EXTENDS.match(after):
        return False
    if not after.isalpha():
        return before != _JOINER
    link = text[place - 2] if before == _JOINER and place > 1 else before
    return unicodedata.combining(link) != _VIRAMA
