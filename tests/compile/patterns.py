"""Seeded random patterns and chains of splits, with texts that they tell apart."""

from tokenry import spec as s

BEHAVIORS = ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
CHARS = [*"aaabbAsStkf11   \n\n\r\t.'-_é²ßﬆſ\u212a中\u0301\u200d\u3000😀"]

_ATOMS = [
    *"aabAstk1  .'-é中",
    *(r"\n", r"\.", r"\x61", r"\u4e2d", r"\x{1F600}", r"\s", r"\s", r"\S", r"\d", r"\w", r"\W"),
    *(r"\p{L}", r"\p{Lu}", r"\P{N}", r"\p{Han}", r"\p{M}", "[ab]", "[^a]", "[a-z]", r"[\r\n]"),
    *(r"[^\s\p{L}\p{N}]", r"[\w-]", r"[^\W\d]", r"[\p{L}&&[^a]]", "[s[k]]", "[.-]", r"[\s\S]"),
]
_ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B"]
_COUNTS = ["?", "?", "*", "*", "+", "+", "+", "{2}", "{1,3}", "{2,}", "{,2}", "{0,1}"]
_GROUPS = ["(?:", "(?:", "(", "(?>", "(?i:", "(?m:", "(?-i:"]


def _part(rng, depth):
    roll = rng.random()
    if roll < 0.06:
        return rng.choice(_ANCHORS)
    if roll < 0.11:
        return f"(?<{rng.choice('=!')}{'|'.join(rng.sample(_ATOMS, rng.randint(1, 2)))})"
    if roll < 0.2 and depth:
        return f"(?{rng.choice('=!')}{_either(rng, depth - 1)})"
    is_group = roll < 0.4 and depth
    atom = f"{rng.choice(_GROUPS)}{_either(rng, depth - 1)})" if is_group else rng.choice(_ATOMS)
    if rng.random() < 0.5:
        atom += rng.choice(_COUNTS) + rng.choice(["", "", "", "?", "+"])
    return atom


def _either(rng, depth):
    return "|".join(
        "".join(_part(rng, depth) for _ in range(rng.choice([1, 1, 2, 2, 3])))
        for _ in range(rng.choice([1, 1, 2, 3]))
    )


def pattern(rng, dialects=("oniguruma", "fancy")):
    """A pattern, which its engine may refuse."""
    flags = "(?i)" * (rng.random() < 0.05)
    return s.Pattern(flags + _either(rng, rng.randint(0, 2)), rng.choice(dialects))


def split(rng, dialects=("oniguruma", "fancy")):
    behavior = rng.choice(["isolated", *BEHAVIORS])
    if rng.random() < 0.15:
        literal = s.Split(s.Pattern(rng.choice([" ", "ab", "aa", "\n"]), "literal"), behavior)
        sets = s.Digits(rng.random() < 0.5), s.Punctuation(behavior), s.WhitespaceSplit()
        return rng.choice([literal, s.Whitespace(), *sets])
    return s.Split(pattern(rng, dialects), behavior, rng.random() < 0.3)


def text(rng, length):
    """Runs of a few characters."""
    chosen = rng.sample(CHARS, rng.randint(2, 12))
    return "".join(rng.choice(chosen) * rng.choice([1, 1, 1, 1, 2, 3]) for _ in range(length))
