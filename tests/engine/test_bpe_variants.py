"""BPE's long runs, deletions, supermerges and residues, against oracles and tokenizers."""

import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
import tokenizers

from tests.engine import oracles
from tests.engine.test_models import LETTERS, grow
from tokenry import FormatError, Tokenizer
from tokenry.base.alphabet import ALPHABET, spell
from tokenry.spec import BPE, ByteLevel, Pattern, Spec, Split, WhitespaceSplit
from tokenry.spec.patterns import sparse


def words(rng, tokens, count):
    return ["".join(rng.choices(tokens, k=rng.choice([1, 1, 2, 5, 30]))) for _ in range(count)]


def test_long_runs_equal_tokenizers():
    for seed in range(60):
        rng = random.Random(seed)
        tokens, merges = grow(rng, rng.choice(LETTERS), rng.choice([3, 30, 200]))
        merges = list(dict.fromkeys(merges))
        if seed % 2:
            rng.shuffle(merges)
        reference = tokenizers.models.BPE({t: id for id, t in enumerate(tokens)}, merges)
        tok = Tokenizer(Spec(model=BPE(tokens=tuple(tokens), merges=tuple(merges))))
        text = "".join(rng.choice(tokens) * rng.choice([1, 1, 2, 300]) for _ in range(30))
        assert tok.encode(text) == [token.id for token in reference.tokenize(text)], seed


def test_a_last_letter_can_change_the_whole_run():
    letters = [chr(0x4E00 + at) for at in range(3001)]
    merges = list(pairwise(letters))[::-1]
    tok = Tokenizer(Spec(model=BPE(tokens=(*letters, *map("".join, merges)), merges=tuple(merges))))
    assert tok.tokenize("".join(letters)).tokens[:2] == [letters[0], letters[1] + letters[2]]
    assert tok.tokenize("".join(letters[:-1])).tokens[0] == letters[0] + letters[1]


def test_deletions_equal_the_oracle():
    for seed in range(150):
        rng = random.Random(seed)
        letters = rng.choice(["a", "ab", "abc", "aé中"])
        alive, merges, deletions = dict.fromkeys(letters), [], [(0, "zz")]
        for index in range(rng.choice([3, 10, 40])):
            pair = tuple(rng.choices([token for token in alive if len(token) < 6], k=2))
            merges.append(pair)
            alive["".join(pair)] = None
            for token in dict.fromkeys(pair):
                if len(token) > 1 and rng.random() < 0.3:
                    deletions.append((index, token))
                    del alive[token]
        model = BPE(tokens=tuple(alive), merges=tuple(merges), deletions=tuple(deletions))
        tok = Tokenizer(Spec(model=model))
        for text in words(rng, list(alive), 10):
            assert tok.encode(text) == oracles.bpe(model, text), (seed, text)


def test_a_token_that_is_never_deleted_needs_an_id():
    model = BPE(tokens=("a", "b"), merges=(("a", "b"), ("a", "b")), deletions=((0, "ab"),))
    with pytest.raises(FormatError, match=r"merge 1 .* needs the token 'ab'"):
        Tokenizer(Spec(model=model))


def superword_case(rng):
    tokens, merges = grow(rng, spell(b" ab"), 12)
    singles = [t for t in tokens if re.fullmatch("Ġ?[ab]+", t)]
    joined, supermerges = grow(rng, singles, 30)
    model = BPE(
        tokens=tuple(dict.fromkeys([*ALPHABET, *tokens, *joined])),
        merges=tuple(merges),
        supermerges=tuple(supermerges),
    )
    units = [token.replace("Ġ", " ") for token in (*singles, *joined, ".", "Ġ")]
    return model, Tokenizer(Spec(model=model, pre_tokenizers=(ByteLevel(),))), units


def test_supermerges_equal_the_oracle():
    split = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str
    used = 0
    for seed in range(60):
        rng = random.Random(seed)
        model, tok, units = superword_case(rng)
        texts = words(rng, units, 8)
        batch = tok.encode_batch(texts, offsets=True)
        for row, text in enumerate(texts):
            expected = oracles.superwords(model, [piece for piece, _ in split(text)])
            assert tok.encode(text) == batch[row].tolist() == expected, (seed, text)
            offsets = batch[row : row + 1].offsets
            assert [spell(text[a:b].encode()) for a, b in offsets] == [
                model.tokens[i] for i in expected
            ]
            used += any("Ġ" in model.tokens[id][1:].lstrip("Ġ") for id in expected)
    assert used > 50


def test_merges_that_cross_spaces_are_resumed_after_the_cache():
    resumed = 0
    for seed in range(60):
        rng = random.Random(seed)
        tokens, merges = grow(rng, spell(b" ab1"), 40)
        model = BPE(
            tokens=tuple(dict.fromkeys([*ALPHABET, *tokens])), merges=(*dict.fromkeys(merges),)
        )
        pattern = sparse(r"\p{N}{1,3}")
        tok = Tokenizer(
            Spec(model=model, pre_tokenizers=(Split(Pattern(pattern)), ByteLevel(False, False)))
        )
        resumed += tok._engine._plan.meta["pipeline"]["model"]["resumes"]
        split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
        for text in words(rng, [token.replace("Ġ", " ") for token in tokens], 6):
            pieces = [spell(piece.encode()) for piece, _ in split.pre_tokenize_str(text)]
            expected = [(id, word) for word, p in enumerate(pieces) for id in oracles.bpe(model, p)]
            found = tok.tokenize(text)
            assert list(zip(tok.encode(text), found.word_ids, strict=True)) == expected, (
                seed,
                text,
            )
            assert [spell(text[a:b].encode()) for a, b in found.offsets] == found.tokens
    assert resumed > 30


def test_threads_do_not_cut_a_superword():
    rng = random.Random(3)
    _, tok, units = superword_case(rng)
    text = "".join(rng.choices([*units, "\n"], k=100_000))
    assert tok.encode_batch([text], threads=4).ids.tolist() == tok.tokenize(text).ids
    one, four = (
        tok.sample_batch([text[:99]] * 999, dropout=0.3, seed=1, threads=n) for n in (1, 4)
    )
    assert one.tolist() == four.tolist()


def test_residues_equal_the_oracle():
    for seed in range(100):
        rng = random.Random(seed)
        tokens, merges = grow(rng, rng.choice(["ab", "abc", "aé中"]), rng.choice([5, 30]))
        residues = [id for id, token in enumerate(tokens) if token[1:] and rng.random() < 0.3]
        model = BPE(tokens=tuple(tokens), merges=tuple(dict.fromkeys(merges)))
        model = replace(model, residues=frozenset([*residues, len(tokens) - 1]))
        tok = Tokenizer(Spec(model=model, pre_tokenizers=(WhitespaceSplit(),) * (seed % 2)))
        for text in words(rng, tokens, 4):
            ids = tok.encode(text[:80])
            assert ids == oracles.without_residues(model, text[:80]), (seed, text)
            assert not model.residues & set(ids)
