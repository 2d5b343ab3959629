import unicodedata
from itertools import pairwise

import numpy as np
import pytest

import tokenry
from tests.support import texts, zoo
from tests.support.shelf import comparable, ours, reference


@pytest.mark.parametrize("name", zoo.JSON_NAMES)
def test_offsets_and_words_equal_those_of_tokenizers(name):
    documents = texts.awkward(3, 400)
    for kind in ("prose", "code", "world"):
        documents += texts.sample(kind)[:12]
    tok, source = ours(name), reference(name)
    documents = comparable(source, documents)
    batch = tok.encode_batch(documents, special="parse", offsets=True)
    inputs = tok(documents, special="parse")
    for row, expected in enumerate(source.encode_batch(documents)):
        offsets = batch.offsets[batch.bounds[row] : batch.bounds[row + 1]]
        assert batch[row].tolist() == expected.ids, documents[row]
        assert list(map(tuple, offsets.tolist())) == expected.offsets, documents[row]
        assert inputs.word_ids(row) == expected.word_ids, documents[row]


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small", "mistral-json"])
def test_byte_offsets_mark_the_same_text(name):
    for text in texts.awkward(4, 200):
        starts = np.cumsum([0, *(len(char.encode()) for char in text)])
        in_chars = ours(name).tokenize(text).offsets
        in_bytes = ours(name).tokenize(text, offsets="byte").offsets
        assert in_bytes == [(starts[start], starts[end]) for start, end in in_chars], text


@pytest.mark.parametrize("before", ["", "a</s>"])
def test_offsets_after_a_deleted_opening(before):
    text = before + "\x01\x02Hi you"
    for name in ("t5-small", "xlm-roberta-base"):
        offsets = ours(name).tokenize(text, special="parse").offsets
        assert [text[start:end] for start, end in offsets[-3:-1]] == ["Hi", "you"]
    start, end = reference("t5-small").encode(text).offsets[-3]
    assert text[start:end] == "\x01\x02"


def test_offsets_before_a_deleted_character():
    assert ours("t5-small").tokenize("½\x01").offsets[:3] == [(0, 1)] * 3
    assert reference("t5-small").encode("½\x01").offsets[2] == (1, 2)


def test_offset_after_an_added_token(tmp_path):
    import tokenizers

    source = reference("roberta-base")
    source.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    source.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    source.add_special_tokens(["<sku>"])
    source.save(str(tmp_path / "tokenizer.json"))
    encoding = tokenry.load(tmp_path).tokenize("<sku>Blue mug", special="parse")
    assert encoding.tokens[1:4] == ["<sku>", "ĠBlue", "Ġmug"]
    assert encoding.offsets[1:4] == [(0, 5), (5, 9), (10, 13)]


def test_a_batch_is_flat_and_gives_its_rows():
    tok = ours("gpt2")
    documents = ["Hello world", "", "é"]
    batch = tok.encode_batch(iter(documents))
    assert batch.ids.dtype == np.uint32
    assert batch.offsets is None
    assert batch.bounds.tolist() == [0, 2, 2, 3]
    assert batch.lengths.tolist() == [2, 0, 1]
    assert batch.tolist() == [tok.encode(text) for text in documents]
    assert batch[-1].tolist() == tok.encode("é")
    assert batch[1:].tolist() == batch.tolist()[1:]
    assert tok.encode_batch(documents, offsets=True)[::-2].offsets.tolist() == [
        [0, 1],
        [0, 5],
        [5, 11],
    ]
    assert tok.encode_batch([]).tolist() == []
    with pytest.raises(IndexError):
        batch[3]


def test_one_text_is_not_taken_for_a_batch_of_characters():
    with pytest.raises(tokenry.TokenryError, match="list of texts"):
        ours("gpt2").encode_batch("Hello")
    with pytest.raises(tokenry.TokenryError, match="'byte'"):
        ours("gpt2").encode_batch(["Hello"], offsets="bytes")


@pytest.mark.parametrize("name", ["llama3", "tekken"])
def test_offsets_of_rank_files_follow_the_bytes_of_the_tokens(name):
    tok = ours(name)
    for text in texts.awkward(7, 300):
        encoding = tok.tokenize(text, add_special_tokens=False)
        owners = [place for place, char in enumerate(text) for _ in char.encode()]
        edges = np.cumsum([0, *(len(tok.token_bytes(id)) for id in encoding.ids)])
        assert encoding.offsets == [(owners[a], owners[b - 1] + 1) for a, b in pairwise(edges)]


@pytest.mark.parametrize(
    "file",
    ["mistral-v1/tokenizer.model", "t5-small/spiece.model", "gguf/ggml-vocab-llama-spm.gguf"],
)
def test_offsets_of_sentencepiece_models_mark_the_text_of_each_token(file):
    folder, name = file.split("/")
    tok = tokenry.load(zoo.path(folder) / name)
    checked = 0
    for text in texts.awkward(8, 300):
        encoding = tok.tokenize(text, add_special_tokens=False)
        assert all(0 <= start <= end <= len(text) for start, end in encoding.offsets), text
        for token, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True):
            if (word := token.lstrip("▁")).isascii() and word.isalnum():
                assert word in unicodedata.normalize(
                    "NFKC", "".join(filter(str.isprintable, text[start:end]))
                ), text
                assert (
                    not text[start:end].isalnum()
                    or not text[start:end].isascii()
                    or text[start:end] == word
                )
                checked += 1
    assert checked > 500
