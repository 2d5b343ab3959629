"""A publisher's file keeps its BOS and its chat template wherever a format has room for them."""

import json
import warnings
from dataclasses import replace

import pytest
from transformers import AutoTokenizer

import tokenry
from tests.formats.ranks.test_ranks import tekken
from tests.formats.support import folder
from tests.formats.templates.conversations import ANSWER, ASK, CALLING, RESULT, TOOL
from tests.support import zoo
from tokenry.base.errors import TokenryWarning
from tokenry.spec import Template

TALK = [{"role": "system", "content": "Be brief."}, ASK, CALLING, RESULT, ANSWER, ASK, ANSWER]


def saved(tok, path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TokenryWarning)
        tok.save(path, **options)
    return tokenry.load(path)


@pytest.mark.parametrize("name", ["llama3", "mistral-v7", "o200k_harmony"])
def test_transformers_runs_the_template(name, tmp_path):
    tok = zoo.load(name)
    chat = tok.chat(TALK, tools=[TOOL])
    # One ID of o200k_harmony has two names, of which tokenizer.json can hold only one.
    copy = saved(tok, tmp_path / "out", allow_loss=name == "o200k_harmony")
    assert copy.chat(TALK, tools=[TOOL]).ids == chat.ids
    auto = AutoTokenizer.from_pretrained(tmp_path / "out")
    found = auto.apply_chat_template(TALK, tools=[TOOL], return_assistant_tokens_mask=True)
    assert (found["input_ids"], found["assistant_masks"]) == (chat.ids, chat.assistant_mask)
    assert auto("Hi")["input_ids"] == tok.encode("Hi")


@pytest.mark.parametrize(
    ("name", "file"), [("llama3", "a.tiktoken"), ("llama3", "a.tokenry"), ("mistral-v7", "a.model")]
)
def test_a_file_that_is_saved_again_is_whole(name, file, tmp_path):
    tok = zoo.load(name)
    copy = saved(tok, tmp_path / file)
    assert (copy.fingerprint, copy.chat(TALK).ids) == (tok.fingerprint, tok.chat(TALK).ids)


def test_bos_is_kept_beside_a_rank_file(tmp_path):
    tok = tokenry.load(folder(tmp_path, {"tekken.json": tekken()}))
    with pytest.warns(TokenryWarning, match="the chat template"):
        tok.save(tmp_path / "a.tiktoken")
    copy = tokenry.load(tmp_path / "a.tiktoken")
    assert (copy.encode("ab"), copy.bos_id) == ([1, 286], 1)


def test_a_published_vocabulary_without_bos_gains_none(tmp_path):
    tok = tokenry.Tokenizer(replace(zoo.load("llama3").spec, template=Template()))
    assert saved(tok, tmp_path / "a.tiktoken").encode("") == []


def test_a_companion_with_bos_has_a_version_that_older_readers_refuse(tmp_path):
    path, beside = tmp_path / "a.tiktoken", tmp_path / "a.tiktoken.json"
    with pytest.warns(TokenryWarning):
        zoo.load("tekken").save(path)
    settings = json.loads(beside.read_bytes())
    assert (settings["version"], settings["bos"]) == (2, "<s>")
    beside.write_text(json.dumps(settings | {"bos": "<none>"}))
    with pytest.raises(tokenry.FormatError, match=r"bos.*none of the special tokens"):
        tokenry.load(path)
    del settings["bos"]
    beside.write_text(json.dumps(settings | {"version": 1}))
    assert tokenry.load(path).encode("") == []
