import random
from dataclasses import replace

import pytest

import tokenry
from tests.compile import patterns
from tests.support import texts, zoo
from tokenry import spec as s
from tokenry.base.alphabet import BYTE_TOKENS
from tokenry.base.errors import InputError, InputTypeError
from tokenry.engine import engine_of

REAL = [
    *("gpt2", "roberta-base", "smollm2", "modernbert", "qwen", "tekken", "deepseek"),
    *("mistral-v7", "mistral-json", "t5-small", "t5-small/spiece.model", "bert-base-uncased"),
]
SEQUELS = ["", " ", "  x", "\n", "s", "'ll", "1", "\u0301", "\u0323\u0302", "\u11a8", "\x04e", "中"]


def check(tok, text, sequels, special="text"):
    healed = tok.heal(text, special=special)
    count, allowed = len(healed.ids), set(healed.allowed)
    assert (text if isinstance(text, bytes) else text.encode()).endswith(healed.rest)
    if engine_of(tok).keeps_text and isinstance(text, str):
        kept = healed.ids[len(engine_of(tok).opening) :]
        assert tok.decode_bytes(kept) + healed.rest == text.encode()
    for sequel in sequels:
        ids = tok.encode(text + sequel, special=special)
        assert ids[:count] == healed.ids, (text, sequel)
        assert allowed.issuperset(ids[count : count + 1]), (text, sequel)
    return healed


@pytest.mark.parametrize("name", REAL)
def test_healed_ids_begin_every_continuation(name):
    folder, _, file = name.partition("/")
    tok, rng = zoo.load(zoo.path(folder) / file if file else name), random.Random(name)
    added = [token.content for token in tok.spec.added_tokens]
    samples = [*texts.awkward(1, 40), *(f"so  {rng.choice(added)} it" for _ in range(12))]
    samples += ["def f(x):\n\n    return 12345  # It's naïve, Việt 한국어 क्षि"] * 20
    for sample in samples:
        cut = rng.randint(0, min(len(sample), 200))
        sequels = [sample[cut:], sample[cut : cut + 1], *SEQUELS, rng.choice(added)]
        sequels += [tok.decode([rng.randrange(1000, 20000)]) for _ in range(10)]
        check(tok, sample[:cut], sequels, rng.choice(["text", "parse"]))


def made_up(rng):
    """A small tokenizer with random steps, over so few characters that they all interact."""
    tokens, merges = [*"ab ▁é1"], []
    while len(tokens) < 24:
        pair = rng.choice(tokens), rng.choice(tokens)
        if len(joined := "".join(pair)) < 5 and joined not in tokens:
            tokens.append(joined)
            merges.append(pair)
    common = {"tokens": ("?", *tokens), "unk_id": 0}
    bpe = s.BPE(**common, merges=tuple(merges), fuse_unk=rng.random() < 0.5)
    model = rng.choice([
        bpe,
        replace(bpe, unk_id=None),
        replace(bpe, ignore_merges=True),
        replace(bpe, merges=tuple(merges[:9]), supermerges=tuple(merges[9:])),
        replace(bpe, tokens=(*bpe.tokens, *BYTE_TOKENS), byte_fallback=True),
        replace(bpe, tokens=(*bpe.tokens, *(f"{t}</w>" for t in tokens)), suffix="</w>"),
        s.BPE(**common, late_unknown=True, unused=frozenset([8, 12])),
        s.Unigram(**common, scores=tuple(-rng.randint(1, 9) / 2 for _ in range(25))),
        s.WordPiece(tokens=("?", *tokens, *(f"##{t}" for t in tokens)), unk_id=0, max_chars=7),
        s.WordLevel(**common, fuse_unk=rng.random() < 0.5),
    ])  # fmt: skip
    normalizers = [
        *(s.UnicodeForm("NFC"), s.UnicodeForm("NFD"), s.Lowercase(), s.Strip(), s.Prepend("▁")),
        s.Replace(s.Pattern("ab", "literal"), "1"),
        s.Replace(s.Pattern(" {2,}", "oniguruma"), " "),
        s.Replace(s.Pattern(r"(a)\1", "oniguruma"), "b"),
        s.SentencePieceNormalizer(),
    ]
    splits = [
        *(patterns.split(rng), s.Whitespace(), s.Digits(), s.FixedLength(3), s.UnicodeScripts()),
        s.Metaspace("▁", rng.choice(["first", "always"]), split=rng.random() < 0.5),
        s.Split(s.Pattern(r"(b)\1", "oniguruma"), "isolated"),
    ]
    flags = ["special", "normalized", "single_word", "lstrip", "rstrip"]
    added = [
        s.AddedToken(len(model.tokens) + at, text, **{f: rng.random() < 0.3 for f in flags})
        for at, text in enumerate(rng.sample(["<a>", "<a", "a>b", "b<"], rng.randint(0, 3)))
    ]
    return s.Spec(
        model=model,
        normalizers=tuple(rng.sample(normalizers, rng.randint(0, 2))),
        pre_tokenizers=tuple(rng.sample(splits, rng.randint(0, 2))),
        added_tokens=tuple(added),
        added_matching=rng.choice(["leftmost", "longest_first"]),
    )


@pytest.mark.parametrize("seed", range(100))
def test_any_pipeline_is_healed_soundly(seed):
    rng = random.Random(seed)
    try:
        tok = tokenry.Tokenizer(made_up(rng))
    except tokenry.FormatError:  # The random pattern is one that its engine refuses.
        tok = tokenry.Tokenizer(made_up(rng))

    def text(longest):
        parts = [*"aaabbb   1Aeé<>\u0301\u0323", "<a>"]
        return "".join(rng.choices(parts, k=rng.randint(0, longest)))

    for _ in range(15):
        check(tok, text(10), [text(4) for _ in range(40)], rng.choice(["text", "parse"]))


@pytest.mark.parametrize(
    ("name", "text", "rest"),
    [
        ("gpt2", "def f(x): retu", b" retu"),
        ("gpt2", "a\n\n", b"\n\n"),
        ("gpt2", "", b""),
        ("roberta-base", "Hello  wor", b" wor"),
        ("smollm2", "It is 12", b""),
        ("qwen", "def f(x): retu", b" retu"),
        ("mistral-v7", "def f(x): retu", b" retu"),
        ("mistral-json", "def f(x): retu", b" retu"),
        ("t5-small", "Hello  wor", b" wor"),
        ("t5-small", "ﬁne ﬁ", " ﬁ".encode()),
        ("mistral-json", "     (", b" ("),
        ("bert-base-uncased", "Héllo WOR", b" WOR"),
        ("bert-base-uncased", "Hello,", b""),
    ],
)
def test_only_what_is_uncertain_is_left_over(name, text, rest):
    assert check(zoo.load(name), text, SEQUELS).rest == rest


def test_a_long_piece_keeps_most_of_its_tokens():
    healed = check(zoo.load("gpt2"), "antidisestablishmentarianism" * 50, SEQUELS)
    assert len(healed.rest) < 12


@pytest.mark.parametrize("name", ["gpt2", "qwen", "mistral-v7"])
def test_allowed_tokens_agree_with_the_rest(name):
    tok = zoo.load(name)
    allowed = {tok.token_bytes(id) for id in tok.heal("def f(x): retu").allowed}
    assert b" return" in allowed
    assert all(data.startswith(b" retu") or b" retu".startswith(data) for data in allowed)


@pytest.mark.parametrize(
    ("name", "start", "middle"),
    [("t5-small", "▁the", "ing"), ("bert-base-uncased", "the", "##ing")],
)
def test_a_dropped_space_still_ends_the_word(name, start, middle):
    tok = zoo.load(name)
    allowed = tok.heal("walk ").allowed
    assert tok.token_to_id(start) in allowed
    assert tok.token_to_id(middle) not in allowed


def test_a_text_may_end_inside_a_special_token():
    tok = zoo.load("gpt2")
    parsed = tok.heal("Hi<|endoft", special="parse")
    assert (parsed.rest, tok.eos_id in parsed.allowed) == (b"<|endoft", True)
    assert tok.eos_id not in tok.heal("Hi<|endoft").allowed
    assert tok.heal("Hi<|endoftext|>", special="parse").allowed == list(range(tok.vocab_size))
    with pytest.raises(InputError, match="endoftext"):
        tok.heal("<|endoftext|>", special="error")


def test_the_template_opens_the_ids_and_does_not_close_them():
    tok = zoo.load("bert-base-uncased")
    assert tok.heal("a, ").ids == tok.encode("a,")[:-1]
    assert tok.heal("a, ", add_special_tokens=False).ids == tok.encode("a,")[1:-1]


@pytest.mark.parametrize("name", ["gpt2", "qwen", "mistral-v7"])
def test_bytes_may_end_inside_a_character(name):
    data = "😀 Hi é ▁ 中文".encode()
    for cut in range(len(data)):
        check(zoo.load(name), data[:cut], [data[cut:]])


def test_normalizers_in_a_row_do_not_multiply_without_bound():
    forms = tuple(map(s.UnicodeForm, ("NFD", "NFC", "NFD")))
    tok = tokenry.Tokenizer(replace(zoo.load("gpt2").spec, normalizers=forms))
    assert check(tok, "Un café", SEQUELS).ids[:1] == tok.encode("Un")


def test_a_replacement_may_yet_take_the_first_character():
    # What replaces "ab" stems from the "b", so it is not first and gets no marker.
    spec = s.Spec(
        model=s.BPE(tokens=tuple("▁ab1"), merges=()),
        normalizers=(s.Replace(s.Pattern("ab", "literal"), "1"),),
        pre_tokenizers=(s.Metaspace("▁", "first"),),
    )
    assert check(tokenry.Tokenizer(spec), "a", ["", "a", "b"]).ids == []


def test_bad_texts_are_refused():
    tok = zoo.load("gpt2")
    for text in (b"a\xffb", "a\ud800"):
        with pytest.raises(InputError, match="position 1"):
            tok.heal(text)
    with pytest.raises(InputTypeError, match="str or bytes"):
        tok.heal([1, 2])
