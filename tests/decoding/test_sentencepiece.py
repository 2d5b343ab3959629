import io
import itertools
import random

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2

import tokenry
from tests.support import zoo

RULES = {"a": "A", "ab": "<ab>", "abc": "", "c c": " ", "é": " e  ", "b": "中"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    def points(text):
        return " ".join(f"{ord(char):X}" for char in text)

    rules = tmp_path_factory.mktemp("rules") / "rules.tsv"
    rules.write_text("".join(f"{points(old)}\t{points(new)}\n" for old, new in RULES.items()))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["abc  ab a  b c é  ca bé"] * 5),
        model_writer=model,
        model_type="bpe",
        vocab_size=274,
        byte_fallback=True,
        user_defined_symbols=["▁▁", "<u>"],
        denormalization_rule_tsv=str(rules),
        minloglevel=2,
    )
    return model.getvalue()


def check(tok, reference, ids):
    expected = reference.decode(ids)
    assert tok.decode(ids, skip_special_tokens=True) == expected, reference.id_to_piece(ids)
    stream = tok.stream(skip_special_tokens=True)
    assert "".join(map(stream.push, ids)) + stream.flush() == expected, reference.id_to_piece(ids)


def random_ids(rng, reference, pieces):
    """No control piece stands between two bytes, where sentencepiece would break a character."""
    units = [[id] for id in pieces] + [[0], [reference.piece_to_id("▁")]] * 3
    units += [[byte + reference.piece_to_id("<0x00>") for byte in run] for run in RUNS]
    ids = [1] * rng.randint(0, 2)
    for unit in rng.choices(units, k=rng.randint(0, 8)):
        ids += unit + [2] * (not reference.is_byte(unit[0]) and rng.random() < 0.2)
    return ids


RUNS = [b" ", b"a", "é".encode(), "▁".encode(), b"\xe0\xa4", b"\xa9", b"\xed\xa0\x80", b"\xf0"]


@pytest.mark.parametrize(("prefix", "squeeze"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize("denormalizer", ["none", "plain", "with flags"])
def test_every_option_equals_sentencepiece(trained, tmp_path, prefix, squeeze, denormalizer):
    proto = sentencepiece_model_pb2.ModelProto.FromString(trained)
    for spec in [proto.normalizer_spec] + [proto.denormalizer_spec] * (denormalizer != "plain"):
        spec.add_dummy_prefix, spec.remove_extra_whitespaces = prefix, squeeze
        spec.escape_whitespaces = True
    if denormalizer == "none":
        proto.ClearField("denormalizer_spec")
    if prefix:
        proto.trainer_spec.unk_surface = "▁?" if squeeze else ""
    (tmp_path / "m.model").write_bytes(proto.SerializeToString())
    tok = tokenry.load(tmp_path / "m.model")
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto.SerializeToString())
    pieces = [id for id in range(3, len(reference)) if not reference.is_byte(id)]
    rng = random.Random(0)
    for _ in range(300):
        check(tok, reference, random_ids(rng, reference, pieces))


def test_mistral_equals_sentencepiece():
    tok = zoo.load("mistral-v1")
    file = str(zoo.path("mistral-v1") / "tokenizer.model")
    reference = sentencepiece.SentencePieceProcessor(model_file=file)
    check(tok, reference, list(range(len(reference))))
    rng = random.Random(0)
    for _ in range(300):
        check(tok, reference, random_ids(rng, reference, rng.sample(range(259, 32000), 10)))
    assert tok.decode([1, 264, 2]) == "<s> a</s>"
    assert tok.decode_bytes([227, 167]) == b"\xe0\xa4"
