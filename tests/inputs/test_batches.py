import copy
import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tokenizers import processors

import tokenry
from tests.support import texts
from tests.support.shelf import ours, reference, transformers_tokenizer
from tokenry.base.errors import TokenryWarning

WORDS = ["the", "quick", "tokenization", "of", "naïve", "東京", "text,", "unbelievably", "12345"]
WORDS += ["times", "😀", "isn't", "hard."]
EVERYTHING = {
    "return_token_type_ids": True,
    "return_special_tokens_mask": True,
    "return_offsets_mapping": True,
    "return_length": True,
}


def random_call(rng):
    split = rng.random() < 0.25

    def column(count):
        lists = [rng.choices(WORDS, k=rng.choice([1, 2, 4, 9, 20])) for _ in range(count)]
        return lists if split else [" ".join(words) * (rng.random() > 0.1) for words in lists]

    count = rng.randint(1, 4)
    columns = [column(count) for _ in range(rng.randint(1, 2))]
    if count == 1 and all(own[0] for own in columns):
        columns = [own[0] for own in columns]
    return columns, {
        "is_split_into_words": split,
        "add_special_tokens": rng.random() < 0.8,
        "padding": rng.choice([False, True, "longest", "max_length"]),
        "padding_side": rng.choice(["left", "right"]),
        "pad_to_multiple_of": rng.choice([None, None, None, 4]),
        "truncation": rng.choice([False, True, "longest_first", "only_first", "only_second"]),
        "max_length": rng.choice([8, 11, 12, 16, 21, 32, 40]),
        "stride": rng.choice([0, 0, 1, 3]),
        "return_overflowing_tokens": rng.random() < 0.5,
        **EVERYTHING,
    }


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize(
    "name", ["bert-base-uncased", "roberta-base", "gpt2", "t5-small", "modernbert", "mistral-json"]
)
def test_a_sweep_of_the_options_equals_transformers(name):
    tok, other = ours(name), transformers_tokenizer(name)
    rng = random.Random(name)
    compared = 0
    for _ in range(250):
        columns, options = random_call(rng)
        other.truncation_side = side = rng.choice(["left", "right"])
        own = {"truncation_side": side, "pad_token": other.pad_token, "return_tensors": None}
        windows = options["return_overflowing_tokens"]
        try:
            # Without windows a stride means nothing, yet it can make tokenizers panic.
            expected = other(*columns, **options | {"stride": options["stride"] * windows})
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                raise
            with pytest.raises(tokenry.TokenryError):
                tok(*columns, **options, **own)
            continue
        found = tok(*columns, **options, **own)
        if windows and not any(slot.type_id for slot in tok.spec.template.pair):
            # tokenizers forgets the template's type IDs in all windows but the first.
            expected["token_type_ids"] = [[0] * len(row) for row in expected["input_ids"]]
        assert found == dict(expected), (columns, options, side)
        for row, encoding in enumerate(expected.encodings):
            assert found.word_ids(row) == encoding.word_ids
        compared += 1
    other.truncation_side = "right"
    assert compared > 150


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "gpt2", "t5-small"])
def test_the_short_cut_gives_what_the_grid_gives(name):
    tok, rng, taken = ours(name), random.Random(name), 0
    for _ in range(300):
        [column, *_], options = random_call(rng)
        options = {key: value for key, value in options.items() if not key.startswith("return")}
        options |= {"pad_token": 0, "return_tensors": rng.choice(["np", None])}
        options["return_token_type_ids"] = rng.choice([None, True])
        try:
            expected = tok(column, **options, return_length=True)  # Only the grid has lengths.
        except tokenry.TokenryError as error:
            with pytest.raises(type(error), match=re.escape(str(error))):
                tok(column, **options)
            continue
        del expected["length"]
        found = tok(column, **options)
        taken += found._call._grid is None
        assert repr([found, found.samples, found.truncated]) == repr(
            [expected, expected.samples, expected.truncated]
        )
        assert found.encoding(-1) == expected.encoding(-1)
    assert taken > 20
    for text in texts.awkward(6, 100):
        assert tok.tokenize(text) == tok(text).encoding()


def test_a_token_has_the_same_offsets_in_every_window(tmp_path):
    source = reference("roberta-base")
    source.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    source.save(str(tmp_path / "tokenizer.json"))
    options = {"return_overflowing_tokens": True, "return_offsets_mapping": True}
    inputs = tokenry.load(tmp_path)("one two", max_length=3, **options)
    assert inputs["offset_mapping"][1, 1].tolist() == [4, 7]
    source.enable_truncation(3)
    assert source.encode("one two").overflowing[0].offsets[1] == (3, 7)


def test_later_windows_keep_the_type_ids_that_tokenizers_loses():
    text = "one two three four five six"
    inputs = ours("t5-small")("q", text, max_length=8, return_overflowing_tokens=True, **EVERYTHING)
    assert not np.concatenate(inputs["token_type_ids"]).any()
    source = reference("t5-small")
    source.enable_truncation(8)
    assert any(source.encode("q", text).overflowing[0].type_ids)


@pytest.mark.parametrize("side", ["left", "right"])
def test_arrays_tensors_and_lists_agree(side):
    import torch

    arguments = (["a b c", "d"], ["e", "f g h i j"])
    options = {"padding": True, "padding_side": side, **EVERYTHING}
    tok, other = ours("bert-base-uncased"), transformers_tokenizer("bert-base-uncased")
    expected = other(*arguments, return_tensors="np", **options)
    arrays, tensors = tok(*arguments, **options), tok(*arguments, return_tensors="pt", **options)
    assert list(arrays) == list(expected)
    for key, value in expected.items():
        np.testing.assert_array_equal(arrays[key], value, strict=True)
        assert torch.equal(tensors.to("cpu")[key], torch.from_numpy(value))
    assert arrays.sequence_ids(1) == expected.sequence_ids(1)
    assert arrays.encoding(-2).attention_mask == expected["attention_mask"][0].tolist()


def test_rows_without_padding():
    tok = ours("gpt2")
    assert tok("a b").input_ids.tolist() == [[64, 275]]
    assert [row.tolist() for row in tok(["a b", "c"])["input_ids"]] == [[64, 275], [66]]
    assert tok([])["input_ids"].shape == (0, 0)
    assert tok([""], padding=True, pad_token=0)["input_ids"].shape == (1, 0)
    with pytest.raises(tokenry.TokenryError, match="padding=True"):
        tok(["a b", "c"], return_tensors="pt")


def test_pairs_may_come_as_tuples_and_texts_in_any_container():
    tok = ours("bert-base-uncased")
    expected = tok(["a", "b"], ["c", "d e"], return_tensors=None)
    assert tok([("a", "c"), ("b", "d e")], return_tensors=None) == expected
    assert tok(np.array(["a", "b"]), iter(["c", "d e"]), return_tensors=None) == expected


def test_type_ids_come_unasked_only_for_models_that_take_them():
    for name in ("gpt2", "roberta-base", "t5-small", "mistral-json", "whisper-tiny", "modernbert"):
        assert list(ours(name)("a", "b")) == ["input_ids", "attention_mask"]
    assert ours("bert-base-uncased")("a", "b")["token_type_ids"].tolist() == [[0, 0, 0, 1, 1]]


@pytest.mark.parametrize(
    ("side", "kept"), [("right", "a b c d e"), ("left", "d e f g h"), ("middle", "a b c g h")]
)
def test_truncation_from_each_side_says_what_it_removed(side, kept):
    inputs = ours("bert-base-uncased")(
        ["a b c d e f g h", "x y"], max_length=7, truncation_side=side
    )
    assert inputs.encoding(0).tokens == ["[CLS]", *kept.split(), "[SEP]"]
    assert inputs.encoding(1).tokens == ["[CLS]", "x", "y", "[SEP]"]
    assert inputs.truncated.tolist() == [3, 0]


def test_windows_remove_nothing():
    inputs = ours("gpt2")(["a b c d e", "f"], max_length=2, return_overflowing_tokens=True)
    assert inputs.samples.tolist() == [0, 0, 0, 1]
    assert inputs.truncated.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("side", "labels"), [("right", [64, 50256, -100]), ("left", [-100, 64, 50256])]
)
def test_an_eos_that_doubles_as_padding_is_learned(side, labels):
    tok = ours("gpt2")
    options = {"special": "parse", "padding": True, "padding_side": side, "return_labels": True}
    inputs = tok(["a<|endoftext|>", "a b c"], pad_token=tok.eos_id, **options)
    assert inputs["labels"][0].tolist() == labels
    assert inputs["input_ids"][0].tolist().count(tok.eos_id) == 2


def test_a_stride_too_large_for_a_pair_names_both_numbers():
    with pytest.raises(tokenry.TokenryError, match=r"stride=8 .* 5 tokens .* max_length=16"):
        ours("bert-base-uncased")(
            "what is the name of the old king",
            "word " * 50,
            max_length=16,
            stride=8,
            truncation="only_second",
            return_overflowing_tokens=True,
        )


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("gpt2", [["a"]], {"padding": True}, r"pad_token=tok\.eos_id.*add_tokens"),
        ("gpt2", [["a"]], {"padding": True, "pad_token": "[PAD]"}, "not a token"),
        ("gpt2", [["a"]], {"padding": True, "pad_token": 50257}, "highest is 50256"),
        ("gpt2", [["a"]], {"padding": "yes"}, "'longest'"),
        ("gpt2", [["a"]], {"max_length": -1}, "at least 0"),
        ("gpt2", [["a"]], {"max_length": 2.5}, "whole number"),
        ("gpt2", [["a"]], {"return_tensors": "tf"}, "'pt'"),
        ("gpt2", [["a"], ["b", "c"]], {}, "1 texts and text_pair has 2"),
        ("gpt2", [["a", None]], {}, "1"),
        ("gpt2", [[("a", "b"), "c"]], {}, r"text\[1\] is not"),
        ("gpt2", [{"text": "a"}], {}, "not dict"),
        ("gpt2", [None], {}, "not NoneType"),
        ("gpt2", ["a b"], {"is_split_into_words": True}, "list of words"),
        ("gpt2", [[["a"], ["b", 3]]], {"is_split_into_words": True}, r"Word 1 of text\[1\]"),
        ("gpt2", ["a b"], {"truncation": "only_second", "max_length": 1}, "needs pairs"),
        ("mistral-json", ["a"], {"truncation": True}, "needs max_length"),
        ("bert-base-uncased", ["a"], {"max_length": 1}, "2 special tokens"),
        ("bert-base-uncased", ["a b"], {"padding": "max_length", "max_length": 3}, "4 tokens"),
        ("bert-base-uncased", ["a"], {"padding": "max_length", "max_length": 10**30}, "limit"),
        (
            "gpt2",
            [" a" * 9000, " a" * 9000],
            {"max_length": 200, "stride": 99, "return_overflowing_tokens": True},
            "limit",
        ),
    ],
)
def test_bad_calls_say_what_is_wrong(name, arguments, options, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        ours(name)(*arguments, **options)


def test_the_names_of_columns_are_not_taken_for_texts():
    class Frame:  # As a pandas DataFrame behaves.
        columns = ("text",)

        def __iter__(self):
            return iter(self.columns)

    tok = ours("gpt2")
    for call in (tok, tok.encode_batch):
        for wrong in ({"text": ["a", "b"]}, Frame(), {"a", "b"}):
            with pytest.raises(tokenry.InputTypeError, match="must be a list of texts"):
                call(wrong)
    assert tok.encode_batch({0: "a", 1: "b"}.values()).tolist() == [[64], [65]]


def test_a_length_that_does_nothing_is_a_warning():
    with pytest.warns(TokenryWarning, match="truncation=True"):
        ours("bert-base-uncased")(["a"], padding=True, max_length=8)


def test_threads_do_not_share_options():
    tok, documents = ours("bert-base-uncased"), texts.sample("prose")[:2]
    full = max(tok.count(document) for document in documents)

    def widths(limit):
        options = {"padding": True, "truncation": limit is not None, "max_length": limit}
        return {tok(documents, **options)["input_ids"].shape[1] for _ in range(100)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(widths, [8, None, None, None])) == [{8}, {full}, {full}, {full}]


def test_pickled_inputs_leave_the_tokenizer_behind():
    inputs = ours("gpt2")("a b c", max_length=2)
    data = pickle.dumps(inputs)
    assert len(data) < 1000
    assert pickle.loads(data).input_ids.tolist() == [[64, 275]]
    assert pickle.loads(data).truncated.tolist() == [1]
    assert copy.copy(inputs).word_ids() == [0, 1]
    with pytest.raises(tokenry.TokenryError, match="Pickled"):
        pickle.loads(data).word_ids()
