"""Lowers added tokens, normalizers and pre-tokenizers to the kernel's few primitives."""

from collections.abc import Iterable, Iterator, Mapping
from typing import assert_never

import numpy as np

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile.plan import Node
from tokenry.spec import whole_words
from tokenry.spec.patterns import PATTERNS

MARKER = "▁"
WORD_RUNS = r"\w+|[^\w\s]+"

_NMT_DELETED = [*range(1, 9), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
_NMT_BLANKED = [9, 10, 12, 13, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581]
_NMT = {chr(code): "" for code in _NMT_DELETED} | {
    chr(code): " " for code in [*_NMT_BLANKED, 0xFEFF, 0xFFFD]
}
_SPELL = {"op": "spell", "alphabet": ALPHABET}


def _each(chars: str, action: str) -> Node:
    return {"op": "each", "set": chars, "action": action}


def _table(table: Mapping[str, str]) -> Node:
    return {"op": "table", "chars": "".join(table), "replacements": list(table.values())}


def _matcher(pattern: str, dialect: str) -> Node:
    """With "starts", the texts of which every match starts with one, if those are known."""
    node: Node = {"pattern": pattern, "dialect": dialect}
    if dialect == "oniguruma" and (texts := whole_words.texts_of(pattern)) and all(texts):
        node |= {"starts": list(texts), "starts_words": whole_words.starts_words(pattern)}
    elif (pattern, dialect) == (" {2,}", "oniguruma"):
        node |= {"starts": ["  "], "starts_words": False}
    return node


def _replace(pattern: str, dialect: str, content: str) -> Node:
    return {"op": "replace", **_matcher(pattern, dialect), "content": content}


def _prepend(prefix: str, *, unless_present: bool = True, only_first: bool = False) -> Node:
    return dict(op="prepend", prefix=prefix, unless_present=unless_present, only_first=only_first)  # noqa: C408


def _split(pattern: str, dialect: str, behavior: str, *, invert: bool = False) -> Node:
    return {"op": "split", **_matcher(pattern, dialect), "behavior": behavior, "invert": invert}


def normalizer(part: s.Normalizer) -> Iterator[Node]:
    match part:
        case s.UnicodeForm():
            yield {"op": "form", "form": part.form, "unicode": part.unicode}
        case s.Lowercase():
            yield _each("uppercase", "lower")
        case s.Strip():
            yield {"op": "strip", "left": part.left, "right": part.right}
        case s.StripAccents():
            yield _each("mark", "delete")
        case s.Replace():
            node = _replace(part.pattern.source, part.pattern.dialect, part.content)
            yield node | {"in_words": "starts" in node and whole_words.looks_only_at_words(part)}
        case s.Prepend():
            yield _prepend(part.prefix, unless_present=False)
        case s.Nmt():
            yield _table(_NMT)
        case s.CharMap():
            yield _table(dict(part.table))
        case s.ByteMap():
            yield _SPELL
        case s.BertNormalizer():
            if part.clean_text:
                yield from (_each("unprintable", "delete"), _each("whitespace", "blank"))
            if part.handle_chinese_chars:
                yield _each("ideograph", "pad")
            if part.lowercase if part.strip_accents is None else part.strip_accents:
                yield from (*normalizer(s.UnicodeForm("NFD")), _each("nonspacing", "delete"))
            if part.lowercase:
                yield from normalizer(s.Lowercase())
        case s.Precompiled():
            yield {"op": "graphemes", "charsmap": np.frombuffer(part.charsmap, np.uint8)}
        case s.SentencePieceNormalizer():
            yield {
                "op": "spacing",
                "charsmap": np.frombuffer(part.charsmap, np.uint8),
                "verbatim": list(
                    part.verbatim if part.charsmap or part.remove_extra_whitespaces else ()
                ),
                "marker": MARKER if part.escape_whitespaces else " ",
                "collapse": part.remove_extra_whitespaces,
                "prefix": part.add_dummy_prefix and not part.whitespace_as_suffix,
                "suffix": part.add_dummy_prefix and part.whitespace_as_suffix,
            }
        case _:
            assert_never(part)


def pre_tokenizer(part: s.PreTokenizer) -> Iterator[Node]:
    match part:
        case s.ByteLevel():
            if part.add_prefix_space:
                yield _prepend(" ")
            if part.use_regex:
                yield _split(PATTERNS["gpt2"], "oniguruma", "isolated")
            yield _SPELL
        case s.Split():
            pattern = part.pattern
            yield _split(pattern.source, pattern.dialect, part.behavior, invert=part.invert)
        case s.Metaspace():
            yield _replace(" ", "literal", part.replacement)
            if part.prepend_scheme != "never":
                yield _prepend(part.replacement, only_first=part.prepend_scheme == "first")
            if part.split:
                yield _split(part.replacement, "literal", "merged_with_next")
        case s.Whitespace():
            yield _split(WORD_RUNS, "fancy", "removed", invert=True)
        case s.WhitespaceSplit():
            yield _split("whitespace", "set", "removed")
        case s.BertPreTokenizer():
            yield from (*pre_tokenizer(s.WhitespaceSplit()), *pre_tokenizer(s.Punctuation()))
        case s.Punctuation():
            yield _split("punctuation", "set", part.behavior)
        case s.Digits():
            yield _split("numeric", "set", "isolated" if part.individual else "contiguous")
        case s.CharDelimiterSplit():
            yield _split(part.delimiter, "literal", "removed")
        case s.UnicodeScripts():
            yield {"op": "scripts"}
        case s.FixedLength():
            yield {"op": "every", "length": part.length}
        case _:
            assert_never(part)


def added(tokens: Iterable[s.AddedToken], *, longest_first: bool = False) -> list[Node]:
    """The step that cuts out `tokens`, if there are any. Of equal contents the last one counts."""
    distinct = {token.content: token for token in tokens if token.content}
    rows = [
        (token.content, token.id, token.special, token.single_word, token.lstrip, token.rstrip)
        for token in sorted(distinct.values(), key=lambda token: token.id)
    ]
    return [{"op": "added", "tokens": rows, "longest_first": longest_first}] if rows else []


def marks_words(step: Node) -> bool:
    """Whether the step only writes into listed words, or after them."""
    return bool(step.get("in_words"))


def keeps_start(step: Node) -> bool:
    """Whether the text's first character stays first, and nothing else comes to stem from it."""
    return step["op"] == "added" or (marks_words(step) and min(map(len, step["starts"])) > 1)


def splits(step: Node) -> bool:
    return step["op"] in ("split", "grammar", "scripts", "every")


def without_idle_splits(steps: list[Node]) -> list[Node]:
    """Drops a split on a character that the step before it has just replaced everywhere."""

    def idle(before: Node, step: Node) -> bool:
        return bool(
            (before["op"], step["op"]) == ("replace", "split")
            and before["dialect"] == step["dialect"] == "literal"
            and before["pattern"] == step["pattern"]
            and len(step["pattern"]) == 1
            and step["pattern"] not in before["content"]
            and not step["invert"]
        )

    return [step for at, step in enumerate(steps) if at == 0 or not idle(steps[at - 1], step)]
