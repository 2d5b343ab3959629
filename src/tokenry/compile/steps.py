"""Lowers added tokens, normalizers and pre-tokenizers to the kernel's few kinds of step.

One part of a Spec may become several steps: Metaspace is a replace, a prepend and a split. So the
kernel writes each operation once, and the proofs need to know only those. The questions that
several proofs ask about a step are at the end.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeGuard, TypeVar, assert_never

import numpy as np

from tokenry import _kernel, spec as s
from tokenry.base.alphabet import ALPHABET, MARKER
from tokenry.compile import nodes
from tokenry.spec import whole_words
from tokenry.spec.patterns import PATTERNS

WORD_RUNS = r"\w+|[^\w\s]+"  # What the Whitespace pre-tokenizer keeps.

_NMT_DELETED = [*range(1, 9), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
_NMT_BLANKED = [9, 10, 12, 13, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581]
_NMT = {chr(code): "" for code in _NMT_DELETED} | {
    chr(code): " " for code in [*_NMT_BLANKED, 0xFEFF, 0xFFFD]
}
_SPELL: nodes.Spell = {"op": "spell", "alphabet": ALPHABET}
_Matching = TypeVar("_Matching", bound=nodes.Matcher)


def _each(chars: str, action: nodes.Action) -> nodes.Each:
    return {"op": "each", "set": chars, "action": action}


def _table(table: Mapping[str, str]) -> nodes.Table:
    return {"op": "table", "chars": "".join(table), "replacements": list(table.values())}


def _with_starts(node: _Matching) -> _Matching:
    """The node, which gains the texts that its matches start with if those are known."""
    pattern, dialect = node["pattern"], node["dialect"]
    if dialect == "oniguruma" and (texts := whole_words.texts_of(pattern)) and all(texts):
        node["starts"], node["starts_words"] = list(texts), whole_words.starts_words(pattern)
    elif (pattern, dialect) == (" {2,}", "oniguruma"):  # Converted SentencePiece models have it.
        node["starts"], node["starts_words"] = ["  "], False
    return node


def _replace(pattern: str, dialect: nodes.Dialect, content: str) -> nodes.Replace:
    return _with_starts(
        nodes.Replace(op="replace", pattern=pattern, dialect=dialect, content=content)
    )


def _prepend(
    prefix: str, *, unless_present: bool = True, only_first: bool = False
) -> nodes.Prepend:
    return nodes.Prepend(
        op="prepend", prefix=prefix, unless_present=unless_present, only_first=only_first
    )


def _split(
    pattern: str, dialect: nodes.Dialect, behavior: nodes.Behavior, *, invert: bool = False
) -> nodes.Split:
    return _with_starts(
        nodes.Split(op="split", pattern=pattern, dialect=dialect, behavior=behavior, invert=invert)
    )


def normalizer(part: s.Normalizer) -> Iterator[nodes.Step]:
    """The steps that a normalizer comes to."""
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
            node["in_words"] = "starts" in node and whole_words.looks_only_at_words(part)
            yield node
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
                # Without rules or collapsing, there is nothing to keep these texts from.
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


def pre_tokenizer(part: s.PreTokenizer) -> Iterator[nodes.Step]:
    """The steps that a pre-tokenizer comes to."""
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


def added(tokens: Iterable[s.AddedToken], *, longest_first: bool = False) -> list[nodes.Added]:
    """The step that cuts out `tokens`, if there are any. Of equal contents the last one counts."""
    distinct = {token.content: token for token in tokens if token.content}
    rows = [
        nodes.AddedRow(t.content, t.id, t.special, t.single_word, t.lstrip, t.rstrip)
        for t in sorted(distinct.values(), key=lambda token: token.id)
    ]
    return [{"op": "added", "tokens": rows, "longest_first": longest_first}] if rows else []


def runner(steps: Iterable[nodes.Step]) -> _kernel.Steps:
    """The steps, loaded into the kernel to run without a model."""
    return _kernel.Steps([dict(step) for step in steps])


def normalizing(normalizers: Iterable[s.Normalizer]) -> Callable[[str], str]:
    """A function from a text to what the normalizers leave of it."""
    run = runner(step for part in normalizers for step in normalizer(part))
    return lambda text: "".join(piece for piece, _ in run.pieces(text))


def has(steps: Iterable[nodes.Step], *ops: nodes.Op) -> bool:
    """Whether any of the steps is of one of these kinds."""
    return any(step["op"] in ops for step in steps)


def splits(step: nodes.Step) -> bool:
    """Whether the step splits a segment into pieces. Cutting out added tokens does not count."""
    match step["op"]:
        case "split" | "grammar" | "machine" | "scripts" | "every":
            return True
        case "added" | "form" | "each" | "table" | "replace" | "prepend" | "strip":
            return False
        case "spell" | "graphemes" | "spacing":
            return False
        case _:
            assert_never(step)


def at_first_split(steps: list[nodes.Step]) -> tuple[list[nodes.Step], list[nodes.Step]]:
    """The steps before the first one that splits, and the rest."""
    count = next((at for at, step in enumerate(steps) if splits(step)), len(steps))
    return steps[:count], steps[count:]


def is_split(
    step: nodes.Step,
    pattern: str,
    dialect: nodes.Dialect,
    behavior: nodes.Behavior,
    *,
    invert: bool = False,
) -> bool:
    """Whether the step is exactly this split."""
    return step == _split(pattern, dialect, behavior, invert=invert)


def is_first_only(step: nodes.Step) -> bool:
    """Whether the step acts only on the piece that starts the whole text."""
    return step["op"] == "prepend" and step["only_first"]


def is_regex(step: nodes.Step) -> bool:
    """Whether a regex engine would search the whole of the step's text."""
    if step["op"] != "split" and step["op"] != "replace":
        return False
    return step["dialect"] in ("oniguruma", "fancy") and "starts" not in step


def marks_words(step: nodes.Step) -> TypeGuard[nodes.Replace]:
    """Whether the step only writes into listed words, or after them. See `spec.whole_words`."""
    return step["op"] == "replace" and "in_words" in step and step["in_words"]
