"""No shortcut changes the output of a real tokenizer."""

import numpy as np
import pytest
import tokenizers

from tests.engine.compare import SWITCHES, expect, observe
from tests.support import texts, zoo
from tokenry.engine import Engine

NAMES = [
    *("gpt2", "roberta-base", "smollm2", "modernbert", "deepseek", "qwen", "bert-base-uncased"),
    *("t5-small", "mistral-json", "mistral-v1"),
]
OPTIONS = {"add_special_tokens": True, "special": "parse"}


def assert_same(found, expected, samples):
    for field in ("ids", "offsets", "words", "bounds"):
        ours, theirs = getattr(found, field), getattr(expected, field)
        if ours is not None and not np.array_equal(ours, theirs):
            count = min(len(ours), len(theirs))
            at = np.append(np.nonzero(ours[:count] != theirs[:count])[0], count - 1)[0]
            text = samples[np.searchsorted(expected.bounds, at, "right") - 1]
            start, end = expected.offsets[at]
            pytest.fail(f"{field} differ at {start} in {text[max(0, start - 30) : end + 30]!r}")


@pytest.mark.parametrize("name", NAMES)
def test_each_switch_gives_the_same(name):
    tok = zoo.load(name)
    documents = [text for kind in ("prose", "code", "world") for text in texts.sample(kind)[:5]]
    samples = [*texts.awkward(5, 400), *documents]
    expected = tok._engine.rows(samples, offsets="char", words=True, **OPTIONS)
    for switches in SWITCHES:
        engine = Engine.from_spec(tok.spec, switches)
        assert_same(engine.rows(samples, **OPTIONS), expected, samples)
        assert_same(engine.rows(samples, offsets="char", words=True, **OPTIONS), expected, samples)


@pytest.mark.parametrize("name", NAMES)
def test_threads_give_the_same_within_one_long_document(name):
    engine = zoo.load(name)._engine
    parts = [*texts.sample("code"), *texts.awkward(6, 5000), *texts.sample("world")]
    samples = ["", "".join(parts * 2), *texts.sample("prose"), ""]
    expected = engine.rows(samples, offsets="char", words=True, threads=1, **OPTIONS)
    assert_same(engine.rows(samples, threads=4, **OPTIONS), expected, samples)
    found = engine.rows(samples, offsets="char", words=True, threads=4, **OPTIONS)
    assert_same(found, expected, samples)
    assert engine.counts(samples, **OPTIONS).tolist() == np.diff(expected.bounds).tolist()
    start, end = expected.bounds[1:3]
    assert engine.encode(samples[1], **OPTIONS) == expected.ids[start:end].tolist()


@pytest.mark.parametrize("name", ["gpt2", "deepseek", "mistral-json", "t5-small"])
def test_long_runs_give_the_references_tokens(name):
    tok = zoo.load(name)
    samples = [
        "1234567" * 9000,
        " " * 30_001 + "x",
        "ab" * 9000 + "c" + "ab" * 900,
        "中" * 9001,
        "1a" * 20_000,
    ]
    reference = tokenizers.Tokenizer.from_file(str(zoo.path(name) / "tokenizer.json"))
    assert observe(tok._engine, samples) == [expect(reference, text) for text in samples]
