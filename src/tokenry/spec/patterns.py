"""Holds the split patterns that real tokenizers share, by name.

A split pattern is a regex whose matches are the pieces of a text: GPT-2's makes "I", "'m" and
" here" of "I'm here". Most differ only in how they take digits and capitals, so functions build
them. Readers, trainers and the compiler all get them here, and so spell each one alike.
"""

import re

_SYNTAX = re.compile(r"[\\.+*?()|\[\]{}^$]")
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"  # A word takes one space or symbol before it along.
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_ASCII_CASES = (r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]")
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def escape(text: str) -> str:
    """A regex that matches exactly `text`, in both dialects."""
    return _SYNTAX.sub(r"\\\g<0>", text)


def caseless(digits: str, *, marks: bool = False) -> str:
    """Llama 3's pattern with `digits` as its branch for numbers, and marks as letters or not."""
    letter, mark = (r"[\p{L}\p{M}]", r"\p{M}") if marks else (r"\p{L}", "")
    other = rf" ?[^\s\p{{L}}{mark}\p{{N}}]+[\r\n]*"
    return "|".join([_CONTRACTION, f"{_LEAD}{letter}+", digits, other, _SPACES])


def cased(digits: str, *, contractions: bool, ascii_cases: bool = False) -> str:
    """o200k's pattern with `digits` as its branch for numbers.

    With `ascii_cases`, every letter outside ASCII counts as both a capital and a small letter.
    """
    suffix = f"{_CONTRACTION}?" if contractions else ""
    upper, lower = _ASCII_CASES if ascii_cases else (_UPPER, _LOWER)
    words = _cased_words(upper, lower, suffix)
    return "|".join([*words, digits, r" ?[^\s\p{L}\p{N}]+[\r\n/]*", _SPACES])


def _han_apart() -> str:
    """Kimi's pattern: o200k's, with Han characters in runs of their own and no rule for slashes."""
    upper, lower = (rf"{each[:-1]}&&[^\p{{Han}}]]" for each in (_UPPER, _LOWER))
    words = _cased_words(upper, lower, f"{_CONTRACTION}?")
    return "|".join([r"[\p{Han}]+", *words, r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*", _SPACES])


def _cased_words(upper: str, lower: str, suffix: str) -> list[str]:
    """The branches for a word that ends in small letters, and for one that is all capitals."""
    return [f"{_LEAD}{upper}*{lower}+{suffix}", f"{_LEAD}{upper}+{lower}*{suffix}"]


def sparse(digits: str, *, marks: bool = False) -> str:
    """SuperBPE's second pattern. It sets apart numbers, runs of symbols and spare spaces.

    As published, it takes combining marks for symbols. With `marks`, they count as letters.
    """
    mark = r"\p{M}" if marks else ""
    return rf"{digits}| ?[^\s\p{{L}}{mark}\p{{N}}]{{2,}}[\r\n/]*| +(?!\S)"


PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "r50k": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "cl100k": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "llama3": caseless(r"\p{N}{1,3}"),
    "qwen2": caseless(r"\p{N}"),
    "qwen35": caseless(r"\p{N}", marks=True),
    "o200k": cased(r"\p{N}{1,3}", contractions=True),
    "tekken": cased(r"\p{N}", contractions=False),
    "kimi": _han_apart(),
}
"""Each reads the same in both dialects, except cl100k, which needs the "fancy" one."""

CL100K_PORTABLE = PATTERNS["cl100k"].replace("{1,3}+", "{1,3}").replace("$", r"\z")
"""cl100k, spelled so that both dialects read it as tiktoken does."""

DEEPSEEK = (
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    r"|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES,
)
"""DeepSeek applies these three isolating splits in turn."""
