"""Every version of Mistral's files, held to mistral-common.

It ships SentencePiece files up to version 7 and a tekken.json of version 3. The others are made of
those, with the special tokens and settings of their version.
"""

import functools
import json
import re
import shutil

import pytest
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.base import SpecialTokens, TokenizerVersion
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import tokenry
from tests.formats.templates import conversations as made
from tests.formats.templates.conversations import ANSWER, ASK, CALL, CALLING, RESULT, TOOL
from tests.support import zoo
from tokenry.formats.sentencepiece.proto import model_class

VERSIONS = [version.version_num for version in TokenizerVersion]
FILES = [
    *(f"tokenizer.model.v{version}" for version in VERSIONS if version <= 11),
    *(f"tekken.v{version}.json" for version in VERSIONS),
]
SETTINGS = {
    "reasoning_effort": {"type": "enum", "default": "none", "values": ["none", "high"]},
    "json_schema": {"type": "json_schema"},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistral")
    for name, data in zoo.members("mistral-common==1.13.1", ["*/data/*.model.v?"]):
        (folder / f"tokenizer.model.{name[-2:]}").write_bytes(data)
    proto = model_class().FromString((folder / "tokenizer.model.v7").read_bytes())
    proto.pieces[19].piece, proto.pieces[20].piece = b"[ARGS]", b"[CALL_ID]"
    (folder / "tokenizer.model.v11").write_bytes(proto.SerializeToString())

    real = json.loads((zoo.path("tekken") / "tekken.json").read_bytes())
    names = [token.value for token in SpecialTokens]

    def tekken(file, version, names=names, **more):
        config = {**real["config"], "version": f"v{version}", "default_vocab_size": 9000}
        specials = [{"rank": n, "token_str": t, "is_control": True} for n, t in enumerate(names)]
        content = {"config": config, "vocab": real["vocab"][:8000], "special_tokens": specials}
        (folder / file).write_text(json.dumps(content | more))

    for version in [*VERSIONS, 99]:
        settings = {"model_settings_builder": SETTINGS} if version >= 15 else {}
        tekken(f"tekken.v{version}.json", version, **settings)
    tekken("tekken.unthinking.json", 13, [name for name in names if "THINK" not in name])
    tekken("tekken.unset.json", 15, model_settings_builder={})
    shutil.copy(zoo.path("tekken") / "tekken.json", folder / "tekken.v3.json")
    return folder


ours = functools.cache(tokenry.load)


@functools.cache
def theirs(path):
    return MistralTokenizer.from_file(path, ValidationMode.agnostic)


def expected(path, messages, **options):
    request = ChatCompletionRequest.from_openai(messages=messages, **options)
    return theirs(path).encode_chat_completion(request).tokens


def random_options(rng, version):
    options = {}
    if version > 1 and rng.random() < 0.5:
        schema = {"type": "object", "properties": {"é": {"default": made.value(rng)}}}
        full = {"parameters": schema, "strict": True, "description": made.text(rng), "name": "f"}
        options["tools"] = [{"function": full}, {"type": "function", "function": {"name": "g"}}]
    if version >= 15 and rng.random() < 0.5:
        schema = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"title": "é"}}}
        options["response_format"] = rng.choice([schema, {"type": "json_object"}, {"type": "text"}])
        options["reasoning_effort"] = rng.choice(["none", "high", None])
    return options


@pytest.mark.parametrize("file", FILES)
def test_random_conversations(files, file):
    path, compared = files / file, 0
    tok, version = ours(path), theirs(path).instruct_tokenizer.tokenizer.version.version_num
    shape = {"reasoning": version >= 13, "words_with_calls": version >= 7}
    for rng, messages in made.cases(version, 100, calls=min(version - 1, 3), **shape):
        options = random_options(rng, version)
        if all(message["role"] != "user" for message in messages):
            options = {}
        try:
            ids = expected(path, messages, **options)
        except MistralCommonException:
            continue  # Such as an empty reply.
        compared += 1
        options["allow_loss"] = version == 2  # It leaves out earlier calls.
        assert tok.chat(messages, **options).ids == ids
        assert tok.chat(messages, add_generation_prompt=True, **options).ids == ids
        made.assert_reply_follows_prompt(tok, messages, **options)
    assert compared > 60


@pytest.mark.parametrize("file", FILES)
def test_examples(files, file):
    path, compared = files / file, 0
    version = theirs(path).instruct_tokenizer.tokenizer.version.version_num
    shape = {"reasoning": version >= 13, "words_with_calls": version >= 7}
    options = {"tools": [TOOL]} if version > 1 else {}
    prompt = functools.partial(expected, path, **options)

    def reply(history, message):
        return prompt([*history, message])[len(prompt(history)) :]

    for _, messages in made.dialogues(version, 30, calls=min(version - 1, 3), **shape):
        try:
            prompt(messages)
        except MistralCommonException:
            continue
        compared += 1
        made.assert_examples(
            ours(path), messages, prompt, reply, allow_loss=version == 2, **options
        )
    assert compared > 12


@pytest.mark.parametrize("file", FILES)
def test_a_reply_is_continued_as_a_prefix_is(files, file):
    messages = [ASK, {"role": "assistant", "content": "It is "}]
    ids = expected(files / file, messages, continue_final_message=True)
    assert ours(files / file).chat(messages, continue_final_message=True).ids == ids


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("tekken.v3.json", '[{"name": "f", "arguments": {"x": "é"}, "id": "a1B2c3D4e"}]'),
        ("tekken.v11.json", 'f[CALL_ID]a1B2c3D4e[ARGS]{"x": "é"}'),
        ("tekken.v15.json", 'f[ARGS]{"x": "é"}'),
    ],
)
def test_only_replies_are_learned(files, file, text):
    tok = ours(files / file)
    chat = tok.chat([ASK, CALLING, RESULT, ANSWER, ASK, ANSWER], tools=[TOOL])
    assert tok.decode(made.learned(chat)) == f"[TOOL_CALLS]{text}</s>Yes.</s>Yes.</s>"


def test_tekken_starts_a_text_with_bos(files):
    path = files / "tekken.v3.json"
    reference = theirs(path).instruct_tokenizer.tokenizer
    assert ours(path).encode(" Hi") == reference.encode(" Hi", True, False)


@pytest.mark.parametrize(("version", "taken_for"), [(1, 1), (2, 3), (3, 3), (7, 7), (11, 11)])
def test_a_renamed_file_is_known_by_its_content(files, tmp_path, version, taken_for):
    """Mistral 7B v0.3 publishes the bytes of version 2 as its tokenizer.model.v3."""
    path = files / f"tokenizer.model.v{version}"
    tok = tokenry.load(shutil.copy(path, tmp_path / "renamed"))
    system = {"role": "system", "content": "Be brief."}
    messages = [system, ASK, *([ANSWER, ASK] if version == 1 else [CALLING, RESULT])]
    reference = shutil.copy(path, tmp_path / f"tokenizer.model.v{taken_for}")
    assert tok.chat(messages).ids == expected(reference, messages)
    if version != taken_for:
        assert tok.chat(messages, template="v2").ids == expected(path, messages)


def test_other_files_get_no_template(files):
    for path in [zoo.path("t5-small") / "spiece.model", files / "tekken.v99.json"]:
        assert "has no chat template" in made.refusal(ours(path), [ASK])


def test_a_folders_own_template_comes_first(files, tmp_path):
    shutil.copy(files / "tekken.v7.json", tmp_path / "tekken.json")
    assert tokenry.load(tmp_path).chat([ASK]).text == "<s>[INST]Hi[/INST]"
    (tmp_path / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    assert tokenry.load(tmp_path).chat([ASK]).text == "Q: Hi"


def test_a_model_may_have_no_settings(files):
    path = files / "tekken.unset.json"
    assert ours(path).chat([ASK]).ids == expected(path, [ASK])


THINKING = {**ANSWER, "reasoning_content": "Hm"}


@pytest.mark.parametrize("file", ["tokenizer.model.v3", "tokenizer.model.v7", "tekken.v11.json"])
@pytest.mark.parametrize("link", [{"tool_call_id": "call_0123456789"}, {}])
def test_a_call_and_its_result_get_an_id_that_the_model_takes(files, file, link):
    def exchange(id, **link):
        calling = {"role": "assistant", "tool_calls": [{**CALL, "id": id}]}
        return [ASK, calling, {"role": "tool", "content": "ok", **link}]

    chat = ours(files / file).chat(exchange("call_0123456789", **link))
    id = re.search(r'(?:"id": "|CALL_ID\])(\w{9})', chat.text)[1]
    assert chat.ids == expected(files / file, exchange(id, tool_call_id=id))


def test_a_folder_as_mistral_publishes_it_inserts_bos(files, tmp_path):
    path = shutil.copy(files / "tokenizer.model.v3", tmp_path)
    reference = theirs(path).instruct_tokenizer.tokenizer
    assert tokenry.load(tmp_path).encode("Hi") == reference.encode("Hi", True, False)
    assert tokenry.load(path).encode("Hi") == reference.encode("Hi", False, False)


@pytest.mark.parametrize(
    ("file", "messages", "options", "cause"),
    [
        ("tokenizer.model.v1", [ASK], {"tools": [TOOL]}, "has no tools"),
        ("tokenizer.model.v1", [ASK, CALLING], {}, "has no tools"),
        ("tokenizer.model.v2", [ASK, CALLING, RESULT, RESULT], {}, "one result"),
        ("tokenizer.model.v3", [ASK, {**CALLING, "content": "So"}], {}, "never both"),
        ("tokenizer.model.v2", [ASK, CALLING, RESULT, ANSWER, ASK], {}, "the tool call"),
        ("tokenizer.model.v7", [ASK, {**ANSWER, "content": ""}], {}, "no empty reply"),
        ("tokenizer.model.v7", [ANSWER], {"tools": [TOOL]}, "there is none"),
        ("tekken.v11.json", [ASK, THINKING], {}, "no place for reasoning"),
        ("tekken.unthinking.json", [ASK, THINKING], {}, "no place for reasoning"),
        ("tekken.v13.json", [ASK], {"reasoning_effort": "high"}, "must be left out"),
        ("tekken.v15.json", [ASK], {"reasoning_effort": "low"}, "must be none or high"),
        ("tekken.unset.json", [ASK], {"response_format": {"type": "json_object"}}, "no place"),
    ],
)
def test_what_has_no_place_is_refused(files, file, messages, options, cause):
    assert cause in made.refusal(ours(files / file), messages, **options)
