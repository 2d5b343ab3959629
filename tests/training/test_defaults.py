"""With default options, a trained tokenizer keeps the text and can be packed with."""

import random
import sys
from functools import cache

import pytest
import sentencepiece

import tokenry
from tests.support import texts
from tests.support.command import tokenry as run

HINDI = "मुझे हिंदी किताबें पसंद हैं। "
LOSSLESS = ["bpe", "unigram", "char", "superbpe", "boundless"]


@cache
def corpus():
    return (*texts.sample("code")[:40], *texts.sample("world")[:40], *[HINDI] * 50)


@cache
def trained(algorithm, **options):
    size = {} if algorithm == "char" else {"vocab_size": 3000}
    return tokenry.train(corpus(), algorithm, **size, **options)


@cache
def any_texts():
    """Awkward strings, and random code points among the characters that tokenry itself uses."""
    rng, own = random.Random(0), "▁ \n\0<>\ufdd0\ufdd1\ufdee\ufdef"
    codes = (rng.randrange(rng.choice([0x80, 0x3000, sys.maxunicode])) for _ in range(4000))
    chars = [chr(code) for code in codes if not 0xD800 <= code < 0xE000] + [*own * 200]
    drawn = ["".join(rng.choices(chars, k=rng.randint(1, 12))) for _ in range(600)]
    return ("def f(x):\n\treturn x²", " a ", "<0x41>é\U0001fae8", *texts.awkward(3, 600), *drawn)


def pieces(tok, text):
    return [tok.decode([id]) for id in tok.encode(text, add_special_tokens=False)]


@pytest.mark.parametrize("algorithm", LOSSLESS)
def test_any_text_comes_back(algorithm, tmp_path):
    tok = trained(algorithm)
    tok.save(saved := tmp_path / ("a.tokenry" if algorithm == "boundless" else "hf"))
    for each in (tok, tokenry.load(saved)):
        assert each.decode_batch(each.encode_batch(any_texts())) == list(any_texts())


@pytest.mark.parametrize("algorithm", ["unigram", "char"])
def test_a_sentencepiece_file_keeps_the_text_too(algorithm, write, tmp_path):
    file, model = write("a.txt", "".join(corpus())), tmp_path / "a.model"
    size = ["--vocab-size", "3K"] * (algorithm != "char")
    assert run("train", file, "-a", algorithm, *size, "-o", model).code == 0
    tok, reference = tokenry.load(model), sentencepiece.SentencePieceProcessor(str(model))
    for text in any_texts():
        assert reference.encode(text) == tok.encode(text)
        assert reference.decode(tok.encode(text)) == tok.decode(tok.encode(text)) == text
    assert algorithm == "char" or tok.count("\n" + " " * 12 + "return") <= 5


@pytest.mark.parametrize("algorithm", [name for name in LOSSLESS if name != "char"])
def test_marks_stay_with_their_letters_and_indentation_is_cheap(algorithm):
    tok = trained(algorithm)
    for piece in pieces(tok, HINDI.strip()):
        assert set(piece.replace("।", "").split()) <= set(HINDI.replace("।", "").split())
    assert tok.count("\n" + " " * 12 + "return") <= 3


@pytest.mark.parametrize("algorithm", [*LOSSLESS, "wordpiece", "word"])
def test_train_and_then_pack_need_no_option(algorithm, tmp_path):
    tok = trained(algorithm)
    [document] = tokenry.pack(tok, [HINDI.strip()], tmp_path)
    assert document[-1] == (tok.sep_id if algorithm == "wordpiece" else tok.eos_id)


@pytest.mark.parametrize("output", ["hf", "a.tiktoken", "a.tokenry"])
def test_the_commands_need_none_either(output, write, tmp_path):
    file = write("a.txt", "hug pug hugs " * 9)
    assert run("train", file, "-o", tmp_path / output).code == 0
    assert run("pack", file, "-t", tmp_path / output, "-o", tmp_path / "shards").code == 0
    assert tokenry.Shards(tmp_path / "shards")[0][-1] == 0


def test_the_eos_gives_way_to_what_is_asked(write, tmp_path):
    def specials(**options):
        tok = tokenry.train(["hug pug"] * 2, min_frequency=2, **options)
        return [token.content for token in tok.spec.added_tokens], tok.eos_id

    assert specials() == (["<|endoftext|>"], 0)
    assert specials(special_tokens=[]) == ([], None)
    assert specials(roles={"eos": "<end>"}) == (["<end>"], 0)
    assert specials(roles={"pad": "<pad>"}) == (["<|endoftext|>", "<pad>"], 0)
    run("train", write("a.txt", "hug hug"), "--no-special-tokens", "-o", tmp_path / "out")
    assert tokenry.load(tmp_path / "out").spec.added_tokens == ()


def test_wordpiece_keeps_case_and_marks():
    text, thai = "Self मुझे हिंदी می\u200cخواهم", "ภาษาไทย" * 30
    tok = tokenry.train([text, thai] * 2, "wordpiece", min_frequency=2)
    for each in (text, thai):
        assert tok.decode(tok.encode(each), skip_special_tokens=True) == each


def test_the_lossy_designs_have_names():
    tok = trained("unigram", normalization="sentencepiece")
    assert tok.decode(tok.encode("def f(x):\n\treturn x²")) == "def f(x): return x2"
    tok = trained("wordpiece", normalization="bert")
    assert tok.decode(tok.encode("Self मुझे हिंदी"), skip_special_tokens=True) == "self मझ हिदी"
    with pytest.warns(tokenry.TokenryWarning, match="published pattern cuts words"):
        tok = tokenry.train([HINDI] * 50, "superbpe", min_frequency=2, pattern="superbpe")
    assert "ें" in pieces(tok, "किताबें")
