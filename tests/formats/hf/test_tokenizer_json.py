import json
import random

import pytest
import tokenizers

from tests.formats.support import added, document, read, spec_of
from tests.support import zoo
from tokenry import spec
from tokenry.formats.hf.scores import score_of, scores_of
from tokenry.spec import Slot


def reference(content):
    return tokenizers.Tokenizer.from_str(
        content if isinstance(content, str) else json.dumps(content)
    )


def reference_scores(text):
    return [score for _, score in json.loads(reference(text).to_str())["model"]["vocab"]]


def test_real_scores_are_rounded_as_the_reference_rounds_them():
    text = (zoo.path("t5-small") / "tokenizer.json").read_text("utf-8")
    expected = reference_scores(text)
    assert expected != [score for _, score in json.loads(text)["model"]["vocab"]]
    assert list(read(text).model.scores) == expected


def test_every_way_to_write_a_score():
    rng = random.Random(0)

    def literal():
        whole = rng.randrange(10 ** rng.choice([1, 2, 2, 2, 9, 19, 20, 25]))
        places = rng.choice([0, 1, 8, 14, 15, 16, 17, 18, 19, 20, 30])
        fraction = "." + "".join(rng.choices("0001234567899", k=places)) if places else ""
        exponent = rng.choice(["", "", "", "", "e-7", "E+2", "e0", "e-30", "e-310", "e200"])
        return f"{rng.choice(['-', '-', ''])}{whole}{fraction}{exponent}"

    literals = [literal() for _ in range(5000)]
    literals += ["0", "-0.0", "1e-400", "0e999", "18446744073709551615", "-1844674407370955161.6"]
    vocab = ",".join(f'["t{n}",{score}]' for n, score in enumerate(literals))
    text = f'{{"model":{{"type":"Unigram","unk_id":0,"vocab":[{vocab}]}}}}'
    assert list(read(text).model.scores) == reference_scores(text)
    encoded = [each.encode() for each in literals]
    assert scores_of(encoded) == tuple(map(score_of, encoded))


def test_added_tokens_are_numbered_as_the_reference_numbers_them():
    rng = random.Random(1)
    for _ in range(200):
        entries = [
            added(rng.randrange(60000), rng.choice(["", "a", "ab", "x", "y", "<z>"]), lstrip=flag)
            for flag in rng.choices([False, True], k=rng.randrange(7))
        ]
        content = document(added_tokens=entries)
        expected = reference(content).get_added_tokens_decoder()
        assert {t.id: (t.content, t.lstrip) for t in read(content).added_tokens} == {
            id: (t.content, t.lstrip) for id, t in expected.items()
        }


def test_a_stored_id_that_is_not_used_is_recorded():
    found = read(document(added_tokens=[added(60000, "<x>"), added(6, "<y>")]))
    assert [token.id for token in found.added_tokens] == [5, 6]
    assert found.stored["declared_ids"] == {"<x>": 60000}


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ({"vocab": {"a": 0}, "merges": []}, spec.BPE),
        ({"vocab": {"a": 0}, "unk_token": "a"}, spec.WordLevel),
        ({"vocab": [["a", 0]], "unk_id": 0}, spec.Unigram),
        (
            {
                "vocab": {"a": 0},
                "unk_token": "a",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 9,
            },
            spec.WordPiece,
        ),
    ],
)
def test_untyped_models(model, kind):
    assert type(read({"model": model}).model) is kind
    assert type(reference({"model": model}).model).__name__ == kind.__name__


def test_untyped_and_old_components():
    bert = {"clean_text": True, "handle_chinese_chars": False, "lowercase": True}
    found = read(
        document(
            normalizer={"normalizers": [bert, {"strip_left": True, "strip_right": False}]},
            pre_tokenizer={"type": "Metaspace", "replacement": "_", "add_prefix_space": False},
            decoder={"prefix": "@@", "cleanup": False},
        )
    )
    assert found.normalizers == (spec.BertNormalizer(True, False), spec.Strip(True, False))
    assert found.pre_tokenizers == (spec.Metaspace("_", "never"),)
    assert found.decoders == (spec.WordPieceDecoder("@@", False),)


def test_an_empty_chain_of_decoders_is_not_an_absent_one():
    assert read(document()).decoders is None
    assert read(document(decoder={"type": "Sequence", "decoders": []})).decoders == ()


def test_both_spellings_of_merges_and_holes_in_the_ids():
    model = {"vocab": {"##": 5, "#": 2}, "merges": ["#version: 0.2", "# #"]}
    found = read({"model": model}).model
    assert (found.tokens, found.merges) == ((None, None, "#", None, None, "##"), (("#", "#"),))
    assert read({"model": {**model, "merges": [["#", "#"]]}}).model == found


def text(id, type_id):
    return {"Sequence": {"id": id, "type_id": type_id}}


MARKERS = {"cls": ["[CLS]", 7], "sep": ["[SEP]", 8]}
BERT = {"type": "BertProcessing", **MARKERS}
TRIM = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "x", "type_id": 3}}, text("A", 2)],
    "pair": [text("B", 0), {"SpecialToken": {"id": "x", "type_id": 1}}, text("A", 4)],
    "special_tokens": {"x": {"id": "x", "ids": [9, 10], "tokens": ["p", "q"]}},
}


@pytest.mark.parametrize(
    "processor",
    [
        None,
        BERT,
        TRIM,
        TEMPLATE,
        {**TRIM, **MARKERS, "type": "RobertaProcessing"},
        {**MARKERS, "type": "RobertaProcessing"},
        {"type": "Sequence", "processors": [TRIM, TEMPLATE]},
        {"type": "Sequence", "processors": [BERT, BERT]},
        {"type": "Sequence", "processors": [BERT, TEMPLATE]},
        {"type": "Sequence", "processors": [TEMPLATE, BERT]},
    ],
)
def test_post_processors_become_one_template(processor):
    content = document(post_processor=processor)
    template, theirs = read(content).template, reference(content)
    for slots, expected in [
        (template.single, theirs.encode("a")),
        (template.pair, theirs.encode("a", "c")),
    ]:
        ids = {"A": (1,), "B": (4,)}
        found = [(id, s.type_id) for s in slots for id in ids.get(s.content, s.content)]
        assert found == list(zip(expected.ids, expected.type_ids, strict=True))


def test_trimming_of_offsets():
    template = read(document(post_processor=TRIM)).template
    assert (template.trim_offsets, template.keep_first_space) == (True, True)
    assert spec_of(zoo.path("gpt2")).template == spec.Template((Slot("A"),))


def test_truncation_and_padding_are_only_stored():
    theirs = reference(document())
    theirs.enable_truncation(128, direction="left")
    theirs.enable_padding(length=128, pad_token="c", pad_id=4, direction="left")
    found = read(theirs.to_str())
    assert found.stored["truncation"]["max_length"] == 128
    assert found.stored["padding"]["strategy"] == {"Fixed": 128}
    assert (found.padding_side, found.truncation_side) == ("left", "left")
    assert (found.roles, found.max_length) == ({"unk": 0, "pad": 4}, None)


def test_a_byte_order_mark_and_escaped_pairs():
    content = document(added_tokens=[added(5, "😀")])
    assert read("\ufeff\r\n" + json.dumps(content, indent=1)) == read(content)
    assert read(content).added_tokens[0].content == "😀"
