"""Reading SentencePiece models, against sentencepiece."""

import random
from functools import cache

import pytest
import sentencepiece

import tokenry
from tests.formats.comparing import assert_same, real
from tests.formats.sentencepiece.files import (
    ZOO,
    Piece,
    assert_agrees,
    edited,
    lines,
    real_model,
    trained,
)
from tests.support import texts, zoo
from tokenry.base.errors import FormatError
from tokenry.formats.sentencepiece.charsmap import build as build_charsmap
from tokenry.formats.sentencepiece.reader import looks_like, read
from tokenry.formats.sentencepiece.writer import write

ALGORITHMS = ["unigram", "bpe", "word", "char"]
SYMBOLS = "<sku>,<s,ﬁn,the,▁▁,\t,ing▁"
VARIANTS = {
    "plain": {},
    "nmt_nfkc_cf": {"normalization_rule_name": "nmt_nfkc_cf"},
    "byte fallback": {"byte_fallback": True},
    "suffix": {"treat_whitespace_as_suffix": True},
    "spaces kept": {"remove_extra_whitespaces": False, "allow_whitespace_only_pieces": True},
    "no prefix": {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
    "across words": {"split_by_whitespace": False},
    "symbols": {"user_defined_symbols": SYMBOLS, "control_symbols": "[INST],@"},
    "renamed": {"unk_id": 3, "pad_id": 0, "eos_piece": "<end>", "bos_id": -1, "unk_surface": "?"},
}


@cache
def load(name):
    return tokenry.load(real_model(name))


@cache
def inputs():
    phrases = ["<sku>the <s<sku> ﬁn  being a\tthe", "", " ", "  a  ", "▁", "a▁", "中 文", "\x01"]
    return [*phrases, *lines()[:30], *texts.awkward(5, 120)]


def check(data):
    """The model reads as sentencepiece reads it, and is written back without loss."""
    spec = read(data, "small.model")
    assert_agrees(tokenry.Tokenizer(spec), data, inputs())
    assert read(write(spec), "again.model") == spec
    return spec


@pytest.mark.parametrize("name", ZOO)
def test_real_models(name):
    data = real_model(name).read_bytes()
    assert_agrees(load(name), data, real(12) + texts.awkward(1, 500))


@pytest.mark.parametrize("name", ["t5-small", "xlm-roberta-base"])
def test_sums_are_kept_in_32_bits_along_a_long_text(name):
    ties = " 0000000000000 ------- ......... aaaaaaa "
    text = ties.join(lines() * 4)
    reference = sentencepiece.SentencePieceProcessor(str(real_model(name)))
    ids = reference.encode(text)
    assert sum(map(reference.get_score, ids)) < -200_000  # So the sums are rebased, twice.
    assert load(name).encode(text) == ids


@pytest.mark.parametrize("name", ["mistral-v1", "t5-small"])
def test_invalid_bytes_are_replaced_one_by_one(name):
    reference = sentencepiece.SentencePieceProcessor(str(real_model(name)))
    broken = [b"a\xe0\xa4 b", b"\xff", b"\xed\xa0\x80x", b"\xc0\xaf \xef\xbf\xbd", b"e\xcc"]
    assert_same(load(name).encode, reference.encode, broken)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_trained_models(algorithm, variant):
    data = trained(algorithm, **VARIANTS[variant])
    roles = check(data).roles
    reference = sentencepiece.SentencePieceProcessor(model_proto=data)
    for role in ("unk", "bos", "eos", "pad"):
        assert roles.get(role, -1) == getattr(reference, f"{role}_id")()


def _every_third_unused(proto):
    for piece in proto.pieces[4::3]:
        piece.type = Piece.UNUSED


def _no_space_piece(proto):
    for piece in proto.pieces:
        if piece.piece == "▁":
            piece.piece = "\u2603"


def _unescaped(proto):
    proto.normalizer_spec.escape_whitespaces = False
    for piece in proto.pieces:
        piece.piece = piece.piece.replace("▁", " ")


def _tied_scores(proto):
    for id, piece in enumerate(proto.pieces):
        piece.score = [0.0, -0.0, -1.0][id % 3]


def _symbols_under_nfkc(proto):
    nfkc = read(real_model("t5-small").read_bytes(), "t5").normalizers[0].charsmap
    proto.normalizer_spec.precompiled_charsmap = nfkc
    for text in ("ﬁn", "a  b", "\t", "™"):
        proto.pieces.add(piece=text, type=Piece.USER_DEFINED)


def _denormalizer(proto):
    spec = proto.denormalizer_spec
    spec.precompiled_charsmap = build_charsmap({"the": "THE", "e": "é", "in": "", "a b": "_"})
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False


@pytest.mark.parametrize(
    "edit",
    [
        _every_third_unused,
        _no_space_piece,
        _unescaped,
        _tied_scores,
        _symbols_under_nfkc,
        _denormalizer,
    ],
)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_edited_models(algorithm, edit):
    check(edited(trained(algorithm), edit))


def test_a_control_piece_may_share_its_text():
    check(edited(trained("unigram"), lambda p: p.pieces.add(piece="e", type=Piece.CONTROL)))


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_byte_fallback_with_a_nul_piece_and_no_unknown_piece(algorithm):
    def edit(proto):
        proto.pieces[0].type = Piece.CONTROL
        proto.pieces.add(piece="\0")

    check(edited(trained(algorithm, byte_fallback=True), edit))


def test_merges_go_by_score_and_not_by_id():
    ids = load("mistral-v1").encode("if a:\n    return b", add_special_tokens=False)
    assert ids == [513, 264, 28747, 13, 2287, 604, 287]


def test_the_charsmap_keeps_a_tone_mark():
    assert load("xlm-roberta-base").tokenize("pho\u031b\u0309").tokens == ["▁ph", "ở"]


def test_only_parsing_yields_a_control_id():
    assert 1 not in load("t5-small").encode("a</s>b")
    assert 1 in load("t5-small").encode("a</s>b", special="parse")


def test_byte_pieces_decode_to_their_bytes():
    tok = load("mistral-v1")
    assert tok.decode_bytes([227, 167]) == b"\xe0\xa4"
    stream = tok.stream()
    assert "".join(map(stream.push, [13, 162, 264])) + stream.flush() == "\n\ufffd a"


def test_a_model_is_told_from_text():
    assert all(looks_like(real_model(name).read_bytes()[:20]) for name in ZOO)
    assert not any(map(looks_like, [b"", b"\n", b"\n\n\n\n\n\n[PAD]\n", b'\n{\n "a": 1\n}']))


def test_a_file_cut_anywhere_is_refused():
    data = trained("char")
    for size in range(len(data)):
        with pytest.raises(FormatError, match=r"cut\.model .*(cut short|no pieces)"):
            read(data[:size], "cut.model")


def _set(path, value):
    def edit(proto):
        *parents, last = path
        for step in parents:
            proto = proto[step] if isinstance(step, int) else getattr(proto, step)
        setattr(proto, last, value)

    return edit


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (_set(["pieces", 7, "piece"], ""), "piece 7 is empty"),
        (_set(["pieces", 7, "piece"], "a\0"), "piece 7 is empty or holds NUL"),
        (_set(["pieces", 7, "score"], float("nan")), "score of piece 7 is not a number"),
        (_set(["pieces", 7, "score"], float("inf")), "score of piece 7 is infinite"),
        (_set(["pieces", 7, "type"], Piece.UNKNOWN), "pieces 0 and 7 are both"),
        (_set(["pieces", 7, "type"], Piece.BYTE), "byte_fallback is off"),
        (_set(["pieces", 0, "type"], Piece.NORMAL), "neither an unknown piece"),
        (_set(["trainer_spec", "byte_fallback"], True), "byte_fallback is on"),
        (_set(["normalizer_spec", "precompiled_charsmap"], b"\0\4\0\0x"), "precompiled_charsmap"),
        (lambda proto: proto.pieces.add(piece="e"), "'e' is defined 2 times"),
    ],
)
def test_damage_is_named(edit, cause, tmp_path):
    data = edited(trained("unigram"), edit)
    with pytest.raises(RuntimeError):
        sentencepiece.SentencePieceProcessor(model_proto=data)
    (tmp_path / "bad.model").write_bytes(data)
    with pytest.raises(FormatError, match=rf"bad\.model.*{cause}"):
        tokenry.load(tmp_path / "bad.model")


def test_a_changed_byte_gives_an_error_or_a_working_tokenizer():
    def add_rules(proto):
        proto.normalizer_spec.precompiled_charsmap = build_charsmap({"a": "é", "ab": "", "é": "e"})

    data = edited(trained("char"), add_rules)
    rng = random.Random(0)
    refused = 0
    for _ in range(120):
        changed = bytearray(data)
        changed[rng.randrange(len(data))] = rng.randrange(256)
        try:
            tok = tokenry.Tokenizer(read(bytes(changed), "bad.model"))
        except FormatError as error:
            assert "bad.model" in str(error)
            refused += 1
        else:
            assert isinstance(tok.decode(tok.encode("a cab, é\0 中")), str)
    assert 10 < refused < 120


@pytest.mark.parametrize(
    "path", ["t5-small/spiece.model", "xlm-roberta-base/sentencepiece.bpe.model"]
)
def test_cuts_within_ascii_allow_for_marks_and_a_long_running_sum(path):
    rng, file = random.Random(1), zoo.path(path.split("/")[0]) / path.split("/")[1]
    units = [*'aeZ09<=>-_.({"\\ \t\n\r', *"\u0301\u0338\u0323\u0302é中\x01ﬁ"]
    samples = ["".join(rng.choices(units, k=size)) for size in [3, 12, 400] * 300 + [60_000]]
    found = tokenry.load(file).encode_batch(samples, add_special_tokens=False)
    assert found.tolist() == sentencepiece.SentencePieceProcessor(str(file)).encode(samples)
