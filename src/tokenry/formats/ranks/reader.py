"""Reads rank files, as tiktoken does: on each line, a token in base64 and its rank.

The file holds no pattern. It comes from the caller or, for a published file, from its publisher.

    IQ== 0          "!" has the ID 0
    IHRoZQ== 262    " the" has the ID 262

Tokens are respelled in the byte-level alphabet, so the Spec is like that of any byte-level BPE.
"""

import binascii
import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import itemgetter

from tokenry.base.alphabet import ALPHABET
from tokenry.base.errors import FormatError, InputError
from tokenry.formats.fields import RESTORE, parse, show
from tokenry.formats.ranks import published
from tokenry.formats.templates import with_chat
from tokenry.formats.vocabulary import TEXT_BYTES, Tokens, by_id
from tokenry.spec import (
    BPE,
    MAX_ID,
    AddedToken,
    ByteLevel,
    ByteLevelDecoder,
    Pattern,
    Slot,
    Spec,
    Split,
    Template,
)
from tokenry.spec.patterns import PATTERNS

# A lone "=" is the empty token, which Whisper's file has.
BASE64 = r"(?:=|(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?+)"
# It matches as many good lines as there are, so a match ends where the first bad one begins.
_LINES = re.compile(rf"(?:\s*+(?=\S){BASE64}[ \t]++\d{{1,18}}+[ \t]*+(?:[\r\n]|\Z))*+\s*+".encode())


def read(
    data: bytes,
    name: str,
    *,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    bos: str | None = None,
    encoding: str | None = None,
) -> Spec:
    """The Spec of a rank file. `pattern`, `special_tokens` and `bos` replace its publisher's.

    `bos` is the special token to insert before a text, or "" for none.
    `encoding` tells apart those of OpenAI's encodings that share a file.
    """
    if encoding == "gpt2":
        # This one is published as an encoder.json, whose IDs serve as ranks.
        vocab = dict(parse(data, name).values)
        del vocab["<|endoftext|>"]
        tokens = by_id(vocab, list(vocab.values()), name)
    else:
        data = data.removeprefix(codecs.BOM_UTF8)
        # A file with a published digest is known to be sound, and skips the checks.
        encoding = encoding or published.DIGESTS.get(hashlib.sha256(data).hexdigest())
        if encoding is None:
            _check_lines(data, name)
        fields = data.split()
        tokens = by_id(spelled(fields[::2]), list(map(int, fields[1::2])), name)
        if encoding is None:
            check_tokens(tokens, name)
            encoding = _recognised(fields)
    if encoding is None:
        if pattern is None:
            raise FormatError(
                f"{name} is a rank file of {len(tokens):,} tokens. Such a file does not say how "
                "text is split, and this is none of the published ones whose pattern tokenry "
                "knows. Give pattern= the regex in the model's code, where it is often called "
                f"pat_str, or one of {', '.join(PATTERNS)}. If you expected it to be known, check "
                "that it is not truncated."
            )
        spec = build(tokens, _regex(pattern), special_tokens or {})
        # The format has no roles, but this name has the same one wherever it is used.
        if (end := (special_tokens or {}).get("<|endoftext|>")) is not None:
            spec = replace(spec, roles={"eos": end}, stop_ids=(end,))
        return with_bos(spec, bos)

    known = published.encodings()[encoding]
    ids = known.specials if special_tokens is None else special_tokens
    spec = replace(
        build(tokens, _regex(known.pattern if pattern is None else pattern), ids),
        normalizers=known.normalizers,
        roles={role: ids[text] for role, text in known.roles.items() if text in ids},
        stop_ids=tuple(ids[text] for text in known.stops if text in ids),
        stored={"encoding": encoding},
        origins={"template": f"built in for {encoding}"} if known.bos and bos is None else {},
    )
    return with_chat(with_bos(spec, known.bos if bos is None else bos), known.chat)


def with_bos(spec: Spec, bos: str | None) -> Spec:
    """`spec` with the special token `bos` before each text, if it has such a token."""
    id = next((token.id for token in spec.added_tokens if token.content == bos), None)
    if id is None:
        return spec
    single = (Slot((id,)), Slot("A"))
    template = Template(single, (*single, Slot((id,), 1), Slot("B", 1)))
    return replace(spec, template=template, roles={**spec.roles, "bos": id})


def spelled(encoded: Sequence[str] | Sequence[bytes]) -> list[str]:
    """Tokens in base64, spelled in the byte-level alphabet."""
    raw = map(binascii.a2b_base64, encoded)
    pairs = map(codecs.charmap_decode, raw, repeat("strict"), repeat(ALPHABET))
    return list(map(itemgetter(0), pairs))


def check_tokens(tokens: Tokens, name: str) -> None:
    """Refuses a token with two ranks, and a vocabulary that cannot spell every text."""
    distinct = set(tokens) - {None}
    if len(distinct) != len(tokens) - tokens.count(None):
        seen: dict[str, int] = {}
        for id, token in enumerate(tokens):
            if token is not None and seen.setdefault(token, id) != id:
                raise FormatError(
                    f"{name}: the token {show(token)} has two IDs, {seen[token]} and {id}. "
                    "Remove one of them."
                )
    for character in TEXT_BYTES:
        if character not in distinct:
            raise FormatError(
                f"{name} has no token for the byte 0x{ALPHABET.index(character):02X}, so it is cut "
                f"short or cannot encode all text. {RESTORE}"
            )


def build(tokens: Tokens, regex: str, special_tokens: Mapping[str, int]) -> Spec:
    """The Spec that merges as tiktoken does."""
    for text, id in special_tokens.items():
        if not text or not 0 <= id <= MAX_ID or re.search("[\ud800-\udfff]", text):
            raise InputError(
                f"special_tokens: {show(text)} has the ID {id}. A special token needs valid text "
                f"and an ID from 0 to {MAX_ID:,}."
            )
        if id < len(tokens) and tokens[id] is not None:
            raise InputError(
                f"special_tokens: {show(text)} has the ID {id}, which belongs to "
                f"{show(tokens[id])}. The IDs from {len(tokens)} on are free."
            )
    in_order = sorted(special_tokens.items(), key=itemgetter(1))
    return Spec(
        model=BPE(tokens=tokens, ignore_merges=True),
        pre_tokenizers=(
            Split(Pattern(regex, "fancy"), "removed", invert=True),
            ByteLevel(use_regex=False),
        ),
        added_tokens=tuple(AddedToken(id, text, special=True) for text, id in in_order),
        invalid_text="replace",
        decoders=(ByteLevelDecoder(),),
    )


def _check_lines(data: bytes, name: str) -> None:
    """Refuses a file with a line that is not a token and a rank, and names that line."""
    good = _LINES.match(data)
    if good and good.end() < len(data):
        number = data.count(b"\n", 0, good.end()) + 1
        line = data[good.end() : good.end() + 80].splitlines()[0].decode(errors="replace")
        raise FormatError(
            f"{name}: line {number} is {show(line)}, but must be a token in base64, a space and a "
            f"rank. The file is cut short or damaged. {RESTORE}"
        )


def _recognised(fields: list[bytes]) -> str | None:
    """The published file that has these lines, however they were ordered, spaced and ended."""
    lines = sorted(zip(map(int, fields[1::2]), fields[::2], strict=True))
    tidy = b"".join(map(b"%b %d\n".__mod__, map(itemgetter(1, 0), lines)))
    return published.DIGESTS.get(hashlib.sha256(tidy).hexdigest())


def _regex(pattern: str) -> str:
    """The regex that `pattern` names or is. A mistyped name would match almost no text."""
    if pattern.strip() and not re.fullmatch(r"[\w -]+|\w[\w-]*\.\d+", pattern):
        return pattern
    name = pattern.strip().lower()
    if name not in PATTERNS and name in published.encodings():
        name = published.encodings()[name].pattern
    if name not in PATTERNS:
        raise InputError(
            f"There is no pattern named {show(pattern)}. Give a regex, or one of "
            f"{', '.join(PATTERNS)}."
        )
    return PATTERNS[name]
