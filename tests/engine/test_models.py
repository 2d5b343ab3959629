"""The kernel's models against the oracles, on random small vocabularies."""

import random

import numpy as np
import pytest

import tokenry
from tests.engine import oracles
from tokenry.base.alphabet import ALPHABET, spell
from tokenry.spec import BPE, ByteLevel, Spec, Unigram, WhitespaceSplit, WordLevel, WordPiece

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
LETTERS = ["a", "ab", "abc", "ab ", "aé中", "ab😀\0", "a▁b", "abcdefgh"]


def grow(rng, letters, count):
    """Pairs whose parts are letters or the results of earlier pairs."""
    tokens, pairs = list(letters), []
    for _ in range(count):
        pair = rng.choice(tokens), rng.choice(tokens)
        if len("".join(pair)) <= 24:
            pairs.append(pair)
            tokens.append("".join(pair))
    return list(dict.fromkeys(tokens)), pairs


def vocabulary(rng, tokens, *, fallback=False):
    tokens = [*dict.fromkeys(tokens), *BYTE_TOKENS * fallback, None, "<unk>"]
    rng.shuffle(tokens)
    if tokens[-1] is None:
        tokens.pop()
    hidden = [id for id, token in enumerate(tokens) if token in BYTE_TOKENS]
    return {"tokens": tuple(tokens), "unk_id": tokens.index("<unk>"), "hidden": frozenset(hidden)}


def coin(rng, chance=0.5):
    return rng.random() < chance


def by_merges(rng, letters):
    tokens, pairs = grow(rng, letters, rng.choice([3, 10, 40]))
    prefix, suffix = "##" * coin(rng, 0.2), "</w>" * coin(rng, 0.2)
    tokens = [p + token + s for token in tokens for p in ("", prefix) for s in ("", suffix)]
    merges = [(p + a, prefix + b + s) for a, b in pairs for p in ("", prefix) for s in ("", suffix)]
    if coin(rng):
        rng.shuffle(merges)
    fallback = not (prefix or suffix) and coin(rng, 0.3)
    fields = vocabulary(rng, tokens, fallback=fallback)
    return BPE(
        **{**fields, "unk_id": None} if coin(rng, 0.2) else fields,
        merges=tuple(merge for merge in merges if coin(rng, 0.9)),
        ignore_merges=coin(rng, 0.3),
        fuse_unk=coin(rng),
        byte_fallback=fallback,
        prefix=prefix,
        suffix=suffix,
    )


def by_ranks(rng, letters):
    tokens = grow(rng, spell(letters.encode()), rng.choice([3, 10, 60]))[0]
    tokens = [token for token in tokens if len(token) > 1 and coin(rng, 0.9)]
    if coin(rng):
        rng.shuffle(tokens)
    return BPE(tokens=(*ALPHABET, *tokens), ignore_merges=coin(rng))


def by_scores(rng, letters):
    tokens = [token for token in grow(rng, letters, rng.choice([3, 10, 40]))[0] if coin(rng, 0.85)]
    fallback = coin(rng)
    fields = vocabulary(rng, tokens, fallback=fallback)
    frozen = [fields["tokens"].index(token) for token in tokens if coin(rng, 0.05)]
    return BPE(
        **fields,
        scores=tuple(-float(rng.randrange(6)) for _ in fields["tokens"]),
        frozen=frozenset(frozen),
        byte_fallback=fallback,
        late_unknown=coin(rng, 0.7),
        fuse_unk=coin(rng),
    )


def wordpiece(rng, letters):
    prefix = rng.choice(["##", "##", "", "a"])
    tokens = grow(rng, letters, 20)[0]
    tokens = [p + token for token in tokens for p in ("", prefix) if coin(rng, 0.85)]
    return WordPiece(**vocabulary(rng, tokens), prefix=prefix, max_chars=rng.choice([None, 3, 100]))


def wordlevel(rng, letters):
    fallback = coin(rng)
    fields = vocabulary(rng, grow(rng, letters, 20)[0], fallback=fallback)
    return WordLevel(**fields, byte_fallback=fallback)


def unigram(rng, letters):
    tokens = [token for token in grow(rng, letters, rng.choice([3, 10, 40]))[0] if coin(rng, 0.85)]
    fallback = coin(rng, 0.3)
    fields = vocabulary(rng, tokens, fallback=fallback)
    step = rng.choice([1, 0.1, 0.37])  # Exact ties, and ties that rounding decides.
    scores = [float(np.float32(-step * rng.randint(1, 12))) for _ in fields["tokens"]]
    return Unigram(
        **fields,
        scores=tuple(scores),
        unk_score=rng.choice([-20.0, -3.0]),
        byte_fallback=fallback,
        sums=rng.choice(["f64", "f32"]),
    )


def check(make, seed):
    rng = random.Random(seed)
    letters = rng.choice(LETTERS)
    model = make(rng, letters)
    splits = coin(rng) and getattr(model, "sums", "f64") == "f64"
    steps = (WhitespaceSplit(),) * splits + (ByteLevel(use_regex=False),) * (make is by_ranks)
    tok = tokenry.Tokenizer(Spec(model=model, pre_tokenizers=steps))
    units = [*grow(rng, letters, 10)[0], *"z界 "[: rng.randint(0, 3)]]
    if make is not by_ranks:
        units += [t for t in model.tokens if t and set(t) <= set(letters)]
    texts = ["".join(rng.choices(units, k=rng.choice([1, 1, 2, 4, 20])))[:90] for _ in range(10)]
    for text in texts:
        pieces = text.split() if splits else [text]
        pieces = [spell(piece.encode()) for piece in pieces] if make is by_ranks else pieces
        expected = [id for piece in pieces for id in oracles.encode(model, piece)]
        # The second call is served by the cache.
        assert [tok.encode(text), tok.encode(text)] == [expected] * 2, (seed, text)


@pytest.mark.parametrize("make", [by_merges, by_ranks, by_scores, wordpiece, wordlevel, unigram])
def test_model_equals_its_oracle(make):
    for seed in range(100):
        check(make, seed)
