"""Words match whole, decode right and leave the rest alone; settings survive saving."""

from dataclasses import replace
from itertools import product

import pytest
import tokenizers

import tokenry
from tests.editing.support import (
    assert_sentencepiece_agrees,
    assert_tokenizers_agrees,
    plain,
    probes,
    real,
    small,
)
from tests.support import zoo
from tokenry import add_tokens, spec as s

WORDS = [
    "statin",
    "Málaga",
    "COVID-19",
    "C++",
    "São-Paulo",
    "हिन्दीक",
    "深度学习",
    "🧬x",
    "ﬁnq",
    "a|b",
]
FAMILIES = ["gpt2", "llama3", "mistral-v1", "mistral-json", "t5-small", "bert-base-uncased"]
LONGER = ["restating statins", "atorvastatin", "Málagas", "COVID-195", "xC++", "हिन्दीकी"]


@pytest.mark.parametrize("name", FAMILIES)
def test_words(name, tmp_path):
    old = small(name)
    edit = add_tokens(old, WORDS)
    new = edit.tokenizer
    assert edit.id_map.tolist() == list(range(old.vocab_size))
    framed, reference_bert = [], tokenizers.normalizers.BertNormalizer()
    for word in WORDS:
        decoded = "finq" if (name, word) == ("t5-small", "ﬁnq") else word
        if name == "bert-base-uncased" and word != "深度学习":
            decoded = reference_bert.normalize_str(word)
        for before, space, after in [("", "", ""), ("take", " ", ", now"), ("(", "", ") it")]:
            framed.append(before + space + word + after)
            ids, at = plain(new, framed[-1]), len(plain(old, before))
            assert ids[:at] == plain(old, before)
            assert [id >= old.vocab_size for id in ids].count(True) == 1
            assert new.decode(ids[at : at + 1]).strip() == decoded
            if name != "bert-base-uncased":
                assert new.decode(ids) == framed[-1].replace(word, decoded)
    for text in (*LONGER, *probes()):
        assert new.encode(text) == old.encode(text)

    reference = assert_tokenizers_agrees(new, tmp_path, [*framed, *LONGER])
    again = tokenry.load(tmp_path)
    for text in framed:
        ids = plain(new, text)
        assert reference.decode(ids) == again.decode(ids) == new.decode(ids)


def test_the_known_faults_of_added_words():
    gpt2 = real("gpt2")
    new = add_tokens(gpt2, ["statin", "Málaga"]).tokenizer
    assert new.encode("restating") == gpt2.encode("restating")
    assert new.encode("Málaga statin") == [50259, 50258]
    assert new.decode([50259]) == "Málaga"
    assert new.spec.normalizers == ()  # Plain words keep the fast path.
    assert gpt2.vocab_size == 50257


@pytest.mark.parametrize("name", ["gpt2", "mistral-v1", "bert-base-uncased"])
def test_phrases_and_a_second_edit(name):
    first = add_tokens(small(name), ["x-ray", "a|b"]).tokenizer
    new = add_tokens(first, ["chest x-ray", "x-ray", "x-ray-2"]).tokenizer
    for word in ("x-ray", "chest x-ray", "x-ray-2", "a|b"):
        assert new.decode(plain(new, word)) == word
        assert len(plain(new, word)) == 1
    assert plain(new, "x-ray") == plain(first, "x-ray")


def test_many_words_that_a_pattern_glues_to_punctuation():
    old, words = (
        small("llama3"),
        ["zq" + "".join(w) for n in (0, 1, 4) for w in product("ab", repeat=n)],
    )
    new = add_tokens(old, words).tokenizer
    for word in words:
        assert new.encode(f"({word}") == [*old.encode("("), new.token_to_id(word)]
    assert new.encode("(zqab (zqababa") == old.encode("(zqab (zqababa")


def test_an_uncased_model_matches_any_case():
    new = add_tokens(small("bert-base-uncased"), ["statin", "Kubelet", "Statin"]).tokenizer
    assert plain(new, "Statin STATIN kubelet Kubelet") == [5000, 5000, 5001, 5001]


def test_a_word_that_cannot_be_one_token_is_refused():
    with pytest.raises(tokenry.InputError, match="'New York' as one word: it is cut into pieces"):
        add_tokens(small("t5-small"), ["New York"], whole_words=False)


def test_models_that_mark_the_end_or_the_start_of_a_word():
    model = s.BPE(tokens=("a", "a</w>", ",</w>"), merges=(), suffix="</w>")
    ends = s.Spec(model=model, pre_tokenizers=(s.Whitespace(),), decoders=(s.SuffixDecoder(),))
    starts = tokenry.load(zoo.path("gguf") / "ggml-vocab-bert-bge.gguf")
    for old in (tokenry.Tokenizer(ends), starts):
        new = add_tokens(old, ["statin"]).tokenizer
        assert len(ids := plain(new, "a statin a")) == 3
        assert new.decode(ids) == old.decode(plain(old, "a")) + " statin a"


def test_a_tokenizer_that_adds_a_space():
    spec = replace(small("gpt2").spec, pre_tokenizers=(s.ByteLevel(add_prefix_space=True),))
    old = tokenry.Tokenizer(spec)
    new = add_tokens(old, ["statin"]).tokenizer
    assert new.encode("statin, x") == [old.vocab_size + 1, *old.encode("a, x")[1:]]


def test_an_unreachable_token_stays_unreachable():
    spec = small("gpt2").spec
    model = replace(spec.model, tokens=(*spec.model.tokens, "qzq"))
    old = tokenry.Tokenizer(replace(spec, model=model))
    new = add_tokens(old, ["statin"]).tokenizer
    assert (new.encode("qzq"), new.count(" statin")) == (old.encode("qzq"), 1)


def test_known_and_repeated_words_take_no_id():
    edit = add_tokens(small("gpt2"), ["the", "statin", " statin\n"])
    assert list(edit.report.added.values()) == ["statin", "Ġstatin"]
    assert edit.report.notes == ("Already one token, so left alone: 'the'.",)


@pytest.mark.parametrize("name", ["mistral-v1", "t5-model"])
def test_sentencepiece_holds_all_but_whole_words(name, tmp_path):
    edit = add_tokens(small(name), ["statin", "深度"], whole_words=False, roles={"pad": "<p>"})
    text = "restating a statin 我深度学"
    assert sum(id in edit.report.added for id in edit.tokenizer.encode(text)) == 3
    reference = assert_sentencepiece_agrees(edit.tokenizer, tmp_path / "a.model", [text])
    assert reference.pad_id() == edit.tokenizer.pad_id == edit.tokenizer.vocab_size - 1
    with pytest.raises(tokenry.ConversionError, match="whole word"):
        add_tokens(small(name), ["statin"]).tokenizer.save(tmp_path / "b.model")


def test_a_rank_file_cannot_hold_whole_words(tmp_path):
    with pytest.raises(tokenry.ConversionError):
        add_tokens(small("gpt2"), ["thein"]).tokenizer.save(tmp_path / "a.tiktoken")


@pytest.mark.parametrize("word", ["statin", "COVID-19"])
def test_the_refusal_of_a_rank_file_names_a_remedy_that_works(word, tmp_path):
    old = tokenry.train(["a b"], vocab_size=257)
    with pytest.raises(tokenry.ConversionError, match=r"only as whole words.*Save as hf"):
        add_tokens(old, [word]).tokenizer.save(tmp_path / "a.tiktoken")


def test_a_word_that_becomes_special_is_noted():
    old = add_tokens(small("bert-base-uncased"), ["statin"]).tokenizer
    [note] = add_tokens(old, ["statin", "[CLS]", "<new>"], special=True).report.notes
    assert "plain text: 'statin'." in note


def test_anywhere_in_a_byte_level_model(tmp_path):
    new = add_tokens(small("gpt2"), ["Málaga", "深度"], whole_words=False).tokenizer
    ids = new.encode("xMálagas 我深度学")
    assert sum(id >= small("gpt2").vocab_size for id in ids) == 2
    assert assert_tokenizers_agrees(new, tmp_path).decode(ids) == "xMálagas 我深度学"


@pytest.mark.parametrize("name", ["gpt2", "mistral-v1", "t5-small", "bert-base-uncased"])
def test_special_tokens_roles_and_templates_are_saved(name, tmp_path):
    old, chat = small(name), "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    new = add_tokens(
        old,
        ["<é>", "<終>"],
        special=True,
        roles={"pad": "<PAD>", "eos": "<終>"},
        template="<é> $A <終>",
        chat_template=chat,
    ).tokenizer
    first = old.vocab_size
    assert_tokenizers_agrees(new, tmp_path, ["a<é>b <PAD>"])
    for tok in (new, tokenry.load(tmp_path)):
        assert (tok.eos_id, tok.pad_id, tok.vocab_size) == (first + 1, first + 2, first + 3)
        assert tok.stop_ids[0] == first + 1
        assert tok.encode("<PAD> a") == [first, *plain(old, "<PAD> a"), first + 1]
        assert (tok.decode([first]), tok.decode([first], skip_special_tokens=True)) == ("<é>", "")
        assert tok.chat([{"role": "user", "content": "a"}]).text == "a<終>"


def test_a_special_token_never_takes_an_ordinary_id(tmp_path):
    old = small("gpt2")
    edit = add_tokens(old, ["é", "the", "<|endoftext|>"], special=True)
    assert list(edit.report.added.values()) == ["é", "the"]
    assert edit.tokenizer.encode("the é") == old.encode("the é")
    assert edit.tokenizer.encode("é", special="parse") == [old.vocab_size]
    assert edit.tokenizer.decode([old.vocab_size]) == "é"
    with pytest.raises(tokenry.ConversionError):
        edit.tokenizer.save(tmp_path)


def test_renaming_keeps_the_size(tmp_path):
    bert = real("bert-base-uncased")
    edit = add_tokens(bert, rename={"[unused0]": "[SKU]"}, roles={"bos": "[unused1]", "mask": None})
    assert_tokenizers_agrees(edit.tokenizer, tmp_path, ["a[SKU] [unused1]"])
    new = tokenry.load(tmp_path)
    assert new.encode("[SKU]", special="parse") == [101, 1, 102]
    assert (new.vocab_size, new.bos_id, new.mask_id) == (bert.vocab_size, 2, None)
    assert new.token_to_id("[unused0]") is None


def test_renaming_reaches_the_chat_template_and_a_model_file(tmp_path):
    old = add_tokens(small("mistral-v1"), chat_template="{{ messages[0].content }}</s>").tokenizer
    new = add_tokens(old, rename={"</s>": "<end>"}).tokenizer
    assert new.chat([{"role": "user", "content": "a"}]).ids[-1] == old.eos_id
    with pytest.warns(tokenry.TokenryWarning, match="chat template"):
        reference = assert_sentencepiece_agrees(new, tmp_path / "a.model")
    assert reference.id_to_piece(reference.eos_id()) == "<end>"


@pytest.mark.filterwarnings("ignore::tokenry.TokenryWarning")
def test_a_role_for_an_ordinary_token_changes_no_id(tmp_path):
    add_tokens(small("gpt2"), roles={"pad": "!"}).tokenizer.save(tmp_path)
    new = tokenry.load(tmp_path)
    assert (new.pad_id, new.encode("a!!")) == (0, small("gpt2").encode("a!!"))


def test_a_pair_template():
    bert = small("bert-base-uncased")
    new = add_tokens(bert, pair_template="$B [SEP] $A:1").tokenizer
    inputs = new(["a"], ["b"], return_token_type_ids=True)
    assert inputs["input_ids"].tolist() == [[*plain(bert, "b"), bert.sep_id, *plain(bert, "a")]]
    assert inputs["token_type_ids"].tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokens": "statin"}, "list of strings"),
        ({"tokens": [3]}, "must be a string"),
        ({"tokens": [""]}, "1 to 1,000 characters"),
        ({"tokens": [" "]}, "only white space"),
        ({"tokens": ["a\ud800"]}, "U.D800"),
        ({"tokens": ["<|endoftext|>"]}, "special token already"),
        ({"roles": {"padding": "<p>"}}, "no role 'padding'"),
        ({"roles": ["pad"]}, "must be a dict"),
        ({"rename": {"Ġthe": "x1"}}, "text is encoded with it"),
        ({"rename": {"<none>": "x1"}}, "no such token"),
        ({"rename": {"<|endoftext|>": "a"}}, "a token already"),
        ({"template": "<s> $A"}, "'<s>', which is not a token"),
        ({"template": "<|endoftext|>"}, "must hold .A once"),
        ({"chat_template": "chat.jinja"}, "no Jinja"),
        ({"chat_template": "{% for %}"}, "does not compile: line 1"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(tokenry.TokenryError, match=message):
        add_tokens(small("gpt2"), **options)
