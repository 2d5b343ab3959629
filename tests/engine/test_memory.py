"""An enormous word, and many tokenizers, stay within the memory that the manual states."""

import gc
import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from tests.support import zoo
from tokenry import Tokenizer, load, spec as s
from tokenry.base.alphabet import BYTE_TOKENS

SOURCES = ["gpt2", "o200k-json", "mistral-v1", "t5-small/tokenizer.json", "t5-small/spiece.model"]
LONG = 300_000  # Bytes. A piece of more than 256 KiB goes through the model by itself.

PEAK = """
import sys, numpy as np, tokenry

def memory(field):
    line = next(line for line in open("/proc/self/status") if line.startswith(field))
    return int(line.split()[1]) * 1024

def letters(count, *also):
    choices = np.array([*range(97, 123), *also], np.uint8)
    return np.random.default_rng(0).choice(choices, count).tobytes().decode()

{}
open("/proc/self/clear_refs", "w").write("5")
before = memory("VmRSS")
{}
print(memory("VmHWM") - before)
"""


def path(source):
    name, _, file = source.partition("/")
    return zoo.path(name) / file


def peak(setup, work):
    """How many bytes `work` adds to a fresh process, at the most."""
    done = subprocess.run([sys.executable, "-c", PEAK.format(setup, work)], capture_output=True)
    assert not done.returncode, done.stderr
    return int(done.stdout)


def assert_as_with_offsets(tok, text):
    """A call with offsets takes every piece whole, which is the oracle here."""
    assert np.array_equal(tok.encode_batch([text]).ids, tok.encode_batch([text], offsets=True).ids)


@pytest.mark.parametrize("source", SOURCES)
def test_an_enormous_word_gives_what_it_gives_whole(source):
    tok, rng = load(path(source)), random.Random(0)
    for alphabet in ("a", "ab", "etaoin", "éдa", "𠀀𠀁a", "-="):
        word = "".join(rng.choices(alphabet, k=LONG))
        assert_as_with_offsets(tok, f"Some {word} more{word[:9]}")


@pytest.mark.parametrize("affix", [{}, {"prefix": "#"}, {"suffix": "$"}])
def test_a_window_starts_again_where_the_end_of_a_word_changes_its_start(affix):
    """Each pair outranks the one before it, so all that merge depend on where the word ends."""
    letters = [chr(0x10000 + at) for at in range(LONG // 4 + 1)]
    prefix, suffix = affix.get("prefix", ""), affix.get("suffix", "")
    symbols = [letters[0], *(prefix + each for each in letters[1:])]
    merges = tuple(pairwise(symbols))[::-1]
    joined = [left + right.removeprefix(prefix) for left, right in merges]
    tokens = dict.fromkeys([*letters, *symbols, *joined, *(each + suffix for each in symbols)])
    tok = Tokenizer(s.Spec(model=s.BPE(tokens=tuple(tokens), merges=merges, **affix)))
    for count in (len(letters), len(letters) - 1):
        assert_as_with_offsets(tok, "".join(letters[:count]))


@pytest.mark.parametrize("sums", ["f64", "f32"])
def test_an_enormous_word_of_long_tokens_and_unknown_runs(sums):
    tokens = ("?", "a", "a" * 600, "b" * 511, "b", *BYTE_TOKENS)
    scores = (0, -1.1, -3.3, -2.7, -1.3, *[0] * 256)
    rng = random.Random(0)
    word = "".join(rng.choice("abé") * rng.choice([1, 2, 511, 700]) for _ in range(1500))
    for fallback in (False, True):
        model = s.Unigram(tokens=tokens, scores=scores, unk_id=0, sums=sums, byte_fallback=fallback)
        assert_as_with_offsets(Tokenizer(s.Spec(model=model)), word)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process reset its peak")
@pytest.mark.parametrize("source", SOURCES)
def test_an_enormous_word_takes_at_most_16_bytes_for_each_of_its_own(source):
    setup = f"tok, word = tokenry.load({str(path(source))!r}), letters(4_000_000)"
    assert peak(setup, "tok.count(word)") <= 16 * 4_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process reset its peak")
def test_tokenizers_share_one_budget_for_their_caches():
    setup = (
        "tokenry.engine.core._WORD_CACHE_BYTES = 24 << 20\n"
        f"toks = [tokenry.load({str(zoo.path('gpt2'))!r}) for _ in range(10)]\n"
        "words = letters(2_000_000, 32, 32, 32)"
    )
    # Each alone would keep 15 MB. A table is briefly there twice while it grows.
    assert peak(setup, "for tok in toks: tok.count(words)") < 60 << 20


BURST = """
import ctypes, os, threading
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
together = threading.Barrier(8)
def encode():
    together.wait()
    tok.encode_batch([word], threads=1, offsets=True)
threads = [threading.Thread(target=encode) for _ in range(8)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
ctypes.CDLL(None).malloc_trim(0)
open("/proc/self/clear_refs", "w").write("5")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process reset its peak")
def test_a_burst_of_threads_leaves_large_buffers_only_for_each_core():
    setup = f"tok, word = tokenry.load({str(zoo.path('gpt2'))!r}), letters(900_000)"
    assert peak(setup, BURST) < 2 * 50 * 900_000


def test_a_list_of_ids_is_a_list_that_the_collector_passes_over():
    ids = zoo.load("gpt2").encode("Hello world")
    assert type(ids) is list and not gc.is_tracked(ids)
    ids.append(held := [])
    assert sys.getrefcount(held) == 3
    del ids
    assert sys.getrefcount(held) == 2
