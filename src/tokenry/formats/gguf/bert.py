"""llama.cpp's own version of BERT's steps before WordPiece.

The vocabulary marks the start of a word, not its continuation. Stripping accents keeps only the
first character of each decomposition, so a Hangul syllable is left with its first consonant.
"""

import re
import unicodedata
from functools import cache

from tokenry.base.alphabet import MARKER
from tokenry.spec import CharMap, Metaspace, Normalizer, Pattern, PreTokenizer, Replace, Split

_ALONE = (  # Each of these is a word by itself.
    r"\p{P}$+<=>^`|~"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002b81f"
    "\U0002b920-\U0002ceaf\U0002f800-\U0002fa1f"
)
# The characters with a case or a decomposition that llama.cpp's Unicode 15.1 lacks. Leaving them
# out gives the same table under every version of Python.
_NEWER = (
    "[\u1c89\ua7cb\ua7cc\ua7ce\ua7d2\ua7d4\ua7da\ua7dc\U000105c0-\U000105ff\U00010d40-\U00010d8f"
    "\U00011380-\U000113ff\U00016100-\U0001613f\U00016d40-\U00016d7f\U00016ea0-\U00016edf]"
)

PRE_TOKENIZERS: tuple[PreTokenizer, ...] = (
    Split(Pattern(rf"[{_ALONE}]|[^\s{_ALONE}]+"), "removed", invert=True),
    Metaspace(split=False),
)

DECODING = [
    *((f" {end}", end) for end in "?!.,"),
    (" ' ", "'"),
    *((f" {end}", end) for end in ("'s", "'m", "'re", "'ve")),
]
"""What is replaced in the decoded text, in turn."""


def normalizers(*, lowercase: bool, strip_accents: bool) -> tuple[Normalizer, ...]:
    """The steps that fold case and accents, and delete invisible characters other than spaces."""
    marks = r"\p{M}" if strip_accents else ""
    table = _table(lowercase, strip_accents)
    return (
        *([CharMap(table)] if table else []),
        Replace(Pattern(rf"[\p{{Cc}}\p{{Cf}}\p{{Co}}{marks}" + "\ufffd&&\\S]"), ""),
        # Metaspace would not mark a word that already starts with the marker.
        Replace(Pattern(rf"(?<![^\s{_ALONE}]){MARKER}"), MARKER * 2),
    )


@cache
def _table(lowercase: bool, strip_accents: bool) -> tuple[tuple[str, str], ...]:
    """Each character that changes, with the single character that it becomes."""
    pairs = []
    # No character past the first three planes has a case or a decomposition.
    for char in re.sub(_NEWER, "", "".join(map(chr, range(0x30000)))):
        result = unicodedata.normalize("NFD", char)[0] if strip_accents else char
        result = result.lower()[0] if lowercase else result
        if result != char:
            pairs.append((char, result))
    return tuple(pairs)
