"""The proof, the refusals, and the formats that are one file."""

import json
import random
from dataclasses import replace

import pytest
import sentencepiece
import tiktoken
from tiktoken.load import load_tiktoken_bpe

import tokenry
from tests.saving.samples import byte_bpe
from tests.support import texts, zoo
from tokenry import spec as s
from tokenry.base.errors import ConversionError, InputError, StorageError, TokenryWarning
from tokenry.engine import Engine
from tokenry.saving.difference import find_difference
from tokenry.saving.probes import probes

TEXTS = [*texts.awkward(5, 300), *texts.sample("world")[:15]]


@pytest.fixture
def open_with_tiktoken(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")  # Or it would keep a copy under the path's name.

    def opened(path):
        settings = json.loads(path.with_name(f"{path.name}.json").read_text())
        return tiktoken.Encoding(
            path.name,
            pat_str=settings["pattern"],
            special_tokens=settings["special_tokens"],
            mergeable_ranks=load_tiktoken_bpe(str(path)),
        )

    return opened


def test_gpt2_opens_in_tiktoken(tmp_path, open_with_tiktoken):
    tok, path = tokenry.load(zoo.path("gpt2")), tmp_path / "gpt2.tiktoken"
    with pytest.warns(TokenryWarning, match="maximum length"):
        tok.save(path, "tiktoken")
    encoding, copy = open_with_tiktoken(path), tokenry.load(path)
    for text in [*TEXTS, "a<|endoftext|>"]:
        ids = tok.encode(text, special="parse")
        assert encoding.encode(text, allowed_special="all") == ids
        assert copy.encode(text, special="parse") == ids


def test_text_that_the_pattern_skips_is_kept_in_tiktoken(tmp_path, open_with_tiktoken):
    tok = tokenry.Tokenizer(byte_bpe("a b", "1 2", "12 3", "b 1", pattern=s.Pattern(r"\d{1,2}+")))
    tok.save(tmp_path / "ranks", "tiktoken")
    assert open_with_tiktoken(tmp_path / "ranks").encode("ab123 b") == [256, 258, 32, 98]


def test_gguf_opens_in_sentencepiece(tmp_path):
    tok = tokenry.load(zoo.path("gguf") / "ggml-vocab-llama-spm.gguf")
    tok = tokenry.Tokenizer(replace(tok.spec, template=s.Template()))
    with pytest.warns(TokenryWarning, match="'<unk>' as a special token"):
        tok.save(tmp_path / "a.model", "sentencepiece")
    library = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "a.model"))
    assert library.encode(TEXTS) == [tok.encode(text) for text in TEXTS]


def test_our_format_holds_what_the_others_cannot(tmp_path):
    tok = tokenry.load(zoo.path("t5-small") / "spiece.model")
    tok.save(tmp_path / "t5", "tokenry")
    assert tokenry.load(tmp_path / "t5", fingerprint=tok.fingerprint).spec == tok.spec


NORMALIZED = byte_bpe(normalizers=(s.UnicodeForm("NFC"),))
WHOLE_WORD = byte_bpe("a b", "c d", extra=["ab", "cd", "abcd"])
WHOLE_WORD = replace(WHOLE_WORD, model=replace(WHOLE_WORD.model, ignore_merges=True))
MARKED = byte_bpe(normalizers=(s.Replace(s.Pattern(r"ab\K"), "\ufdd0"),))
TEMPLATED = byte_bpe(template=s.Template(single=(s.Slot((0,)), s.Slot("A"))))


@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        (byte_bpe("x y", "y z", extra=["yz"]), r"is 'xyz':\n  original: \[257, 122\]"),
        (byte_bpe(extra=["qrs"]), "is 'qrs'"),
        (byte_bpe(added_tokens=(s.AddedToken(256, "<w>"),)), "is '<w>'"),
        (
            byte_bpe(added_tokens=(s.AddedToken(256, "<w>", special=True, lstrip=True),)),
            "is ' <w>', with special=\"parse\"",
        ),
        (NORMALIZED, r"is '.' \(U\+"),
        (WHOLE_WORD, "is '.?abcd.?'"),
        (MARKED, "only as whole words"),
        (TEMPLATED, "Only the tokens that the template inserts differ, as for ''"),
    ],
    ids=[
        "merge order",
        "unreachable",
        "added",
        "lstrip",
        "normalizer",
        "whole",
        "marked",
        "template",
    ],
)
def test_a_difference_is_shown_and_nothing_is_written(spec, shown, tmp_path):
    with pytest.raises(ConversionError, match=shown):
        tokenry.Tokenizer(spec).save(tmp_path / "new" / "ranks", "tiktoken")
    assert not any(tmp_path.iterdir())


def test_the_loss_can_be_accepted(tmp_path):
    with pytest.warns(TokenryWarning, match="gives other IDs"):
        tokenry.Tokenizer(NORMALIZED).save(tmp_path / "ranks", "tiktoken", allow_loss=True)
    assert tokenry.load(tmp_path / "ranks").encode("e\u0301") == [101, 0xCC, 0x81]


def test_another_kind_of_model_is_refused_even_then(tmp_path):
    tok = tokenry.Tokenizer(s.Spec(model=s.WordLevel(tokens=("a",), unk_id=0)))
    with pytest.raises(ConversionError, match=r"not WordLevel\. Nothing was written"):
        tok.save(tmp_path / "ranks", "tiktoken", allow_loss=True)


@pytest.mark.parametrize(
    ("field", "value"),
    [("deletions", ((1, "ab"),)), ("supermerges", (("a", "Ġ"),)), ("residues", frozenset({256}))],
)
def test_only_our_format_holds_the_later_stages_of_a_bpe(field, value, tmp_path):
    spec = byte_bpe("a b", "ab c", extra=["ab", "abc", "aĠ"])
    tok = tokenry.Tokenizer(replace(spec, model=replace(spec.model, **{field: value})))
    for format in ("hf", "tiktoken", "sentencepiece"):
        with pytest.raises(ConversionError, match=rf"{field}: 1\).*tokenry format"):
            tok.save(tmp_path / "out", format, allow_loss=True)
    assert not any(tmp_path.iterdir())
    tok.save(tmp_path / "out.tokenry")
    assert getattr(tokenry.load(tmp_path / "out.tokenry").spec.model, field) == value
    assert tokenry.load(tmp_path / "out.tokenry").fingerprint != tokenry.Tokenizer(spec).fingerprint


def test_the_corpus_finds_what_the_probes_miss(tmp_path):
    tok = tokenry.Tokenizer(byte_bpe(normalizers=(s.Replace(s.Pattern("q.{3}j{2}"), ""),)))
    (tmp_path / "corpus.txt").write_text("Some text. " * 500 + "quuujj" + " More text." * 500)
    tok.save(tmp_path / "passes", "tiktoken")
    with pytest.raises(ConversionError, match="is 'quuujj'"):
        tok.save(tmp_path / "fails", "tiktoken", corpus=tmp_path / "corpus.txt")


def test_probes_find_any_swap_of_merges_that_matters():
    """The oracle is every string of up to six letters."""
    rng = random.Random(0)
    words = [""]
    for _ in range(6):
        words = ["", *(word + letter for word in words for letter in "xyz")]
    caught = 0
    for _ in range(12):
        tokens, merges = list("xyz"), []
        while len(merges) < 6:
            left, right = rng.choices(tokens, k=2)
            if left + right not in tokens and len(left + right) < 4:
                tokens.append(left + right)
                merges.append(f"{left} {right}")
        a = byte_bpe(*merges)
        at = rng.randrange(5)
        merges[at : at + 2] = merges[at + 1], merges[at]
        b = byte_bpe(*merges, extra=tokens)
        engines = Engine.from_spec(a), Engine.from_spec(b)
        if find_difference(*engines, words):
            assert find_difference(*engines, probes(a, b))
            caught += 1
    assert caught


def test_a_text_that_only_one_refuses_is_a_difference():
    strict = Engine.from_spec(s.Spec(model=s.WordLevel(tokens=("a", "?"))))
    lenient = Engine.from_spec(s.Spec(model=s.WordLevel(tokens=("a", "?"), unk_id=1)))
    assert find_difference(strict, strict, ["a", "bcd"]) is None
    found = find_difference(strict, lenient, ["a", "bcd"])
    assert (len(found.text), type(found.a), found.b) == (1, str, [1])


@pytest.mark.parametrize(
    ("format", "name", "existing"),
    [
        ("hf", "", "tokenizer_config.json"),
        ("tiktoken", "out", "out.json"),
        ("tokenry", "out", "out"),
    ],
)
def test_nothing_is_replaced_without_force(format, name, existing, tmp_path):
    tok = tokenry.Tokenizer(byte_bpe("a b"))
    (tmp_path / existing).write_text("mine")
    with pytest.raises(StorageError, match="force"):
        tok.save(tmp_path / name, format)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(existing, "mine")]
    tok.save(tmp_path / name, format, force=True)
    assert tokenry.load(tmp_path / name).encode("ab") == [256]


def test_a_models_other_files_stay_and_are_part_of_the_proof(tmp_path):
    kept = {"generation_config.json": '{"temperature": 0.5}', "chat_template.jinja": "old"}
    for name, content in kept.items():
        (tmp_path / name).write_text(content)
    with pytest.warns(TokenryWarning, match=r"stop IDs; the chat template.*chat_template\.jinja"):
        tokenry.Tokenizer(byte_bpe(stop_ids=(10,))).save(tmp_path, force=True)
    assert {name: (tmp_path / name).read_text() for name in kept} == kept


def test_an_unknown_format_lists_the_known_ones(tmp_path):
    with pytest.raises(InputError, match=r"'onnx'.*'hf', 'tiktoken', 'sentencepiece', 'tokenry'"):
        tokenry.load("bytes").save(tmp_path, "onnx")


def test_the_stop_ids_of_an_earlier_save_give_way(tmp_path):
    tokenry.Tokenizer(byte_bpe(stop_ids=(10, 11))).save(tmp_path)
    for stop_ids in ((12,), ()):
        tokenry.Tokenizer(byte_bpe(stop_ids=stop_ids)).save(tmp_path, force=True)
        assert tokenry.load(tmp_path).stop_ids == stop_ids
