"""Random tokenizer.json files, with every component of the format, against tokenizers."""

import json
import random
import re
from dataclasses import replace

import pytest

from tests.decoding import chains
from tests.engine import files, shrink
from tests.engine.compare import SWITCHES, expect, observe, reference_of
from tokenry import FormatError, InputError, Tokenizer, _kernel
from tokenry.engine import Engine
from tokenry.spec import AddedToken, Metaspace, Pattern, Replace, Spec, Unigram, WordLevel


def has_right_offsets(file):
    """Whether the reference's offsets can be trusted. See the table in docs/compatibility.md."""
    model, steps = file["model"], json.dumps([file["normalizer"], file["pre_tokenizer"]])
    loses_place = model["type"] == "BPE" and (model["byte_fallback"] or not model["unk_token"])
    trims = '"trim_offsets": true' in json.dumps(file["post_processor"])
    return not (loses_place or trims or "Precompiled" in steps or steps.count("ByteLevel") > 1)


def agreement(file, samples, switches=None):
    """Each text that the reference can encode, with whether tokenry gives the same for it."""
    if not files.is_sound(file):
        return []
    reference, engine = reference_of(file), chains.load(file)._engine
    engine = Engine.from_spec(engine.spec, switches) if switches else engine
    keys = ["ids", "words", *["offsets"] * has_right_offsets(file)]
    known = [(text, row) for text in samples if (row := expect(reference, text))]
    found = observe(engine, [text for text, _ in known])
    return [
        (text, all(ours[key] == theirs[key] for key in keys))
        for (text, theirs), ours in zip(known, found, strict=True)
    ]


def fail_with_smallest(seed, file, text, switches):
    def differs(less, text):
        results = agreement({**less, "model": file["model"]}, [text], switches)
        return not all(same for _, same in results)

    smallest, text = shrink.shrink({**file, "model": None}, text, differs)
    pytest.fail(f"seed {seed}: {text!r} under {shrink.describe(smallest)}")


def test_random_files():
    compared = []  # The number of texts for each file. One that breaks the reference has none.
    for seed in range(400):
        file, samples = files.case(random.Random(seed))
        switches = SWITCHES[seed // 4 % len(SWITCHES)] if seed % 4 == 3 else None
        results = agreement(file, samples, switches)
        compared.append(len(results))
        for text, same in results:
            if not same:
                fail_with_smallest(seed, file, text, switches)
    assert sum(map(bool, compared)) > 380 and sum(compared) > 6400


@pytest.mark.parametrize(("before", "after"), [(r"(?<!\w)", r"\K"), (r"(?: |(?<!\w))", "")])
def test_a_list_of_words_matches_as_its_regex_does(before, after):
    rng = random.Random(0)
    for _ in range(100):
        words = [
            "".join(rng.choices("ab-é ", k=rng.randint(1, 4))) for _ in range(rng.randint(1, 5))
        ]
        source = rf"{before}(?:{'|'.join(map(re.escape, words))}){after}(?!\w)"
        text = "".join(rng.choices([*words, *"ab- "], k=30))
        quick, plain = (
            Engine.from_spec(replacing(Replace(Pattern(pattern), "#")))
            for pattern in (source, f"(?:{source})")
        )
        assert "starts" in quick._plan.meta["pipeline"]["tail"][0]
        assert pieces(quick, text) == pieces(plain, text)


def pieces(engine, text):
    return _kernel.Steps(engine._plan.meta["pipeline"]["tail"]).pieces(text)


def replacing(*normalizers, added=()):
    model = WordLevel(tokens=("?",), unk_id=0)
    return Spec(model=model, normalizers=normalizers, added_tokens=added)


def test_runaway_growth_is_refused():
    doublings = [Replace(Pattern("ab", "literal"), "abab")] * 14
    with pytest.raises(InputError, match="100 times as long"):
        Tokenizer(replacing(*doublings)).encode("cab")
    with pytest.raises(FormatError, match="100 times as long"):
        Tokenizer(replacing(*doublings, added=(AddedToken(1, "ab", normalized=True),)))


def test_a_regex_that_backtracks_without_end_is_stopped():
    with pytest.raises(InputError, match="gave up on this text"):
        Tokenizer(replacing(Replace(Pattern(r"(a|aa)+\d"), ""))).encode("a" * 100 + "-1")


def test_a_run_of_unknown_characters_shares_its_offsets_with_byte_fallback():
    tokens = ("<unk>", "▁", "a", *(f"<0x{byte:02X}>" for byte in range(256)))
    model = Unigram(tokens=tokens, scores=(-1.0,) * len(tokens), unk_id=0, byte_fallback=True)
    tok = Tokenizer(Spec(model=model, pre_tokenizers=(Metaspace(split=False),)))
    assert tok.tokenize("a yz").offsets[-2:] == [(2, 4), (2, 4)]


def test_longest_first_equals_its_definition():
    rng = random.Random(0)
    for _ in range(200):
        contents = sorted({"".join(rng.choices("aé", k=rng.randint(1, 5))) for _ in range(4)})
        added = tuple(AddedToken(id, content) for id, content in enumerate(contents, 1))
        text = "".join(rng.choices("aé", k=30))
        parts = [text]
        for token in sorted(added, key=lambda token: -len(token.content.encode())):
            parts = [x for part in parts for x in _cut(part, token)]
        tok = Tokenizer(replace(replacing(added=added), added_matching="longest_first"))
        assert tok.encode(text) == [0 if isinstance(p, str) else p for p in parts if p != ""]


def _cut(part, token):
    if not isinstance(part, str):
        return [part]
    return [x for piece in part.split(token.content) for x in (token.id, piece)][1:]


def test_a_special_character_fuses_with_its_unknown_neighbours():
    model = Unigram(tokens=("<unk>", "▁", "x"), scores=(-1.0,) * 3, unk_id=0)
    added = (AddedToken(2, "x", special=True),)
    tok = Tokenizer(Spec(model=model, pre_tokenizers=(Metaspace(split=False),), added_tokens=added))
    assert tok.encode("xx") == [1, 0]
