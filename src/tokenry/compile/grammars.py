"""Recognises the split patterns that the kernel runs as bit arithmetic.

The kernel has five families of grammar. A pattern is one of them with a few options, and with a
table that gives every character its class.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tokenry import _kernel
from tokenry.compile.charsets import paint
from tokenry.compile.plan import Node
from tokenry.spec import patterns

# The bits of a character's tag, as in the kernel's `scan/grammar.rs`.
UPPER, LOWER, APART, NUMBER, BLANK, NEWLINE, OTHER, ODD = (1 << bit for bit in range(8))
LETTER = UPPER | LOWER

_COMMON = ((r"\p{N}", NUMBER), (r"\s", BLANK), (r"[\r\n]", NEWLINE))
_CJK = r"[\u4e00-\u9fa5\u3040-\u30ff]"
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
    family: str
    digits: int
    classes: str = "letters"
    contractions: bool = True
    whole_ending: bool = False


_PLAIN = Grammar("plain", 0)
_DIGITS = {r"\p{N}": 1, r"\p{N}{1}": 1, r"\p{N}{1,2}": 2, r"\p{N}{1,3}": 3}


@cache
def _known() -> dict[str, Grammar]:
    """The spellings that mean the same in both dialects."""
    known = {patterns.PATTERNS["gpt2"]: _PLAIN, patterns.PATTERNS["r50k"]: _PLAIN}
    known[patterns.CL100K_PORTABLE] = Grammar("caseless", 3, whole_ending=True)
    for branch, digits in _DIGITS.items():
        plain = patterns.caseless(branch)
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
    return source.replace("\r", r"\r").replace("\n", r"\n")


def _isolates(step: Node) -> bool:
    return (step["op"], step.get("behavior")) == ("split", "isolated")


def _grammar(step: Node) -> Grammar | None:
    if step["op"] != "split" or step["dialect"] not in ("oniguruma", "fancy"):
        return None
    # Most of these patterns match all text, so keeping only the matches is isolating them.
    if not _isolates(step) and (step["behavior"], step["invert"]) != ("removed", True):
        return None
    if (step["pattern"], step["dialect"]) == (patterns.PATTERNS["cl100k"], "fancy"):
        return _known()[patterns.CL100K_PORTABLE]
    found = _known().get(_plainly(step["pattern"]))
    return None if found and found.family == "sparse" and not _isolates(step) else found


def _node(grammar: Grammar, *, newest_numbers: bool = False) -> Node:
    background = ODD if grammar.family == "staged" else OTHER
    tags = paint([*_CLASSES[grammar.classes], *_COMMON], background)
    if newest_numbers:
        others = np.flatnonzero(tags[:0x20000] == OTHER).astype(np.uint32)
        tags[others[_kernel.members("numeric", others)]] = NUMBER
    return {"op": "grammar", **grammar._asdict(), "tags": tags}


def recognise(steps: Sequence[Node]) -> list[Node]:
    """The steps, with each known pattern or chain of patterns replaced by its grammar."""
    rest, done = list(steps), []
    while rest:
        step, *following = rest[:3]
        chain = [
            _plainly(link["pattern"]) if _isolates(link) and link["dialect"] != "literal" else None
            for link in rest[:3]
        ]
        if tuple(chain) == patterns.DEEPSEEK:
            step, used = _node(Grammar("staged", 3, "stages", contractions=False)), 3
        elif following and _grammar(following[0]) == _PLAIN and (digits := _digits(step)):
            step, used = _node(Grammar("plain", digits), newest_numbers=chain[0] == "numeric"), 2
        else:
            grammar = _grammar(step)
            step, used = _node(grammar) if grammar else step, 1
        done.append(step)
        del rest[:used]
    return done


def _digits(step: Node) -> int | None:
    """The size of the groups of digits that the step splits off, if that is all it does."""
    if not _isolates(step) or step["dialect"] == "literal":
        return None
    return ({"numeric": 1} if step["dialect"] == "set" else _DIGITS).get(step["pattern"])
