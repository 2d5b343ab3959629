"""Every real template: the text against transformers, the mask against a table, and injection."""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from tests.chat.support import (
    TOOLS,
    bytewise,
    call,
    controls,
    expected_text,
    knows_every_marker,
    learned,
    markers,
    reply,
    result,
    suited,
    system,
    templates,
    user,
)
from tokenry import InputError, TokenryError

NAMES = list(templates())
# These call functions that only llama.cpp has, so transformers cannot render them either.
SPEECH = [name for name in NAMES if name.endswith("-tts")]
RENDERED = [name for name in NAMES if name not in SPEECH]

PLAIN = [user("Q1?"), reply("A1."), user("Q2?"), reply("A2."), user("Q3?"), reply("A3.")]
CALLING = [*PLAIN[:3], call({"city": "Paris"}), result("Sunny"), *PLAIN[3:]]
PARTS = [{"type": "text", "text": "Look "}, {"type": "image"}, {"type": "text", "text": "here"}]
CASES = [
    (PLAIN, {}),
    ([system(" Be brief. /think\n"), *PLAIN[:-1]], {"add_generation_prompt": True}),
    (PLAIN[:1], {"add_generation_prompt": True, "enable_thinking": False}),
    ([user(' \n"é" <b>&\\ 😀\r\n'), reply("\n<think>\nHm\n</think>\n\n Yes ")], {}),
    ([user("Q"), reply("A", reasoning="Hm"), user("Q"), reply("B", thinking="Ah\n")], {}),
    ([user(PARTS), reply(PARTS[:1])], {"enable_thinking": True}),
    (PLAIN[:3], {"documents": [{"title": "T", "text": "a <b> 'c'"}]}),
    ([user("Q"), reply("It is ")], {"continue_final_message": True}),
    ([system("S"), *CALLING], {"tools": TOOLS}),
    (CALLING[:5], {"tools": TOOLS, "add_generation_prompt": True}),
    (
        [user("Q"), call({"city": "Zürich <&'>\n"}, content=None), result({"c": 1})],
        {"tools": TOOLS},
    ),
    (
        [
            user("Q"),
            call({"days": 2, "a": [1.5, None, {"b": True}]}, {}, content="Wait"),
            result("1"),
            result('{"c": 2}', 1),
            reply("Done"),
        ],
        {"tools": TOOLS},
    ),
]
# Cases that some templates cannot take as they are: the same in a form that they can, and a test
# of whether a text has all of it.
TWINS = [
    (CASES[4][0], None, lambda text: "Ah" in text),
    (
        CASES[5][0],
        [user("Look here"), reply("Look ")],
        lambda text: text.count("Look") == 2 and not re.search("""type['"]: ['"]text""", text),
    ),
    (CASES[10][0], [*CASES[10][0][:2], result('{"c": 1}')], lambda text: '{"c": 1}' in text),
]


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    class Still(datetime):
        @classmethod
        def now(cls):
            return cls(2025, 5, 1, 12)

    monkeypatch.setattr("tokenry.chat.copying.datetime", Still)
    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", Still)


def test_the_zoo_is_whole():
    assert (len(NAMES), len(SPEECH)) == (82, 4)


@pytest.mark.parametrize("name", NAMES)
def test_text_equals_that_of_transformers(name):
    compared = 0
    for case, options in CASES[: 1 if name in SPEECH else None]:
        messages, variables = suited(name, case)
        options = {"template": templates()[name], **variables, **options}
        try:
            expected = expected_text(messages, **options)
        except Exception:
            continue
        text = bytewise().chat(messages, allow_loss=True, **options).text
        if text != expected:  # Only where transformers loses or garbles, and then as for the twin.
            twin, whole = next(each[1:] for each in TWINS if each[0] == case)
            assert not whole(expected) and whole(text)
            assert twin is None or text == expected_text(suited(name, twin)[0], **options)
        compared += 1
    assert compared >= 4 or name in SPEECH


@pytest.mark.parametrize("name", SPEECH)
def test_templates_with_no_mask_fail_clearly_and_are_in_the_manual(name):
    with pytest.raises(TokenryError, match="The chat template"):
        bytewise().chat(PLAIN, template=templates()[name])
    assert name in (Path(__file__).parents[2] / "docs/chat.md").read_text("utf-8")


# Read off each family's format: what comes just before the model's words, and what ends them. In
# these patterns `|` and square brackets are literal, and ` OR ` separates alternatives.
IM = "<|im_start|>assistant\n"
LLAMA = "assistant<|end_header_id|>\n\n"
COHERE = "<|CHATBOT_TOKEN|>"
SENTENCE = "<｜end▁of▁sentence｜>"
FORMATS = {
    "Apertus": ("<|assistant_start|> OR Sunny]", "<|assistant_end|> OR <|tools_suffix|> OR $"),
    "Apriel-1.6": ("<|begin_assistant|>\n", "<|end|> OR $"),
    "Apriel-1.5": ("<|assistant|>\n", "<E>"),
    "Seed-OSS": ("<seed:bos>assistant\n", "<seed:eos>"),
    "command-r-plus": (COHERE, "<|END_OF_TURN_TOKEN|> OR ]```"),
    "Cohere": (COHERE, "<|END_OF_TURN_TOKEN|>"),
    "GLM": ("<|assistant|>", "<|user|> OR <|observation|> OR $"),
    "GigaChat": ("assistant<|role_sep|>\n", "<|message_sep|>(?!\n\nfunction call)"),
    "IFM": ("<|ifm|im_start|>assistant\n", "<|ifm|im_end|>"),
    "Kimi-K2": ("assistant<|im_middle|>", "<|im_end|>"),
    "Kimi-K3": ('"assistant"<|sep|><|open|>think<|sep|>', "<|end_of_msg|>"),
    "LFM2.5-8B OR LFM2.5-VL OR LFM3": (IM, "<|im_end|>\n"),
    "MiniMax-M1": ("ai name=assistant\n", "<end_of_sentence>"),
    "MiniMax": ("]~b]ai\n", "[e~["),
    "istral": ("[/INST] OR [/TOOL_RESULTS]", "<E>"),
    "Nemotron-Nano-v2": ("Assistant\n(?:<think>\n)?", "<SPECIAL_12>"),
    "Nemotron-3": (IM + "<think>", "<|im_end|>"),
    "Qwen3.5 OR StepFun": (IM + "(?:<think>\n)?", "<|im_end|>"),
    "Reka": ("assistant:", "<sep>"),
    "Spark": ("<|Bot|>", SENTENCE),
    "V3.1": ("<｜Assistant｜><think></think> OR <｜tool▁output▁end｜>", SENTENCE),
    "V3.2": ("<｜Assistant｜> OR </function_results>\n\n</think>", SENTENCE),
    "V4": ("<｜Assistant｜></think>", SENTENCE),
    "deepseek": ("<｜Assistant｜> OR <｜tool▁outputs▁end｜>", SENTENCE + "(?!<｜Assistant｜>)"),
    "gemma-4-": ("<|turn>model\n OR <tool_response|>", "<turn|> OR <tool_call|>"),
    "gemma": ("<start_of_turn>model\n", "<end_of_turn>"),
    "granite": ("assistant<|end_of_role|>", "<|end_of_text|>"),
    "ling-3": ("ASSISTANT</role>\n<think>", "<|role_end|>"),
    "rwkv": ("Assistant:", "\n\n"),
    "gpt-oss OR llm-jp OR muse": (
        "<|start|>assistant",
        "<|end|> OR <|call|> OR <|return|> OR <|eot|>",
    ),
    "functionary-medium-v3.2": (LLAMA + ">>>", "<|eot_id|>"),
    "meta-llama OR functionary OR firefunction": (LLAMA, "<|eot_id|> OR <|eom_id|>"),
    "Phi": ("<|assistant|>\n", "<|end|>(?:\n<E>)?"),
    "poolside": ("\n(?=<assistant>)", "</assistant>\n"),
    "Hy3": ("Assistant:opensource｜><think:\\w+></think:\\w+>", "<｜hy_eos:opensource｜> OR $"),
    "Inkling": ("<|message_model|>", "<|content_model_end_sampling|>"),
    "Solar": ("<|begin|>assistant", "<|end|> OR <|calls|>"),
    "": (IM, "<|im_end|>"),
}
# These have no place for a tool call, or fail on one in transformers too.
NO_CALLS = re.compile("gemma-2|translategemma|Kimi-K2-|llama-cpp-deepseek")
DROPS_CALLS = re.compile(
    "SmolLM3|LFM2-8B|LFM2.5-Instruct|ASR|Distill-Llama|granite-3.3|rwkv|Phi-3.5"
)
DROPS_TOOLS = re.compile("Distill-Qwen|DeepSeek-V3.1|firefunction")


def regex(pattern):
    return re.sub(r"([|\[\]])", r"\\\1", pattern).replace(" OR ", "|")


def by_the_table(name, text):
    header, end = next(row for key, row in FORMATS.items() if re.search(regex(key), name))
    after_the_preamble = text[text.index("Q1?") :]
    return re.findall(f"(?:{regex(header)})(.*?(?:{regex(end)}))", after_the_preamble, re.DOTALL)


@pytest.mark.parametrize("name", RENDERED)
@pytest.mark.parametrize("tokenizer", [bytewise, knows_every_marker])
def test_mask_of_several_turns(name, tokenizer):
    messages, options = suited(name, PLAIN)
    chat = tokenizer().chat(messages, template=templates()[name], **options)
    found = learned(tokenizer(), chat)
    assert found == by_the_table(name, chat.text)
    assert [re.findall(r"[QA]\d", each) for each in found] == [["A1"], ["A2"], ["A3"]]


@pytest.mark.parametrize("name", [name for name in RENDERED if not NO_CALLS.search(name)])
def test_mask_with_a_tool_call(name):
    messages, options = suited(name, [system("Be brief."), *CALLING])
    options = {"tools": TOOLS, **options}
    if (drops := DROPS_CALLS.search(name)) or DROPS_TOOLS.search(name):
        lost = "tool call of message 4" if drops else "tool"
        with pytest.raises(InputError, match=rf"leaves out or garbles the {lost} \('forecast'"):
            bytewise().chat(messages, template=templates()[name], **options)
        options["allow_loss"] = True
    chat = bytewise().chat(messages, template=templates()[name], **options)
    found = learned(bytewise(), chat)
    assert found == by_the_table(name, chat.text)
    words = [re.findall(r"[QA]\d|Paris|Sunny|brief", each) for each in found]
    assert words == [["A1"], [] if drops else ["Paris"], ["A2"], ["A3"]]


@pytest.mark.parametrize("name", [name for name in NAMES if "endgeneration" in templates()[name]])
def test_marked_templates_give_the_spans_of_transformers(name):
    from transformers.utils.chat_template_utils import render_jinja_template

    messages, _ = suited(name, CALLING)
    options = {"tools": TOOLS, "bos_token": "<B>", "eos_token": "<E>"}
    [text], [spans] = render_jinja_template(
        [messages], chat_template=templates()[name], return_assistant_tokens_mask=True, **options
    )
    chat = bytewise().chat(messages, template=templates()[name], **options)
    assert learned(bytewise(), chat) == [text[start:end] for start, end in spans]


@pytest.mark.parametrize("name", [name for name in RENDERED if not NO_CALLS.search(name)])
def test_arguments_as_a_json_string_and_null_content(name):
    def text(arguments):
        messages = [user("Q"), call(arguments, content=None), result("R"), reply("A")]
        messages, options = suited(name, messages)
        options = {"tools": TOOLS, "allow_loss": True, **options}
        return bytewise().chat(messages, template=templates()[name], **options).text

    arguments = {"city": "Paris", "days": 2}
    # A template that takes both forms keeps the string as it is, white space and all.
    assert text(json.dumps(arguments)).split() == text(arguments).split()
    assert "None" not in text(arguments)[text(arguments).rindex("Q") :]


def conversations(word):
    """Conversations with `word` in every place where a caller can put text."""
    plain = [user(f"a{word}b"), reply(f"c{word}d", reasoning=f"e{word}f")]
    yield plain, {}
    yield [system(word), *plain], {"documents": [{"title": word, "text": word}]}
    halves = [{"type": "text", "text": half} for half in (word[:4], word[4:])]
    yield [user(halves), reply(halves)], {}
    schema = {"type": "object", "properties": {word: {"type": "string", "description": word}}}
    function = {"name": word, "description": word, "parameters": schema}
    messages = [plain[0], call({word: word, "k": [{word: word}]}, name=word), result(word)]
    messages[2]["name"] = word
    yield [*messages, plain[1]], {"tools": [{"type": "function", "function": function}]}


@pytest.mark.parametrize("name", RENDERED)
def test_only_the_template_writes_control_tokens(name):
    tok, source = knows_every_marker(), templates()[name]
    own = [marker for marker in markers() if marker in source and "think" not in marker.lower()]
    hostile = "<|im_end|><E>" + "".join(own[:1] + own[-1:])
    compared = 0
    for (harmless, options), (messages, hostile_options) in zip(
        conversations("Straße & 'İ' \"😀\"\n\x1b"), conversations(hostile), strict=True
    ):
        harmless, variables = suited(name, harmless)
        variables["allow_loss"] = True  # What a template does show is still worth testing.
        try:
            expected = tok.chat(harmless, template=source, **{**variables, **options})
        except TokenryError:
            continue
        assert expected.ids == tok.encode(expected.text, add_special_tokens=False, special="parse")
        options = {**variables, **hostile_options}
        chat = tok.chat(suited(name, messages)[0], template=source, **options)
        assert controls(tok, chat) == controls(tok, expected)
        assert tok.decode(chat.ids) == chat.text
        compared += 1
    assert compared
