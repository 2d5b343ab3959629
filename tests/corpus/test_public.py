"""Whatever takes a corpus takes a Corpus, and reads it with that Corpus's options."""

import io
import json
from itertools import chain

import pytest

import tokenry
from tests.support import zoo
from tokenry import Corpus, InputError, NotFoundError, TokenryWarning, analysis

TEXTS = [f"Grüße aus Köln, zum {n}. Mal" for n in range(60)]


@pytest.fixture
def messy(write):
    rows = [f"{n};{text}" for n, text in enumerate(TEXTS)]
    content = "\n".join(["id;body", *rows[:5], "one;cell;too many", *rows[5:]])
    write("set/notes.md", "not wanted")
    folder = write("set/rows.dat", content.encode("cp1252")).parent
    options = {"field": "body", "encoding": "cp1252", "format": "csv", "include": "*.dat"}
    return Corpus(folder, on_error="skip", **options)


def totals(report):
    return [each["tokens"] for each in report["tokenizers"]]


USES = {
    "iterate": lambda tok, corpus, out: list(corpus),
    "train": lambda tok, corpus, out: tokenry.train(corpus, vocab_size=270).fingerprint,
    "weights": lambda tok, corpus, out: (
        tokenry.train([corpus, ["x"]], vocab_size=270, weights=[1, 2]).fingerprint
    ),
    "extend": lambda tok, corpus, out: tokenry.extend(tok, corpus, new_tokens=3).report.added,
    "prune": lambda tok, corpus, out: tokenry.prune(tok, corpus, vocab_size=300).id_map.tolist(),
    "effect": lambda tok, corpus, out: tokenry.add_tokens(tok, ["Köln"]).effect(corpus),
    "save": lambda tok, corpus, out: tok.save(out, corpus=corpus),
    "pack": lambda tok, corpus, out: [ids.tolist() for ids in tokenry.pack(tok, corpus, out)],
    "stats": lambda tok, corpus, out: totals(analysis.stats(tok, corpus)),
    "compare": lambda tok, corpus, out: analysis.compare(tok, "bytes", corpus)["vocabulary"],
    "sweep": lambda tok, corpus, out: analysis.sweep(corpus, [260], held_out=corpus)["sizes"],
    "check": lambda tok, corpus, out: analysis.check(tok, corpus=corpus).findings,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_every_function_reads_it_as_it_says(use, messy, tmp_path):
    tok = zoo.load("gpt2")
    with pytest.warns(TokenryWarning, match=r"Skipped .*rows\.dat, line 7"):
        found = use(tok, messy, tmp_path / "a")
    assert found == use(tok, TEXTS, tmp_path / "b")
    assert len(messy.skipped) == 1


def test_a_list_of_them_is_refused_with_a_remedy_that_works(write):
    rows = Corpus(write("a.jsonl", json.dumps({"body": "one"})), field="body")
    lines = Corpus(write("b.txt", "two\nthree"), lines=True)
    with pytest.raises(InputError, match=r"itertools\.chain"):
        analysis.stats("bytes", [rows, lines])
    assert totals(analysis.stats("bytes", chain(rows, lines))) == [len("onetwothree")]


def test_a_stream_is_not_read_twice_as_if_empty():
    for source in (iter(["one"]), io.BytesIO(b"one")):
        corpus = Corpus(source)
        assert list(corpus) == ["one"]
        with pytest.raises(InputError, match="has been read once"):
            analysis.stats("bytes", corpus)


def test_a_column_for_each_language(write):
    file = write("a.jsonl", json.dumps({"en": "ab", "de": "abcd"}))
    found, plain = (analysis.stats("bytes", c, languages="en,de") for c in (Corpus(file), file))
    assert found == plain and totals(found) == [6]


def test_mistakes_are_named_at_once(write, tmp_path):
    with pytest.raises(NotFoundError):
        Corpus(tmp_path / "none.txt")
    with pytest.raises(InputError, match="no text encoding None"):
        Corpus([], encoding=None)
    with pytest.raises(InputError, match="on_error"):
        Corpus([], on_error="ignore")
    with pytest.raises(InputError, match="Give field to the Corpus"):
        tokenry.train(Corpus([{"body": "a"}]), field="body")
    with pytest.raises(InputError, match="item 2"):
        list(Corpus([{"text": "a"}, {"text": None}]))


def test_warnings_stop_and_the_list_goes_on():
    corpus = Corpus([{"text": None}] * 50 + ["kept"], on_error="skip")
    with pytest.warns(TokenryWarning) as caught:
        assert list(corpus) == list(corpus) == ["kept"]
    assert (len(caught), len(corpus.skipped)) == (20, 50)
