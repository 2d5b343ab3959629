import base64
import json
import random
import re
import sys
import types

import pytest

import tokenry
from tests.formats.support import folder, rank_lines, read, spec_of
from tests.support import zoo
from tokenry.base.errors import FormatError, InputError, InputTypeError
from tokenry.spec.patterns import PATTERNS


def tekken(**config):
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab"]
    vocab = [{"rank": n, "token_bytes": base64.b64encode(t).decode()} for n, t in enumerate(tokens)]
    sizes = {"default_vocab_size": 287, "default_num_special_tokens": 30}
    return {"config": {"pattern": r"\S+|\s", "version": "v3", **sizes, **config}, "vocab": vocab}


def regex(spec):
    return spec.pre_tokenizers[0].pattern.source


def specials(spec):
    return {token.content: token.id for token in spec.added_tokens}


def test_no_pattern_is_guessed():
    with pytest.raises(FormatError, match=r"257 tokens.*Give pattern=.*cl100k.*kimi") as error:
        read(rank_lines(b"ab"))
    assert not re.search("damaged|cut short|altered", str(error.value))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("cl100k", "cl100k"), ("O200K_base", "o200k"), ("gpt2", "gpt2"), (r"\w+|.", None)],
)
def test_a_pattern_is_a_name_or_a_regex(pattern, expected):
    assert regex(read(rank_lines(), pattern=pattern)) == PATTERNS.get(expected, pattern)


@pytest.mark.parametrize("pattern", ["cl100", "", "qwen2.5", "llama 3"])
def test_a_mistyped_name_is_not_taken_for_a_regex(pattern):
    with pytest.raises(InputError, match="no pattern named"):
        read(rank_lines(), pattern=pattern)


def test_given_special_tokens(tmp_path):
    path = folder(tmp_path, {"ranks": rank_lines(b"ab")}) / "ranks"
    tok = tokenry.load(path, pattern="cl100k", special_tokens={"<|end|>": 300})
    assert tok.encode("ab<|end|>", special="parse") == [256, 300]
    for bad, cause in [({"<x>": 256}, "belongs to 'ab'"), ({"<x>": -1}, "-1"), ({"": 300}, "text")]:
        with pytest.raises(InputError, match=cause):
            spec_of(path, pattern="gpt2", special_tokens=bad)
    with pytest.raises(InputTypeError, match="must map text to IDs"):
        spec_of(path, special_tokens=["<x>"])


def test_options_that_would_be_ignored_are_refused():
    for source in ["bytes", zoo.path("bert-base-cased"), zoo.path("bert-base-cased") / "vocab.txt"]:
        with pytest.raises(InputError, match="only a rank file takes pattern"):
            spec_of(source, pattern="gpt2")


def test_the_file_beside_a_saved_rank_file_gives_the_defaults(tmp_path):
    saved = {"version": 1, "pattern": ".", "special_tokens": {"<x>": 256}}
    folder(tmp_path, {"mine.tiktoken": rank_lines(), "mine.tiktoken.json": saved})
    for source in (tmp_path, tmp_path / "mine.tiktoken"):
        found = spec_of(source)
        assert (regex(found), specials(found)) == (".", {"<x>": 256})
        assert found.origins["pre_tokenizers"] == "mine.tiktoken.json"
        assert regex(spec_of(source, pattern="gpt2")) == PATTERNS["gpt2"]


def test_the_empty_token():
    assert read(rank_lines() + b"= 256\n", pattern="gpt2").model.tokens[256] == ""


def test_a_published_file_is_recognised_however_it_was_saved():
    clean = (zoo.path("tiktoken_cache") / "ec7223a39ce59f226a68acc30dc1af2788490e15").read_bytes()
    lines = clean.replace(b" ", b"\t").splitlines()
    random.Random(0).shuffle(lines)
    found = read(b"\xef\xbb\xbf\r\n" + b" \r\n\r\n".join(lines))
    assert found == read(clean) == spec_of("p50k_base")
    assert found.stored["encoding"] == "p50k_base"


def test_each_option_replaces_only_its_own_part():
    found = spec_of("p50k_base", special_tokens={"<x>": 60000})
    assert (regex(found), specials(found), found.roles) == (PATTERNS["r50k"], {"<x>": 60000}, {})
    assert specials(spec_of("p50k_base", pattern="gpt2")) == {"<|endoftext|>": 50256}


def publishers_module(requirement, file, monkeypatch):
    """A publisher's own tokenizer module, without the rest of its package."""
    [(_, source)] = zoo.members(requirement, [file])
    module = types.ModuleType("publisher")
    monkeypatch.setitem(sys.modules, "publisher", module)
    module.Tokenizer, module.load_bpe_file = object, None
    exec(re.sub(rb"(?m)^from (\.|llama_models).*", b"", source), vars(module))
    return module


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_llama_has_what_metas_code_gives_it(name, monkeypatch):
    path = zoo.path(name) / "tokenizer.model"
    found = spec_of(path)
    meta = publishers_module(
        "llama-models==0.3.0", f"llama_models/{name}/tokenizer.py", monkeypatch
    )
    meta.load_bpe_file = lambda _: found.model.tokens
    meta.tiktoken = types.SimpleNamespace(Encoding=dict)
    theirs = meta.Tokenizer(path)
    assert (regex(found), specials(found)) == (theirs.model["pat_str"], theirs.special_tokens)
    assert found.roles == {"bos": theirs.bos_id, "eos": theirs.eos_id, "pad": theirs.pad_id}
    assert list(found.stop_ids) == theirs.stop_tokens


def test_qwen_has_what_its_code_gives_it(monkeypatch):
    theirs = publishers_module("dashscope==2.0.2", "*/qwen_tokenizer.py", monkeypatch)
    found = spec_of(zoo.path("qwen"))
    assert regex(found) == theirs.PAT_STR
    assert specials(found) == {text: id for id, text in theirs.SPECIAL_TOKENS}


def test_tekken_places_ranks_after_the_special_tokens():
    found = read(tekken())
    assert (found.model.tokens[29:31], found.model.tokens[-1]) == ((None, "Ā"), "ab")
    assert (specials(found)["[INST]"], specials(found)["<SPECIAL_29>"]) == (3, 29)
    assert found.roles == {"unk": 0, "bos": 1, "eos": 2, "pad": 11}
    assert read(tekken(default_vocab_size=286)).model.tokens[-1] == "ÿ"
    listed = [{"rank": 0, "token_str": "[THINK]", "is_control": True}]
    found = read({**tekken(version="v13"), "special_tokens": listed})
    assert list(specials(found))[:2] == ["[THINK]", "<SPECIAL_1>"]


@pytest.mark.parametrize(("key", "value"), [("rank", 8), ("token_bytes", "A!=="), ("rank", None)])
def test_tekken_names_a_bad_entry(key, value):
    content = tekken()
    content["vocab"][7][key] = value
    with pytest.raises(FormatError, match=rf"file: vocab\[7\]\.{key} is"):
        read(json.dumps(content))
