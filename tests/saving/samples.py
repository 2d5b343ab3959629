"""Small Specs that together use every component, and every field away from its default."""

from tokenry import spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.spec.patterns import PATTERNS


def byte_bpe(*merges, extra=(), pattern=None, **spec):
    """Byte-level BPE: the bytes, then `extra`, then the results of `merges` ("a b")."""
    pairs = tuple(tuple(merge.split(" ")) for merge in merges)
    tokens = tuple(dict.fromkeys([*ALPHABET, *extra, *map("".join, pairs)]))
    split = s.Split(pattern or s.Pattern(PATTERNS["gpt2"]))
    defaults = {
        "pre_tokenizers": (split, s.ByteLevel(use_regex=False)),
        "decoders": (s.ByteLevelDecoder(),),
    }
    return s.Spec(model=s.BPE(tokens=tokens, merges=pairs), **defaults | spec)


_SPACES = s.SentencePieceNormalizer(b"\x00\xff", False, False, False, True, ("<x>",))
_TOKENS = ("<unk>", "a", None, "é\ud800", "b", "ab")

EVERYTHING = {
    "bpe": s.Spec(
        model=s.BPE(
            tokens=_TOKENS,
            unk_id=0,
            hidden=frozenset({0, 3}),
            frozen=frozenset({3}),
            merges=(("a", "b"),),
            scores=(0.0, -0.1, -1e9, float("-inf"), 5e-324, -2.0),
            ignore_merges=True,
            fuse_unk=True,
            byte_fallback=True,
            late_unknown=True,
            unused=frozenset({5}),
            prefix="##",
            suffix="</w>",
            dropout=0.1,
        ),
        normalizers=(
            s.UnicodeForm("NFKC", "current"),
            s.Lowercase(),
            s.Strip(False, False),
            s.StripAccents(),
            s.Replace(s.Pattern("a", "literal"), "b"),
            s.Prepend("▁"),
            s.Nmt(),
            s.ByteMap(),
            s.BertNormalizer(False, False, True, False),
            s.Precompiled(b"\x01\x02"),
            _SPACES,
            s.CharMap((("a", "bc"),)),
        ),
        pre_tokenizers=(
            s.ByteLevel(True, False),
            s.Split(s.Pattern(r"\d", "fancy"), "removed", True),
            s.Metaspace("_", "first", False),
            s.Whitespace(),
            s.WhitespaceSplit(),
            s.BertPreTokenizer(),
            s.Punctuation("contiguous"),
            s.Digits(True),
            s.CharDelimiterSplit("-"),
            s.UnicodeScripts(),
            s.FixedLength(2),
        ),
        added_tokens=(s.AddedToken(6, "<s>", True, True, True, True, True), s.AddedToken(9, "x")),
        added_matching="longest_first",
        invalid_text="replace",
        template=s.Template(
            (s.Slot((6, 9), 1), s.Slot("A")), (s.Slot("B"), s.Slot("A", 2)), True, True
        ),
        decoders=(
            s.ByteLevelDecoder(),
            s.ByteFallback(),
            s.Fuse(),
            s.StripDecoder(" ", 1, 2),
            s.WordPieceDecoder("@@", False),
            s.SuffixDecoder("@@"),
            s.CTCDecoder("_", "/", False),
            s.SentencePieceDecoder(False, False, "?", _SPACES),
            s.Replace(s.Pattern("x+"), ""),
            s.Metaspace(),
        ),
        roles={"bos": 6},
        stop_ids=(9, 6),
        max_length=512,
        padding_side="left",
        truncation_side="left",
        chat_templates={"default": "{{ messages }}"},
        stored={"truncation": {"max_length": 128, "sides": [None, 0.5]}},
    ),
    "later stages": s.Spec(
        model=s.BPE(
            tokens=_TOKENS,
            merges=(("a", "b"),),
            deletions=((0, "ab"),),
            supermerges=(("a", "b"),),
            residues=frozenset({5}),
        )
    ),
    "wordpiece": s.Spec(model=s.WordPiece(tokens=_TOKENS, prefix="@@", max_chars=None)),
    "wordlevel": s.Spec(model=s.WordLevel(tokens=_TOKENS, fuse_unk=True, byte_fallback=True)),
    "unigram": s.Spec(
        model=s.Unigram(
            tokens=("a", "b"), scores=(-0.1, -2.5), unk_score=-20.0, byte_fallback=True, sums="f32"
        )
    ),
}
