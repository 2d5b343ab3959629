"""Texts that are likely to tell two tokenizers apart, made from their own descriptions.

Ordinary text seldom reaches the places where a conversion goes wrong. So each source of probes aims
at one stage:

    _common                  normalizers and splits in general; the same for every tokenizer
    _from_patterns           this tokenizer's own splits and replacements
    _around_marked_tokens    how added tokens are cut out
    _token_to_text, _joined  each entry of the vocabulary, alone and among others
    _contested_merges        the order of merges
    _unmerged                tokens that only one of the two can form

"q" stands for any letter, where a token needs one beside it.
"""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice, product

from tokenry import spec as s
from tokenry.base.alphabet import MARKER, unspell
from tokenry.spec.whole_words import JOINER, MARK

# One of each kind of character that split patterns and normalizers tell apart.
_KINDS = [*"aZ7 \n\r\t'.-/$_é中ǅʰ٣½ßſ▁😀\u0301\u00a0\u0085\u200d\x00", "'s", "'LL", "  "]
# Every short length, and some just past the lengths at which patterns and models have limits.
_RUN_LENGTHS = [*range(2, 35), 48, 64, 65, 100, 101, 129, 257]
_CONTEXTS = ["{}", "a{}b", "a {} b", "a\n{}\n b", "{0}{0}", "{0} {0}"]
_NEIGHBOURS = ["a", "A", "é", "É", "7", "77", " ", "\n", "."]
# These bound the work on a large tokenizer.
_LONGEST_PATTERN = 4000
_LONGEST_WORD = 4000
_MAX_OVERLAPS = 50_000
_MAX_COMPARISONS = 2_000_000


def probes(a: s.Spec, b: s.Spec) -> list[str]:
    """Distinct texts, shortest first. The same Specs always give the same texts."""
    text_in_a, text_in_b, known = _token_to_text(a), _token_to_text(b), set(a.model.tokens)
    words = dict.fromkeys(map(text_in_a, filter(None, a.model.tokens)))
    words |= dict.fromkeys(text_in_b(t) for t in b.model.tokens if t and t not in known)
    words |= dict.fromkeys(text_in_a(piece) for piece, _ in a.model.unlisted)
    texts = chain(
        _common(),
        words,
        _joined(list(words)),
        map(text_in_a, islice(_contested_merges(a.model, b.model), _MAX_OVERLAPS)),
        (
            f.format(text)
            for text in map(text_in_a, _unmerged(a.model))
            for f in ("{}q", "{}s", "q{}")
        ),
        *map(_around_marked_tokens, (a, b)),
        *map(_from_patterns, (a, b)),
        *map(_past_the_limit, (a, b)),
    )
    return sorted((text for text in dict.fromkeys(texts) if _is_valid(text)), key=len)


def among_neighbours(spec: s.Spec) -> list[str]:
    """Each token after and before each kind of character, for a copy that cuts text elsewhere.

    Another cut changes IDs only where a token lies across it, and neighbours decide where it falls.
    """
    words = dict.fromkeys(map(_token_to_text(spec), filter(None, spec.model.tokens)))
    return [
        text
        for word in filter(_is_valid, words)
        for other in _NEIGHBOURS
        for text in (other + word, word + other)
    ]


@cache
def mixtures() -> tuple[str, ...]:
    """A few short texts, which are enough to tell the usual split patterns apart."""
    parts = [*_KINDS, *_NEIGHBOURS, " the", "Word", "12345", "\r\n", " " * 9, "я", "한", "あ", "。"]
    rng = random.Random(0)
    return tuple("".join(rng.choices(parts, k=5)) for _ in range(1000))


def for_cuts(a: s.Spec, b: s.Spec) -> Iterator[str]:
    """The probes that can tell the splits of two tokenizers apart, whatever their vocabularies."""
    return filter(_is_valid, chain(mixtures(), _from_patterns(a), _from_patterns(b), _common()))


def _past_the_limit(spec: s.Spec) -> list[str]:
    """A word just too long for a WordPiece that limits their length."""
    limit = spec.model.max_chars if isinstance(spec.model, s.WordPiece) else None
    return ["a" * (limit + 1)] if limit and limit <= _LONGEST_WORD else []


def _as_typed(token: str) -> str:
    """A whole word's token, without what the normalizers write into the word."""
    return token[:-1].replace(JOINER, " ") if token[1:].endswith(MARK) else token


def _is_valid(text: str) -> bool:
    """Whether `text` has no lone surrogate. The first test is the quick one."""
    return text.isprintable() or not re.search("[\ud800-\udfff]", text)


def _token_to_text(spec: s.Spec) -> Callable[[str], str]:
    """A function from a token to a text that is likely to yield it."""
    metaspaces = (step for step in spec.steps if isinstance(step, s.Metaspace))
    marker = next((step.replacement for step in metaspaces), MARKER)
    byte_level, prefix, suffix = spec.is_byte_level, spec.model.prefix, spec.model.suffix

    def text_of(token: str) -> str:
        token = _as_typed(token)
        if prefix and token.startswith(prefix):
            token = "q" + token.removeprefix(prefix)
        token = token.removesuffix(suffix)
        if byte_level and (data := unspell(token)) is not None:
            return _whole_characters(data)
        return token.replace(marker, " ")

    return text_of


def _whole_characters(data: bytes) -> str:
    """A text that contains `data`, which may begin or end within a character."""
    leads = (b"", b"\xc3", b"\xe4", b"\xf1")  # These open characters of two, three and four bytes.
    tails = (b"", b"\x80", b"\xa0\x80", b"\x80\x80", b"\x9f\x98\x80")
    for lead in leads:
        for tail in tails:
            try:
                return (lead + data + tail).decode()
            except UnicodeDecodeError:
                continue
    return data.decode(errors="ignore")


def _joined(words: list[str]) -> Iterator[str]:
    """Each word among others, and one long text, along which rounding errors build up."""
    random.Random(0).shuffle(words)
    for start in range(0, len(words), 4):
        yield "".join(words[start : start + 4])
    yield "".join(words[:5000])


def _unmerged(model: s.Model) -> list[str]:
    """The tokens that no listed merge makes. A model without a list may form them inside words."""
    if not isinstance(model, s.BPE) or model.merges is None:
        return []
    made = set(map("".join, model.merges))
    return [token for token in model.tokens if token and len(token) > 1 and token not in made]


def _preferences(model: s.BPE) -> list[str]:
    """The tokens that merging makes, in the order in which it prefers them."""
    if model.merges is not None:
        return list(dict.fromkeys(left + right for left, right in model.merges))
    ids = list(range(len(model.tokens)))
    if (scores := model.scores) is not None:
        ids.sort(key=lambda id: -scores[id])
    return [token for id in ids if (token := model.tokens[id])]


def _contested_merges(a: s.Model, b: s.Model) -> Iterator[str]:
    """`xyz` wherever one model prefers to merge `xy` and the other `yz`."""
    if not isinstance(a, s.BPE) or not isinstance(b, s.BPE) or a.merges == b.merges:
        return
    orders = _preferences(a), _preferences(b)
    shared = set(orders[0]) & set(orders[1])
    # Each token's rank in either model, counting only the tokens that both can make.
    in_a, in_b = (
        {token: rank for rank, token in enumerate(filter(shared.__contains__, order))}
        for order in orders
    )
    if in_a == in_b:
        return
    # The merges by their left and by their right part, and those whose rank has changed.
    starting, ending = defaultdict(list), defaultdict(list)
    moved = []
    for left, right in a.merges or b.merges or ():
        if (token := left + right) in shared:
            starting[left].append((token, right))
            ending[right].append((token, left))
            if in_a[token] != in_b[token]:
                moved.append((token, left, right))
    # The search is bounded, so the merges that moved furthest go first.
    moved.sort(key=lambda merge: -abs(in_a[merge[0]] - in_b[merge[0]]))
    # Two merges are rivals if they want the same token, one as its left part and one as its right.
    rivals = (
        (token, rival, text)
        for token, left, right in moved
        for rival, text in chain(
            ((rival, token + after) for rival, after in starting[right]),
            ((rival, before + token) for rival, before in ending[left]),
        )
    )
    for token, rival, text in islice(rivals, _MAX_COMPARISONS):
        if (in_a[token] < in_a[rival]) != (in_b[token] < in_b[rival]):
            yield text


def _around_marked_tokens(spec: s.Spec) -> Iterator[str]:
    """Added, frozen and hidden tokens beside spaces, letters and each other, and overlapping."""
    model = spec.model
    cut = [token.content for token in spec.added_tokens]
    cut += filter(None, (model.tokens[id] for id in sorted(model.frozen)))
    hidden = [token for id in sorted(model.hidden) if (token := model.tokens[id])]
    marked = list(dict.fromkeys(cut + hidden))
    for token, previous in zip(marked, marked[-1:] + marked, strict=False):
        yield from (context.format(token) for context in _CONTEXTS)
        yield from (token.swapcase(), previous + token, *(other + token for other in cut[-1:]))
    # Libraries disagree on whether a token strips white space outside ASCII.
    yield from (f"a\xa0{t.content}\xa0b" for t in spec.added_tokens if t.lstrip or t.rstrip)
    # Two tokens that overlap tell leftmost matching from longest-first matching.
    longest_with = {t[:n]: t for t in sorted(cut, key=len) for n in range(1, min(len(t), 16))}
    for token in cut:
        for n in range(1, min(len(token), 16)):
            if other := longest_with.get(token[-n:]):
                yield token + other[n:]


def _from_patterns(spec: s.Spec) -> Iterator[str]:
    """The words and characters that a tokenizer's own patterns mention."""
    for step in spec.steps:
        if isinstance(step, s.Split | s.Replace):
            # The words of a long list are all tokens, and so have probes of their own.
            source = step.pattern.source[:_LONGEST_PATTERN]
            parts = [source, *re.findall(r"[\w'<>]{2,}", source), *source]
            for part in islice(dict.fromkeys(parts), 500):
                yield from (context.format(part) for context in _CONTEXTS)
                yield from (f"{kind}{part}{kind}" for kind in _KINDS)
                yield part.swapcase()


@cache
def _common() -> tuple[str, ...]:
    """Short mixtures, numbers, runs, and every character of Unicode's first two planes."""
    texts = ["".join(kinds) for n in range(4) for kinds in product(_KINDS, repeat=n)]
    texts += map(str, range(10_000))
    texts += (("1234567890" * 4)[:n] for n in range(5, 41))
    for unit in [*" \n\t0a-=.*#_/!中", "\r\n", "ha"]:
        texts += (form.format(unit * n) for n in _RUN_LENGTHS for form in ("{}", "a{}b", "a {} b"))
    texts += (f"it'{end}x" for end in ("s", "t", "re", "ve", "m", "ll", "d", "S", "Re", "VE"))
    # The higher planes are sampled, but for the CJK compatibility block, which normalizers change.
    points = chain(range(0xD800), range(0xE000, 0x20000), range(0x20000, 0x110000, 509))
    characters = [chr(point) for point in chain(points, range(0x2F800, 0x2FA1E))]
    texts += (" ".join(characters[n : n + 32]) for n in range(0, len(characters), 32))
    for character in characters:
        if unicodedata.combining(character):
            # Beside marks of the lowest and the highest combining class, it shows how marks are
            # sorted.
            texts.append(f"a{character}\u0334 a\u0345{character}")
        elif unicodedata.decomposition(character):
            texts.append(f"{unicodedata.normalize('NFD', character)} {character}\u0301")
    texts.append(unicodedata.normalize("NFD", "한국어 가"))
    return tuple(texts)
