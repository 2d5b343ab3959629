"""Machines against the regex engines and against tokenizers, on real splits and on random ones."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tokenizers

from benchmarks.patterns import cases
from tests.compile import patterns
from tests.compile.test_patterns import mixtures
from tests.compile.test_switches import OPTIONS, assert_same
from tests.engine.compare import expect, observe
from tests.support import texts, zoo
from tokenry import Tokenizer, TokenryError, _kernel, spec as s
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import Switches, steps
from tokenry.compile.automata import sets, syntax
from tokenry.compile.charsets import CODE_POINTS, cuts_between
from tokenry.compile.proofs import machines
from tokenry.engine import Engine
from tokenry.formats.gguf.splits import PRESETS

BYTES = s.BPE(tokens=tuple(ALPHABET), merges=())
SPELL = s.ByteLevel(add_prefix_space=False, use_regex=False)
CASES = {name: case for name, case in cases().items() if name != "gpt2"}
CHAINS = {preset.splits: name for name, preset in PRESETS.items()}


def lowered(parts):
    return [step for part in parts for step in steps.pre_tokenizer(part)]


def random_chains(seed, count, longest, **options):
    """Chains that their engines accept, each with the generator that made it."""
    for rng in map(random.Random, range(seed, seed + count)):
        chain = tuple(patterns.split(rng, **options) for _ in range(rng.randint(1, longest)))
        try:
            steps.runner(lowered(chain))
        except _kernel.Failure:
            continue
        yield rng, chain


def test_random_chains_equal_the_engines_and_their_cuts_are_safe():
    built = cut = 0
    for rng, chain in random_chains(0, 400, 3):
        fast = machines.recognise(lowered(chain))
        ours, theirs = steps.runner(fast).pieces, steps.runner(lowered(chain)).pieces
        is_machine = [step["op"] for step in fast] == ["machine"]
        built += is_machine
        for length in [2, 3, 5, 8] * 10 + [150]:
            text = patterns.text(rng, length)
            assert ours(text) == theirs(text), (chain, text)
            at = rng.randrange(1, len(text))
            if is_machine and cuts_between(fast[0], text[at - 1], text[at]):
                assert theirs(text[:at]) + theirs(text[at:]) == theirs(text), (chain, text, at)
                cut += 1
    assert built > 200 and cut > 1000


def test_random_chains_equal_tokenizers():
    theirs = tokenizers.pre_tokenizers
    vocabulary = {char: id for id, char in enumerate(ALPHABET)}
    reference = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    for rng, chain in random_chains(1000, 150, 2, dialects=["oniguruma"]):
        if not all(isinstance(p, s.Split) and p.pattern.dialect != "literal" for p in chain):
            continue
        tok = Tokenizer(s.Spec(model=BYTES, pre_tokenizers=(*chain, SPELL)))
        splits = [
            theirs.Split(tokenizers.Regex(p.pattern.source), p.behavior, p.invert) for p in chain
        ]
        spell = theirs.ByteLevel(add_prefix_space=False, use_regex=False)
        reference.pre_tokenizer = theirs.Sequence([*splits, spell])
        samples = [patterns.text(rng, length) for length in [1, 3, 8, 20] * 5]
        assert observe(tok._engine, samples) == [expect(reference, t) for t in samples], chain


def test_random_pipelines_give_the_same_on_threads():
    """With normalizers and added tokens, which seams must respect."""
    contents = "a ", " a", "ab", "\n", "<s>", "b\na"
    for rng, chain in random_chains(2000, 50, 2):
        rewrites = s.UnicodeForm("NFKC"), s.Lowercase(), s.Replace(s.Pattern(r"\s+"), " ")
        flags = {name: rng.random() < 0.2 for name in ("lstrip", "rstrip", "single_word")}
        words = s.Split(s.Pattern(rng.choice([r"\S+\s*", r"\s*\S+"])))
        spec = s.Spec(
            model=BYTES,
            normalizers=tuple(part for part in rewrites if rng.random() < 0.2),
            pre_tokenizers=(words, *chain, SPELL),
            added_tokens=(s.AddedToken(256, rng.choice(contents), **flags),),
        )
        samples = ["".join(patterns.text(rng, 6) + " " for _ in range(600)) * 20]
        options = {"offsets": "char", "words": True, **OPTIONS}
        expected = Engine.from_spec(spec, Switches(simd="off")).rows(samples, threads=1, **options)
        found = Engine.from_spec(spec, Switches()).rows(samples, threads=4, **options)
        assert_same(found, expected, samples)


@pytest.mark.parametrize(("sign", "content"), [("⑴", "(1)"), ("⒈", "1.")])
@pytest.mark.parametrize("words", [(s.ByteLevel(),), (s.Split(s.Pattern(r" ?\S+|\s+")), SPELL)])
def test_a_token_that_nfkc_makes_of_a_digit_takes_in_the_space_after_it(sign, content, words):
    spec = s.Spec(
        model=BYTES,
        normalizers=(s.UnicodeForm("NFKC"),),
        pre_tokenizers=words,
        added_tokens=(s.AddedToken(256, content, rstrip=True, normalized=True),),
    )
    tok = Tokenizer(spec)
    assert len(tok.encode(f"{sign} x")) == 2
    assert tok.encode(f"{sign} x" * 30_000) == tok.encode(f"{sign} x") * 30_000


def test_random_replacements_equal_the_engines():
    for rng in map(random.Random, range(100)):
        part = s.Replace(patterns.pattern(rng), rng.choice(["", " ", "a", "ab"]))
        (step,) = steps.normalizer(part)
        if "machine" in (fast := machines.for_replacing(step)):
            ours, theirs = steps.runner([fast]).pieces, steps.runner([step]).pieces
            for text in (patterns.text(rng, length) for length in [2, 5, 30] * 10):
                assert ours(text) == theirs(text), (part, text)


@pytest.mark.parametrize("chain", CHAINS, ids=CHAINS.values())
def test_no_split_of_a_gguf_needs_a_regex_engine(chain):
    fast = machines.recognise(lowered(chain))
    assert not steps.has(fast, "split")
    ours, theirs = steps.runner(fast).pieces, steps.runner(lowered(chain)).pieces
    for text in [*texts.awkward(7, 100), *mixtures(7, 100), " " * 1500 + "a", "1" * 1501]:
        assert ours(text) == theirs(text)


@pytest.mark.parametrize("name", ["kimi", "falcon", "thousands", "clip"])
def test_every_alignment_and_instruction_set(name):
    spec = s.Spec(model=BYTES, pre_tokenizers=CASES[name][1])
    samples = ["x" * shift + ";" + text for text in mixtures(8, 30) for shift in range(64)]
    samples += ["1" * 20_001, " " * 20_001 + "a", "中" * 9001]
    options = {"offsets": "char", "words": True, **OPTIONS}
    expected = Engine.from_spec(spec, Switches(simd="off")).rows(samples, **options)
    for simd in _kernel.SIMD_LEVELS:
        found = Engine.from_spec(spec, Switches(simd=simd)).rows(samples, **options)
        assert_same(found, expected, samples)


@pytest.mark.parametrize("name", CASES)
def test_a_real_vocabulary_gives_the_same_on_threads(name):
    normalizers, parts = CASES[name]
    spec = replace(zoo.load("gpt2").spec, normalizers=normalizers, pre_tokenizers=parts)
    documents = [text for kind in ("prose", "code", "world") for text in texts.sample(kind)[:10]]
    samples = [*texts.awkward(9, 200), "".join([*documents, *texts.awkward(10, 2000)])]
    engine, options = Engine.from_spec(spec, Switches()), {"offsets": "char", "words": True}
    pipeline = engine._plan.meta["pipeline"]
    assert pipeline["scanner"]["op"] in ("machine", "neighbours") and pipeline["seams"]
    expected = Engine.from_spec(spec, Switches(simd="off")).rows(samples, **options, **OPTIONS)
    assert_same(engine.rows(samples, threads=1, **OPTIONS), expected, samples)
    assert_same(engine.rows(samples, threads=4, **options, **OPTIONS), expected, samples)


@pytest.mark.parametrize(
    "source",
    [
        *(r"\w", r"\W", r"[\w]", r"[^\W\d]", r"\s", r"\d", ".", "(?i:[a-z])", "(?i:k)", "(?i:s)"),
        *(rf"\p{{{name}}}" for name in ["L", "Lu", "M", "N", "P", "S", "Z", "C", "Han", "Thai"]),
    ],
)
def test_a_listed_set_has_the_members_that_each_engine_gives_it(source):
    every = np.delete(np.arange(CODE_POINTS), range(0xD800, 0xE000))
    for dialect in ("oniguruma", "fancy"):
        both = syntax.parse(source, dialect).chars, sets.asked(source, dialect)
        ours, theirs = (np.searchsorted(chars, every, "right") % 2 for chars in both)
        assert np.array_equal(ours, theirs), dialect


@pytest.mark.parametrize("name", ["whitespace", "numeric", "punctuation"])
def test_a_named_set_ends_within_two_planes(name):
    assert not _kernel.members(name, np.arange(0x20000, CODE_POINTS, dtype=np.uint32)).any()


@pytest.mark.parametrize(
    "pattern",
    [r"(a)\1", "(?<=ab)c", "(?:a|)*", "(?i:ss)", r"(?i:[\w])", "a(?i)b|c", "[ab]{20}a", "a{9999}"],
)
def test_a_split_without_a_machine_leaves_its_neighbours_theirs(pattern):
    chain = s.Digits(), s.Punctuation(), s.Split(s.Pattern(pattern)), s.Split(s.Pattern(" ?a+"))
    found = machines.recognise(lowered(chain))
    assert [step["op"] for step in found] == ["machine", "split", "machine"]


def test_a_pattern_that_its_engine_refuses_is_still_refused():
    with pytest.raises(TokenryError):
        Tokenizer(s.Spec(model=BYTES, pre_tokenizers=(s.Split(s.Pattern("^?a")), SPELL)))


def test_damaged_tables_still_give_whole_characters():
    (machine,) = machines.recognise(lowered(CASES["clip"][1][:-1]))
    rng, text = np.random.default_rng(0), "".join(texts.awkward(11, 300))
    for key in ["backward", "forward", "cuts", "tags"] * 10:
        noise = rng.integers(0, 256, machine[key].nbytes, np.uint8).view(machine[key].dtype)
        damaged = np.where(rng.random(len(noise)) < rng.random(), noise, machine[key])
        rest = iter(text)
        pieces = steps.runner([machine | {key: damaged}]).pieces(text)
        assert all(char in rest for piece, _ in pieces for char in piece)
    with pytest.raises(_kernel.Failure):
        steps.runner([machine | {"forward": np.zeros(1 << 17, np.uint32)}])


def test_a_known_pattern_imports_no_automata(tmp_path):
    paths = [str(zoo.path(name)) for name in ("gpt2", "smollm2", "deepseek", "bert-base-uncased")]
    code = (
        f"import os, sys; os.environ['TOKENRY_CACHE_DIR'] = {json.dumps(str(tmp_path))}\n"
        f"import tokenry; list(map(tokenry.load, {paths!r}))\n"
        "assert 'tokenry.compile.compiler' in sys.modules\n"
        "assert 'tokenry.compile.automata' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
