"""The one SentencePiece normalizer that comes closest to a Spec's steps before its model."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import chain

from tokenry import spec as steps
from tokenry.base.errors import ConversionError
from tokenry.formats.sentencepiece import charsmap as charsmaps
from tokenry.formats.sentencepiece.proto import MARKER
from tokenry.formats.vocabulary import WHITE_SPACE
from tokenry.spec import SentencePieceNormalizer, Spec

Rewrite = Callable[[str], str]

_NMT = dict.fromkeys(
    [*range(1, 9), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F], ""
) | dict.fromkeys(
    [9, 0x0A, 0x0C, 0x0D, 0x1680, *range(0x200B, 0x2010), 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD],
    " ",
)
_RUN_OF_SPACES = (" {2,}", " +", "  +")


def normalizer(spec: Spec) -> SentencePieceNormalizer:
    """Steps with no counterpart are left out: the proof of a conversion shows if they mattered."""
    space = spec.space_marker
    result = SentencePieceNormalizer(b"", False, False, escape_whitespaces=space is not None)
    rewrites: list[Rewrite] = []
    phrases: list[str] = []
    for step in (*spec.normalizers, *spec.pre_tokenizers):
        match step:
            case SentencePieceNormalizer():
                result = replace(step, escape_whitespaces=space is not None)
            case steps.Precompiled():
                result = replace(result, charsmap=step.charsmap)
            case steps.Prepend() if step.prefix in (" ", space):
                result = replace(result, add_dummy_prefix=True)
            case steps.Metaspace() if step.prepend_scheme != "never":
                result = replace(result, add_dummy_prefix=True)
            case steps.Strip():
                result = replace(result, remove_extra_whitespaces=True)
            case steps.Replace() if step.pattern.dialect != "literal":
                if step.pattern.source in _RUN_OF_SPACES:
                    result = replace(result, remove_extra_whitespaces=True)
            case steps.Replace() if (step.pattern.source, step.content) != (" ", space):
                phrases.append(step.pattern.source)
                rewrites.append(partial(_replace, step))
            case _:
                rewrites += _rewrites(step)
    if space not in (None, MARKER):
        rewrites.append(_translation({ord(space): " "}))
    if spec.drops_spaces:
        result = replace(result, remove_extra_whitespaces=True)
        if space is None:
            result = replace(result, add_dummy_prefix=True, escape_whitespaces=True)
    if rewrites and not result.charsmap:
        result = replace(result, charsmap=_charsmap(rewrites, phrases))
    return result


def _rewrites(step: object) -> Iterator[Rewrite]:
    """A step as rewrites of single characters, or of a letter with its marks."""
    match step:
        case steps.UnicodeForm():
            yield partial(unicodedata.normalize, step.form)
        case steps.Lowercase():
            yield str.lower
        case steps.StripAccents():
            yield partial(_without, "M")
        case steps.Nmt():
            yield _translation(_NMT)
        case steps.CharMap():
            yield _translation({ord(char): text for char, text in step.table})
        case steps.BertNormalizer():
            if step.lowercase if step.strip_accents is None else step.strip_accents:
                yield lambda text: _without("Mn", unicodedata.normalize("NFD", text))
            if step.lowercase:
                yield str.lower
        case _ if isinstance(step, steps.DropsSpaces):
            yield _translation(dict.fromkeys(map(ord, WHITE_SPACE), " "))


def _replace(step: steps.Replace, text: str) -> str:
    return text.replace(step.pattern.source, step.content)


def _translation(table: dict[int, str]) -> Rewrite:
    return lambda text: text.translate(table)


def _without(category: str, text: str) -> str:
    return "".join(char for char in text if not unicodedata.category(char).startswith(category))


def _charsmap(rewrites: list[Rewrite], phrases: list[str]) -> bytes:
    def rewritten(text: str) -> str:
        return reduce(lambda done, rewrite: rewrite(done), rewrites, text)

    # Other planes hold no character with a decomposition, a case or a combining class.
    codes = chain(range(1, 0xD800), range(0xE000, 0x30000), range(0xE0000, 0xE1000))
    characters = list(map(chr, codes))
    rules = {char: result for char in characters if (result := rewritten(char)) != char}
    decomposed = {unicodedata.normalize("NFD", char) for char in characters}
    for text in {*phrases, *(text for text in decomposed if len(text) > 1)}:
        if (result := rewritten(text)) != "".join(rules.get(char, char) for char in text):
            rules[text] = result
    try:
        return charsmaps.build({k: v for k, v in rules.items() if k and "\0" not in k + v})
    except OverflowError:
        raise ConversionError(
            f"its normalizers need {len(rules):,} rules, more than a SentencePiece model holds"
        ) from None
