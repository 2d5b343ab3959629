"""The Spec: the one description of a tokenizer.

Readers, trainers and editors produce one; writers and the compiler consume one. A format's quirk is
an explicit field here, so that nothing downstream asks which file a tokenizer came from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal

MAX_ID = (1 << 22) - 1
MARKER = "▁"  # SentencePiece writes a space as this.

Behavior = Literal["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PrependScheme = Literal["always", "first", "never"]


@dataclass(frozen=True)
class Pattern:
    """Text to find. "oniguruma" is the regex dialect of tokenizers, "fancy" that of tiktoken."""

    source: str
    dialect: Literal["literal", "oniguruma", "fancy"] = "oniguruma"


# Normalizers. Each acts once on each segment, the text between two added tokens.


@dataclass(frozen=True)
class UnicodeForm:
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    unicode: Literal["9.0", "current"] = "9.0"


@dataclass(frozen=True)
class Lowercase:
    """Lower-cases each character on its own."""


@dataclass(frozen=True)
class Strip:
    left: bool = True
    right: bool = True


@dataclass(frozen=True)
class StripAccents:
    """Deletes combining marks, without decomposing first."""


@dataclass(frozen=True)
class Replace:
    """A normalizer, or a decoder that acts on each token. `content` is literal."""

    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Prepend:
    prefix: str


@dataclass(frozen=True)
class Nmt:
    """Deletes some control characters and turns others into spaces."""


@dataclass(frozen=True)
class ByteMap:
    """Spells each byte in the byte-level alphabet."""


@dataclass(frozen=True)
class BertNormalizer:
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None  # None follows `lowercase`.
    lowercase: bool = True


@dataclass(frozen=True)
class Precompiled:
    """A charsmap applied grapheme by grapheme."""

    charsmap: bytes = field(repr=False)


@dataclass(frozen=True)
class SentencePieceNormalizer:
    """A charsmap applied by longest match, with SentencePiece's rules for spaces."""

    charsmap: bytes = field(default=b"", repr=False)
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    whitespace_as_suffix: bool = False
    verbatim: tuple[str, ...] = field(default=(), repr=False)  # Copied unchanged.


@dataclass(frozen=True)
class CharMap:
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


@dataclass(frozen=True)
class ByteLevel:
    """Splits by GPT-2's pattern if `use_regex`, then spells bytes in the byte-level alphabet."""

    add_prefix_space: bool = False
    use_regex: bool = True


@dataclass(frozen=True)
class Split:
    """A rank file's split, which drops what it does not match, is "removed" with `invert`."""

    pattern: Pattern
    behavior: Behavior = "isolated"
    invert: bool = False


@dataclass(frozen=True)
class Metaspace:
    """A pre-tokenizer, or the decoder that undoes it."""

    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    split: bool = True


@dataclass(frozen=True)
class Whitespace:
    """Keeps runs of word characters, and runs of other characters that are not white space."""


@dataclass(frozen=True)
class WhitespaceSplit:
    """Drops white space."""


@dataclass(frozen=True)
class BertPreTokenizer:
    """Drops white space and isolates punctuation."""


@dataclass(frozen=True)
class Punctuation:
    behavior: Behavior = "isolated"


@dataclass(frozen=True)
class Digits:
    individual: bool = False


@dataclass(frozen=True)
class CharDelimiterSplit:
    delimiter: str


@dataclass(frozen=True)
class UnicodeScripts:
    """Cuts where the script changes."""


@dataclass(frozen=True)
class FixedLength:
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


# Models


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """What every model has.

    `tokens` is indexed by ID, with None where the model has no entry. A byte-level vocabulary is
    spelled in the byte-level alphabet, whatever its file. If a token repeats, the last ID wins.

    Every model also answers `prefix`, `suffix`, `byte_fallback` and `scores`. Where it has no such
    field, the answer is a class constant, which no file or fingerprint holds.
    """

    tokens: tuple[str | None, ...] = field(repr=False)
    unk_id: int | None = None
    hidden: frozenset[int] = field(default=frozenset(), repr=False)  # Never matched against text.
    frozen: frozenset[int] = field(default=frozenset(), repr=False)  # Cut out first, longest first.


@dataclass(frozen=True, kw_only=True)
class BPE(Vocabulary):
    """Byte-pair encoding.

    With `merges`, only the listed pairs merge, the earliest first. Without, any two neighbours
    merge whose concatenation is a token: the highest of `scores` first, or the lowest ID if there
    are no scores. Ties go to the leftmost pair.
    """

    merges: tuple[tuple[str, str], ...] | None = field(default=None, repr=False)
    scores: tuple[float, ...] | None = field(default=None, repr=False)
    ignore_merges: bool = False  # A piece that is a token as a whole is emitted at once.
    fuse_unk: bool = False
    byte_fallback: bool = False  # Uses the tokens `<0x00>` to `<0xFF>`, hidden or not.
    late_unknown: bool = False  # A character with no token still merges, and is unknown if left.
    unused: frozenset[int] = field(default=frozenset(), repr=False)  # Merged, then split if left.
    prefix: str = ""  # On every symbol of a piece but the first.
    suffix: str = ""  # On the last symbol of a piece.
    dropout: float | None = None  # As stored. It applies only when a call asks for dropout.
    # Each (n, token) breaks that token into its bytes right after merge n. Every merge then has one
    # turn, in order; a pair may be listed again; and a token that ends up deleted needs no ID.
    deletions: tuple[tuple[int, str], ...] = field(default=(), repr=False)
    # Merges between neighbouring pieces that are each one token, or an earlier supermerge's result.
    supermerges: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # Never given. One that is left is split into the tokens that formed it; then the neighbours
    # that spell the earliest-formed other token are joined, again and again.
    residues: frozenset[int] = field(default=frozenset(), repr=False)

    @property
    def is_plain(self) -> bool:
        """Whether merges within a piece are all that decides what it gives."""
        return not (self.residues or self.deletions or self.supermerges)


@dataclass(frozen=True, kw_only=True)
class WordPiece(Vocabulary):
    """It takes the longest token that fits, again and again. A piece with a gap is unknown."""

    prefix: str = "##"  # On every token of a piece but the first.
    max_chars: int | None = 100  # A longer piece is unknown.

    suffix: ClassVar[str] = ""
    byte_fallback: ClassVar[bool] = False
    scores: ClassVar[None] = None


@dataclass(frozen=True, kw_only=True)
class WordLevel(Vocabulary):
    """It looks each piece up whole."""

    fuse_unk: bool = False  # Unknown neighbours give one token.
    byte_fallback: bool = False

    prefix: ClassVar[str] = ""
    suffix: ClassVar[str] = ""
    scores: ClassVar[None] = None


@dataclass(frozen=True, kw_only=True)
class Unigram(Vocabulary):
    """The best-scoring segmentation.

    `sums` is the arithmetic that decides near-ties: "f64" within each piece, as in tokenizers;
    "f32" along the whole segment with rebasing, as in sentencepiece.
    """

    scores: tuple[float, ...] = field(repr=False)
    unk_score: float | None = None  # None is the lowest score minus 10.
    byte_fallback: bool = False
    sums: Literal["f64", "f32"] = "f64"

    prefix: ClassVar[str] = ""
    suffix: ClassVar[str] = ""


Model = BPE | WordPiece | WordLevel | Unigram


def byte_token_ids(model: Model) -> set[int]:
    """The IDs of `<0x00>` to `<0xFF>`, if the model falls back to them."""
    names = {f"<0x{byte:02X}>" for byte in range(256)} if model.byte_fallback else ()
    return {id for id, token in enumerate(model.tokens) if token in names} if names else set()


@dataclass(frozen=True)
class AddedToken:
    """A token with a status of its own. Its ID may or may not also be in the model."""

    id: int
    content: str
    special: bool = False
    normalized: bool = False  # Matched after normalization, and normalized itself.
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False


# Post-processing


@dataclass(frozen=True)
class Slot:
    """One place in a template: the first text ("A"), the second ("B"), or IDs to insert."""

    content: Literal["A", "B"] | tuple[int, ...]
    type_id: int = 0


@dataclass(frozen=True)
class Template:
    single: tuple[Slot, ...] = (Slot("A"),)
    pair: tuple[Slot, ...] = (Slot("A"), Slot("B", 1))
    trim_offsets: bool = False  # Spaces at either end of a token leave its span.
    keep_first_space: bool = False  # But not a single space that opens the text.

    @property
    def around_text(self) -> tuple[list[int], list[int]]:
        """The IDs that it inserts before a single text, and those after it."""
        at = [slot.content for slot in self.single].index("A")
        return _ids_in(self.single[:at]), _ids_in(self.single[at + 1 :])

    @cached_property
    def has_type_ids(self) -> bool:
        """Whether a pair is laid out as BERT's is: typed, with one separator between and one after.

        Other templates also number their second text, but for models that take no such input or,
        like GPT-2, would add an embedding that they were not trained with.
        """
        texts = [place for place, slot in enumerate(self.pair) if isinstance(slot.content, str)]
        return (
            len(texts) == 2
            and texts[0] + 2 == texts[1] < len(self.pair) - 1
            and any(slot.type_id for slot in self.pair)
        )

    @property
    def ids(self) -> set[int]:
        """Every ID that it inserts, around one text or two."""
        return set(_ids_in(self.single + self.pair))

    def renumbered(self, new: Sequence[int] | Mapping[int, int]) -> "Template":
        """This template with `new[id]` in place of each ID that it inserts."""

        def moved(slot: Slot) -> Slot:
            if isinstance(slot.content, str):
                return slot
            return replace(slot, content=tuple(new[id] for id in slot.content))

        return replace(
            self, single=tuple(map(moved, self.single)), pair=tuple(map(moved, self.pair))
        )


def _ids_in(slots: Sequence[Slot]) -> list[int]:
    return [id for slot in slots if not isinstance(slot.content, str) for id in slot.content]


# Decoders. Each maps a list of strings to a list of strings. Replace and Metaspace are above.


@dataclass(frozen=True)
class ByteLevelDecoder:
    """Turns the byte-level alphabet back into bytes."""


@dataclass(frozen=True)
class ByteFallback:
    """Turns tokens such as `<0x0A>` into their bytes."""


@dataclass(frozen=True)
class Fuse:
    """Joins all tokens into one."""


@dataclass(frozen=True)
class StripDecoder:
    content: str
    start: int = 0
    stop: int = 0


@dataclass(frozen=True)
class WordPieceDecoder:
    prefix: str = "##"
    cleanup: bool = True


@dataclass(frozen=True)
class SuffixDecoder:
    """Turns the end-of-word suffix into a space, except in the last token."""

    suffix: str = "</w>"


@dataclass(frozen=True)
class CTCDecoder:
    pad_token: str = "<pad>"
    word_delimiter: str = "|"
    cleanup: bool = True


@dataclass(frozen=True)
class SentencePieceDecoder:
    """Space markers to spaces, byte tokens to bytes, and the dummy space removed."""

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


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A whole tokenizer. `roles` maps "bos", "eos", "pad", "unk", "cls", "sep", "mask" to IDs."""

    model: Model
    normalizers: tuple[Normalizer, ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    added_tokens: tuple[AddedToken, ...] = field(default=(), repr=False)
    # "longest_first" cuts out the longest token everywhere, then the next longest. Its tokens
    # strip only ASCII white space.
    added_matching: Literal["leftmost", "longest_first"] = "leftmost"
    # What becomes of a lone surrogate, or of invalid UTF-8 unless the model is byte-level.
    invalid_text: Literal["error", "replace"] = "error"
    template: Template = Template()
    decoders: tuple[Decoder, ...] | None = None  # None joins tokens with spaces.
    roles: Mapping[str, int] = field(default_factory=dict)
    stop_ids: tuple[int, ...] = ()
    max_length: int | None = None
    padding_side: Literal["left", "right"] = "right"
    truncation_side: Literal["left", "right"] = "right"
    chat_templates: Mapping[str, str] = field(default_factory=dict, repr=False)  # By name.
    # Settings of the source that never apply by themselves, such as its truncation and padding.
    stored: Mapping[str, object] = field(default_factory=dict, repr=False, compare=False)
    # The file that each field of this Spec came from.
    origins: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def steps(self) -> tuple[Normalizer | PreTokenizer, ...]:
        """All that text goes through before the model, in order."""
        return (*self.normalizers, *self.pre_tokenizers)

    @property
    def is_byte_level(self) -> bool:
        """Whether the model gets bytes, so that its tokens are in the byte-level alphabet."""
        return any(isinstance(step, ByteLevel | ByteMap) for step in self.steps)

    @property
    def ends_in_bytes(self) -> bool:
        """Whether spelling the bytes is the very last step, so that it can be left for later."""
        return bool(self.steps) and isinstance(self.steps[-1], ByteLevel | ByteMap)

    @property
    def space_marker(self) -> str | None:
        """The character that a step writes in place of a space, if one does."""
        for step in self.steps:
            match step:
                case SentencePieceNormalizer(escape_whitespaces=True):
                    return MARKER
                case Metaspace():
                    return step.replacement
                case Replace() if step.pattern.source == " " and len(step.content) == 1:
                    return step.content
        return None

    @property
    def drops_spaces(self) -> bool:
        """Whether a pre-tokenizer throws white space away."""
        return any(isinstance(step, DropsSpaces) for step in self.pre_tokenizers)

    @property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.added_tokens if token.special)

    def steps_with(self, model: Model) -> "Spec":
        """A Spec with these steps and another model, to see what that model would be given.

        Added tokens that are not special stay, since they cut the text. They get the next IDs.
        """
        ordinary = enumerate((t for t in self.added_tokens if not t.special), len(model.tokens))
        return Spec(
            model=model,
            normalizers=self.normalizers,
            pre_tokenizers=self.pre_tokenizers,
            added_tokens=tuple(replace(token, id=id) for id, token in ordinary),
            added_matching=self.added_matching,
        )
