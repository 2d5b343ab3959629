"""Describes the steps around a model: normalizers, pre-tokenizers and decoders.

    "Hello  World" --normalizers--> "hello world" --pre-tokenizers--> "hello", "world"

Most have the name and the meaning of a component of the tokenizers library. They only describe:
`compile` turns each into the kernel's few primitives. Each stage has a union of its kinds, and code
that dispatches on one ends in `assert_never`, so mypy names every place that a new kind must touch.
"""

from dataclasses import field
from typing import Literal

from tokenry.base.records import Record

Behavior = Literal["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PrependScheme = Literal["always", "first", "never"]


class Pattern(Record):
    """Text to find. "oniguruma" is the regex dialect of tokenizers, "fancy" that of tiktoken."""

    source: str
    dialect: Literal["literal", "oniguruma", "fancy"] = "oniguruma"


# Normalizers. Each acts once on each segment, the text between two added tokens.


class UnicodeForm(Record):
    """Brings text into a normal form. The tokenizers library does so by Unicode 9.0."""

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    unicode: Literal["9.0", "current"] = "9.0"


class Lowercase(Record):
    """Lower-cases each character on its own."""


class Strip(Record):
    """Deletes white space at the ends of a segment."""

    left: bool = True
    right: bool = True


class StripAccents(Record):
    """Deletes combining marks, without decomposing first."""


class Replace(Record):
    """Writes `content`, literally, for each match. As a decoder, it acts on each token."""

    pattern: Pattern
    content: str


class Prepend(Record):
    """Writes `prefix` before a segment that is not empty."""

    prefix: str


class Nmt(Record):
    """Deletes some control characters and turns others into spaces."""


class ByteMap(Record):
    """Spells each byte in the byte-level alphabet."""


class BertNormalizer(Record):
    """Drops control characters, puts spaces around ideographs, strips accents and lower-cases."""

    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None  # None follows `lowercase`.
    lowercase: bool = True


class Precompiled(Record):
    """Rewrites by a charsmap, SentencePiece's table of rules, one grapheme at a time."""

    charsmap: bytes = field(repr=False)


class SentencePieceNormalizer(Record):
    """Rewrites by the longest rule of a charsmap, and treats spaces as SentencePiece does."""

    charsmap: bytes = field(default=b"", repr=False)
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    whitespace_as_suffix: bool = False
    verbatim: tuple[str, ...] = field(default=(), repr=False)  # Copied unchanged.


class CharMap(Record):
    """Replaces single characters by a table of (character, replacement)."""

    table: tuple[tuple[str, str], ...] = field(repr=False)


Normalizer = (
    UnicodeForm
    | Lowercase
    | Strip
    | StripAccents
    | Replace
    | Prepend
    | Nmt
    | ByteMap
    | BertNormalizer
    | Precompiled
    | SentencePieceNormalizer
    | CharMap
)


# Pre-tokenizers. Each refines the pieces that the one before it left.


class ByteLevel(Record):
    """Splits by GPT-2's pattern if `use_regex`, then spells bytes in the byte-level alphabet."""

    add_prefix_space: bool = False
    use_regex: bool = True


class Split(Record):
    """Cuts at the matches of a pattern. `behavior` says what becomes of each match.

    With `invert`, the matches and the text between them change parts. So a rank file's split, which
    drops what it does not match, is "removed" with `invert`.
    """

    pattern: Pattern
    behavior: Behavior = "isolated"
    invert: bool = False


class Metaspace(Record):
    """Writes spaces as a marker and may cut before each. As a decoder, it undoes that."""

    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Whitespace(Record):
    """Keeps runs of word characters, and runs of other characters that are not white space."""


class WhitespaceSplit(Record):
    """Drops white space."""


class BertPreTokenizer(Record):
    """Drops white space and isolates punctuation."""


class Punctuation(Record):
    """Cuts at each punctuation mark."""

    behavior: Behavior = "isolated"


class Digits(Record):
    """Sets apart each run of digits, or with `individual` each digit."""

    individual: bool = False


class CharDelimiterSplit(Record):
    """Cuts at one character, and drops it."""

    delimiter: str


class UnicodeScripts(Record):
    """Cuts where the script changes."""


class FixedLength(Record):
    """Cuts after every `length` characters."""

    length: int = 5


PreTokenizer = (
    ByteLevel
    | Split
    | Metaspace
    | Whitespace
    | WhitespaceSplit
    | BertPreTokenizer
    | Punctuation
    | Digits
    | CharDelimiterSplit
    | UnicodeScripts
    | FixedLength
)
DropsSpaces = WhitespaceSplit | Whitespace | BertPreTokenizer


# Decoders. Each maps a list of strings to a list of strings. Replace and Metaspace are above.


class ByteLevelDecoder(Record):
    """Turns the byte-level alphabet back into bytes."""


class ByteFallback(Record):
    """Turns tokens such as `<0x0A>` into their bytes."""


class Fuse(Record):
    """Joins all tokens into one."""


class StripDecoder(Record):
    """Deletes up to `start` copies of `content` that open a token, and `stop` that end it."""

    content: str
    start: int = 0
    stop: int = 0


class WordPieceDecoder(Record):
    """Puts a space before each token that lacks `prefix`. `cleanup` spares punctuation."""

    prefix: str = "##"
    cleanup: bool = True


class SuffixDecoder(Record):
    """Turns the end-of-word suffix into a space, except in the last token."""

    suffix: str = "</w>"


class CTCDecoder(Record):
    """Drops the repeats and the padding in a speech model's output."""

    pad_token: str = "<pad>"
    word_delimiter: str = "|"
    cleanup: bool = True


class SentencePieceDecoder(Record):
    """Turns markers into spaces and byte tokens into bytes, and removes the dummy space."""

    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    unk_surface: str = " ⁇ "
    denormalizer: SentencePieceNormalizer | None = None


Decoder = (
    ByteLevelDecoder
    | ByteFallback
    | Fuse
    | StripDecoder
    | WordPieceDecoder
    | SuffixDecoder
    | CTCDecoder
    | SentencePieceDecoder
    | Replace
    | Metaspace
)
