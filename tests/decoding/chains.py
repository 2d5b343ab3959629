"""Random chains of decoders, over one vocabulary that gives each of them something to do."""

import tokenry
from tests.formats.support import read

WORDS = [
    *("a", "b", "ab", "do not", "n't", "'s", "'", ".", "?", ",", " ", "  ", " a ", "\n", "é", "中"),
    *("▁", "▁a", "▁▁", "a▁b", "##", "##a", "##.", "a</w>", "</w>", "</", "w>", "a</w>b", "|", "a|"),
    *("Ġ", "Ġa", "Ċ", "Ã", "©", "ä¸", "Ń", "Ġ中", "<pad>", "a<pad>", "<0x", "41>", "<0xZZ>"),
]
BYTES = [f"<0x{byte:02X}>" for byte in b"\n A\xc3\xa9\xe4\xb8\xad\xff"] + ["<0x6a>"]
SPECIAL = ["<s>", "</s>"]
TOKENS = [*WORDS, *BYTES, *SPECIAL]

# Runs of byte tokens that are valid as a whole, or invalid in every byte.
_RUNS = [
    *(["<0x0A>"], ["<0x20>"], ["<0x41>"], ["<0x6a>"], ["<0xC3>", "<0xA9>"]),
    *(["<0xE4>", "<0xB8>", "<0xAD>"], ["a", "<0xE4>", "<0xB8>", "b"], ["b", "<0xFF>", "a"]),
]
_STRINGS = ["▁", " ", "a", "ab", "aa", "</w>", " .", "", "a b"]
_REGEXES = [
    " +",
    " {2,}",
    "^ ",
    r"(?<!\n)^ ",
    r"\s+$",
    "a(?=b)",
    "a|ab",
    "[ab]+",
    "b*",
    r"\b",
    "a.",
]


def decoder(rng):
    pick, flag = rng.choice, rng.random() < 0.5
    fields = {
        "ByteLevel": {"add_prefix_space": flag, "trim_offsets": flag, "use_regex": flag},
        "Strip": {"content": pick(" a▁"), "start": pick([0, 1, 3]), "stop": pick([0, 0, 1, 2])},
        "WordPiece": {"prefix": pick(["##", "##", "▁", " ", ""]), "cleanup": flag},
        "BPEDecoder": {"suffix": pick(["</w>", "</w>", "▁", ""])},
        "CTC": {"pad_token": "<pad>", "word_delimiter_token": "|", "cleanup": flag},
        "Replace": {
            "pattern": {"String": pick(_STRINGS)} if flag else {"Regex": pick(_REGEXES)},
            "content": pick(["", " ", "x", "aa", r"\1$0"]),
        },
        "Metaspace": {
            "replacement": pick("▁▁a"),
            "prepend_scheme": pick(["always", "first", "never"]),
        },
    }
    kind = pick([*fields, "Replace", "ByteFallback", "Fuse", "Fuse"])
    return {"type": kind, **fields.get(kind, {})}


def chain(rng):
    if rng.random() < 0.03:
        return None
    return {"type": "Sequence", "decoders": [decoder(rng) for _ in range(rng.randint(0, 4))]}


def added_token(id, content, **flags):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": id, "content": content, **dict.fromkeys(names, False), **flags}


def file(decoders):
    vocab = {token: id for id, token in enumerate([*WORDS, *BYTES])}
    return {
        "version": "1.0",
        "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "a"},
        "added_tokens": [added_token(TOKENS.index(t), t, special=True) for t in SPECIAL],
        "decoder": decoders,
    }


def load(content):
    return tokenry.Tokenizer(read(content))


def of(*decoders):
    return load(file({"type": "Sequence", "decoders": list(decoders)}))


def ids_of(*tokens):
    return [TOKENS.index(token) for token in tokens]


def tidy_ids(rng):
    """IDs on which tokenizers loses no text."""
    units = [[token] for token in WORDS + SPECIAL * 3] + _RUNS * 2
    chosen = rng.sample(units, rng.choice([3, 10, 60]))
    return [id for unit in rng.choices(chosen, k=rng.randint(0, 7)) for id in ids_of(*unit)]


def any_ids(rng):
    chosen = rng.sample(range(len(TOKENS)), rng.choice([3, 10, len(TOKENS)]))
    return rng.choices(chosen, k=rng.randint(0, 10))
