"""Random tokenizer.json files, with every component and option of the format.

A file's vocabulary is grown from what its own pipeline makes of the texts that it is tried on, so
that merges apply, tokens span spaces where they can, and some characters stay unknown.
"""

import json
from functools import cache

import tokenizers

from tests.decoding import chains
from tests.engine.compare import unless_it_breaks
from tests.support import texts, zoo
from tokenry.spec.patterns import DEEPSEEK, PATTERNS, sparse

BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
_STRINGS = [" ", " ", "a", "ab", "a b", "  ", "-", "▁", "é", "\n", "."]
_REGEXES = [
    *(" {2,}", r"\s+", r"\s", r"\d", r"\w+", r"[^\w\s]", "a|ab", r"\p{L}+", "(?i:a)", " ?[^ ]+"),
    *("^ ", " $", r"\A.", "(?<=a)b", "a(?! )", "b*", r"\b", r"(?=\d)", r"\n+", ".."),
]
_NAMED = [*PATTERNS.values(), *DEEPSEEK, sparse(r"\p{N}{1,3}")]
_CONTENTS = ["<s>", "</s>", "<s>a", "[M]", "a", "ab", "Ab", "b a", " ", "  ", " a", "é", "▁", "\n"]
_COMMON = ["a", "b", "ab", "A", " ", " ", " ", "  ", "-", ".", "1", "\n", "é", "▁", "'s"]


def coin(rng, chance=0.5):
    return rng.random() < chance


def flags(rng, *names, chance=0.5):
    return {name: coin(rng, chance) for name in names}


@cache
def _charsmap():
    file = json.loads((zoo.path("t5-small") / "tokenizer.json").read_bytes())
    return file["normalizer"]["precompiled_charsmap"]


def _pattern(rng):
    return {"String": rng.choice(_STRINGS)} if coin(rng) else {"Regex": rng.choice(_REGEXES)}


def _one_of(rng, kinds, *favoured):
    kind = rng.choice([*kinds, *favoured])
    return {"type": kind, **kinds[kind]}


def normalizer(rng):
    kinds = {
        **{k: {} for k in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")},
        "ByteLevel": {},
        "Strip": flags(rng, "strip_left", "strip_right"),
        "Replace": {"pattern": _pattern(rng), "content": rng.choice(["", " ", "▁", "▁", "a b"])},
        "Prepend": {"prepend": rng.choice(["▁", "▁", " ", "ab"])},
        "BertNormalizer": {
            **flags(rng, "clean_text", "handle_chinese_chars", "lowercase"),
            "strip_accents": rng.choice([None, False, True]),
        },
        "Precompiled": {"precompiled_charsmap": _charsmap()},
    }
    return _one_of(rng, kinds, "Replace", "Replace", "BertNormalizer", "Prepend")


def pre_tokenizer(rng):
    split = {"pattern": _pattern(rng), "behavior": rng.choice(BEHAVIORS), "invert": coin(rng, 0.3)}
    if coin(rng, 0.3):
        split["pattern"] = {"Regex": rng.choice(_NAMED)}
        split |= {"behavior": "Isolated", "invert": False} if coin(rng, 0.7) else {}
    kinds = {
        **{k: {} for k in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts")},
        "ByteLevel": flags(rng, "add_prefix_space", "trim_offsets", "use_regex"),
        "Split": split,
        "Metaspace": {
            "replacement": rng.choice("▁▁▁▁a "),
            "prepend_scheme": rng.choice(["always", "first", "never"]),
            "split": coin(rng),
        },
        "Punctuation": {"behavior": rng.choice(BEHAVIORS)},
        "Digits": flags(rng, "individual_digits"),
        "CharDelimiterSplit": {"delimiter": rng.choice(" -a▁")},
        "FixedLength": {"length": rng.randint(1, 5)},
    }
    return _one_of(rng, kinds, *["Split", "Metaspace", "ByteLevel"] * 2, "Split")


def post_processor(rng):
    def special(name, type_id=0):
        return {"SpecialToken": {"id": name, "type_id": type_id}}

    a, b = ({"Sequence": {"id": id, "type_id": n}} for n, id in enumerate("AB"))
    ends = {"cls": ["<unk>", 0], "sep": ["<unk>", 1]}
    kinds = {
        "BertProcessing": ends,
        "RobertaProcessing": ends | flags(rng, "trim_offsets", "add_prefix_space"),
        "ByteLevel": flags(rng, "trim_offsets", "add_prefix_space", "use_regex"),
        "TemplateProcessing": {
            "single": [special("x")] * rng.randint(0, 2) + [a] + [special("x", 1)] * coin(rng),
            "pair": [a, special("x"), b],
            "special_tokens": {"x": {"id": "x", "ids": [1, 0], "tokens": ["x", "y"]}},
        },
    }
    return _one_of(rng, kinds)


def _pieces(file, samples):
    reference = tokenizers.Tokenizer.from_str(json.dumps(file))
    for text in samples:
        with unless_it_breaks():
            text = reference.normalizer.normalize_str(text)
            yield from (part for part, _ in reference.pre_tokenizer.pre_tokenize_str(text) if part)


def _grow(rng, pieces, prefix, suffix):
    """Symbols, and merges of neighbours in the pieces."""
    words = [
        [prefix * (at > 0) + c + suffix * (at == len(piece) - 1) for at, c in enumerate(piece)]
        for piece in pieces
    ]
    share = rng.choice([1, 1, 0.8])
    known = [symbol for symbol in sorted({s for word in words for s in word}) if coin(rng, share)]
    merges = []
    for _ in range(rng.choice([0, 5, 30, 100]) * bool(words)):
        word = rng.choice(words)
        at = rng.randrange(len(word))
        if len(pair := word[at : at + 2]) == 2 and set(pair) <= set(known):
            word[at : at + 2] = [pair[0] + pair[1][len(prefix) :]]
            known.append(word[at])
            merges.append(pair)
    return list(dict.fromkeys(known)), merges


def model(rng, pieces, extra):
    kind = rng.choice(["BPE", "BPE", "BPE", "Unigram", "Unigram", "WordPiece", "WordLevel"])
    prefix = "##" * (kind == "WordPiece" or (kind == "BPE" and coin(rng, 0.15)))
    suffix = "</w>" * (kind == "BPE" and coin(rng, 0.15))
    tokens, merges = _grow(rng, pieces, prefix, suffix)
    fallback = kind in ("BPE", "Unigram") and coin(rng, 0.3)
    share = rng.choice([1, 1, 0.9]) * fallback
    tokens += [f"<0x{byte:02X}>" for byte in range(256) if coin(rng, share)]
    tokens += [piece for piece in pieces if coin(rng, 0.5 if kind == "WordLevel" else 0.05)]
    tokens = list(dict.fromkeys(["<unk>", "<pad>", *tokens, *extra]))
    rng.shuffle(tokens)
    if coin(rng, 0.3):
        rng.shuffle(merges)
    common = {"type": kind, "vocab": {t: id for id, t in enumerate(tokens)}, "unk_token": "<unk>"}
    if kind == "BPE":
        return common | {
            "merges": merges,
            "unk_token": "<unk>" if coin(rng, 0.7) else None,
            "continuing_subword_prefix": prefix or None,
            "end_of_word_suffix": suffix or None,
            "byte_fallback": fallback,
            **flags(rng, "fuse_unk", "ignore_merges", chance=0.3),
        }
    if kind == "WordPiece":
        most = rng.choice([3, 100, 100])
        return common | {"continuing_subword_prefix": prefix, "max_input_chars_per_word": most}
    if kind == "Unigram":
        step = rng.choice([1, 0.1, 0.37])
        vocab = [[token, -step * rng.randint(1, 9)] for token in tokens]
        unk_id = tokens.index("<unk>")
        return {"type": kind, "vocab": vocab, "unk_id": unk_id, "byte_fallback": fallback}
    return common


def case(rng):
    """A file, and texts to try it on."""
    contents = rng.sample(_CONTENTS, rng.choice([0, 0, 1, 2, 4]))
    awkward = [text[:6] for text in texts.awkward(rng.random(), rng.choice([0, 3, 12]))]
    units = [*rng.sample(_COMMON, rng.randint(3, 12)), " ", *contents, *awkward]
    samples = ["".join(rng.choices(units, k=rng.choice([1, 2, 3, 6, 12, 50]))) for _ in range(16)]

    def several(make, key, counts):
        return {"type": "Sequence", key: [make(rng) for _ in range(rng.choice(counts))]}

    file = {
        "version": "1.0",
        "normalizer": several(normalizer, "normalizers", [0, 0, 1, 1, 2, 3]),
        "pre_tokenizer": several(pre_tokenizer, "pretokenizers", [0, 1, 1, 1, 2, 2, 3]),
        "model": {"type": "WordLevel", "vocab": {}, "unk_token": ""},
        "post_processor": several(post_processor, "processors", [0, 1]),
        "decoder": chains.chain(rng),
    }
    file["model"] = model(
        rng, list(_pieces(file, samples)), [c for c in contents if coin(rng, 0.3)]
    )
    file["added_tokens"] = [
        chains.added_token(
            0,
            content,
            **flags(rng, "single_word", "lstrip", "rstrip", chance=0.25),
            **flags(rng, "normalized", "special"),
        )
        for content in contents
    ]
    return file, ["", *samples]


def is_sound(file):
    """Whether the reference has one answer. An added token that normalizes to nothing makes it
    loop, and of two that normalize alike it gives either."""
    normalizer = tokenizers.Tokenizer.from_str(json.dumps({**file, "added_tokens": []})).normalizer
    late = [token["content"] for token in file["added_tokens"] if token["normalized"]]
    with unless_it_breaks():
        late = list(map(normalizer.normalize_str, late)) if normalizer else late
        return all(late) and len(set(late)) == len(late)
    return False
