"""GGUF tokenizers, against llama.cpp."""

import random
import re
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import tiktoken
from tiktoken.load import load_tiktoken_bpe

import tokenry
from tests.formats.comparing import assert_same, awkward_for_llama_cpp, real
from tests.formats.gguf.files import CONTROL, USER_DEFINED, byte_level, gguf
from tests.formats.gguf.llama_cpp import LlamaCpp
from tests.formats.ranks.test_kimi import MIXED, PATTERN as KIMI
from tests.formats.sentencepiece.files import trained
from tests.support import zoo
from tokenry.base.alphabet import BYTE_TOKENS, spell
from tokenry.base.errors import TokenryWarning
from tokenry.formats.gguf.reader import read
from tokenry.formats.gguf.splits import PRESETS
from tokenry.formats.sentencepiece.charsmap import build as build_charsmap
from tokenry.formats.sentencepiece.proto import model_class

WITH_EXPECTED_IDS = [
    *("bert-bge", "command-r", "deepseek-coder", "deepseek-llm", "falcon", "gemma-4", "gpt-2"),
    *("llama-bpe", "llama-spm", "mpt", "phi-3", "qwen2", "qwen35", "refact", "starcoder"),
]
ZOO = [*WITH_EXPECTED_IDS, "aquila", "baichuan", "gpt-neox", "nomic-bert-moe"]

pytestmark = pytest.mark.filterwarnings("ignore:.*does not say how its text is split")


def assert_agrees(tok, reference, inputs):
    assert_same(partial(tok.encode, add_special_tokens=False), reference.encode, inputs)
    parsing = partial(reference.encode, add_special=True, parse_special=True)
    assert_same(partial(tok.encode, special="parse"), parsing, inputs[::2])


@pytest.fixture
def both(tmp_path):
    """Our tokenizer and llama.cpp's for the content of a file."""

    def load(data):
        (tmp_path / "small.gguf").write_bytes(data)
        return tokenry.Tokenizer(read(data, "small.gguf")), LlamaCpp(tmp_path / "small.gguf")

    return load


def test_every_file_of_the_zoo_is_listed():
    found = [file.stem.removeprefix("ggml-vocab-") for file in zoo.path("gguf").glob("*.gguf")]
    assert sorted(found) == sorted(ZOO)


@pytest.mark.parametrize("name", ZOO)
def test_real_files(name):
    path = zoo.path("gguf") / f"ggml-vocab-{name}.gguf"
    tok, reference = tokenry.load(path), LlamaCpp(path)
    if name in WITH_EXPECTED_IDS:
        cases = path.with_suffix(".gguf.inp").read_bytes().decode()
        lines = path.with_suffix(".gguf.out").read_text().splitlines()
        end = "\n__ggml_vocab_test__\n"
        for text, line in zip(cases.removesuffix(end).split(end), lines, strict=True):
            assert tok.encode(text, add_special_tokens=False) == list(map(int, line.split())), text

    inputs = awkward_for_llama_cpp(1, 120) + real(2)
    assert_agrees(tok, reference, inputs)

    # For many byte-level models llama.cpp deletes a space before punctuation, which loses text.
    if name != "bert-bge":
        inputs = [re.sub(" +(?=[?!.,'])", "", text) for text in inputs]
    encoded = [reference.encode(text, parse_special=True) for text in inputs]
    assert_same(tok.decode, lambda ids: reference.decode(ids).decode(errors="replace"), encoded)

    assert (tok.bos_id, tok.eos_id, tok.pad_id) == tuple(map(reference.role, ["bos", "eos", "pad"]))
    if name != "bert-bge":
        assert sorted(tok.stop_ids) == list(filter(reference.stops, range(tok.vocab_size)))


@pytest.fixture(scope="module")
def revealing():
    """Texts, and merges for each pair of their bytes, so that a wrong cut changes the IDs."""
    rng = random.Random(0)
    digits = ["".join(rng.choices("0123456789½٣ a", k=12)) for _ in range(10)]
    words = [
        "ПриветМир éA Aé DON'T",
        "IMGIMGABZ<sentinel:12>",
        " " * 700 + "x",
        "a b\u200cc d\u0301",
    ]
    inputs = [text[:40] for text in awkward_for_llama_cpp(2, 70)] + digits + words
    inputs = [text.replace("'ſ", "ſ") for text in inputs]
    merges = sorted({f"{a} {b}" for text in inputs for a, b in pairwise(spell(text.encode()))})
    rng.shuffle(merges)
    return inputs, merges


@pytest.mark.parametrize(
    "pre", {pre: name for name, pre in PRESETS.items() if pre.byte_level}.values()
)
def test_each_pattern_cuts_as_llama_cpp_does(pre, both, revealing):
    inputs, merges = revealing
    tok, reference = both(byte_level(merges, pre=pre))
    assert_same(tok.encode, partial(reference.encode, add_special=True), inputs)


def test_each_name_has_the_pattern_and_flags_of_its_group(tmp_path, revealing):
    inputs, merges = revealing
    text = " ".join(inputs[-14:]) + " zzz"
    results = {}
    for name, pre in PRESETS.items():
        path = tmp_path / "small.gguf"
        # llama.cpp aborts on a run of spaces if this name comes without its own model.
        model = "whitespace" if name == "whitespace" else "gpt2"
        path.write_bytes(byte_level(merges, {"Ġzzz": 1}, model=model, pre=name))
        ids = LlamaCpp(path).encode(text, add_special=True)
        assert results.setdefault(pre, ids) == ids, name
        assert (ids[0] == 1) == pre.add_bos, name
        assert (256 + len(merges) in ids) == pre.ignore_merges, name


def _from_sentencepiece(algorithm, model, **settings):
    pieces = model_class().FromString(trained(algorithm, byte_fallback=model != "t5")).pieces
    tokens = [piece.piece.decode() for piece in pieces]
    merges = [
        f"{token[:cut]} {token[cut:]}"
        for token in tokens
        for cut in range(1, len(token))
        if token[:cut] in tokens and token[cut:] in tokens
    ]
    return gguf(
        model=model,
        tokens=[*tokens, "<ｓku>", "a\n"],
        scores=np.array([piece.score for piece in pieces] + [0, -5], np.float32),
        token_type=np.array([piece.type for piece in pieces] + [USER_DEFINED, 1], np.int32),
        merges=[*merges, "a \n"] if "\n" in tokens else merges,
        unknown_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        **settings,
    )


SPACING = ["", " ", "   ", " a  b ", "a▁", "▁ a", "\x01", "<s> a<ｓku> b</s>", "<ｓ ｓ", "a\n\nb"]


@pytest.mark.parametrize("prefix", [True, False])
@pytest.mark.parametrize("collapse", [True, False])
@pytest.mark.parametrize("rules", [{"ｓ": "s", "\x01": "", "\t": " "}, {"▁": " "}])
def test_t5_settings(both, prefix, collapse, rules):
    settings = {"add_space_prefix": prefix, "remove_extra_whitespaces": collapse}
    settings["precompiled_charsmap"] = np.frombuffer(build_charsmap(rules), np.uint8)
    settings["normalizer.nfc"] = prefix
    # llama.cpp breaks a character that shares only its first bytes with a user-defined token's.
    inputs = SPACING + [text for text in awkward_for_llama_cpp(3, 60) if "<" not in text]
    assert_agrees(*both(_from_sentencepiece("unigram", "t5", **settings)), inputs)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("llama", {"add_space_prefix": False, "add_bos_token": False, "add_eos_token": True}),
        ("llama", {}),
        ("gemma4", {"add_bos_token": False}),
        ("gpt2", {"pre": "sarvam-moe"}),
        ("gpt2", {"pre": "domyn-small", "metaspace.prepend_scheme": "first"}),
    ],
)
def test_character_level_settings(both, model, settings):
    data = _from_sentencepiece("bpe", model, **settings)
    assert_agrees(*both(data), SPACING + awkward_for_llama_cpp(3, 60) + real(1))


def characters(model, pre, more=("\n\n",), **settings):
    """A BPE over a few characters, in which any two merge, so that a wrong cut changes the IDs."""
    letters = [" ", *"aAbi1_.▁\né\u0307σ中"]
    merges = [f"{a} {b}" for a in letters for b in letters if a + b != "\n\n"]
    random.Random(0).shuffle(merges)
    merges.insert(0, "\n \n")
    tokens = ["<unk>", "<s>", "</s>", "<mask>", *letters, *(m[0] + m[2:] for m in merges), *more]
    tokens = [*dict.fromkeys(tokens), *(() if pre in ("soprano", "whitespace") else BYTE_TOKENS)]
    kinds = np.array([CONTROL] * 4 + [1] * (len(tokens) - 4), np.int32)
    settings |= {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return gguf(model=model, pre=pre, tokens=tokens, token_type=kinds, merges=merges, **settings)


@pytest.mark.parametrize(
    ("model", "pre", "settings"),
    [
        ("gpt2", "mmbert", {}),
        ("gpt2", "mmbert", {"add_bos_token": True, "metaspace.prepend_scheme": "first"}),
        ("gpt2", "soprano", {}),
        ("whitespace", "whitespace", {}),
        ("whitespace", "whitespace", {"normalizer.lowercase": True}),
    ],
)
def test_presets_with_steps_of_their_own(both, model, pre, settings):
    rng = random.Random(0)
    parts = [*"aAbİÉΣ1٣_.!▁ \n\t\xa0\x85\x1c中😀\u0301", " ", "\n", "<mask>", "<s>"]
    inputs = ["".join(rng.choices(parts, k=8)) for _ in range(500)]
    tok, reference = both(characters(model, pre, **settings))
    assert_agrees(tok, reference, inputs + awkward_for_llama_cpp(3, 60))
    ids = reference.encode("ab.a")
    assert tok.decode(ids).strip() == reference.decode(ids).decode().strip() == "ab.a"


def test_a_run_of_line_feeds_that_only_a_lookup_gives_is_refused():
    with pytest.raises(tokenry.FormatError, match="a run of 3 line feeds"):
        read(characters("gpt2", "mmbert", more=["\n\n\n"]), "small.gguf")


def test_nemotron_drops_a_non_joiner_after_a_bracket(both):
    tok, reference = both(byte_level(["[ a"], pre="nemotron-3.5-embed"))
    inputs = ["[\u200ca", "<\u200c\u200c", "[<\u200c", "a\u200c", "[\u200c\u200c<"]
    assert_agrees(tok, reference, inputs)
    assert tok.encode(inputs[0]) == [1, 256]


def test_kimi_with_no_merges_gets_those_of_its_ranks(write):
    ranks = load_tiktoken_bpe(str(zoo.path("llama4") / "tokenizer.model"))
    tokens = [spell(token) for token in sorted(ranks, key=ranks.get)]
    path = write("kimi.gguf", gguf(model="gpt2", pre="kimi-k2", tokens=tokens))
    theirs = tiktoken.Encoding("kimi", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={})
    assert_same(tokenry.load(path).encode, theirs.encode_ordinary, [*MIXED, *real(5)])
    assert len(LlamaCpp(path).encode("the 中")) == len("the 中".encode())


@pytest.mark.parametrize("lowercase", [True, False])
@pytest.mark.parametrize("strip_accents", [True, False])
def test_bert_settings(both, lowercase, strip_accents):
    inputs = [*awkward_for_llama_cpp(4, 100), "▁a a▁b .▁a", "É한İ"]
    characters = sorted({*"".join(inputs), *"".join(inputs).lower(), "\u1112"} - {"\0", "▁"})
    tokens = ["[UNK]", "[CLS]", "[SEP]", *characters, *(f"▁{char}" for char in characters)]
    settings = {"normalizer.lowercase": lowercase, "normalizer.strip_accents": strip_accents}
    settings |= {"unknown_token_id": 0, "bos_token_id": 1, "seperator_token_id": 2}
    assert_agrees(*both(gguf(model="bert", tokens=tokens, **settings)), inputs)


def test_the_longest_added_token_is_cut_out_first(both):
    added = {"ab": USER_DEFINED, "bcd": USER_DEFINED, "dabc": CONTROL}
    tok, reference = both(byte_level(added=added))
    assert tok.encode("abcd") == [ord("a"), 257]
    rng = random.Random(0)
    assert_agrees(tok, reference, ["".join(rng.choices("abcd", k=40)) for _ in range(100)])


@pytest.mark.parametrize("model_name", ["Phi-3-mini", "Modern-Bert"])
def test_stripping_follows_the_name_and_takes_only_ascii_spaces(both, model_name):
    added = dict.fromkeys(["<unk>", "<s>", "</s>", "<|endoftext|>", "[MASK]"], CONTROL)
    tok, reference = both(byte_level(added=added, others={"general.name": model_name}))
    inputs = [f"a{gap}{token}{gap}b" for token in added for gap in (" \n\t", "\xa0", " \u2003 ")]
    assert_agrees(tok, reference, inputs + inputs)


@pytest.mark.parametrize(
    "names",
    [
        ["<|im_end|>", "<|end|>", "</s>", "<|fim_pad|>", "<|fim_prefix|>", "<|file_sep|>"],
        ["<|end|>", "<|return|>", "<|call|>"],
        ["</s>", "<|tool_response>", "<turn|>"],
    ],
)
def test_stop_ids_and_special_tokens_are_inferred_from_names(both, names):
    tok, reference = both(byte_level(added=dict.fromkeys(names, 1)))
    assert sorted(tok.stop_ids) == list(filter(reference.stops, range(tok.vocab_size)))
    text = "".join(names)
    assert tok.encode(text, special="parse") == reference.encode(text, parse_special=True)


def test_text_never_yields_a_control_id(both):
    tok, reference = both(byte_level(added={"<|start|>": CONTROL}))
    assert reference.encode("<|start|>") == tok.encode("<|start|>", special="parse") == [256]
    assert 256 not in tok.encode("<|start|>")


def test_decoding_keeps_the_space_before_punctuation(both):
    tok, reference = both(byte_level())
    assert reference.decode(reference.encode("a , b")) == b"a, b"
    assert tok.decode(tok.encode("a , b")) == "a , b"


def test_a_missing_byte_keeps_its_neighbours_apart(both):
    tok, reference = both(byte_level(tokens=["!", "a", "b", "!!"], merges=["! !"]))
    assert tok.encode("!\x04! !!") == reference.encode("!\x04! !!") == [0, 0, 3]


def test_a_repeated_merge_keeps_its_first_place(both):
    tok, reference = both(byte_level(["a b", "b c", "a b"]))
    assert tok.encode("abc") == reference.encode("abc") == [256, ord("c")]


def test_a_missing_pre_is_a_warning_on_every_load(write):
    path = write("old.gguf", byte_level(pre=None))
    for _ in range(2):
        with pytest.warns(TokenryWarning, match=r"old\.gguf .*tokenizer\.ggml\.pre"):
            tokenry.load(path)


def test_chat_templates_and_the_length():
    others = {
        "general.architecture": "llama",
        "llama.context_length": 4096,
        "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}",
        "tokenizer.chat_template.tool_use": "tools",
        "tokenizer.chat_templates": ["tool_use"],
    }
    data = byte_level(added={"<s>": CONTROL}, others=others, bos_token_id=256, add_bos_token=True)
    tok = tokenry.Tokenizer(read(data, "chat.gguf"))
    assert sorted(tok.spec.chat_templates) == ["default", "tool_use"]
    assert tok.max_length == 4096
    assert list(tok.chat([{"role": "user", "content": "hi"}]).ids) == [256, *b"hi"]
