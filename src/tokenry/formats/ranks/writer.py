"""Writes a rank file, and the pattern and special tokens that such a file has no place for."""

import base64
from itertools import count
from typing import NamedTuple

from tokenry import spec as s
from tokenry.base.alphabet import unspell
from tokenry.base.errors import ConversionError
from tokenry.formats.dialects import respell
from tokenry.formats.vocabulary import TEXT_BYTES
from tokenry.spec.patterns import CL100K_PORTABLE, PATTERNS


class RankFile(NamedTuple):
    ranks: bytes
    pattern: str  # In tiktoken's dialect.
    special_tokens: dict[str, int]


def write(spec: s.Spec) -> RankFile:
    """The nearest thing to `spec` that tiktoken can run. IDs are kept, and serve as the ranks."""
    model = spec.model
    if not isinstance(model, s.BPE):
        raise ConversionError(f"a rank file holds byte-level BPE, not {type(model).__name__}")
    steps = (*spec.normalizers, *spec.pre_tokenizers)
    if not any(isinstance(step, s.ByteLevel | s.ByteMap) for step in steps):
        raise ConversionError("a rank file holds BPE over bytes, and this is BPE over characters")
    added = {token.id for token in spec.added_tokens}
    ranks = {
        data: id
        for id, token in enumerate(model.tokens)
        if token and (data := unspell(token)) and id not in model.hidden
        if id not in added or len(data) == 1
    }
    # tiktoken fails on a byte that has no rank, so each missing one gets a new ID.
    missing = [data for each in TEXT_BYTES if (data := unspell(each)) and data not in ranks]
    ranks.update(zip(missing, count(max([len(model.tokens) - 1, *added]) + 1)))
    ranked = set(ranks.values())
    special = {token.content: token.id for token in spec.added_tokens if token.id not in ranked}
    lines = (b"%s %d\n" % (base64.b64encode(data), id) for data, id in ranks.items())
    return RankFile(b"".join(lines), _pattern(spec.pre_tokenizers), special)


def _pattern(steps: tuple[s.PreTokenizer, ...]) -> str:
    """The last split. A chain of splits has no equivalent in one pattern."""
    for step in reversed(steps):
        if isinstance(step, s.ByteLevel) and step.use_regex:
            return PATTERNS["gpt2"]
        if isinstance(step, s.Split):
            if step.pattern.source == CL100K_PORTABLE:
                return PATTERNS["cl100k"]
            pattern = respell(step.pattern, "fancy")
            if pattern in PATTERNS.values() or (step.behavior == "removed" and step.invert):
                return pattern
            gap = rf"(?:(?!{pattern})[\s\S])+"  # tiktoken drops what the pattern does not match.
            return gap if step.behavior == "removed" else f"(?:{pattern})|{gap}"
    return r"[\s\S]+"
