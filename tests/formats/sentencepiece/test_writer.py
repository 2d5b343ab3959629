"""The models that tokenry writes, opened by sentencepiece."""

import random
from dataclasses import replace
from functools import cache, partial

import pytest
import sentencepiece
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, trainers

import tokenry
from tests.formats.comparing import assert_same, real
from tests.formats.sentencepiece.files import edited, lines, real_model, trained
from tests.support import texts, zoo
from tokenry.base.charsmap import Charsmap, find_damage
from tokenry.base.errors import ConversionError
from tokenry.formats.gguf import reader as gguf
from tokenry.formats.gguf.header import header
from tokenry.formats.sentencepiece.charsmap import build as build_charsmap
from tokenry.formats.sentencepiece.reader import read
from tokenry.formats.sentencepiece.writer import write
from tokenry.spec import (
    BPE,
    AddedToken,
    ByteLevel,
    Metaspace,
    Spec,
    WhitespaceSplit,
    WordPiece,
)


def assert_written(spec, inputs):
    written = sentencepiece.SentencePieceProcessor(model_proto=write(spec))
    ours = partial(tokenry.Tokenizer(spec).encode, add_special_tokens=False)
    assert_same(ours, written.encode, inputs)
    return written


@cache
def sentences():
    """Text that every convention for spaces treats alike."""
    return [" ".join(line.split()) for line in lines()[:100] if line.strip()]


def from_tokenizers(folder, model, trainer, normalizer=None, pre_tokenizer=None):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    options = {"vocab_size": 300, "special_tokens": ["<unk>", "<s>"], "show_progress": False}
    tokenizer.train_from_iterator(sentences(), trainer(**options))
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenry.load(folder / "tokenizer.json").spec


@pytest.mark.parametrize("name", ["mistral-v7", "t5-small"])
def test_a_real_model_is_saved_without_loss(name, tmp_path):
    tok = tokenry.load(real_model(name))
    tok.save(tmp_path / "copy.model", format="sentencepiece")
    assert tokenry.load(tmp_path / "copy.model").spec == tok.spec
    copy = sentencepiece.SentencePieceProcessor(str(tmp_path / "copy.model"))
    assert_same(tok.encode, copy.encode, real(5) + texts.awkward(2, 300))


def test_from_gguf():
    data = header(zoo.path("gguf") / "ggml-vocab-llama-spm.gguf")
    written = assert_written(gguf.read(data, "llama"), real(5) + texts.awkward(2, 300))
    assert (written.bos_id(), written.eos_id(), written.unk_id()) == (1, 2, 0)


def test_from_a_real_list_of_merges():
    assert_written(tokenry.load(zoo.path("mistral-json")).spec, sentences())


def test_a_list_of_merges_becomes_scores(tmp_path):
    spaces = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    model = models.BPE(unk_token="<unk>", fuse_unk=True)
    spec = from_tokenizers(tmp_path, model, trainers.BpeTrainer, spaces)
    assert_written(spec, lines()[:200] + texts.awkward(3, 200))


def test_normalizers_become_a_charsmap(tmp_path):
    steps = [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace("``", '"')]
    trainer = partial(trainers.UnigramTrainer, unk_token="<unk>")
    spec = from_tokenizers(
        tmp_path, models.Unigram(), trainer, normalizers.Sequence(steps), pre_tokenizers.Metaspace()
    )
    written = assert_written(spec, sentences())
    assert written.normalize("ＴHE ``ﬁ E\u0301 \u1112\u1161\u11ab İ") == '▁the▁"fi▁é▁한▁i\u0307'


def test_words_get_the_marker(tmp_path):
    model, split = models.WordLevel(unk_token="<unk>"), pre_tokenizers.WhitespaceSplit()
    spec = from_tokenizers(tmp_path, model, trainers.WordLevelTrainer, None, split)
    written = assert_written(spec, ["the is\tof\n\n a ", "the zzzz of"])
    assert written.decode(written.encode(" the\tof")) == "the of"


def test_added_tokens_keep_their_ids():
    spec = read(trained("bpe"), "small.model")
    added = (AddedToken(310, "<sku>"), AddedToken(312, "<end>", special=True))
    spec = replace(spec, added_tokens=spec.added_tokens + added, roles={"eos": 312})
    written = sentencepiece.SentencePieceProcessor(model_proto=write(spec))
    assert (written.vocab_size(), written.eos_id()) == (313, 312)
    assert 310 in written.encode("a<sku>") and 312 not in written.encode("<end>")


def test_a_token_that_no_merge_yields_stays_unused():
    model = BPE(tokens=("▁", "a", "b", "ab", "ba"), merges=(("a", "b"),))
    written = assert_written(Spec(model=model, pre_tokenizers=(Metaspace(),)), ["ba", "ab bab"])
    assert written.unk_id() == 5


@pytest.mark.parametrize(
    ("model", "steps", "reason"),
    [
        (BPE(tokens=("a",), merges=()), (ByteLevel(),), "tokens are bytes"),
        (WordPiece(tokens=("a",)), (), "no WordPiece"),
        (BPE(tokens=("a",), merges=(), suffix="</w>"), (), "marked with '</w>'"),
        (BPE(tokens=("a",), merges=()), (WhitespaceSplit(),), "drops the spaces"),
        (BPE(tokens=("a", "a\0"), merges=()), (), "token 1 .* holds NUL"),
        (BPE(tokens=("a" * 8000,), merges=()), (), "token 0 has 8,000 bytes"),
    ],
)
def test_what_cannot_be_written_says_why(model, steps, reason):
    with pytest.raises(ConversionError, match=reason):
        write(Spec(model=model, pre_tokenizers=steps))


@pytest.mark.parametrize("count", [1, 30, 3000])
def test_a_built_charsmap_holds_its_rules_and_no_others(count):
    rng = random.Random(count)

    def word(shortest):
        return "".join(rng.choices("abcdé中😀\x01\x7f", k=rng.randint(shortest, 5)))

    rules = {word(1): word(0) for _ in range(count)}
    charsmap = build_charsmap(rules)
    assert find_damage(charsmap) is None

    def edit(proto):
        proto.normalizer_spec.precompiled_charsmap = charsmap
        proto.normalizer_spec.add_dummy_prefix = False

    def rewrite(text):
        for size in range(len(text), 0, -1):
            if text[:size] in rules:
                return rules[text[:size]] + rewrite(text[size:])
        return text and text[0] + rewrite(text[1:])

    reference = sentencepiece.SentencePieceProcessor(model_proto=edited(trained("char"), edit))
    probes = [*list(rules)[:100], *(word(1) for _ in range(100))]
    assert_same(rewrite, reference.normalize, [f"{probe}\0{probe}" for probe in probes])
    table = Charsmap(charsmap)

    def exact_rule(text):
        replacement, end, _ = table.longest_rule(text)
        return replacement if end == len(text) else None

    assert_same(exact_rule, rules.get, probes)
