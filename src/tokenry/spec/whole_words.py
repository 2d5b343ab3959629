r"""How added words are made to match whole, in steps that tokenizer.json can hold.

This module writes those steps and recognises them again, for the editor, the compiler and the
writers. There are three:

- Marking. A normalizer writes MARK after each whole word, and the word's token ends in MARK. So
  "a statin" becomes "a statin<MARK>", and "restating" is left alone.
- Joining. In a marked phrase, each space becomes JOINER, so that nothing splits the phrase.
- Isolating. A split makes each whole word a piece of its own, which the model looks up.

What "whole" means follows the script at each end of the word. No letter, digit or underscore may
touch it, unless one of the two characters is of a script that puts no spaces between words. Korean
particles may follow it. It never parts a letter from its marks.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from tokenry import spec as s
from tokenry.spec import word_lists
from tokenry.spec.patterns import escape
from tokenry.spec.word_lists import any_of

# Noncharacters: Unicode keeps these for a program's own use.
MARK, JOINER = "\ufdd0", "\ufdd1"

# Ranges and not names of scripts, so that every version of every regex engine reads them alike.
_UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF)),  # Thai, Lao, Myanmar, Khmer.
    *((0x1950, 0x19DF), (0x1A20, 0x1AAF), (0x1B00, 0x1B7F)),  # The Tai scripts, Balinese.
    *((0xA000, 0xA4CF), (0xA980, 0xA9FF), (0xAA60, 0xAADF)),  # Yi, Javanese, more of the above.
    *((0x3005, 0x3007), (0x3040, 0x312F), (0x31A0, 0x31FF), (0xFF66, 0xFF9F)),  # Kana, Bopomofo.
    *((0x3400, 0x4DBF), (0x4E00, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFD)),  # Han.
)
_HANGUL = ((0x1100, 0x11FF), (0xAC00, 0xD7A3))
# Thai and Lao write some vowels as letters before or after the consonant that they belong to.
_VOWELS_BEFORE = ((0x0E40, 0x0E44), (0x0EC0, 0x0EC4))
_VOWELS_AFTER = ((0x0E30, 0x0E30), (0x0E32, 0x0E33), (0x0EB0, 0x0EB0), (0x0EB2, 0x0EB3))


def _members(*ranges: tuple[int, int]) -> str:
    return "".join(rf"\x{{{first:X}}}-\x{{{last:X}}}" for first, last in ranges)


_FREE = _members(*_UNSPACED)
_START = rf"(?!(?<=[^\W{_FREE}])[^{_FREE}]|(?<=[{_members(*_VOWELS_BEFORE)}]))"
_END = (
    rf"(?![\p{{M}}{_members(*_VOWELS_AFTER)}]"
    rf"|(?<![{_FREE}])[^\W{_FREE}{_members(*_HANGUL)}])"
)
# A token may be written with its mark, which the normalizer must then leave as it is.
_MARKED_END = f"(?:{MARK}|{_END})"
# The last of each is the plain boundary that files of the first release have.
_STARTS, _ENDS = (_START, r"(?<!\w)"), (_MARKED_END, _END, r"(?!\w)")

# These are compiled on first use, since that takes milliseconds and most loads need neither.
_IS_UNSPACED = f"[{''.join(f'{chr(a)}-{chr(b)}' for a, b in _UNSPACED)}]"
_IS_HANGUL = f"[{''.join(f'{chr(a)}-{chr(b)}' for a, b in _HANGUL)}]"


def has_open_end(word: str) -> bool:
    """Whether the word's script lets other letters touch one of its ends."""
    return bool(re.search(_IS_UNSPACED, word[0] + word[-1]) or re.match(_IS_HANGUL, word[-1]))


def matches_anywhere(word: str) -> bool:
    """Whether both ends are in Chinese or Japanese, where any letter may touch them."""
    return all(re.match(_IS_UNSPACED, end) and end >= "\u3005" for end in (word[0], word[-1]))


def marking(words: Collection[str]) -> s.Replace:
    """The normalizer that writes MARK after each of `words`."""
    known, tails = set(words), dict.fromkeys(words, "")
    # The longest token that ends in the mark wins. With "acid" and "amino acid" listed, a mark in
    # "diamino acid" would cut the first word in two. So a word is not marked after such a start.
    exceptions = defaultdict(list)
    for word in sorted(word for word in known if not (word.isascii() and word.isalnum())):
        for at in range(1, len(word)) if not re.match(_IS_UNSPACED, word) else ():
            if word[at:] in known and _may_start(word, at):
                exceptions[word[at:]].append(f"(?<!{escape(word)})")
    tails.update((word, "".join(own)) for word, own in exceptions.items())
    return s.Replace(s.Pattern(rf"{_START}{any_of(tails)}\K{_MARKED_END}"), MARK)


def _may_start(word: str, at: int) -> bool:
    """Whether a whole word could start at this place inside another."""
    return not word[at - 1].isalnum() or bool(re.search(_IS_UNSPACED, word[at - 1 : at + 1]))


def joining(phrases: Iterable[str], spaces: Collection[str]) -> s.Replace:
    """The normalizer that turns each of `spaces` inside a marked phrase into JOINER.

    It finds a space by the word before it, looks ahead to the mark, and from there looks back at
    the whole phrase.
    """
    endings: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for phrase in sorted(phrases):
        start = 0
        for at in (at for at, char in enumerate(phrase) if char in spaces):
            endings[phrase[start:at]][phrase[at:]].append(f"(?<={escape(phrase)}{MARK})")
            start = at + 1

    def rest(own: dict[str, list[str]]) -> str:
        ahead = any_of({ending: f"{MARK}(?:{'|'.join(own[ending])})" for ending in own})
        return rf"\K(?={ahead}){any_of({ending[0] for ending in own})}"

    return s.Replace(s.Pattern(any_of({word: rest(own) for word, own in endings.items()})), JOINER)


def isolating(words: Iterable[str]) -> s.Split:
    """The split that sets apart each of `words`, with the space before it."""
    return s.Split(s.Pattern(f"(?: |{_START}){any_of(words)}{_END}"))


def texts_of(source: str) -> tuple[str, ...] | None:
    """What a regex of this module, or any other plain list of words, can match; or None."""
    return word_lists.texts_of(source, (*_STARTS, *_ENDS))


def starts_words(source: str) -> bool:
    """Whether no match of a list starts between two letters or digits of ASCII."""
    return source.startswith((*_STARTS, *(f"(?: |{start})" for start in _STARTS)))


def marked(step: object) -> tuple[str, ...]:
    """The words that a step marks, if that is what it does."""
    if not (isinstance(step, s.Replace) and step.content == MARK):
        return ()
    source = step.pattern.source
    fits = source.startswith(_STARTS) and source.endswith(tuple(rf")\K{end}" for end in _ENDS))
    return (texts_of(source) or ()) if fits and step.pattern.dialect == "oniguruma" else ()


def isolated(step: object) -> list[str]:
    """The words that a step isolates, if that is what it does."""
    if not (isinstance(step, s.Split) and step.behavior == "isolated" and not step.invert):
        return []
    source = step.pattern.source
    fits = source.startswith("(?: |") and starts_words(source) and source.endswith(_ENDS)
    return [text for text in (fits and texts_of(source)) or () if text[:1] != " "]


def is_joining(step: object) -> bool:
    return isinstance(step, s.Replace) and step.content == JOINER


def looks_only_at_words(step: s.Replace) -> bool:
    """Whether a step marks or joins, and so sees no more than its words and their neighbours."""
    source = step.pattern.source
    is_ours = marked(step) or (is_joining(step) and source.startswith("(?:") and texts_of(source))
    return bool(is_ours) and not re.search(r"\\[Az]", source)


def in_use(spec: s.Spec) -> bool:
    """Whether the tokenizer has words that match only whole."""
    marks = (isinstance(step, s.Replace) and step.content == MARK for step in spec.normalizers)
    return any(marks) or any(map(isolated, spec.pre_tokenizers))
