"""Each pattern that runs as bit arithmetic, against the regex engine and against tokenizers."""

import itertools
import random

import numpy as np
import pytest
import tokenizers

from tests.support import texts
from tokenry import _kernel
from tokenry.base.alphabet import ALPHABET
from tokenry.compile import Switches
from tokenry.engine import Engine
from tokenry.spec import BPE, ByteLevel, Pattern, Spec, Split
from tokenry.spec.patterns import CL100K_PORTABLE, DEEPSEEK, PATTERNS, sparse

CHAINS = {name: [pattern] for name, pattern in PATTERNS.items()} | {
    "deepseek": list(DEEPSEEK),
    "sparse": [sparse(r"\p{N}{1,3}")],
}

# One character of each class that some pattern tells apart, in each width of UTF-8.
CLASSES = [*"aAsſ'1 \t\n\r/.$\0éÉǅʰ中あ\u0301\u093e٣½\xa0\u3000—€\u200b𐐀𐐨𝟘😀", "'ll", "'RE", "'t"]


def splitter(name, simd=None):
    """An engine that gives one token a byte, so that its word numbers show every cut."""
    splits = [Split(Pattern(pattern, "fancy")) for pattern in CHAINS[name]]
    spec = Spec(
        model=BPE(tokens=tuple(ALPHABET)), pre_tokenizers=(*splits, ByteLevel(False, False))
    )
    return Engine.from_spec(spec, Switches() if simd is None else Switches(simd=simd))


def words(engine, samples):
    rows = engine.rows(samples, add_special_tokens=False, special="text", words=True, threads=1)
    assert rows.ids.astype(np.uint8).tobytes() == "".join(samples).encode()
    return rows


def pieces(engine, text):
    data, cuts = text.encode(), np.flatnonzero(np.diff(words(engine, [text]).words)) + 1
    return [data[a:b].decode(errors="replace") for a, b in itertools.pairwise([0, *cuts, None])]


def mixtures(seed, count):
    """Runs of a few classes, some of them longer than a block."""
    rng = random.Random(seed)
    for _ in range(count):
        chosen = rng.sample(CLASSES, rng.randint(2, 6))
        lengths = rng.choices([1, 2, 3, 4, 70, 130], [60, 10, 5, 5, 1, 1], k=rng.randint(1, 20))
        yield "".join(rng.choice(chosen) * length for length in lengths)


def check(name, samples):
    regex = splitter(name, "off")
    expected = words(regex, samples)
    for simd in _kernel.SIMD_LEVELS:
        engine = splitter(name, simd)
        for wrong in np.flatnonzero(words(engine, samples).words != expected.words)[:1]:
            text = samples[np.searchsorted(expected.bounds, wrong, "right") - 1]
            assert pieces(engine, text) == pieces(regex, text), simd
            pytest.fail(f"{simd}: {text!r} splits differently within a batch")


@pytest.mark.parametrize("name", CHAINS)
def test_simd_equals_regex_at_every_alignment(name):
    samples = [*texts.awkward(3, 40), *mixtures(3, 60)]
    check(name, ["x" * shift + ";" + text for text in samples for shift in range(64)])


@pytest.mark.parametrize("name", CHAINS)
def test_simd_equals_regex_on_every_three_neighbours(name):
    triples = list(map("".join, itertools.product(CLASSES, repeat=3)))
    check(name, [*triples, "".join(triples)])


@pytest.mark.parametrize("name", CHAINS)
def test_splits_equal_tokenizers(name):
    steps = tokenizers.pre_tokenizers
    chain = [CL100K_PORTABLE] if name == "cl100k" else CHAINS[name]
    chain = [pattern.replace("++$", r"++\z") for pattern in chain]
    reference = steps.Sequence([steps.Split(tokenizers.Regex(p), "isolated") for p in chain])
    engine = splitter(name)
    for text in [*texts.awkward(4, 300), *mixtures(4, 300)]:
        assert pieces(engine, text) == [piece for piece, _ in reference.pre_tokenize_str(text)]
