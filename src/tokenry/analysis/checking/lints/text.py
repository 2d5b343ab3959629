"""Lints of what becomes of text: what is dropped, unknown, or changed by a round trip.

A round trip is encoding a text and decoding its IDs. These lints need no corpus: they try the texts
in `samples.py`, so each finding comes with an example that really fails.
"""

import unicodedata
from collections.abc import Iterator

from tokenry import spec as s
from tokenry.analysis.checking import samples
from tokenry.analysis.checking.findings import Found, lint
from tokenry.analysis.checking.subject import Subject
from tokenry.analysis.wording import all_named, counted, quoted, some
from tokenry.base.alphabet import ALPHABET, BYTE_TOKENS

NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])

_WITH_ALL_BYTES = "If such text matters, use a byte-level tokenizer or one with byte fallback."


@lint("missing-bytes", "warning")
def _missing_bytes(subject: Subject) -> Iterator[Found]:
    if not (subject.spec.is_byte_level or subject.spec.model.byte_fallback):
        return
    model = subject.spec.model
    tokens = set(model.tokens)
    if subject.spec.is_byte_level:
        has = [name in tokens or name + model.suffix in tokens for name in ALPHABET]
    else:  # A character that is a token needs no byte token.
        has = [
            name in tokens or (n < 128 and chr(n) in tokens) for n, name in enumerate(BYTE_TOKENS)
        ]
    missing = [byte for byte in range(256) if not has[byte]]
    # One finding is enough, for the first missing byte that does harm to a real text.
    for byte in missing:
        if byte in NEVER_IN_UTF8:
            continue
        text = f"a{_character_with(byte)}b"
        ids = subject.plain_ids(text)
        if ids is not None and (back := subject.tok.decode(ids)).strip() == text:
            continue
        fate = "is dropped without a word" if model.unk_id is None else "becomes the unknown token"
        yield Found(
            f"{len(missing)} of the 256 bytes {'has' if len(missing) == 1 else 'have'} no token: "
            f"{' '.join(f'{each:02X}' for each in missing[:24])}{' ...' * (len(missing) > 24)}. "
            f"Such a byte in the text {'is refused' if ids is None else fate}.",
            f"{text!r} " + ("is refused." if ids is None else f"comes back as {back!r}."),
            "Remove those bytes from the input yourself. For a new tokenizer, train with the "
            "whole byte alphabet.",
            {"bytes": missing},
        )
        return


def _character_with(byte: int) -> str:
    """A character that has the byte in its UTF-8."""
    if byte < 0x80:
        return chr(byte)
    if byte < 0xC0:
        return bytes([0xD0, byte]).decode()
    # After ED, a high second byte would spell a surrogate, and after F4 a code point too large.
    second = 0x80 if byte in (0xED, 0xF4) else 0xA0
    length = 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
    return bytes([byte, second, 0x80, 0x80])[:length].decode()


def _lacks(subject: Subject, character: str) -> bool:
    """Whether a character is unknown, or is dropped by a model that has no unknown token."""
    ids = subject.plain_ids(character)
    if ids is None or subject.spec.model.unk_id in ids:
        return True
    visible = unicodedata.category(character)[0] in "LNPS"
    return visible and not subject.tok.decode(ids).strip()


@lint("unknown-text", "warning")
def _unknown_text(subject: Subject) -> Iterator[Found]:
    lacking = {
        script: found
        for script, text in samples.BY_SCRIPT.items()
        if (found := [each for each in dict.fromkeys(text) if _lacks(subject, each)])
    }
    if lacking:
        characters = next(iter(lacking.values()))
        text = f"a {characters[0]} b"
        ids = subject.plain_ids(text)
        outcome = "is refused" if ids is None else f"comes back as {subject.tok.decode(ids)!r}"
        yield Found(
            f"Common characters have no token, in: {', '.join(lacking)}. The model cannot read "
            "them, and their count of tokens is misleadingly low.",
            f"{text!r} {outcome}.",
            f"{_WITH_ALL_BYTES} tokenry stats gives the unknown rate of your own text.",
            {"characters": lacking},
        )


def _round_trip(subject: Subject, text: str) -> str | None:
    """The text after encoding and decoding, or None if it has something unknown."""
    ids = subject.plain_ids(text)
    return None if ids is None or subject.spec.model.unk_id in ids else subject.tok.decode(ids)


def _garbled(subject: Subject) -> str | None:
    """What plain words come back as, if that holds anything that they did not."""
    back = _round_trip(subject, samples.PLAIN)
    # `in` uses the iterator up, so this asks whether `back` is the words with some left out.
    remaining = iter(samples.PLAIN)
    return back if back and not all(each in remaining for each in back.strip().lower()) else None


@lint("broken-decoder", "error")
def _broken_decoder(subject: Subject) -> Iterator[Found]:
    if back := _garbled(subject):
        fault = "There is no decoder" if not subject.spec.decoders else "The decoder does not fit"
        yield Found(
            f"{fault}, so even plain words do not come back as they were.",
            f"{samples.PLAIN!r} comes back as {quoted(back, 80)}.",
            "Set the decoder that undoes the pipeline: ByteLevel, Metaspace, WordPiece or Fuse.",
            {"text": samples.PLAIN, "decoded": back},
        )


@lint("lossy-round-trip", "warning")
def _lossy_round_trip(subject: Subject) -> Iterator[Found]:
    if _garbled(subject):
        return
    # A space that opens every text would otherwise count against every feature.
    opening = " " if (_round_trip(subject, "a") or "").startswith(" ") else ""
    changes = {"spaces at either end": ("a", " a")} if opening else {}
    for feature, texts in samples.BY_FEATURE.items():
        for text in texts:
            back = _round_trip(subject, text)
            if back is not None and back not in (text, opening + text):
                changes.setdefault(feature, (text, back))
    if changes:
        yield Found(
            f"Decoding does not give back the text. What changes: {', '.join(changes)}.",
            some(
                (
                    f"{_distinct_repr(a, b)} becomes {_distinct_repr(b, a)}"
                    for a, b in changes.values()
                ),
                3,
            ),
            "Take spans from the original text by their offsets, not from decoded tokens. Do not "
            "use this tokenizer to generate text in which these matter, such as code.",
            {"changes": {name: {"text": a, "decoded": b} for name, (a, b) in changes.items()}},
        )


def _distinct_repr(text: str, other: str) -> str:
    """The text, quoted, and with escapes if it would look just like `other`."""
    alike = unicodedata.normalize("NFC", text) == unicodedata.normalize("NFC", other)
    return ascii(text) if alike else repr(text)


@lint("marks-dropped", "warning")
def _marks_dropped(subject: Subject) -> Iterator[Found]:
    if not any(isinstance(step, s.Precompiled) for step in subject.spec.normalizers):
        return
    for word in ("phở", "Việt"):
        apart = unicodedata.normalize("NFD", word)
        whole, back = _round_trip(subject, word), _round_trip(subject, apart)
        if whole and back and _marks(back) < _marks(whole):
            yield Found(
                "The character map is applied by grapheme, and so loses the second accent of a "
                "decomposed letter. SentencePiece keeps it.",
                f"{apart!a}, which is {word!r} decomposed, comes back as {back!r}.",
                'Compose text first, with unicodedata.normalize("NFC", text).',
                {"text": apart, "decoded": back},
            )
            return


def _marks(text: str) -> int:
    """The number of accents and other combining marks in a text."""
    return sum(bool(unicodedata.combining(each)) for each in unicodedata.normalize("NFD", text))


@lint("control-from-text", "warning")
def _special_from_text(subject: Subject) -> Iterator[Found]:
    spec, model = subject.spec, subject.spec.model
    # Other pre-tokenizers may cut `</s>` apart before the model sees it.
    keeps_words = all(
        isinstance(step, s.Metaspace | s.WhitespaceSplit) for step in spec.pre_tokenizers
    )
    # Sums in 64 bits are the mark of a Unigram that the tokenizers library runs.
    if not (isinstance(model, s.Unigram) and model.sums == "f64" and keeps_words):
        return
    best = max(model.scores)
    ids = [
        token.id
        for token in spec.added_tokens
        if token.special
        and token.id != model.unk_id
        and token.id < len(model.scores)
        and model.tokens[token.id] == token.content
        and model.scores[token.id] >= best
        and token.id not in model.hidden
    ]
    if ids:
        id = subject.tok.eos_id if subject.tok.eos_id in ids else ids[0]
        text = f"a{subject.tok.id_to_token(id or 0)}b"
        yield Found(
            f"The model's own vocabulary holds {counted(len(ids), 'special token')}: "
            f"{all_named(subject.tok, ids, 3)}. The tokenizers library finds them in plain text "
            "even with special tokens turned off, so a user's text can end the input early.",
            f"{text!r} gives the ID {id} there.",
            "Encode untrusted text with tokenry, which keeps it text, or remove those strings.",
            {"ids": ids},
        )
