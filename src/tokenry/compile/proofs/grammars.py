"""Proves that a split pattern is one of the grammars that the kernel runs as bit arithmetic.

The kernel has five families of grammar, which its `scan/grammar.rs` describes. A pattern is one of
them with a few options, and with a table that gives every character its class. No regex is
analysed: a pattern counts only if it is spelled exactly as one that is listed here.

GPT-2's pattern is the "plain" family. After a split that isolates each digit, the two steps
together are that family with `digits=1`. Any other pattern is left to `machines`.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeGuard

import numpy as np

from tokenry import _kernel
from tokenry.compile import nodes
from tokenry.compile.charsets import paint
from tokenry.spec import patterns

# The bits of a character's tag, as in the kernel's `scan/grammar.rs`. APART is a mark in the
# cased family, and the script that is split off first in the staged one. ODD is a character that
# the staged family cannot read in bulk.
UPPER, LOWER, APART, NUMBER, BLANK, NEWLINE, OTHER, ODD = (1 << bit for bit in range(8))
LETTER = UPPER | LOWER

_COMMON = ((r"\p{N}", NUMBER), (r"\s", BLANK), (r"[\r\n]", NEWLINE))
_CJK = r"[\u4e00-\u9fa5\u3040-\u30ff]"
# The ways in which patterns class letters, each as layers for `paint`.
_CLASSES = {
    "letters": ((r"\p{L}", LETTER),),
    "letters and marks": ((r"[\p{L}\p{M}]", LETTER),),
    "cases": (
        (r"[\p{Lm}\p{Lo}]", LETTER),
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (r"\p{Ll}", LOWER),
        (r"\p{M}", LETTER | APART),
    ),
    "ascii cases": (
        (r"\p{L}", LETTER),
        ("[A-Z]", UPPER),
        ("[a-z]", LOWER),
        (r"\p{M}", LETTER | APART),
    ),
    "stages": (
        (r"[\p{L}\p{M}]", LOWER),
        (r"[\p{P}\p{S}]", OTHER),
        (_CJK, APART | ODD),
        (rf"[{_CJK}&&[\p{{L}}\p{{M}}]]", APART | LOWER),
        (rf"[{_CJK}&&[\p{{P}}\p{{S}}]]", APART | OTHER | ODD),
    ),
}


class Grammar(NamedTuple):
    """The options of a `nodes.Grammar`, which describes them."""

    family: nodes.Family
    digits: int
    classes: str = "letters"
    contractions: bool = True
    whole_ending: bool = False


_PLAIN = Grammar("plain", 0)
# How patterns spell a group of digits, and its greatest length.
_DIGITS = {r"\p{N}": 1, r"\p{N}{1}": 1, r"\p{N}{1,2}": 2, r"\p{N}{1,3}": 3}


@cache
def _known() -> dict[str, Grammar]:
    """The grammar of each known pattern. These spellings mean the same in both dialects."""
    known = {patterns.PATTERNS["gpt2"]: _PLAIN, patterns.PATTERNS["r50k"]: _PLAIN}
    known[patterns.CL100K_PORTABLE] = Grammar("caseless", 3, whole_ending=True)
    for branch, digits in _DIGITS.items():
        plain = patterns.caseless(branch)
        # Published files also spell it with possessive repeats, and with shorter branches.
        possessive = plain.replace(r"]?\p{L}", r"]?+\p{L}").replace(r"]+[\r\n]*", r"]++[\r\n]*")
        for source in (plain, possessive):
            short = source.replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)", "'(?i:[sdmt]|ll|ve|re)")
            for spelling in (source, short, short.replace(r"\s*[\r\n]+", r"\s*[\r\n]")):
                known[spelling] = Grammar("caseless", digits)
        known[patterns.sparse(branch)] = Grammar("sparse", digits)
        known[patterns.sparse(branch, marks=True)] = Grammar("sparse", digits, "letters and marks")
        marks = Grammar("caseless", digits, "letters and marks")
        known[patterns.caseless(branch, marks=True)] = marks
        for contractions in (False, True):
            source = patterns.cased(branch, contractions=contractions)
            known[source] = Grammar("cased", digits, "cases", contractions)
            source = patterns.cased(branch, contractions=contractions, ascii_cases=True)
            known[source] = Grammar("cased", digits, "ascii cases", contractions)
    return {_plainly(source): grammar for source, grammar in known.items()}


def _plainly(source: str) -> str:
    """The pattern with its line ends as escapes, since files have them either way."""
    return source.replace("\r", r"\r").replace("\n", r"\n")


def _isolates(step: nodes.Step) -> TypeGuard[nodes.Split]:
    return step["op"] == "split" and step["behavior"] == "isolated"


def _grammar(step: nodes.Step) -> Grammar | None:
    """The grammar that splits as this one step does, if there is one."""
    if step["op"] != "split" or step["dialect"] not in ("oniguruma", "fancy"):
        return None
    # Most of these patterns match all text, so keeping only the matches is isolating them.
    if not _isolates(step) and (step["behavior"], step["invert"]) != ("removed", True):
        return None
    # In the other dialect, this spelling means something else.
    if (step["pattern"], step["dialect"]) == (patterns.PATTERNS["cl100k"], "fancy"):
        return _known()[patterns.CL100K_PORTABLE]
    found = _known().get(_plainly(step["pattern"]))
    # A sparse pattern leaves text unmatched, which its grammar keeps.
    return None if found and found.family == "sparse" and not _isolates(step) else found


def _node(grammar: Grammar, *, newest_numbers: bool = False) -> nodes.Grammar:
    """The grammar's node. `newest_numbers` adds those that the Digits pre-tokenizer knows.

    Its set of numbers comes from a later version of Unicode than the patterns' classes do.
    """
    background = ODD if grammar.family == "staged" else OTHER
    tags = paint([*_CLASSES[grammar.classes], *_COMMON], background)
    if newest_numbers:
        others = np.flatnonzero(tags[:0x20000] == OTHER).astype(np.uint32)
        tags[others[_kernel.members("numeric", others)]] = NUMBER
    return {
        "op": "grammar",
        "family": grammar.family,
        "digits": grammar.digits,
        "classes": grammar.classes,
        "contractions": grammar.contractions,
        "whole_ending": grammar.whole_ending,
        "tags": tags,
    }


def recognise(steps: Sequence[nodes.Step]) -> list[nodes.Step]:
    """The steps, with each known pattern or chain of patterns replaced by its grammar."""
    done: list[nodes.Step] = []
    while steps:
        step, used = first_step(steps)
        done.append(step)
        steps = steps[used:]
    return done


def first_step(steps: Sequence[nodes.Step]) -> tuple[nodes.Step, int]:
    """What the steps start with, as a grammar if it is one, and how many steps that stands for."""
    chain = tuple(
        _plainly(step["pattern"]) if _isolates(step) and step["dialect"] != "literal" else None
        for step in steps[: len(patterns.DEEPSEEK)]
    )
    if chain == patterns.DEEPSEEK:
        return _node(Grammar("staged", 3, "stages", contractions=False)), len(chain)
    if len(steps) > 1 and _grammar(steps[1]) == _PLAIN and (digits := _digits(steps[0])):
        return _node(Grammar("plain", digits), newest_numbers=chain[0] == "numeric"), 2
    grammar = _grammar(steps[0])
    return _node(grammar) if grammar else steps[0], 1


def _digits(step: nodes.Step) -> int | None:
    """The size of the groups of digits that the step splits off, if that is all it does."""
    if not _isolates(step) or step["dialect"] == "literal":
        return None
    return ({"numeric": 1} if step["dialect"] == "set" else _DIGITS).get(step["pattern"])
