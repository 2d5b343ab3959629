"""The limits on what a file may hold. docs/loading.md states them.

Each lies far above what a real tokenizer needs, and bounds work that grows faster than the file.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenry.base.errors import FormatError

if TYPE_CHECKING:
    from tokenry.spec import Spec

MAX_FILE_BYTES = 256 << 20
MAX_DEPTH = 64
MAX_TOKEN_CHARS = 8192  # SentencePiece allows 7,999 bytes.
MAX_REGEX_CHARS = 200_000  # Of all patterns together, as is the next.
MAX_LISTED_CHARS = 16_000_000  # With plain lists of words, which the limits around this leave out.
MAX_REGEX_CLASSES = 1000  # One such as (?i)[\w] compiles to about 50 KB.
MAX_TEMPLATE_IDS = 4096
MAX_IMPLIED_TOKENS = 65_536  # Those that a file gives only the number of.


def check(spec: "Spec", name: str) -> None:
    """Refuses a Spec with a token or patterns past the limits. Readers check the other limits."""
    from tokenry.spec import Replace, Split  # A load that finds its plan stored needs no Spec.

    check_tokens(spec.model.tokens, name)
    for token in spec.added_tokens:
        if len(token.content) > MAX_TOKEN_CHARS:
            raise _too_long(token.id, token.content, name)
    steps = (*spec.steps, *(spec.decoders or ()))
    sources = [step.pattern.source for step in steps if isinstance(step, Split | Replace)]
    # Patterns with fewer characters than this are within every limit, and need no closer look.
    if sum(map(len, sources)) > MAX_REGEX_CLASSES:
        # A list of words is quick to compile, however long it is.
        _check_patterns(sum(map(len, sources)), MAX_LISTED_CHARS, "characters", name)
        sources = [source for source in sources if not _is_list(source)]
    patterns = "".join(sources)
    _check_patterns(len(patterns), MAX_REGEX_CHARS, "characters", name)
    if len(patterns) > MAX_REGEX_CLASSES:
        # The second branch takes the other escapes, so that an escaped bracket is not counted.
        classes = filter(None, re.findall(r"(\[|\\[pPwWdDX])|\\.", patterns))
        _check_patterns(len(list(classes)), MAX_REGEX_CLASSES, "character classes", name)


def _is_list(source: str) -> bool:
    """Whether a pattern is a plain list of words, such as adding words to a tokenizer makes."""
    from tokenry.spec import whole_words

    # Each boundary of a word has large classes, and a list needs only two.
    if source.count(r"\W") + source.count(r"\w") > 2:
        return False
    texts = whole_words.texts_of(source)
    return texts is not None and max(map(len, texts)) <= MAX_TOKEN_CHARS


def _check_patterns(found: int, limit: int, unit: str, name: str) -> None:
    if found > limit:
        raise FormatError(
            f"{name}: its patterns have {found:,} {unit}, and the limit is {limit:,}. Shorten them."
        )


def check_tokens(tokens: Sequence[str | None], name: str) -> None:
    """Refuses a vocabulary with a token that is too long."""
    if max(map(len, filter(None, tokens)), default=0) > MAX_TOKEN_CHARS:
        longest = max(filter(None, tokens), key=len)
        raise _too_long(tokens.index(longest), longest, name)


def _too_long(id: int, token: str, name: str) -> FormatError:
    return FormatError(
        f"{name}: token {id} ({token[:20]!r}…) has {len(token):,} characters, and the limit is "
        f"{MAX_TOKEN_CHARS:,}. Remove it from the vocabulary."
    )
