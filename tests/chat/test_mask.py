"""Masks for templates of shapes that the real ones do not have, and for awkward replies."""

import pickle
import random

import pytest

import tokenry
from tests.chat.support import (
    CHATML,
    TOOLS,
    bytewise,
    call,
    learned,
    reply,
    result,
    smollm2,
    system,
    templates,
    tiny,
    user,
)
from tests.support import texts, zoo

TWO_TURNS = [user("Q1"), reply("A1"), user("Q2"), reply("A2")]
PROMPT = "{{ '<assistant>' if add_generation_prompt }}"


def masked(template, messages=TWO_TURNS, tok=None, **options):
    tok = tok or bytewise()
    return learned(tok, tok.chat(messages, template=template, **options))


def test_a_template_with_no_markers():
    chat = smollm2().chat([user("Is it?"), reply("No.")])
    ones = [id for id, flag in zip(chat.ids, chat.assistant_mask, strict=True) if flag]
    assert ones == [*smollm2().encode("No."), smollm2().token_to_id("<|im_end|>")]


@pytest.mark.parametrize(
    "template",
    [
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>\n{% endfor %}",
        "{% for i in range(messages | length) %}<{{ messages[i].role }}>{{ messages[i].content }}"
        "<end>{% endfor %}" + PROMPT,
        "{% macro all() %}{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% endfor %}"
        "{% endmacro %}{{ all() | trim }}" + PROMPT,
        "{% set ns = namespace(t='') %}{% for m in messages %}{% set ns.t = ns.t + '<%s>%s<end>' "
        "% (m.role, m.content) %}{% endfor %}{{ ns.t }}" + PROMPT,
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}<end>{% if loop.last %}"
        + PROMPT
        + "{% endif %}{% endfor %}",
        "{% for m in messages %}{{ '<end>' if not loop.first }}<{{ m.role }}>{{ m.content }}"
        "{% endfor %}<end>" + PROMPT,
        "{% for q, a in messages | batch(2) %}<user>{{ q.content }}<assistant>{{ a.content }}<end>"
        "{% endfor %}",
        "{{ messages | map(attribute='content') | join('<end>') }}<end>",
        "{% for m in messages %}<{{ m.role }}>{% if m.role == 'assistant' %}{% generation %}"
        "{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}<end>{% endfor %}",
    ],
)
def test_ways_of_walking_a_conversation(template):
    assert masked(template) == ["A1<end>", "A2<end>"]


def test_a_reply_stops_at_the_end_token_though_its_turn_writes_on():
    template = (
        "<B>[INST] {% for m in messages %}{% if m.role == 'user' %}{{ m.content }} [/INST]"
        "{% else %}{{ m.content }} <E><B>[INST] {% endif %}{% endfor %}"
    )
    assert masked(template) == ["A1 <E>", "A2 <E>"]


def test_an_end_token_that_opens_the_tools_turn_is_learned():
    tok = tiny("<|tool_response>", stop_ids=(257, 258))
    messages = [user("Q"), call({"a": 1}), result("R"), reply("A")]
    assert masked(templates()["google-gemma-4-31B-it"], messages, tok, tools=TOOLS) == [
        "<|tool_call>call:forecast{a:1}<tool_call|><|tool_response>",
        "A<turn|>",
    ]


def test_results_kept_inside_a_reply_are_not_learned():
    inside = {**call({"a": 1}, content="A"), "tool_responses": [{"name": "f", "response": "R"}]}
    assert masked(templates()["google-gemma-4-31B-it"], [user("Q"), inside], tools=TOOLS) == [
        "<|tool_call>call:forecast{a:1}<tool_call|>",
        "A<turn|>",
    ]


def test_markers_around_too_much_do_not_unmask_the_question():
    template = (
        "{% generation %}{% for m in messages %}{{ m.content }}{% endfor %}{% endgeneration %}"
    )
    assert masked(template) == ["A1", "A2"]


@pytest.mark.parametrize(
    "content", ["", " ", "\n\nx\n", "assistant", "Q", "<|im_start|>assistant\n", "😀", "user\n"]
)
def test_replies_that_look_like_something_else(content):
    messages = [system("Q"), user(content), reply(content), reply(content), user("Q")]
    assert masked(CHATML, messages, add_generation_prompt=True) == [content + "<|im_end|>"] * 2


def test_a_conversation_that_opens_with_a_reply():
    assert masked(CHATML, [reply("Hi"), user("Q")]) == ["Hi<|im_end|>"]


def test_a_speakers_name_is_part_of_the_header():
    messages = [user("Q"), reply("A", name="Ann")]
    assert masked(templates()["Kimi-K2-Instruct"], messages) == ["A<|im_end|>"]


def test_reasoning_is_learned_from_where_the_prompt_ends():
    messages = [user("Q"), reply("A", reasoning_content="Hm")]
    end = "Hm\n</think>\n\nA<|im_end|>"
    assert masked(templates()["Qwen-Qwen3-0.6B"], messages) == ["<think>\n" + end]
    assert masked(templates()["Qwen3.5-4B"], messages) == [end]
    plain = masked(templates()["Qwen-Qwen3-0.6B"], TWO_TURNS, enable_thinking=False)
    assert plain == ["A1<|im_end|>", "A2<|im_end|>"]


def test_an_open_reply_has_no_end():
    assert masked(CHATML, continue_final_message=True) == ["A1<|im_end|>", "A2"]


@pytest.mark.parametrize("name", ["smollm2", "roberta-base", "mistral-v1", "deepseek"])
def test_real_tokens_against_encoding_each_turn_alone(name):
    tok, rng = tokenry.load(zoo.path(name)), random.Random(3)
    template = (
        "{% for m in messages %}{{ eos_token }}{{ m.role }}{{ eos_token }}{{ m.content }}"
        "{{ eos_token }}{% endfor %}"
        "{{ eos_token + 'assistant' + eos_token if add_generation_prompt }}"
    )
    for _ in range(20):
        contents = texts.awkward(rng.randrange(1000), 4)
        messages = [rng.choice([user, reply, result])(each) for each in contents] + [reply("A")]
        expected = []
        for message in messages:
            role, content = (
                tok.encode(message[key], add_special_tokens=False) for key in ("role", "content")
            )
            expected += [0] * (len(role) + 2) + [message["role"] == "assistant"] * (
                len(content) + 1
            )
        end = "<｜end▁of▁sentence｜>" if name == "deepseek" else tok.id_to_token(tok.eos_id)
        assert tok.chat(messages, template=template, eos_token=end).assistant_mask == expected


@pytest.mark.parametrize(
    ("template", "messages", "words"),
    [
        (CHATML, [user("Q")], "has no reply"),
        ("{{ messages[0].content }}", TWO_TURNS, "does not show the replies"),
        ("{% for m in messages %}<{{ m.role }}><E>{% endfor %}", TWO_TURNS, "does not show"),
        (
            "{{ messages[1].tool_calls }}{{ messages[1].content }}",
            [user("Q"), call({}, content="A")],
            "apart",
        ),
    ],
)
def test_a_mask_that_cannot_be_found_raises_and_the_ids_still_work(template, messages, words):
    chat = bytewise().chat(messages, template=template, add_generation_prompt=True, allow_loss=True)
    for each in (chat, pickle.loads(pickle.dumps(chat))):
        assert bytewise().decode(each.ids) == each.text
        with pytest.raises(tokenry.InputError, match=words):
            _ = each.assistant_mask


def test_the_number_of_renderings_does_not_grow_with_the_turns(monkeypatch):
    from tokenry.chat.sandbox import environment as sandbox

    sizes, render = [], sandbox.render

    def counting(source, name, variables, data):
        sizes.append(len(variables["messages"]))
        return render(source, name, variables, data)

    monkeypatch.setattr(sandbox, "render", counting)
    chat = smollm2().chat(TWO_TURNS * 100)
    assert sizes == [400]
    assert len(learned(smollm2(), chat)) == 200
    assert sizes == [400, 1]
