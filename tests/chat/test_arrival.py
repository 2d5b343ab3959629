"""What a template leaves out or garbles is an error that names the message."""

import json
import random
from itertools import pairwise

import pytest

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
    user,
)
from tests.support import texts, zoo
from tests.support.command import tokenry as run
from tokenry import InputError


def each(expression, condition="true"):
    return (
        f"{{% for m in messages if {condition} %}}<{{{{ m.role }}}}>{{{{ {expression} }}}}<E>"
        "{% endfor %}"
    )


@pytest.mark.parametrize(
    "expression",
    [
        "m.content | trim",
        "m.content | tojson",
        "m.content | tojson(ensure_ascii=true)",
        "m.content | tojson | tojson",
        "m.content | e",
        "m.content | indent(8)",
        "m.content | replace('\"', '&quot;') | replace('\\n\\n', '\\n')",
        "m.content.replace('/no_think', '').split('</think>') | join",
    ],
)
def test_text_that_is_only_laid_out_has_arrived(expression):
    samples = [*texts.awkward(2, 150), "a /no_think b</think>c", *texts.sample("code")[:3]]
    for one, other in pairwise(samples):
        assert not bytewise().chat([system(one), user(other)], template=each(expression)).omitted


@pytest.mark.parametrize(
    "expression",
    [
        "m.content[:-4]",
        "m.content[4:]",
        "m.content | upper",
        "m.content | truncate(20)",
        "m.content.split('\\n')[0]",
        "m.content | replace('.', '')",
        "m.content | replace('second', '')",
        "m.content.split('\\n') | reverse | join('\\n')",
        "'The first line.\\nThe second line, too.'",
    ],
)
def test_text_that_is_changed_has_not(expression):
    messages = [user("The first line.\nThe second line, too.")]
    with pytest.raises(InputError, match=r"garbles the content of message 0 \('The first"):
        bytewise().chat(messages, template=each(expression))
    chat = bytewise().chat(messages, template=each(expression), allow_loss=True)
    assert chat.omitted == ((0, "content", messages[0]["content"]),)


def test_one_message_cannot_stand_in_for_another():
    rng, words = random.Random(0), ["Yes", "Yes, do", "do", "user", "forecast", 'a "b"']
    for _ in range(300):
        messages = [user(rng.choice(words)) for _ in range(rng.randrange(1, 6))]
        gone, form = rng.randrange(len(messages)), rng.choice(["m.content", "m.content | tojson"])
        messages[gone]["skip"] = True
        template = "{{ tools | tojson }}" + each(form, "not m.skip")
        [lost] = bytewise().chat(messages, template=template, tools=TOOLS, allow_loss=True).omitted
        assert lost.text in messages[gone]["content"] or messages[gone]["content"] in lost.text


@pytest.mark.parametrize(
    ("name", "messages", "words"),
    [
        ("HuggingFaceTB-SmolLM3-3B", [user("Q"), call({"a": 1}), result("R")], "call of message 1"),
        ("openai-gpt-oss-120b", [user("Q"), call({"a": "x"}, {"b": "y"})], "call of message 1"),
        ("openai-gpt-oss-120b", [user("Q"), system("Late"), user("Q")], "content of message 1"),
        ("Qwen-Qwen3-0.6B", [{"role": "narrator", "content": "Once"}], "content of message 0"),
        ("Qwen-Qwen3-0.6B", [{"role": "user", "text": "Hi"}], r"text of message 0 \('Hi'"),
        ("Qwen-Qwen3-0.6B", [user([{"type": "image_url"}])], "image_url of message 0"),
    ],
)
def test_real_losses_are_named(name, messages, words):
    with pytest.raises(InputError, match=f"leaves out or garbles the .*{words}.*allow_loss=True"):
        bytewise().chat(messages, template=templates()[name])


def test_an_argument_that_a_template_drops_is_found():
    template = each("m.content") + (
        "{% for c in messages[-1].tool_calls %}{{ c.function.name }}"
        "{% for k, v in c.function.arguments.items() if v %}{{ k }}={{ v }}{% endfor %}{% endfor %}"
    )
    bytewise().chat([user("Q"), call({"days": 2})], template=template)
    with pytest.raises(InputError, match=r"tool call of message 1 \('days'"):
        bytewise().chat([user("Q"), call({"days": 0})], template=template)


@pytest.mark.parametrize(
    ("name", "text"),
    [("f", "Hello, café"), ("weather", "How is the weather?"), ("get_time", "Use get_times.")],
)
def test_a_message_that_only_has_a_tools_word_does_not_describe_it(name, text):
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}}]
    with pytest.raises(InputError, match=name):
        smollm2().chat([system(text), user(text)], tools=tools)
    assert smollm2().chat([system(f"You may call {name}()."), user(text)], tools=tools)


def test_tools_and_documents_must_be_shown_or_described():
    with pytest.raises(InputError, match=r"leaves out or garbles the tool \('forecast'\)"):
        smollm2().chat([user("Q")], tools=TOOLS)
    with pytest.raises(InputError, match=r"the document \('Rain is due'\)"):
        smollm2().chat([user("Q")], documents=[{"title": "T", "text": "Rain is due"}])
    described = [system(f"You may call {json.dumps(TOOLS)}"), user("Q")]
    assert smollm2().chat(described, tools=TOOLS).ids == smollm2().chat(described).ids


def test_a_prompt_may_lack_earlier_reasoning_but_a_mask_may_not():
    options = {"template": templates()["Qwen-Qwen3-0.6B"]}
    first, inline = reply("A", reasoning_content="Hm"), reply("<think>\nAh\n</think>\n\nB")
    messages = [user("Q"), first, user("Q"), inline, user("Q"), reply("C", reasoning_content="Hm")]
    chat = bytewise().chat(messages, **options)
    assert chat.omitted == ((1, "reasoning", "Hm"), (3, "reasoning", "Ah"))
    for name in ("assistant_mask", "labels"):
        with pytest.raises(InputError, match=r"reasoning of message 1 .*tok\.examples"):
            getattr(chat, name)
    first["weight"] = inline["weight"] = 0
    assert learned(bytewise(), bytewise().chat(messages, **options)) == [
        "<think>\nHm\n</think>\n\nC<|im_end|>"
    ]


def test_a_system_prompt_that_only_a_prompt_keeps():
    template = templates()["mistralai-Mistral-Nemo-Instruct-2407"]
    messages = [system("Rule"), user("Q1"), reply("A1"), user("Q2"), reply("A2")]
    chat = bytewise().chat(messages, template=template)
    assert chat.text == "<B>[INST]Q1[/INST]A1<E>[INST]Rule\n\nQ2[/INST]A2<E>"
    assert learned(bytewise(), chat) == ["A1<E>", "A2<E>"]
    assert [row.text for row in bytewise().examples(messages, template=template)] == [
        "<B>[INST]Rule\n\nQ1[/INST]A1<E>",
        chat.text,
    ]


@pytest.mark.parametrize("command", ["count", "encode", "show", "stats"])
def test_in_a_corpus_a_loss_is_a_bad_row(write, command):
    rows = [[user("Q"), reply("A")], [user("Q"), call({}), result("R")]]
    file = write("a.jsonl", "\n".join(json.dumps({"messages": row}) for row in rows))
    arguments = [command, "-t", zoo.path("smollm2"), file]
    failed = run(*arguments)
    assert failed.code == 1 and "a.jsonl, line 2" in failed.err and "of message 1" in failed.err
    assert run(*arguments, "--allow-loss").code == run(*arguments, "--on-error", "skip").code == 0


def test_an_empty_reply_of_weight_0_is_not_learned_either():
    messages = [user("Q"), reply("", weight=0), user("Q"), reply("A")]
    assert learned(bytewise(), bytewise().chat(messages, template=CHATML)) == ["A<|im_end|>"]
