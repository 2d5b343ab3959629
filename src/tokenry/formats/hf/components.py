"""Reads the normalizers, pre-tokenizers, post-processors and decoders of tokenizer.json.

Each stage has a table from a step's "type" to a function that builds it, and a type that is not in
the table is an error. A Sequence, however deeply nested, becomes a flat tuple of steps.

Post-processors do not stay steps. They are run here, on stand-ins for the texts, and what comes out
is the Spec's one template:

    A      BertProcessing  ->  [CLS] A [SEP]
    A, B   BertProcessing  ->  [CLS] A [SEP] B [SEP]
"""

import binascii
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, TypeVar, get_args

from tokenry import spec
from tokenry.base.errors import FormatError
from tokenry.formats.fields import RESTORE, Fields, show
from tokenry.formats.limits import MAX_DEPTH, MAX_TEMPLATE_IDS
from tokenry.spec import MAX_ID, Slot, Template

T = TypeVar("T")
Builders = Mapping[str, Callable[[Fields], T]]
Encodings = list[tuple[Slot, ...]]

# The file's "MergedWithNext" is the Spec's "merged_with_next".
_BEHAVIORS: dict[str, spec.Behavior] = {
    name.title().replace("_", ""): name for name in get_args(spec.Behavior)
}
_SCHEMES: dict[str, spec.PrependScheme] = {name: name for name in get_args(spec.PrependScheme)}
_TEXTS: dict[str, Literal["A", "B"]] = {"A": "A", "B": "B"}


def _pattern(step: Fields) -> spec.Pattern:
    pattern = step.child("pattern")
    if pattern.has("String"):
        return spec.Pattern(pattern.get("String", str), "literal")
    return spec.Pattern(pattern.get("Regex", str))


def _replace(step: Fields) -> spec.Replace:
    return spec.Replace(_pattern(step), step.get("content", str))


def _precompiled(step: Fields) -> spec.Precompiled:
    key = "precompiled_charsmap"
    encoded = step.get(key, str)
    try:
        charsmap = binascii.a2b_base64(encoded + "=" * (-len(encoded) % 4), strict_mode=True)
    except ValueError:
        raise step.error(key, "is not base64") from None
    # A charsmap opens with the size of its trie.
    if len(charsmap) < 4 + int.from_bytes(charsmap[:4], "little"):
        raise step.error(key, "is cut short")
    return spec.Precompiled(charsmap)


def _metaspace(step: Fields) -> spec.Metaspace:
    """Reads a Metaspace. Old files have `add_prefix_space` where new ones have `prepend_scheme`."""
    prepends = step.get("add_prefix_space", bool, True)
    scheme = step.choice("prepend_scheme", _SCHEMES, "always" if prepends else "never")
    if not prepends and scheme != "never":
        problem = f"is false, but prepend_scheme is {scheme!r}"
        raise step.error("add_prefix_space", problem, "Remove the one that is wrong.")
    return spec.Metaspace(step.character("replacement"), scheme, step.get("split", bool, True))


def _fixed_length(step: Fields) -> spec.FixedLength:
    if not (length := step.number("length", 5)):
        raise step.error("length", "is 0, but must be at least 1")
    return spec.FixedLength(length)


_NORMALIZERS: Builders[spec.Normalizer] = {
    "BertNormalizer": lambda step: spec.BertNormalizer(
        step.get("clean_text", bool),
        step.get("handle_chinese_chars", bool),
        step.optional("strip_accents", bool),
        step.get("lowercase", bool),
    ),
    "ByteLevel": lambda _: spec.ByteMap(),
    "Lowercase": lambda _: spec.Lowercase(),
    "NFC": lambda _: spec.UnicodeForm("NFC"),
    "NFD": lambda _: spec.UnicodeForm("NFD"),
    "NFKC": lambda _: spec.UnicodeForm("NFKC"),
    "NFKD": lambda _: spec.UnicodeForm("NFKD"),
    "Nmt": lambda _: spec.Nmt(),
    "Precompiled": _precompiled,
    "Prepend": lambda step: spec.Prepend(step.get("prepend", str)),
    "Replace": _replace,
    "Strip": lambda step: spec.Strip(step.get("strip_left", bool), step.get("strip_right", bool)),
    "StripAccents": lambda _: spec.StripAccents(),
}

_PRE_TOKENIZERS: Builders[spec.PreTokenizer] = {
    "BertPreTokenizer": lambda _: spec.BertPreTokenizer(),
    "ByteLevel": lambda step: spec.ByteLevel(
        step.get("add_prefix_space", bool), step.get("use_regex", bool, True)
    ),
    "CharDelimiterSplit": lambda step: spec.CharDelimiterSplit(step.character("delimiter")),
    "Digits": lambda step: spec.Digits(step.get("individual_digits", bool)),
    "FixedLength": _fixed_length,
    "Metaspace": _metaspace,
    "Punctuation": lambda step: spec.Punctuation(step.choice("behavior", _BEHAVIORS, "Isolated")),
    "Split": lambda step: spec.Split(
        _pattern(step), step.choice("behavior", _BEHAVIORS), step.get("invert", bool)
    ),
    "UnicodeScripts": lambda _: spec.UnicodeScripts(),
    "Whitespace": lambda _: spec.Whitespace(),
    "WhitespaceSplit": lambda _: spec.WhitespaceSplit(),
}

_DECODERS: Builders[spec.Decoder] = {
    "BPEDecoder": lambda step: spec.SuffixDecoder(step.get("suffix", str)),
    "ByteFallback": lambda _: spec.ByteFallback(),
    "ByteLevel": lambda _: spec.ByteLevelDecoder(),
    "CTC": lambda step: spec.CTCDecoder(
        step.get("pad_token", str), step.get("word_delimiter_token", str), step.get("cleanup", bool)
    ),
    "Fuse": lambda _: spec.Fuse(),
    "Metaspace": _metaspace,
    "Replace": _replace,
    "Strip": lambda step: spec.StripDecoder(
        step.character("content"), step.number("start"), step.number("stop")
    ),
    "WordPiece": lambda step: spec.WordPieceDecoder(
        step.get("prefix", str), step.get("cleanup", bool)
    ),
}

# Old files leave out "type". Each of these fields belongs to one type of its stage.
_UNTYPED = {
    "normalizers": {
        "clean_text": "BertNormalizer",
        "strip_left": "Strip",
        "precompiled_charsmap": "Precompiled",
        "pattern": "Replace",
        "prepend": "Prepend",
    },
    "pretokenizers": {},
    "processors": {"cls": "BertProcessing", "single": "TemplateProcessing"},
    "decoders": {
        "suffix": "BPEDecoder",
        "prefix": "WordPiece",
        "pad_token": "CTC",
        "pattern": "Replace",
        "start": "Strip",
    },
}


def _steps(step: Fields, members: str, depth: int = 0) -> Iterator[Fields]:
    """The steps of a stage in order, each with its type. `members` is a Sequence's list."""
    if not step.has("type"):
        for field, kind in {members: "Sequence", **_UNTYPED[members]}.items():
            if step.has(field):
                step = replace(step, values={**step.values, "type": kind})
                break
    if step.get("type", str) != "Sequence":
        yield step
    elif depth == MAX_DEPTH:
        stage = step.path.partition(".")[0]
        raise FormatError(f"{step.file}: {stage} is nested over {MAX_DEPTH} deep. {RESTORE}")
    else:
        for member in step.children(members):
            yield from _steps(member, members, depth + 1)


def _stage(root: Fields, key: str, members: str, builders: Builders[T]) -> tuple[T, ...]:
    """The steps under `key`, built. `members` is the key of a Sequence's list in this stage."""
    steps = _steps(root.child(key), members) if root.has(key) else ()
    return tuple(step.choice("type", builders)(step) for step in steps)


def normalizers(root: Fields) -> tuple[spec.Normalizer, ...]:
    return _stage(root, "normalizer", "normalizers", _NORMALIZERS)


def pre_tokenizers(root: Fields) -> tuple[spec.PreTokenizer, ...]:
    return _stage(root, "pre_tokenizer", "pretokenizers", _PRE_TOKENIZERS)


def decoders(root: Fields) -> tuple[spec.Decoder, ...] | None:
    """The decoders, or None if the file has none, which is not the same as an empty Sequence."""
    return _stage(root, "decoder", "decoders", _DECODERS) if root.has("decoder") else None


# A post-processor maps a list of encodings to another. Here each encoding is a run of slots.


def _retyped(slots: tuple[Slot, ...], type_id: int) -> tuple[Slot, ...]:
    return tuple(Slot(slot.content, type_id) for slot in slots)


def _size(encodings: Encodings) -> int:
    """How many IDs and texts the encodings hold. An empty slot counts as one."""
    return sum(len(slot.content) or 1 for slots in encodings for slot in slots)


def _check_size(step: Fields, size: int) -> None:
    if size > MAX_TEMPLATE_IDS:
        raise step.error("", f"inserts more than the limit of {MAX_TEMPLATE_IDS:,} tokens")


def _is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_ID


def _token_id(step: Fields, key: str) -> tuple[int]:
    """The ID in a field such as `"cls": ["[CLS]", 101]`, as a slot's content."""
    entry = step.get(key, list)
    if len(entry) != 2 or not _is_id(entry[1]):
        raise step.error(key, f"is {show(entry)}, but must be a token and its ID")
    return (entry[1],)


def _is_roberta(step: Fields) -> bool:
    """Whether a step is RobertaProcessing. tokenizers goes by its fields, not by its type."""
    return step.has("cls") and step.has("trim_offsets") and step.has("add_prefix_space")


def _cls_and_sep(step: Fields, encodings: Encodings) -> Encodings:
    """Runs BertProcessing or RobertaProcessing.

    BERT's pair is `cls A sep B sep`, of type 1 from B on. RoBERTa's is `cls A sep sep B sep`, all
    of type 0.
    """
    cls, sep = _token_id(step, "cls"), _token_id(step, "sep")
    if _is_roberta(step):
        return [
            (Slot(sep if n else cls), *_retyped(slots, 0), Slot(sep))
            for n, slots in enumerate(encodings)
        ]
    return [
        (*slots, Slot(sep, 1)) if n else (Slot(cls), *slots, Slot(sep))
        for n, slots in enumerate(encodings)
    ]


def _template(step: Fields, encodings: Encodings) -> Encodings:
    """Runs TemplateProcessing. As in tokenizers, each item of it gives an encoding of its own."""
    if len(encodings) not in (1, 2):
        raise step.error("", "follows another template", "Join the two into one.")
    result: Encodings = []
    size = 0
    for item in step.children("single" if len(encodings) == 1 else "pair"):
        if item.has("Sequence"):
            text = item.child("Sequence")
            index = "AB".index(text.choice("id", _TEXTS))
            if index >= len(encodings):
                raise text.error("id", "is 'B', but a single text has only an 'A'")
            result.append(_retyped(encodings[index], text.number("type_id")))
        else:
            token = item.child("SpecialToken")
            entry = step.child("special_tokens").child(token.get("id", str))
            ids = tuple(entry.get("ids", list))
            if not all(map(_is_id, ids)):
                raise entry.error("ids", f"must be IDs from 0 to {MAX_ID:,}")
            result.append((Slot(ids, token.number("type_id")),))
        # Checked as it grows, since a small file can repeat a long list of IDs many times.
        _check_size(step, size := size + _size(result[-1:]))
    return result


_PROCESSORS: Mapping[str, Callable[[Fields, Encodings], Encodings]] = {
    "BertProcessing": _cls_and_sep,
    "ByteLevel": lambda _, encodings: encodings,
    "RobertaProcessing": _cls_and_sep,
    "TemplateProcessing": _template,
}


def template(root: Fields) -> Template:
    """The one template that does what the chain of post-processors does."""
    if not root.has("post_processor"):
        return Template()
    single: Encodings = [(Slot("A"),)]
    pair: Encodings = [(Slot("A"),), (Slot("B", 1),)]
    keeps_space = []  # One entry for each step that trims offsets.
    for step in _steps(root.child("post_processor"), "processors"):
        process = step.choice("type", _PROCESSORS)
        single, pair = process(step, single), process(step, pair)
        _check_size(step, max(_size(single), _size(pair)))
        trims = step.get("type", str) == "ByteLevel" or _is_roberta(step)
        if trims and step.get("trim_offsets", bool):
            keeps_space.append(step.get("add_prefix_space", bool))
    return Template(
        tuple(slot for slots in single for slot in slots),
        tuple(slot for slots in pair for slot in slots),
        trim_offsets=bool(keeps_space),
        keep_first_space=bool(keeps_space) and all(keeps_space),
    )
