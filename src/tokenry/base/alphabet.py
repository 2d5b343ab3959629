"""Holds the ways in which vocabularies spell bytes and spaces.

The byte-level alphabet has one printable character for each byte, so that " the" is "Ġthe". Other
vocabularies write it "▁the", and spell a byte as a token such as `<0x0A>`. These lie here and not
in `spec`, because decoding needs them and must not wait for that package's import.
"""

import codecs

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_MOVED = {byte: 0x100 + n for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}

ALPHABET = "".join(chr(_MOVED.get(byte, byte)) for byte in range(256))
"""The character of each byte, indexed by the byte."""

BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))
"""The token that byte fallback gives for each byte, indexed by the byte."""

MARKER = "▁"
"""SentencePiece writes a space as this."""

WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
"""Unicode's white space, by which the references strip. Python's own also has U+001C to U+001F."""

_TO_BYTE = codecs.charmap_build(ALPHABET)


def spell(data: bytes) -> str:
    """The bytes as a byte-level vocabulary writes them."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def unspell(token: str) -> bytes | None:
    """The bytes that a byte-level token stands for, or None if it has a foreign character."""
    try:
        return codecs.charmap_encode(token, "strict", _TO_BYTE)[0]
    except UnicodeEncodeError:
        return None
