"""SentencePiece's `.model` files. The reference is sentencepiece 0.2.3.

Control pieces become special added tokens and nothing is inserted around a text, so the library's
own `encode` is ours by default, and its `decode` is ours with `skip_special_tokens=True`.

The type of each piece becomes a set in the model. Unknown, control and byte pieces are `hidden`, so
no text matches them. In a BPE, user-defined pieces are `frozen`, so they are cut out before
merging.
"""

import math
import re
from collections import Counter, defaultdict
from typing import Any, assert_never

import numpy as np

from tokenry.base.alphabet import BYTE_TOKENS, MARKER
from tokenry.base.charsmap import find_damage
from tokenry.base.errors import FormatError
from tokenry.formats.sentencepiece.mistral import with_mistral_chat
from tokenry.formats.sentencepiece.proto import ROLE_PIECES, Algorithm, Kind, model_class
from tokenry.spec import (
    BPE,
    MAX_ID,
    AddedToken,
    Model,
    Pattern,
    SentencePieceDecoder,
    SentencePieceNormalizer,
    Spec,
    Split,
    Unigram,
    WordLevel,
)

_BELOW_ZERO = -1e-60  # BPE ranks -0.0 below 0.0. In 32 bits this is -0.0 again.


class _Damage(Exception):
    """What is wrong with a file, without the file's name."""


def looks_like(data: bytes) -> bool:
    """Whether `data` opens as a model does: with a piece, its text, and then its score or type."""
    # In protobuf, "\n" and a length open field 1: of the model a piece, and of the piece its text.
    # 0x15 opens a score and 0x18 a type. A piece with neither is followed by the next piece, or by
    # the trainer's settings (0x12).
    if not (opening := re.match(rb"\n([\x03-\x7f])\n([\x01-\x7f])", data)):
        return False
    piece, text = opening[1][0], opening[2][0]
    follows = data[4 + text : 5 + text]
    return follows in (b"\x15", b"\x18") or (piece == text + 2 and follows in (b"\n", b"\x12"))


def read(data: bytes, name: str) -> Spec:
    """The Spec in `data`. `name` is the file's, for messages."""
    try:
        return with_mistral_chat(_spec(_parse(data)), name)
    except _Damage as error:
        raise FormatError(
            f"{name} is not a usable SentencePiece model: {error}. Copy or download it again."
        ) from None


def _parse(data: bytes) -> Any:
    """The protobuf message of a file that is whole."""
    from google.protobuf.message import DecodeError

    try:
        proto = model_class().FromString(data)
    except DecodeError:
        raise _Damage("it is cut short or damaged, and does not parse as protobuf") from None
    if not proto.pieces:
        raise _Damage("it has no pieces")
    if len(proto.pieces) > MAX_ID + 1:
        raise _Damage(f"it has {len(proto.pieces):,} pieces, and the limit is {MAX_ID + 1:,}")
    # The settings follow the pieces, and a file cut between two fields still parses.
    trained = proto.trainer_spec.HasField("vocab_size")
    if not proto.HasField("normalizer_spec") and (trained or not proto.HasField("trainer_spec")):
        raise _Damage(f"it is cut short, with {len(proto.pieces):,} pieces but no normalizer_spec")
    return proto


def _text(value: bytes, field: str) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise _Damage(f"{field} is not UTF-8 ({value[:40]!r})") from None


def _spec(proto: Any) -> Spec:
    """The Spec of a parsed file."""
    trainer = proto.trainer_spec
    if trainer.model_type not in list(Algorithm):
        raise _Damage(f"its model_type is {trainer.model_type}, which is unknown")
    pieces = _Pieces(proto)
    normalizer = _normalizer(
        proto,
        "normalizer_spec",
        suffix=trainer.treat_whitespace_as_suffix,
        verbatim=tuple(pieces.texts[id] for id in pieces.of[Kind.USER_DEFINED]),
    )
    denormalizer = _normalizer(proto, "denormalizer_spec")
    words = Split(Pattern(MARKER, "literal"), "merged_with_next")
    roles = _roles(trainer, pieces)
    return Spec(
        model=_model(trainer, pieces),
        normalizers=(normalizer,),
        pre_tokenizers=(words,) if trainer.model_type == Algorithm.WORD else (),
        added_tokens=tuple(
            AddedToken(id, pieces.texts[id], special=True) for id in pieces.of[Kind.CONTROL]
        ),
        invalid_text="replace",
        decoders=(
            SentencePieceDecoder(
                normalizer.add_dummy_prefix,
                normalizer.remove_extra_whitespaces,
                _text(trainer.unk_surface, "unk_surface"),
                denormalizer if denormalizer.charsmap else None,
            ),
        ),
        roles=roles,
        stop_ids=(roles["eos"],) if "eos" in roles else (),
    )


class _Pieces:
    """The pieces of a file, checked.

    `texts` has every piece. `tokens` is the same with None for those that the model leaves out.
    """

    def __init__(self, proto: Any) -> None:
        self.texts: list[str] = []
        self.scores: list[float] = []
        self.of: dict[int, list[int]] = defaultdict(list)  # The IDs of each Kind.
        fallback = proto.trainer_spec.byte_fallback
        for id, piece in enumerate(proto.pieces):
            text, kind = _text(piece.piece, f"piece {id}"), piece.type
            if text == "\0" and (fallback or kind == Kind.UNUSED):
                kind = Kind.UNUSED  # Some converters add this piece beside <0x00>.
            elif not text or "\0" in text:
                raise _Damage(f"piece {id} is empty or holds NUL")
            self.texts.append(text)
            self.scores.append(piece.score)
            self.of[kind].append(id)
        self._check(fallback)
        self.unk_id = next(iter(self.of[Kind.UNKNOWN]), None)
        self.tokens = self._without_repeats()

    def _check(self, fallback: bool) -> None:
        """Refuses pieces that are damaged, or that disagree with `byte_fallback`."""
        for kind in self.of.keys() - set(Kind):  # These two loops raise on their first turn.
            raise _Damage(f"piece {self.of[kind][0]} has the unknown type {kind}")
        for id in np.flatnonzero(np.isnan(self.scores)):
            raise _Damage(f"the score of piece {id} is not a number")
        unknown = self.of[Kind.UNKNOWN]
        if len(unknown) > 1:
            raise _Damage(f"pieces {unknown[0]} and {unknown[1]} are both the unknown piece")
        if not unknown and not fallback:
            raise _Damage("it has neither an unknown piece nor byte_fallback")
        found = sorted(self.texts[id] for id in self.of[Kind.BYTE])
        if found and not fallback:
            raise _Damage("it has byte pieces, but byte_fallback is off")
        if fallback and tuple(found) != BYTE_TOKENS:
            raise _Damage("byte_fallback is on, but its byte pieces are not <0x00> to <0xFF>")

    def _without_repeats(self) -> tuple[str | None, ...]:
        """The model's entries. A control piece may share its text with a piece of another kind."""
        tokens: list[str | None] = list(self.texts)
        if len(set(tokens)) < len(tokens):
            controls = set(self.of[Kind.CONTROL])
            counts = Counter((text, id in controls) for id, text in enumerate(self.texts))
            [((repeated, _), count)] = counts.most_common(1)
            if count > 1:
                raise _Damage(f"the piece {repeated!r} is defined {count} times")
            for id in controls:
                if (self.texts[id], False) in counts:
                    tokens[id] = None
        return tuple(tokens)


def _model(trainer: Any, pieces: _Pieces) -> Model:
    """The model, with the options that make it encode as SentencePiece's of that type does."""
    of = pieces.of
    reserved = frozenset(of[Kind.UNKNOWN] + of[Kind.CONTROL] + of[Kind.BYTE])
    unused, user_defined = frozenset(of[Kind.UNUSED]), frozenset(of[Kind.USER_DEFINED])
    common = {
        "tokens": pieces.tokens,
        "unk_id": pieces.unk_id,
        "byte_fallback": trainer.byte_fallback,
    }
    merging = {**common, "frozen": user_defined, "fuse_unk": True, "late_unknown": True}
    match algorithm := Algorithm(trainer.model_type):
        case Algorithm.UNIGRAM:
            scores, unk_score = _unigram_scores(pieces)
            return Unigram(
                **common, hidden=reserved | unused, scores=scores, unk_score=unk_score, sums="f32"
            )
        case Algorithm.WORD:
            return WordLevel(**common, hidden=reserved | unused, fuse_unk=True)
        case Algorithm.CHAR:
            return BPE(**merging, hidden=reserved | unused, merges=())
        case Algorithm.BPE:
            # An unused character cannot be split again, so it is unknown.
            unknown = {id for id in unused if len(pieces.texts[id]) == 1}
            scores = tuple(
                score or (_BELOW_ZERO if math.copysign(1, score) < 0 else score)
                for score in pieces.scores
            )
            return BPE(**merging, hidden=reserved | unknown, unused=unused - unknown, scores=scores)
        case _:
            assert_never(algorithm)


def _unigram_scores(pieces: _Pieces) -> tuple[tuple[float, ...], float]:
    """The score of each piece, and that of an unknown character."""
    scores = np.array(pieces.scores, np.float32)
    for id in np.flatnonzero(np.isinf(scores)):
        raise _Damage(f"the score of piece {id} is infinite")
    lowest = scores[pieces.of[Kind.NORMAL]].min(initial=np.finfo(np.float32).max)
    for id in pieces.of[Kind.USER_DEFINED]:
        # SentencePiece ignores the stored score, and gives one that beats the normal pieces.
        scores[id] = 0.1 * (len(pieces.texts[id].encode()) - 1)
    # An unknown character scores 10 below the worst normal piece, in 32-bit arithmetic.
    return tuple(scores.tolist()), float(lowest - np.float32(10))


def _normalizer(
    proto: Any, field: str, *, suffix: bool = False, verbatim: tuple[str, ...] = ()
) -> SentencePieceNormalizer:
    """The normalizer or the denormalizer, whichever `field` names."""
    settings = getattr(proto, field)
    if damage := find_damage(settings.precompiled_charsmap):
        raise _Damage(f"{field}.precompiled_charsmap is damaged, as {damage}")
    return SentencePieceNormalizer(
        settings.precompiled_charsmap,
        settings.add_dummy_prefix,
        settings.remove_extra_whitespaces,
        settings.escape_whitespaces,
        suffix,
        verbatim,
    )


def _roles(trainer: Any, pieces: _Pieces) -> dict[str, int]:
    """The ID of each role, by its piece's name. The IDs that the trainer stored may be stale."""
    controls = {pieces.texts[id]: id for id in pieces.of[Kind.CONTROL]}
    roles = {} if pieces.unk_id is None else {"unk": pieces.unk_id}
    for role, default in ROLE_PIECES.items():
        text = _text(getattr(trainer, f"{role}_piece"), f"{role}_piece") or default
        if text in controls:
            roles[role] = controls[text]
    return roles
