"""The worked example at the head of each proof, and that a plan's nodes are as they are typed."""

import typing
from itertools import pairwise

import pytest

from tests.support import zoo
from tokenry import FormatError, Tokenizer, spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import Switches, nodes, steps
from tokenry.compile.charsets import cuts_between
from tokenry.compile.compiler import compile_spec
from tokenry.compile.proofs.rewrites import Rewrites
from tokenry.spec.patterns import PATTERNS

WORDS = s.WordLevel(tokens=("?",), unk_id=0)
BYTES = s.BPE(tokens=tuple(ALPHABET), merges=())
MARKING = s.Replace(s.Pattern(" ", "literal"), "▁")


def pipeline(model=WORDS, normalizers=(), pre_tokenizers=(), **fields):
    spec = s.Spec(model=model, normalizers=normalizers, pre_tokenizers=pre_tokenizers, **fields)
    return compile_spec(spec, Switches()).meta["pipeline"]


def ops(plan):
    head, tail = ([step["op"] for step in plan[part]] for part in ("head", "tail"))
    return head, plan["scanner"] and plan["scanner"]["op"], tail


def words(plan, text):
    """The text as a scanner of pairs cuts it."""
    tags, rows = [int(plan["scanner"]["tags"][ord(c)]) for c in text], plan["scanner"]["rows"]
    cuts = [at for at, (a, b) in enumerate(pairwise(tags), 1) if rows[a.bit_length() - 1] & b]
    return [text[start:end] for start, end in pairwise([0, *cuts, None])]


def test_cuts():
    nfc, lower = (s.UnicodeForm("NFC"),), (s.Lowercase(),)
    assert ops(pipeline(BYTES, nfc, (s.ByteLevel(),))) == (["form"], "grammar", [])
    assert ops(pipeline(WORDS, lower, (s.WhitespaceSplit(),))) == ([], "pairs", ["each", "split"])
    assert ops(pipeline(WORDS, lower, (s.FixedLength(5),))) == (["each", "every"], None, [])


def test_grammars():
    assert pipeline(BYTES, (), (s.ByteLevel(),))["scanner"]["family"] == "plain"
    plan = pipeline(BYTES, (), (s.Digits(individual=True), s.ByteLevel()))
    assert ops(plan) == ([], "grammar", [])
    assert (plan["scanner"]["family"], plan["scanner"]["digits"]) == ("plain", 1)


def test_machines():
    chain = s.Punctuation(), *(s.Split(s.Pattern(p)) for p in (PATTERNS["gpt2"], "[0-9]{3}"))
    assert ops(pipeline(WORDS, (), chain)) == ([], "machine", [])
    assert ops(pipeline(WORDS, (), (s.Split(s.Pattern(r"(a)\1")),))) == (["split"], None, [])


def test_neighbours():
    scanner = pipeline(WORDS, (), (s.Split(s.Pattern("[a-z]+|[0-9]{1,3}| ")),))["scanner"]
    assert cuts_between(scanner, "a", "1") and not cuts_between(scanner, "1", "2")


def test_rewrites():
    parts = s.Lowercase(), s.UnicodeForm("NFC"), s.Replace(s.Pattern("a b", "literal"), "c")
    found = [Rewrites(list(steps.normalizer(part))) for part in parts]
    assert [each.by_char for each in found] == [True, False, False]
    assert [each.before_space(" ") is not None for each in found] == [True, True, False]


def test_separators():
    plan = pipeline(WORDS, (s.BertNormalizer(),), (s.BertPreTokenizer(),))
    assert words(plan, "Hi, you") == ["Hi", ",", " ", "you"]
    assert words(plan, "a中b") == ["a", "中", "b"]


def test_markers():
    assert words(pipeline(WORDS, (), (s.Metaspace(),)), "to  be") == ["to", "  be"]


def test_joins():
    merges = ("a", "b"), ("▁", "a"), ("1", "2")
    model = s.BPE(tokens=("?", *"▁ab12", *map("".join, merges)), merges=merges, unk_id=0)
    assert words(pipeline(model, (MARKING,)), "ab12 ab") == ["ab", "12", " ab"]


def test_superwords():
    merges = ("o", "f"), ("Ġ", "a"), ("of", "Ġa")
    model = s.BPE(tokens=(*ALPHABET, *map("".join, merges)), merges=merges)
    parts = (s.Split(s.Pattern(r"\d+")), s.ByteLevel(use_regex=False))
    plan = pipeline(model, (), parts)
    assert plan["model"]["resumes"] and words(plan, "of a") == ["of", " a"]
    assert Tokenizer(s.Spec(model=model, pre_tokenizers=parts)).encode("of a") == [258]


def test_edges():
    assert pipeline(WORDS, (), (s.Metaspace(),))["edges"]
    assert not pipeline(WORDS, (s.Lowercase(),))["edges"]


def test_seams():
    assert set(pipeline(BYTES, (), (s.ByteLevel(),))["seams"]) == set(" \n。、，")
    added = (s.AddedToken(256, "New York"),)
    assert set(pipeline(BYTES, (), (s.ByteLevel(),), added_tokens=added)["seams"]) == set(
        "\n。、，"
    )


def test_idle_splits():
    plan = pipeline(WORDS, (MARKING,), (s.CharDelimiterSplit(" "),))
    assert ops(plan) == ([], None, ["replace"])


def test_round_trip():
    assert zoo.load("gpt2")._engine.keeps_text
    smollm2 = zoo.load("smollm2")
    assert not smollm2._engine.keeps_text
    assert len(set(ALPHABET) - set(smollm2.spec.model.tokens)) == 21


def test_a_merge_of_a_missing_token_is_named():
    model = s.BPE(tokens=("a", "b"), merges=(("a", "b"),))
    with pytest.raises(
        FormatError, match=r"tokenizer: merge 0 \('a' \+ 'b'\) needs the token 'ab'"
    ):
        Tokenizer(s.Spec(model=model))


def op_of(kind):
    return typing.get_args(kind.__annotations__["op"])[0]


def test_op_names_every_step():
    assert set(typing.get_args(nodes.Op)) == set(map(op_of, typing.get_args(nodes.Step)))


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small", "mistral-v1"])
def test_nodes_have_the_keys_of_their_types(name):
    """mypy cannot see into the tables that the kernel builds."""
    plan = zoo.load(name)._engine._plan.meta["pipeline"]
    kinds = {
        op_of(kind): kind for kind in typing.get_args(nodes.Step | nodes.Scanner | nodes.Model)
    }
    for node in (*plan["head"], plan["scanner"], *plan["tail"], plan["model"]):
        kind = kinds[node["op"]]
        assert kind.__required_keys__ <= node.keys() <= kind.__annotations__.keys()
