"""Tokenizers that the tests of edits share, and comparisons with the reference libraries."""

import random
import warnings
from functools import cache
from itertools import pairwise

import sentencepiece
import tokenizers

import tokenry
from tests.support import texts, zoo
from tokenry import spec as s

_FILES = {"t5-model": ("t5-small", "spiece.model")}


@cache
def real(name):
    folder, *file = _FILES.get(name, (name,))
    return tokenry.load(zoo.path(folder).joinpath(*file))


@cache
def pruning(name):
    """A real tokenizer cut to a size that is quick to save and to compare."""
    size = 5000 if name.startswith(("mistral", "bert")) else 2500
    return tokenry.prune(real(name), texts.sample("prose"), vocab_size=size)


def small(name):
    return pruning(name).tokenizer


@cache
def probes():
    return (*texts.sample("prose")[:8], *texts.sample("world")[:12], *texts.sample("code")[:4])


def plain(tok, text):
    return tok.encode(text, add_special_tokens=False)


def assert_tokenizers_agrees(tok, folder, extra=()):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "transformers will not see the role unk")
        tok.save(folder, "hf")
    reference = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text in (*extra, *probes()):
        assert reference.encode(text).ids == tok.encode(text, special="parse")
    return reference


def assert_sentencepiece_agrees(tok, file, extra=()):
    tok.save(file, "sentencepiece")
    reference = sentencepiece.SentencePieceProcessor(str(file))
    for text in (*extra, *probes()):
        assert reference.encode(text) == tok.encode(text)
    return reference


def merged(word, merges):
    """Naive BPE: the tokens of a word, and every token that was formed on the way."""
    symbols, formed = list(word), []
    while True:
        pairs = pairwise(symbols)
        found = [(merges.index(pair), at) for at, pair in enumerate(pairs) if pair in merges]
        if not found:
            return symbols, formed
        at = min(found)[1]
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
        formed.append(symbols[at])


def toy(seed, *, ranked=False):
    """A random BPE over three letters whose tokens are all reachable, its merges, and documents."""
    rng = random.Random(seed)
    stems = ["".join(rng.choices("abc", k=rng.randint(1, 9))) for _ in range(14)]
    tokens, merges = list("abc"), []
    for _ in range(30):
        symbols, _ = merged(rng.choice(stems[:10]), merges)
        if len(symbols) > 1:
            at = rng.randrange(len(symbols) - 1)
            merges.append((symbols[at], symbols[at + 1]))
            tokens.append("".join(merges[-1]))
    model = s.BPE(tokens=tuple(tokens), merges=None if ranked else tuple(merges))
    tok = tokenry.Tokenizer(s.Spec(model=model, pre_tokenizers=(s.WhitespaceSplit(),)))
    documents = [" ".join(rng.choices(stems, k=rng.randint(1, 12))) for _ in range(8)]
    return tok, merges, documents
