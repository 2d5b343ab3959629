"""Marian, M2M100, NLLB and mBART, against their classes in transformers."""

import io
import json
import pickle
import random
from functools import cache

import pytest
import sentencepiece
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

import tokenry
from tests.formats.hf.published import auto, documents, pieces
from tests.formats.support import assert_same, folder
from tests.support import texts, zoo
from tokenry import FormatError, InputError
from tokenry.analysis.inspecting.inspect import trace
from tokenry.compat.transformers import from_pretrained

pytestmark = pytest.mark.filterwarnings("ignore:Recommended. pip install sacremoses")

SOURCE, TARGET = "Hello, wide world", "Привет, мир"
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]


@cache
def trained(kind, model_type):
    lines = [line for text in texts.sample(kind)[:20] for line in text[:3000].splitlines()]
    lines += [TARGET] * 30 * (kind == "world")
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=file,
        model_type=model_type,
        vocab_size=3000,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
    )
    return file.getvalue()


def numbered(first, tokens, last=()):
    """A vocab.json, in an order that is not the model's."""
    tokens = sorted(set(tokens))
    random.Random(0).shuffle(tokens)
    return {token: id for id, token in enumerate([*first, *tokens, *last])}


def marian(path, *, separate=False):
    source, target = trained("prose", "unigram"), trained("world", "unigram")
    both = pieces(source) + pieces(target) * (not separate)
    files = {
        "source.spm": source,
        "target.spm": target,
        "vocab.json": numbered(["</s>", "<unk>", "<pad>"], [*both, ">>rus<<"]),
        "tokenizer_config.json": {
            "source_lang": "en",
            "target_lang": "ru",
            "separate_vocabs": separate,
        },
        "config.json": {"model_type": "marian"},
    }
    if separate:
        files["target_vocab.json"] = numbered(["</s>", "<unk>", "<pad>"], pieces(target))
    return folder(path, files)


def m2m100(path, *, exact=False, codes="m2m100"):
    model = trained("prose", "bpe")
    # Its dictionary was counted on other text, so it lacks some pieces and has others.
    listed = (
        pieces(model) if exact else [*(p for n, p in enumerate(pieces(model)) if n % 9), "м", "мир"]
    )
    names = [f"__{code}__" for code in M2M_CODES[codes]]
    files = {
        "sentencepiece.bpe.model": model,
        "vocab.json": numbered(FAIRSEQ, listed),
        "tokenizer_config.json": {"src_lang": None, "language_codes": codes},
        "special_tokens_map.json": {"additional_special_tokens": names},
        "config.json": {"model_type": "m2m_100"},
    }
    return folder(path, files)


def fairseq(path, name, *, bare=False, **config):
    """A folder of NLLB or mBART, with or without the tokenizer.json that its class writes."""
    is_nllb = name == "Nllb"
    files = {
        "sentencepiece.bpe.model": trained("world", "bpe" if is_nllb else "unigram"),
        "tokenizer_config.json": {"tokenizer_class": f"{name}Tokenizer", **config},
        "config.json": {"model_type": "m2m_100" if is_nllb else "mbart"},
    }
    if is_nllb:
        files["special_tokens_map.json"] = {"additional_special_tokens": NLLB_CODES}
    folder(path, files)
    if not bare:
        listed = {"extra_special_tokens": NLLB_CODES} if is_nllb else {}
        auto(path, **listed).backend_tokenizer.save(str(path / "tokenizer.json"))
    return path


def mixed():
    """Texts with characters of the other side's vocabulary, alone and in runs."""
    foreign = pieces(trained("world", "unigram"))
    choose = random.Random(1).choices
    runs = ["".join(choose([*foreign, *" a.,…"], k=4)).replace("▁", " ") for _ in range(500)]
    return [*documents(), TARGET, "a м b мир мм мирм", *runs]


def assert_agrees(tok, encode, inputs):
    assert_same(tok.encode_batch(inputs, special="parse").tolist(), map(encode, inputs), inputs)


@pytest.mark.parametrize("separate", [False, True])
def test_marian_on_both_sides(tmp_path, separate):
    source, theirs = tokenry.load(marian(tmp_path, separate=separate)), auto(tmp_path)
    assert_agrees(source, theirs.encode, [*mixed(), ">>rus<< Hello", ">>rus<<Hello"])
    assert source.encode(">>rus<< Hello") == theirs.encode(">>rus<< Hello")
    assert source(["a"], ["b"])["input_ids"][0].tolist() == theirs("a", "b")["input_ids"]
    assert (source.vocab_size, source.pad_id) == (len(theirs), theirs.pad_token_id)

    target = tokenry.load(tmp_path, language="ru")
    plain = [text for text in mixed() if "<" not in text]
    assert_agrees(target, lambda text: theirs(text_target=text)["input_ids"], plain)
    for tok in (target, source)[: 2 - separate]:
        assert tok.decode(target.encode(TARGET), skip_special_tokens=True) == TARGET
    assert tokenry.load(tmp_path, language="Target").fingerprint == target.fingerprint
    assert tokenry.load(tmp_path, language="en").fingerprint == source.fingerprint
    with pytest.raises(InputError, match=r"no language 'de'. Give one of ru, target, en, source"):
        tokenry.load(tmp_path, language="de")


def test_a_piece_that_marians_vocabulary_lacks_is_unknown(tmp_path):
    vocab = json.loads((marian(tmp_path) / "vocab.json").read_bytes())
    for piece in {"▁the", "e", *list(vocab)[5:-1:7]}:
        if not piece.startswith(("<", ">>")):
            vocab[f"unused {piece}"] = vocab.pop(piece)
    tok = tokenry.load(folder(tmp_path, {"vocab.json": vocab}))
    assert tok.encode("the the") == [tok.unk_id, tok.unk_id, 0]
    inputs = [SOURCE, TARGET, "the☃ ☃the e☃e", *texts.sample("prose")[:40]]
    assert_agrees(tok, auto(tmp_path).encode, inputs)
    tok.save(tmp_path / "out" / "a.tokenry")
    assert tokenry.load(tmp_path / "out" / "a.tokenry").encode("the") == [tok.unk_id, 0]
    with pytest.raises(tokenry.ConversionError, match="gives other IDs"):
        tok.save(tmp_path / "out" / "hf")


@pytest.mark.parametrize("make", [marian, m2m100])
def test_words_can_be_added_under_listed_ids(tmp_path, make):
    tok = tokenry.load(make(tmp_path))
    edited = tokenry.add_tokens(tok, ["statin"]).tokenizer
    assert max(edited.encode("a statin")) >= tok.vocab_size
    assert edited.encode(f"{SOURCE} {TARGET}") == tok.encode(f"{SOURCE} {TARGET}")


def test_marian_between_large_alphabets(tmp_path):
    """Tens of thousands of the other side's tokens are within the limits on patterns."""
    real = (zoo.path("xlm-roberta-base") / "sentencepiece.bpe.model").read_bytes()
    chinese = [piece for piece in pieces(real) if piece[0] >= "\u3000"]
    vocab = numbered(["</s>", "<unk>"], pieces(trained("prose", "unigram")) + chinese, ["<pad>"])
    assert len(chinese) > 24_000
    folder(marian(tmp_path), {"vocab.json": vocab})
    inputs = [f"a {word} b{word}{word[0]}c{word}" for word in chinese[::50]]
    assert_agrees(tokenry.load(tmp_path), auto(tmp_path).encode, inputs)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"vocab.json": None}, "has no vocab.json"),
        ({"target.spm": None}, "has source.spm but no target.spm"),
        ({"vocab.json": {"a": 0}}, "has no '<unk>'"),
        ({"vocab.json": numbered(["<unk>"], [f"x{n}" for n in range(99)])}, "different models"),
    ],
)
def test_an_incomplete_marian_is_refused(tmp_path, files, cause):
    marian(tmp_path)
    for name, content in files.items():
        (tmp_path / name).unlink() if content is None else folder(tmp_path, files)
    with pytest.raises(tokenry.TokenryError, match=cause):
        tokenry.load(tmp_path)


@pytest.mark.parametrize(("exact", "codes"), [(False, "m2m100"), (True, "wmt21")])
def test_m2m100(tmp_path, exact, codes):
    tok, theirs = tokenry.load(m2m100(tmp_path, exact=exact, codes=codes)), auto(tmp_path)
    assert_agrees(tok, theirs.encode, mixed())
    assert tok(["a"], ["b"])["input_ids"][0].tolist() == theirs("a", "b")["input_ids"]
    assert all(tok.token_to_id(t) == id for t, id in theirs.lang_token_to_id.items())
    theirs.tgt_lang = "ru"
    for spelling in ("ru", "__ru__", "RU"):
        target = tokenry.load(tmp_path, language=spelling)
        assert target.encode(SOURCE) == theirs(text_target=SOURCE)["input_ids"]
    text = documents()[2][:300]
    traced = [symbol for piece in trace(tok, text)["pieces"] for symbol in piece["symbols"]]
    assert traced == [tok.id_to_token(id) for id in tok.encode(text, add_special_tokens=False)]
    tok.save(tmp_path / "copy.tokenry")
    assert tokenry.load(tmp_path / "copy.tokenry", language="ru").fingerprint == target.fingerprint


LANGUAGES = [
    ("Nllb", {}, "rus_Cyrl"),
    ("Nllb", {"legacy_behaviour": True, "src_lang": "deu_Latn"}, "rus_Cyrl"),
    ("MBart", {}, "ru_RU"),
    ("MBart50", {"src_lang": "de_DE"}, "sl_SI"),
]


@pytest.mark.parametrize(("name", "config", "code"), LANGUAGES)
def test_a_language_token(tmp_path, name, config, code):
    theirs = auto(fairseq(tmp_path, name, **config), tgt_lang=code)
    assert_agrees(tokenry.load(tmp_path), theirs.encode, documents())
    tok = tokenry.load(tmp_path, language=code)
    assert tok.encode(TARGET) == theirs(text_target=TARGET)["input_ids"]
    theirs.src_lang = code
    assert tok(["a"], ["b"])["input_ids"][0].tolist() == theirs("a", "b")["input_ids"]
    # The choice needs no folder, and survives saving.
    tokenry.load(tmp_path).save(tmp_path / "saved")
    for source in ("tokenizer.json", "saved"):
        assert tokenry.load(tmp_path / source, language=code).encode(TARGET) == tok.encode(TARGET)


@pytest.mark.parametrize(("name", "config", "code"), LANGUAGES)
def test_a_language_token_with_only_a_sentencepiece_file(tmp_path, name, config, code):
    tok = tokenry.load(fairseq(tmp_path, name, bare=True, **config), language=code)
    model = sentencepiece.SentencePieceProcessor(str(tmp_path / "sentencepiece.bpe.model"))
    theirs = auto(tmp_path, src_lang=code)
    codes = NLLB_CODES if name == "Nllb" else list(theirs.lang_code_to_id)
    # The published numbering: the pieces, the languages, and last the mask.
    ids = {token: id for id, token in enumerate([*codes, "<mask>"], len(model) + 1)}
    assert {token: tok.token_to_id(token) for token in ids} == ids
    is_first = theirs.encode("")[0] != 2

    def expected(text):
        inner = [id + 1 if id else 3 for id in model.encode(text)]
        return [ids[code], *inner, 2] if is_first else [*inner, 2, ids[code]]

    assert_same(tok.encode_batch(documents()).tolist(), map(expected, documents()), documents())


def test_a_template_that_was_left_over_is_overruled(tmp_path):
    theirs = auto(fairseq(tmp_path, "Nllb", legacy_behaviour=True))
    theirs.src_lang = "<unk>"  # As the first release of NLLB was saved.
    theirs.backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    folder(tmp_path, {"tokenizer_config.json": {"tokenizer_class": "NllbTokenizer"}})
    tok = tokenry.load(tmp_path)
    assert tok.encode(SOURCE) == auto(tmp_path).encode(SOURCE)
    [record] = tok.spec.stored["overruled"]
    assert (record["was"], record["now"]) == ("$A </s> <unk>", "eng_Latn $A </s>")


def test_a_language_that_cannot_be_had(tmp_path):
    fairseq(tmp_path, "Nllb", tgt_lang="fra_Latn")
    assert tokenry.load(tmp_path, language="target").encode("") == (
        tokenry.load(tmp_path, language="FRA-latn").encode("")
    )
    with pytest.raises(InputError, match=r"no language 'fr'. The nearest are fra_Latn"):
        tokenry.load(tmp_path, language="fr")
    with pytest.raises(InputError, match="no language ''"):
        tokenry.load(tmp_path, language="")
    for source in (
        "bytes",
        "cl100k_base",
        zoo.path("gpt2"),
        zoo.path("bert-base-cased") / "vocab.txt",
    ):
        with pytest.raises(InputError, match="inserts no token for a language"):
            tokenry.load(source, language="en")
    for name in ("tokenizer.json", "special_tokens_map.json"):
        (tmp_path / name).unlink()
    with pytest.raises(FormatError, match="no token for its source language 'eng_Latn'"):
        tokenry.load(tmp_path)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (marian, {}),
        (lambda path: marian(path, separate=True), {}),
        (m2m100, {"src_lang": "de", "tgt_lang": "ru"}),
        (lambda path: fairseq(path, "Nllb"), {"src_lang": "deu_Latn", "tgt_lang": "rus_Cyrl"}),
        (lambda path: fairseq(path, "MBart50"), {"src_lang": "de_DE", "tgt_lang": "ru_RU"}),
    ],
)
def test_the_drop_in_translates_and_saves(tmp_path, make, options):
    ours, theirs = from_pretrained(make(tmp_path), **options), auto(tmp_path, **options)

    def call(tok):
        batch = tok(
            [SOURCE, "a"], text_target=[TARGET, "b"], padding=True, truncation=True, max_length=30
        )
        decoded = tok.decode(batch["labels"][0], skip_special_tokens=True)
        return dict(batch), dict(tok(text_target=TARGET)), dict(tok(SOURCE)), decoded

    expected = call(theirs)
    assert call(ours) == expected == call(pickle.loads(pickle.dumps(ours)))
    ours.save_pretrained(tmp_path / "saved")
    assert call(from_pretrained(tmp_path / "saved")) == expected
    assert auto(tmp_path / "saved").encode(SOURCE) == theirs.encode(SOURCE)
    if options:
        assert ours.src_lang == options["src_lang"]
        ours.src_lang = theirs.src_lang = options["tgt_lang"]
        assert ours.encode(SOURCE) == theirs.encode(SOURCE)
        assert ours.get_lang_id(options["tgt_lang"]) == theirs.encode("")[0]
        ours.tgt_lang = None
        with pytest.raises(InputError, match="Set tgt_lang"):
            ours(text_target=TARGET)
