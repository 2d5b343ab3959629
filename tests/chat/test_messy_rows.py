"""Rows as data sets really have them give what a clean twin gives, or an error that says why."""

import json

import datasets
import numpy as np
import pyarrow as pa
import pytest

import tokenry
from tests.chat.support import bytewise, learned, reply, smollm2, system, templates, user
from tests.support import zoo
from tests.support.command import tokenry as run
from tokenry import InputError
from tokenry.analysis import stats

QWEN3, QWEN2 = "Qwen-Qwen3-0.6B", "Qwen-Qwen2.5-7B-Instruct"
PLAIN, HUMAN = [user("Q"), reply("A")], {"from": "human", "value": "Q"}
FUNCTION = {"name": "f", "parameters": {}}


def rows(conversation, name=QWEN3):
    return [
        (c.text, c.labels) for c in bytewise().examples(conversation, template=templates()[name])
    ]


def calling(*arguments, ids="12"):
    calls = [{"name": "f", "arguments": each} for each in arguments]
    made = [
        {"id": id, "type": "function", "function": f} for id, f in zip(ids, calls, strict=False)
    ]
    return reply("", tool_calls=made)


def answering(content, id="1"):
    return {"role": "tool", "content": content, "tool_call_id": id}


def sharegpt_call(value, **more):
    return {"from": "function_call", "value": json.dumps(value), **more}


CALLED = [user("Q"), calling({"a": "b"})]


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ({"prompt": "Q", "context": "C", "response": "A"}, [user("Q\n\nC"), reply("A")]),
        ({"prompt": "Q: C", "input": "C", "output": "A"}, [user("Q: C"), reply("A")]),
        ({"instruction": "Q", "input": 12, "output": 144}, [user("Q\n\n12"), reply("144")]),
        ({"instruction": "Q", "input": float("nan"), "output": "A"}, PLAIN),
        ({"instruction": "Q", "completion": "", "output": "A"}, PLAIN),
        ({"input": PLAIN[:1], "output": "A"}, PLAIN),
        ({"conversations": [HUMAN], "response": "A"}, PLAIN),
        ({"messages": PLAIN, "response": "A", "weight": 0.5, "label": 0}, PLAIN),
        ({"system": "", "system_prompt": "S", "messages": PLAIN}, [system("S"), *PLAIN]),
        (
            {
                "system": "S",
                "messages": [user(np.array([{"type": "text", "text": "Q"}] * 2)), PLAIN[1]],
            },
            [system("S"), user("QQ"), reply("A")],
        ),
        (
            {"messages": PLAIN, "functions": json.dumps([FUNCTION])},
            {"messages": PLAIN, "tools": [{"type": "function", "function": FUNCTION}]},
        ),
        ([HUMAN, sharegpt_call({"name": "f", "parameters": {"a": "b"}})], CALLED),
        ([HUMAN, sharegpt_call(CALLED[1]["tool_calls"][0])], CALLED),
        ([user("Q"), reply("", function_call='{"name": "f", "arguments": {"a": "b"}}')], CALLED),
        ([user("Q"), reply("", tool_calls=[{"name": "f", "args": {"a": "b"}}])], CALLED),
        ([user("Q"), reply("", tool_calls=[{"name": "f"}])], [user("Q"), calling({})]),
        (
            [user("Q"), reply("A", reasoning_content="", reasoning="Hm")],
            [user("Q"), reply("A", reasoning_content="Hm")],
        ),
        ([user("Q"), reply("Hm</think>A")], [user("Q"), reply("A", reasoning_content="Hm")]),
    ],
)
def test_a_messy_row_gives_what_its_twin_gives(messy, clean):
    assert rows(messy) == rows(clean)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"prompt": "Q", "completion": "A", "output": "B"}, "'completion' and 'output'"),
        ({"prompt": "Q", "completion": "A", "label": False}, "no reply to learn"),
        ({"messages": PLAIN, "weight": 0}, "no reply to learn"),
        ([{"role": "user", "parts": [{"text": "Q"}]}, reply("A")], "parts of message 0"),
        ([user("Q"), reply(None)], "Message 1 is a reply with no content"),
        ([user("Q"), reply("", tool_calls=3)], "message 1 must be a list"),
        ([HUMAN, sharegpt_call({"arguments": {}})], "message 1 has no name"),
    ],
)
def test_a_row_that_cannot_be_learned_says_why(row, words):
    with pytest.raises(InputError, match=words):
        rows(row)


@pytest.mark.parametrize(
    ("row", "words"),
    [({"messages": []}, "holds no messages"), ({"instruction": "Q", "output": None}, "is null")],
)
def test_an_empty_column_is_named(write, row, words):
    assert words in run("count", "-t", zoo.path("smollm2"), write("a.jsonl", json.dumps(row))).err


def test_a_call_does_not_share_the_weight_of_the_text_before_it():
    said = {"from": "gpt", "value": "Bad", "weight": 0}
    conversation = [HUMAN, said, sharegpt_call({"name": "f", "arguments": {}}, weight=1)]
    [chat] = bytewise().examples(conversation, template=templates()[QWEN2])
    assert "Bad" in chat.text and "Bad" not in "".join(learned(bytewise(), chat))


def test_results_follow_their_calls_unless_the_template_shows_ids():
    asked = [user("Q"), calling({"in": "Cork"}, {"in": "Oslo"})]
    results = [answering("+14", "1"), answering("-9", "2")]
    ordered, swapped = ([*asked, *each, reply("A")] for each in (results, results[::-1]))
    assert rows(swapped, QWEN2) == rows(ordered, QWEN2)
    [(text, _)] = rows(swapped, "mistralai-Mistral-Nemo-Instruct-2407")
    assert text.index("-9") < text.index("+14")


@pytest.mark.parametrize("name", [QWEN3, "Qwen3.5-4B"])
def test_a_reply_may_speak_of_the_tag_that_ends_reasoning(name):
    [(text, _)] = rows([user("Q"), reply("Use the `</think>` tag.")], name)
    assert "</think>\n\nUse the `</think>` tag.<|im_end|>" in text


@pytest.mark.parametrize("data", [[2, 3], {"a": "b"}])
def test_a_result_that_looks_like_python_has_arrived(data):
    messages = [user(f"Is it {data!r}?"), calling({}), answering(data), reply("A")]
    [(text, _)] = rows(messages, "meta-llama-Llama-3.1-8B-Instruct")
    assert json.dumps(data) in text


def test_a_row_of_a_typed_data_set_is_not_padded_with_nulls():
    clean = [{"messages": [user("Q"), calling(each)]} for each in ({"port": "Cork"}, {"zone": 2})]
    assert list(map(rows, datasets.Dataset(pa.Table.from_pylist(clean)))) == list(map(rows, clean))
    assert '"zone": null' in rows([user("Q"), calling({"zone": None})])[0][0]


def test_a_reply_may_be_the_word_that_probes_use():
    template = templates()["google-gemma-4-31B-it"] + "{# No outline is known for this. #}"
    [chat] = bytewise().examples([user("Q"), reply("Zq")], template=template)
    assert "Zq" in "".join(learned(bytewise(), chat))


def test_a_completion_is_counted_once_and_needs_no_template(write):
    row, gpt2 = {"prompt": "1 + 2 =", "completion": " 3"}, zoo.path("gpt2")
    [example] = tokenry.load(gpt2).examples(row)
    assert run("count", "-t", gpt2, write("a.jsonl", json.dumps(row))).out == f"{len(example)}\n"
    [billed] = stats(smollm2(), [row], price=1, reply_price=1, reply_field="completion")[
        "tokenizers"
    ]
    assert billed["tokens"] == len(smollm2().chat([user("1 + 2 =")], add_generation_prompt=True))
