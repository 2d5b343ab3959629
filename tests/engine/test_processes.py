"""One tokenizer under threads, forks, other processes, asyncio and Ctrl-C."""

import asyncio
import multiprocessing
import pickle
import random
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import tokenry
from tests.support import texts, zoo
from tokenry import engine
from tokenry.compile import Switches


def letters(count, alphabet=b"abcdefghijklmnopqrstuvwxyz", seed=0):
    choices = np.frombuffer(alphabet, np.uint8)
    return np.random.default_rng(seed).choice(choices, count).tobytes().decode()


def new_words(count):
    return letters(count, b"abcdefghijklmnopqrstuvwxyz   ", random.getrandbits(32))


def encode_all(tok, samples):
    return tok.encode_batch(samples).tolist()


def test_each_thread_gets_its_own_options():
    tok, text = zoo.load("roberta-base"), "<s>" + texts.sample("prose")[0][:2000]
    calls = [
        lambda: tok.encode(text),
        lambda: tok.encode(text, special="parse", add_special_tokens=False),
        lambda: tok(text, truncation=True, max_length=8)["input_ids"].tolist(),
        lambda: tok.tokenize(text).offsets,
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda call: call(), calls * 200)) == expected * 200


@pytest.mark.parametrize("budget", [4 << 10, 200 << 10, 4 << 20])
def test_a_cache_that_grows_and_overflows_under_threads_changes_nothing(monkeypatch, budget):
    tok = zoo.load("gpt2")
    monkeypatch.setattr(engine.core, "_WORD_CACHE_BYTES", budget)
    small = tokenry.Tokenizer(tok.spec)
    jobs = [[new_words(20_000), *texts.sample("world")[:9]] for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(encode_all, [small] * len(jobs), jobs))
    assert found == [encode_all(tok, samples) for samples in jobs]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_fork_works_during_another_threads_call():
    tok, samples = zoo.load("bert-base-cased"), texts.sample("world")[:40]
    expected, done = encode_all(tok, samples), threading.Event()

    def keep_busy():
        while not done.is_set():
            tok.encode_batch([new_words(300_000)])

    def child():
        assert encode_all(tok, samples) == expected

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_busy)
        children = [multiprocessing.get_context("fork").Process(target=child) for _ in range(8)]
        for process in children:
            process.start()
        done.set()
    for process in children:
        process.join(60)
        process.kill()
    assert [process.exitcode for process in children] == [0] * 8


def test_spawned_processes_share_one_empty_plan_cache(monkeypatch, tmp_path):
    tok, samples = zoo.load("gpt2"), texts.awkward(1, 50)
    monkeypatch.setenv("TOKENRY_CACHE_DIR", str(tmp_path))
    with ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as pool:
        found = list(pool.map(encode_all, [tok] * 3, [samples] * 3))
    assert found == [encode_all(tok, samples)] * 3
    assert [file.suffix for file in (tmp_path / "plans").iterdir()] == [".plan"]


def test_a_pickle_needs_no_file(tmp_path):
    file = tmp_path / "spiece.model"
    file.write_bytes((zoo.path("t5-small") / file.name).read_bytes())
    loaded = tokenry.load(file)
    pickles = [pickle.dumps(tok) for tok in (loaded, tokenry.Tokenizer(loaded.spec))]
    file.unlink()
    assert [pickle.loads(data).encode("Hi there") for data in pickles] == [[2018, 132]] * 2


def test_short_calls_do_not_wait_behind_a_long_one():
    tok, text = zoo.load("gpt2"), new_words(10_000_000)

    async def serve():
        long = asyncio.ensure_future(asyncio.to_thread(tok.encode_batch, [text], threads=1))
        stream, answered = tok.stream(), 0
        while not long.done():
            assert stream.push(*tok.encode(" hi")) == " hi"
            answered += 1
            await asyncio.sleep(0.001)
        return answered

    assert asyncio.run(serve()) > 5


@pytest.mark.parametrize("name", ["gpt2", "mistral-json", "t5-small"])
@pytest.mark.parametrize("shape", ["one word", "one text", "many texts"])
def test_a_signal_reaches_a_long_call(name, shape):
    """A handler that ran only after the call would never run a second time."""
    tok, heard = zoo.load(name), []
    word = letters(1_000_000)
    text = word if shape == "one word" else new_words(1_000_000)
    samples = [text[at : at + 1000] for at in range(0, len(text), 1000)]
    samples = [*samples, word[:1000]] * 30 if shape == "many texts" else [text * 30]
    if shape != "one word":
        tok = tokenry.Tokenizer(engine.Engine.from_spec(tok.spec, engine.Switches(cache=False)))

    def handler(*_):
        heard.append(True)
        if len(heard) == 2:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
            try:
                tok.encode_batch(samples)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert tok.decode(tok.encode("still works", add_special_tokens=False)) == "still works"


def test_tokenizers_that_take_turns_on_one_thread_keep_their_own_words():
    text = "".join(texts.sample("prose"))
    toks = [zoo.load(name) for name in ("gpt2", "smollm2", "bert-base-cased")]
    plain = [engine.Engine.from_spec(tok.spec, Switches(cache=False)) for tok in toks]
    rng = random.Random(0)
    for _ in range(60):
        at, part = rng.randrange(3), text[: rng.choice([900, 9000, 200_000])]
        options = {"special": rng.choice(["text", "parse"]), "offsets": rng.choice([None, "char"])}
        ours, expected = (
            each.rows([part], add_special_tokens=False, threads=1, **options)
            for each in (toks[at]._engine, plain[at])
        )
        assert np.array_equal(ours.ids, expected.ids)
        assert np.array_equal(ours.offsets, expected.offsets)
