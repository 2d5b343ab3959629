from html.parser import HTMLParser

import pytest

import tokenry
from tests.support import texts
from tests.support.shelf import comparable, ours, transformers_tokenizer
from tokenry.spec import Slot, Spec, Template, WordLevel


@pytest.mark.parametrize("name", ["bert-base-uncased", "roberta-base", "t5-small"])
def test_look_ups_equal_those_of_tokenizers(name):
    strings = comparable(transformers_tokenizer(name).backend_tokenizer, texts.awkward(5, 80))
    for pair in zip(strings[::2], strings[1::2], strict=True):
        found = ours(name).tokenize(*pair, special="parse")
        [expected] = transformers_tokenizer(name)(*pair).encodings
        for field in ("ids", "offsets", "word_ids", "sequence_ids", "special_tokens_mask"):
            assert getattr(found, field) == getattr(expected, field), (field, pair)
        for method in ("token_to_chars", "token_to_word", "token_to_sequence"):
            for token in range(len(found) + 1):
                assert getattr(found, method)(token) == getattr(expected, method)(token), pair
        for method in ("char_to_token", "char_to_word", "word_to_tokens", "word_to_chars"):
            for sequence, text in enumerate(pair):
                for place in range(len(text) + 1):
                    wanted = getattr(expected, method)(place, sequence)
                    assert getattr(found, method)(place, sequence) == wanted, (method, pair)


def test_a_span_of_characters_gives_its_tokens():
    encoding = ours("bert-base-uncased").tokenize("Tokenizers, é!")
    assert encoding.tokens == ["[CLS]", "token", "##izer", "##s", ",", "e", "!", "[SEP]"]
    assert encoding.span_to_tokens(0, 10) == (1, 4)
    assert encoding.span_to_tokens(6, 13) == (2, 6)
    assert encoding.span_to_tokens(11, 12) is None
    assert encoding.span_to_tokens(3, 3) is None
    with pytest.raises(tokenry.TokenryError, match="no sequence 1"):
        encoding.char_to_token(0, 1)


def test_a_character_is_looked_up_in_the_words_that_have_it():
    options = {"is_split_into_words": True, "truncation_side": "left", "max_length": 5}
    encoding = ours("bert-base-uncased")(["tokenizers", "a"], **options).encoding()
    assert encoding.offsets[1:4] == [(5, 9), (9, 10), (0, 1)]
    assert [encoding.char_to_token(char) for char in (0, 3, 5)] == [3, None, 1]


def test_an_inserted_id_with_no_token_has_an_empty_name():
    model, template = WordLevel(tokens=("a",), unk_id=0), Template((Slot((9,)), Slot("A")))
    encoding = tokenry.Tokenizer(Spec(model=model, template=template)).tokenize("a")
    assert (encoding.ids, encoding.tokens) == ([9, 0], ["", "a"])


def test_tokenize_takes_one_text():
    with pytest.raises(tokenry.TokenryError, match="one text"):
        ours("gpt2").tokenize(["a", "b"])
    words = ours("gpt2").tokenize(["a", "", "b"], is_split_into_words=True)
    assert words.word_ids == [0, 2]


class Page(HTMLParser):
    def __init__(self, encoding):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(encoding._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("offsets", ["char", "byte"])
def test_a_notebook_shows_the_text_as_text(offsets):
    text = """é <script>alert(1)</script> "><img src=x onerror='y'> &amp;"""
    encoding = ours("gpt2").tokenize(text, offsets=offsets)
    page = Page(encoding)
    assert page.tags == {"div", "span"}
    assert page.attributes == {"class", "style", "title"}
    assert page.text == f"{text}{len(encoding)} tokens"


def test_a_notebook_shows_a_shared_character_once_and_cuts_long_texts():
    assert Page(ours("roberta-base").tokenize("a 😀")).text == "<s>a 😀×2</s>5 tokens"
    assert "first 2,000" in Page(ours("gpt2").tokenize(" a" * 3000)).text
