"""What can be said of texts without a tokenizer: their bytes, their words and their script.

These run over every character of a corpus, and a loop in Python would take longer than the encoding
does. So short texts are joined, long ones are cut, and NumPy looks each character up in a table.
"""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tokenry import _kernel
from tokenry.base.ragged import Ints, bounds_of

_STEP = 1 << 17  # Characters at a time, so that the arrays stay in the processor's cache.
# Texts at a time, since each takes a row of counters in `_script_bytes`.
_MOST_TEXTS = 2048

_NAMED = (  # noqa: SIM905
    "Latin Cyrillic Greek Armenian Georgian Hebrew Arabic Syriac Thaana Nko Adlam Tifinagh "
    "Ethiopic Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala "
    "Ol_Chiki Meetei_Mayek Thai Lao Tibetan Myanmar Khmer Javanese Balinese Mongolian Cherokee "
    "Canadian_Aboriginal Yi Bopomofo Hangul Han"
).split()
_SCRIPTS = ("No letters", "Other", *(name.replace("_", " ") for name in _NAMED), "Japanese")
_NONE, _LATIN, _HAN, _KANA = map(_SCRIPTS.index, ("No letters", "Latin", "Han", "Japanese"))


def characters(texts: Sequence[str]) -> Ints:
    """The length of each text in characters."""
    return np.fromiter(map(len, texts), np.int64, len(texts))


def utf8_bytes(texts: Sequence[str]) -> Ints:
    """The length of each text in UTF-8. A lone surrogate counts as three bytes."""
    sizes = [len(t) if t.isascii() else len(t.encode("utf-8", "surrogatepass")) for t in texts]
    return np.array(sizes, np.int64)


def code_points(text: str) -> NDArray[np.uint32]:
    """The text as an array, with one number for each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def count_words(texts: Sequence[str]) -> int:
    """How many words `str.split` would find in all."""
    words = 0
    # ASCII is joined apart, since one other character would slow its whole run down.
    plain = list(filter(str.isascii, texts))
    wide = [text for text in texts if not text.isascii()] if len(plain) < len(texts) else []
    for kind in (plain, wide):
        for run in _runs(kind):
            # A word starts wherever a space is followed by something else, so a space goes first.
            joined = " ".join(["", *run])
            for start in range(0, len(joined), 2 * _STEP):
                space = _is_space(joined[start : start + 2 * _STEP + 1])
                words += int(np.count_nonzero(space[:-1] > space[1:]))
    return words


def _runs(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Neighbours of about a step's length together, and a longer text alone."""
    bounds, start = bounds_of(characters(texts)), 0
    while start < len(texts):
        fits = int(bounds.searchsorted(bounds[start] + _STEP, "right")) - 1
        stop = min(max(fits, start + 1), start + _MOST_TEXTS)
        yield texts[start:stop]
        start = stop


def _is_space(text: str) -> NDArray[np.bool_]:
    """For each UTF-16 unit of the text, whether it is white space."""
    if text.isascii():
        data = np.frombuffer(text.encode(), np.uint8)
        # White space is 9 to 13 and 28 to 32. The subtraction wraps, so one test checks a range.
        return (data - np.uint8(9) < 5) | (data - np.uint8(28) < 5)
    return _spaces().take(np.frombuffer(text.encode("utf-16-le", "surrogatepass"), np.uint16))


@functools.cache
def _spaces() -> NDArray[np.bool_]:
    """For each UTF-16 unit, whether it is white space. None lies above U+3000."""
    table = np.zeros(1 << 16, bool)
    table[[code for code in range(0x3001) if chr(code).isspace()]] = True
    return table


def main_scripts(texts: Sequence[str]) -> list[str]:
    """For each text, the script that has the most bytes of its letters.

    Han counts as Japanese where at least a tenth as many kana stand beside it.
    """
    found = [_SCRIPTS[_LATIN if t.isascii() and _has_letter(t) else _NONE] for t in texts]
    wide = [index for index, text in enumerate(texts) if not text.isascii()]
    places = iter(wide)
    for run in _runs([texts[index] for index in wide]):
        weights = _script_bytes(run)
        japanese = weights[:, _KANA] * 10 >= weights[:, _HAN]
        weights[japanese, _KANA] += weights[japanese, _HAN]
        weights[:, _NONE] = 0
        for script in weights.argmax(axis=1).tolist():
            found[next(places)] = _SCRIPTS[script]
    return found


def _has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


def _script_bytes(run: Sequence[str]) -> Ints:
    """The bytes of letters, with a row for each text and a column for each script."""
    # Characters are counted by script and by length in UTF-8, and weighted by that at the end.
    table, cells = _classes(), 4 * len(_SCRIPTS)
    counts = np.zeros(len(run) * cells, np.int64)
    joined = "".join(run)
    rows = (np.arange(len(run)) * cells).repeat(characters(run)) if len(run) > 1 else np.intp(0)
    for start in range(0, len(joined), _STEP):
        places = table.take(code_points(joined[start : start + _STEP])) + rows
        counts += np.bincount(places, minlength=len(counts))
    return counts.reshape(len(run), -1, 4) @ np.arange(1, 5)


@functools.cache
def _classes() -> NDArray[np.uint8]:
    """For each code point, four times its script plus its UTF-8 bytes after the first."""
    table = np.zeros(0x110000, np.uint8)
    members = [
        r"[\p{L}--\p{Script=Common}]",
        *(rf"[\p{{Script={name}}}&&[\p{{L}}\p{{M}}]]" for name in _NAMED),
        r"[\p{Script=Hiragana}\p{Script=Katakana}]",
    ]
    for script, member in enumerate(members, 1):
        for first, last in _kernel.class_ranges(member):
            table[first : last + 1] = 4 * script
    for first in (0x80, 0x800, 0x10000):
        table[first:] += 1
    return table
