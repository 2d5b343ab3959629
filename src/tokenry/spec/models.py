"""Describes the four kinds of model. A model turns one piece of text into IDs.

A file format's quirk is a field here, such as `late_unknown` or `sums`. So two files that behave
alike give equal models, and nothing later asks which format a model came from.
"""

from dataclasses import field
from typing import ClassVar, Literal

from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.base.records import Record

MAX_ID = (1 << 22) - 1  # Tables have a row for each ID, so a file may not name a larger one.


class Vocabulary(Record, kw_only=True):
    """What every model has.

    `tokens` is indexed by ID, with None where the model has no entry. A byte-level vocabulary is
    spelled in the byte-level alphabet, whatever its file. If a token repeats, the last ID wins.

    Every model also answers `prefix`, `suffix`, `byte_fallback`, `scores` and `unlisted`. Where it
    has no such field, the answer is a class constant, which no file or fingerprint holds.
    """

    tokens: tuple[str | None, ...] = field(repr=False)
    unk_id: int | None = None
    hidden: frozenset[int] = field(default=frozenset(), repr=False)  # Never matched against text.
    frozen: frozenset[int] = field(default=frozenset(), repr=False)  # Cut out first, longest first.


class BPE(Vocabulary, kw_only=True):
    """Byte-pair encoding starts from characters, and joins neighbours one pair at a time.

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
    # Pieces with a score and no ID. With `late_unknown` they merge, and are unknown if left.
    unlisted: tuple[tuple[str, float], ...] = field(default=(), repr=False)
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


class WordPiece(Vocabulary, kw_only=True):
    """It takes the longest token that fits, again and again. A piece with a gap is unknown."""

    prefix: str = "##"  # On every token of a piece but the first.
    max_chars: int | None = 100  # A longer piece is unknown.

    suffix: ClassVar[str] = ""
    byte_fallback: ClassVar[bool] = False
    scores: ClassVar[None] = None
    unlisted: ClassVar[tuple[tuple[str, float], ...]] = ()


class WordLevel(Vocabulary, kw_only=True):
    """It looks each piece up whole."""

    fuse_unk: bool = False  # Unknown neighbours give one token.
    byte_fallback: bool = False

    prefix: ClassVar[str] = ""
    suffix: ClassVar[str] = ""
    scores: ClassVar[None] = None
    unlisted: ClassVar[tuple[tuple[str, float], ...]] = ()


class Unigram(Vocabulary, kw_only=True):
    """It takes the segmentation whose tokens' scores have the highest sum.

    `sums` is the arithmetic that decides near-ties: "f64" within each piece, as in tokenizers;
    "f32" along the whole segment with rebasing, as in sentencepiece.
    """

    scores: tuple[float, ...] = field(repr=False)
    unk_score: float | None = None  # None is the lowest score minus 10.
    # Pieces with a score and no ID. They take part in the choice, and each that wins is unknown.
    unlisted: tuple[tuple[str, float], ...] = field(default=(), repr=False)
    byte_fallback: bool = False
    sums: Literal["f64", "f32"] = "f64"

    prefix: ClassVar[str] = ""
    suffix: ClassVar[str] = ""


Model = BPE | WordPiece | WordLevel | Unigram


def byte_token_ids(model: Model) -> set[int]:
    """The IDs of `<0x00>` to `<0xFF>`, if the model falls back to them."""
    names = set(BYTE_TOKENS) if model.byte_fallback else ()
    return {id for id, token in enumerate(model.tokens) if token in names} if names else set()
