"""Llama's rank files, held to llama-models."""

import functools
import importlib
import json
import sys
from unittest import mock

import pytest
from llama_models.datatypes import RawMessage, RawTextItem, ToolCall, ToolPromptFormat

import tokenry
from tests.formats.support import folder
from tests.formats.templates import conversations as made
from tests.formats.templates.conversations import ANSWER, ASK, CALL, CALLING, TOOL
from tests.support import zoo

both = pytest.mark.parametrize("name", ["llama3", "llama4"])


@functools.cache
def meta(name):
    # Only images need this module, and it needs torchvision.
    sys.modules.setdefault("llama_models.llama4.preprocess", mock.Mock())
    tokenizer = importlib.import_module(f"llama_models.{name}.tokenizer").Tokenizer
    chat_format = importlib.import_module(f"llama_models.{name}.chat_format").ChatFormat
    return chat_format(tokenizer(zoo.path(name) / "tokenizer.model"))


def raw(message):
    calls = []
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        calls.append(ToolCall(call_id="", tool_name=name, arguments={}))
        calls[-1].arguments = arguments  # Its type admits no deep nesting, but its encoder does.
    return RawMessage(
        role=message["role"],
        content=[RawTextItem(text=text) for text in made.texts_of(message)],
        tool_calls=calls,
        stop_reason=message.get("stop_reason"),
    )


def prompt(name, messages, form="json"):
    return meta(name).encode_dialog_prompt(list(map(raw, messages)), ToolPromptFormat(form)).tokens


@both
def test_a_text_starts_with_bos(name):
    tok, theirs = zoo.load(name), meta(name).tokenizer
    for text in ["", "Hi", "\n a"]:
        assert tok.encode(text) == theirs.encode(text, bos=True, eos=False)


@both
def test_random_conversations(name):
    tok, header = zoo.load(name), meta(name)._encode_header("assistant")
    for rng, messages in made.cases(1, 150):
        form = rng.choice(["json", "function_tag", "python_list"])
        options = {} if form == "json" else {"tool_prompt_format": form}
        expected = prompt(name, messages, form)
        assert tok.chat(messages, add_generation_prompt=True, **options).ids == expected
        chat = tok.chat(messages, **options)
        assert chat.ids + header == expected
        replies = [
            meta(name).encode_message(raw(message), ToolPromptFormat(form))[0][len(header) :]
            for message in messages
            if message["role"] == "assistant"
        ]
        if replies:
            assert made.learned(chat) == [id for reply in replies for id in reply]
        made.assert_reply_follows_prompt(tok, messages, **options)


@both
def test_examples(name):
    header = meta(name)._encode_header("assistant")

    def reply(_, message):
        return meta(name).encode_message(raw(message), ToolPromptFormat.json)[0][len(header) :]

    for _, messages in made.dialogues(4, 40):
        made.assert_examples(zoo.load(name), messages, functools.partial(prompt, name), reply)


@both
@pytest.mark.parametrize("stop", [{}, {"stop_reason": "end_of_message"}])
def test_built_in_tools(name, stop):
    for tool in ["brave_search", "wolfram_alpha", "photogen", "code_interpreter"]:
        arguments = {"code" if tool == "code_interpreter" else "query": 'print("é")'}
        call = {"function": {"name": tool, "arguments": arguments}}
        messages = [ASK, {"role": "assistant", "tool_calls": [call], **stop}]
        chat = zoo.load(name).chat(messages, add_generation_prompt=True)
        assert chat.ids == prompt(name, messages)


def test_a_function_with_a_built_in_name_keeps_all_its_arguments():
    call = {"function": {"name": "brave_search", "arguments": {"query": "a", "count": 3}}}
    chat = zoo.load("llama3").chat([ASK, {"role": "assistant", "tool_calls": [call]}])
    assert chat.text.endswith('"parameters": {"query": "a", "count": 3}}<|eot_id|>')


@both
@pytest.mark.parametrize("system", ["", "Be brief."])
def test_tools_are_described_in_the_system_message(name, system):
    described = (
        "You can call these functions, which are described in JSON:\n\n"
        f"{json.dumps(TOOL['function'], indent=4)}\n\n"
        "To call one, reply in this form and with nothing else:\n"
        '{"type": "function", "name": "function_name", "parameters": {"parameter_name": "value"}}'
    )
    given = [{"role": "system", "content": system}] if system else []
    shown = {"role": "system", "content": "\n\n".join(filter(None, [system, described]))}
    chat = zoo.load(name).chat([*given, ASK], tools=[TOOL], add_generation_prompt=True)
    assert chat.ids == prompt(name, [shown, ASK])


def test_a_result_may_be_data():
    chat = zoo.load("llama3").chat([ASK, CALLING, {"role": "tool", "content": {"t": "é"}}])
    assert chat.text.endswith('ipython<|end_header_id|>\n\n{"t": "é"}<|eot_id|>')


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({**ANSWER, "reasoning_content": "Hm"}, "no place for reasoning"),
        ({**ASK, "name": "Ann"}, "speaker's name"),
        ({**ASK, "tool_calls": [CALL]}, "is not a reply"),
        ({"role": "user", "content": 0}, "only text"),
        ({"role": "tool", "content": [{"type": "image_url"}]}, "the image_url of message 1"),
        ({"role": "critic", "content": "No"}, "no role critic"),
        ({"role": "user", "content": [{"type": "image"}]}, "the image of message 1"),
        ({"role": "user", "content": [{"type": "text", "text": ""}, {"type": "image"}]}, "image"),
        ({"role": "assistant", "tool_calls": [{"function": {"arguments": {}}}]}, "no name"),
    ],
)
def test_what_has_no_place_is_refused(message, cause):
    assert cause in made.refusal(zoo.load("llama3"), [ASK, message])


@pytest.mark.parametrize("kept", [True, False])
def test_a_folder_that_names_other_tokens_has_no_template(tmp_path, kept):
    names = {token.id: token.content for token in zoo.load("llama3").spec.added_tokens}
    names[128009] = "<|eot_id|>" if kept else "<|im_end|>"
    listed = {id: {"content": content, "special": True} for id, content in names.items()}
    config = {"tokenizer_config.json": {"added_tokens_decoder": listed}}
    tok = tokenry.load(folder(tmp_path, config, like="llama3", only=["tokenizer.model"]))
    assert (tok.encode(""), bool(tok.spec.chat_templates)) == ([128000], kept)


def test_other_special_tokens_take_away_what_needs_the_missing_ones():
    path = zoo.path("llama3") / "tokenizer.model"
    tok = tokenry.load(path, special_tokens={"<|begin_of_text|>": 128007})
    assert tok.encode("") == [128007]
    assert "has no chat template" in made.refusal(tok, [ASK])
