"""The byte-level alphabet: one printable character for each of the 256 bytes.

A byte-level vocabulary is spelled in it, so that " the" is "Ġthe". It lies here and not in `spec`,
because decoding needs it and must not wait for that package's import.
"""

import codecs

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_MOVED = {byte: 0x100 + n for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))}

ALPHABET = "".join(chr(_MOVED.get(byte, byte)) for byte in range(256))
"""The character of each byte, indexed by the byte."""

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
