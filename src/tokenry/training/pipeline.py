"""Turns the options into the steps around the model: normalizers, splits and decoders.

There are four kinds of pipeline, which differ in what becomes of a space. For "a hug":

    on bytes          a, Ġhug      a pattern splits, and then bytes are spelled
    on characters     a, " hug"    a pattern splits
    marked            ▁a, ▁hug     the pattern "spaces" on characters, as in SentencePiece
    spaces dropped    a, hug       WordPiece, or the pattern "bert"; the decoder puts them back

Where several steps would do the same, the choice is the one that other libraries' files can hold.
"""

import re
from collections.abc import Sequence

from tokenry import spec as s
from tokenry.base.alphabet import MARKER
from tokenry.base.errors import InputError, InputTypeError
from tokenry.formats.sentencepiece import charsmap, rules
from tokenry.spec import patterns
from tokenry.training.options import TrainingOptions, choice

NO_MODEL = s.BPE(tokens=(), merges=())
"""Stands in a Spec until its model is trained."""

_TIDY_SPACES = (s.Replace(s.Pattern(" {2,}"), " "), s.Strip())
_SENTENCEPIECE = (s.Nmt(), s.UnicodeForm("NFKC"), *_TIDY_SPACES)
# SentencePiece's files hold a table of rewrites, which only approximates NFKC, and tokenizers reads
# such a table in a way of its own. So one form of these rules is exact in each of the two formats.
_AS_TABLE = "sentencepiece_table"
# SentencePiece writes a space as the marker, and so cannot tell the two apart. These rules spell a
# marker in the text with noncharacters, which a denormalizer turns back, and change nothing else.
_EXACT = "sentencepiece_exact"
_ESCAPES = {MARKER: "\ufdef\ufdee", "\ufdef": "\ufdef\ufdef"}
_NORMALIZATIONS: dict[str, tuple[s.Normalizer, ...]] = {
    "none": (),
    "nfc": (s.UnicodeForm("NFC"),),
    "nfd": (s.UnicodeForm("NFD"),),
    "nfkc": (s.UnicodeForm("NFKC"),),
    "nfkd": (s.UnicodeForm("NFKD"),),
    "lowercase": (s.Lowercase(),),
    "strip_accents": (s.UnicodeForm("NFD"), s.StripAccents()),
    "bert": (s.BertNormalizer(),),
    "bert_cased": (s.BertNormalizer(lowercase=False),),
    # WordPiece has no token for a word with one unknown character, so a sentence must not be one.
    "ideographs": (s.BertNormalizer(clean_text=False, lowercase=False),),
    "sentencepiece": _SENTENCEPIECE,
    _AS_TABLE: _SENTENCEPIECE,
    _EXACT: (),
}
_SENTENCEPIECE_NAMES = {"sentencepiece", _AS_TABLE, _EXACT}
_THREES = r"\p{N}{1,3}"
_PUBLISHED = "superbpe"  # Both patterns of SuperBPE's paper.
_NAMED = {
    **patterns.PATTERNS,
    "cl100k": patterns.CL100K_PORTABLE,
    _PUBLISHED: patterns.cased(_THREES, contractions=False),
}
# How a number is split: 12345 is 1 2 3 4 5, or 123 45 from the left, or 12 345 from the right.
_DIGITS = {
    "single": r"\p{N}",
    "left": _THREES,
    # Only the first group of a number looks ahead, which keeps a long one linear.
    "right": r"(?<!\p{N})\p{N}{1,2}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{3}",
}
# Finds, in the text of a pattern, its own branch for digits.
_DIGIT_BRANCH = re.compile(r"(?<=\|)\\p\{N\}(\{1,3\})?(?=\|)")
_SPELL = s.ByteLevel(use_regex=False)


def _spec(
    normalizers: tuple[s.Normalizer, ...],
    splits: tuple[s.PreTokenizer, ...],
    decoders: tuple[s.Decoder, ...],
) -> s.Spec:
    return s.Spec(model=NO_MODEL, normalizers=normalizers, pre_tokenizers=splits, decoders=decoders)


def build(options: TrainingOptions, *, is_byte_level: bool) -> s.Spec:
    """A Spec with the steps and decoders that the options ask for, and no model yet."""
    algorithm, digits = options.algorithm, options.digits
    names, pattern = _choices(options)
    normalizers = tuple(step for name in names for step in _NORMALIZATIONS[name])
    numbers = (_split(_DIGITS[digits]),) if digits else ()
    splits: tuple[s.PreTokenizer, ...]
    if pattern == "bert" and (is_byte_level or algorithm not in ("wordpiece", "word")):
        raise InputError(
            'The pattern "bert" drops spaces, which only wordpiece and word can put back, on '
            'characters. Use "spaces" or "o200k".'
        )
    is_marked = pattern == "spaces" and not is_byte_level and algorithm != "wordpiece"
    if not is_marked and (tables := [name for name in names if name in (_AS_TABLE, _EXACT)]):
        raise InputError(f'{tables[0]} needs the pattern "spaces" on characters, as in unigram.')
    if _EXACT in names:
        if len(names) > 1:
            raise InputError(f"{_EXACT} changes no text, so it goes with no other normalization.")
        return _exact(numbers, whole_words=algorithm == "word")
    if is_marked:
        return _marked(normalizers, numbers, as_table=_AS_TABLE in names)
    if algorithm == "wordpiece" or pattern == "bert":
        splits = (s.BertPreTokenizer() if pattern == "bert" else s.WhitespaceSplit(),)
        splits += numbers if pattern in ("bert", "spaces") else _regex_splits(pattern, digits)
        return _spec(normalizers, splits, (s.WordPieceDecoder(),))
    if pattern == "spaces":
        splits = (s.Split(s.Pattern(" ", "literal"), "merged_with_next"), *numbers)
    else:
        splits = _regex_splits(pattern, digits)
    if not is_byte_level:
        return _spec(normalizers, splits, (s.ByteFallback(), s.Fuse()))
    # GPT-2's pattern is written as its own files have it, which every reader knows.
    splits = (s.ByteLevel(),) if splits == (_split(_NAMED["gpt2"]),) else (*splits, _SPELL)
    return _spec(normalizers, splits, (s.ByteLevelDecoder(),))


def _marked(
    normalizers: tuple[s.Normalizer, ...], numbers: tuple[s.Split, ...], *, as_table: bool
) -> s.Spec:
    """The pipeline in which each word opens with the space marker.

    It takes one of three forms, which SentencePiece's files can all hold: spaces are kept as they
    are, or tidied by a split, or tidied by a table of rewrites.
    """
    unmark = s.Replace(s.Pattern(MARKER, "literal"), " ")
    decoders = (unmark, s.ByteFallback(), s.Fuse(), s.StripDecoder(" ", start=1))
    others = tuple(step for step in normalizers if step not in _TIDY_SPACES)
    splits: tuple[s.PreTokenizer, ...] = (s.Metaspace(prepend_scheme="never"), *numbers)
    if others == normalizers:
        return _spec((*normalizers, s.Prepend(MARKER)), splits, decoders)
    tidy = _spec(others, (s.WhitespaceSplit(), s.Metaspace(), *numbers), decoders)
    if not as_table:
        return tidy
    table = rules.normalizer(tidy)
    return _spec((table,), splits, decoders)


def _exact(numbers: tuple[s.Split, ...], *, whole_words: bool) -> s.Spec:
    """The SentencePiece pipeline that keeps all text. A run of spaces may be one token."""
    undone = {escaped: char for char, escaped in _ESCAPES.items()}
    escape, unescape = map(charsmap.build, (_ESCAPES, undone))
    normalizer = s.SentencePieceNormalizer(escape, remove_extra_whitespaces=False)
    denormalizer = s.SentencePieceNormalizer(unescape, False, False, escape_whitespaces=False)
    decoder = s.SentencePieceDecoder(remove_extra_whitespaces=False, denormalizer=denormalizer)
    words = (s.Split(s.Pattern(MARKER, "literal"), "merged_with_next"),)
    return _spec((normalizer,), (*words, *numbers) if whole_words or numbers else (), (decoder,))


def superword_splits(options: TrainingOptions) -> tuple[s.PreTokenizer, ...]:
    """The splits of SuperBPE's second stage: only at numbers, runs of symbols and spare spaces."""
    is_published = options.pattern is not None and _pattern(options.pattern) == _PUBLISHED
    regex = patterns.sparse(_DIGITS[options.digits or "left"], marks=not is_published)
    return _split(regex), _SPELL


def _choices(options: TrainingOptions) -> tuple[list[str], str]:
    """The names of the normalizations, and the pattern. By default no text is changed."""
    algorithm = options.algorithm
    default = "ideographs" if algorithm == "wordpiece" else "none"
    names = _normalization_names(
        default if options.normalization is None else options.normalization
    )
    if options.pattern is not None:
        return names, _pattern(options.pattern)
    if algorithm in ("unigram", "word", "char") and _SENTENCEPIECE_NAMES.intersection(names):
        return names, "spaces"  # SentencePiece's rules come with its idea of a word.
    return names, {"wordpiece": "bert", "superbpe": _PUBLISHED}.get(algorithm, "o200k")


def _pattern(given: object) -> str:
    """A name in its usual spelling, or a regex as it is."""
    if not isinstance(given, str):
        raise InputTypeError(f"pattern must be a name or a regex in a str, not {given!r}.")
    # What looks like a name must be one. A misspelt name would otherwise pass for a regex.
    if not re.fullmatch(r"[\w.-]*", given.strip()) or given == ".":
        return given
    name = given.lower().strip().removesuffix("_base").replace("-", "")
    names = [*_NAMED, "bert", "spaces"]
    if name not in names:
        raise InputError(f"There is no pattern {given!r}. Give a regex, or {', '.join(names)}.")
    return name


def _normalization_names(given: object) -> list[str]:
    """The names in a list, or in a string with commas between them."""
    names = given.split(",") if isinstance(given, str) else given
    if not isinstance(names, Sequence):
        raise InputTypeError(f"normalization must be a name or a list of names, not {given!r}.")
    return [choice("normalization", name, _NORMALIZATIONS) for name in names]


def _split(regex: str) -> s.Split:
    return s.Split(s.Pattern(regex))


def _regex_splits(pattern: str, digits: str | None) -> tuple[s.Split, ...]:
    """The splits for a pattern, with numbers cut as `digits` says."""
    regex = _NAMED.get(pattern, pattern)
    if digits is None:
        return (_split(regex),)
    branch = _DIGITS[digits]
    # A known pattern stays known, and so fast, with these branches in place of its own.
    regex, replaced = _DIGIT_BRANCH.subn(lambda _: _THREES if digits == "right" else branch, regex)
    # Otherwise a split of its own cuts the numbers first.
    return (_split(regex),) if replaced and digits != "right" else (_split(branch), _split(regex))
