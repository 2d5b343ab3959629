"""A respelled regex matches in the other library what the original matches in its own."""

import random

import pytest
import tiktoken
from tokenizers import Regex
from tokenizers.pre_tokenizers import Split

from tokenry.formats.dialects import respell
from tokenry.spec import Pattern
from tokenry.spec.patterns import PATTERNS

_rng = random.Random(0)
_UNITS = [*"aabZ11 \n\n.$é²٣_+\u200d\t", "ab", "123"]
TEXTS = ["".join(_rng.choices(_UNITS, k=_rng.randint(1, 7))) for _ in range(400)]
_BYTES = [text.encode() for text in TEXTS]
_PARTS = {b[i:j] for b in _BYTES for i in range(len(b)) for j in range(i + 1, len(b) + 1)}
_RANKS = {part: rank for rank, part in enumerate(sorted(_PARTS))}  # So each match is one token.

EITHER = [
    r"\p{N}{1,3}+",
    r"(?:ab|[1[a]]){1,2}+b?",
    r"a{2}?b",
    r"^\S|\s+$",
    r"[$^]+|\$",
    r"(?m:a.|^b|1$)",
    r"\w+",
    r"\W+",
    r"[^\w\s]+",
    r"[[:alpha:]]+|[[:digit:][:space:]]",
    r"[[:^alnum:]]+",
    r"[]a]+",
    PATTERNS["cl100k"],
    PATTERNS["r50k"],
]


def oniguruma_matches(source):
    split = Split(Regex(source), "removed", invert=True)
    return [[piece for piece, _ in split.pre_tokenize_str(text)] for text in TEXTS]


def fancy_matches(source):
    encoding = tiktoken.Encoding("", pat_str=source, mergeable_ranks=_RANKS, special_tokens={})
    tokens = (encoding.decode_tokens_bytes(encoding.encode_ordinary(text)) for text in TEXTS)
    return [[token.decode() for token in row] for row in tokens]


@pytest.mark.parametrize("source", [*EITHER, r"(?s)a.", r"(?P<x>\pL)\xe9", r"(?m)^.|(?-m:.$)"])
def test_fancy_to_oniguruma(source):
    expected = fancy_matches(source)
    assert any(expected)
    assert oniguruma_matches(respell(Pattern(source, "fancy"), "oniguruma")) == expected


@pytest.mark.parametrize("source", [*EITHER, r".\Z"])
def test_oniguruma_to_fancy(source):
    expected = oniguruma_matches(source)
    assert any(expected)
    assert fancy_matches(respell(Pattern(source), "fancy")) == expected


@pytest.mark.parametrize("text", [".$", "1+", "a "])
def test_a_literal_stays_literal(text):
    expected = [[text] * each.count(text) for each in TEXTS]
    assert oniguruma_matches(respell(Pattern(text, "literal"), "oniguruma")) == expected
    assert fancy_matches(respell(Pattern(text, "literal"), "fancy")) == expected
